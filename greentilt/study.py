"""The Python interface. Every command is one method of `Study`."""

import os
import tempfile
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from greentilt_core.errors import InputError
from greentilt_core.progress import say
from greentilt_core.storage import Location
from greentilt_core.tables import read, schemas
from greentilt_core.tables.formats import Source
from jobs import outputs
from jobs.carbon import Carbon
from jobs.checkpoints import exported
from jobs.config import Config
from jobs.footprints import catalog_footprints
from jobs.lists import lists_table, serve_lists
from jobs.pipeline import Pipeline, count_uncatalogued
from jobs.store import RunStore
from jobs.tasks import Tasks
from jobs.threads import share_the_machine
from pcf.catalog import MEDIAN, own_footprints, with_median
from rerank import linear
from rerank.candidates import index_candidates

if TYPE_CHECKING:
    from pcf.benchmark import BenchmarkResult

READERS = {
    "interactions": read.read_interactions,
    "items": read.read_items,
    "reference": read.read_reference,
    "candidates": read.read_candidates,
    "heldout": read.read_heldout,
}


@dataclass(frozen=True)
class Result:
    """A finished run's folder. Tables are read when they are asked for."""

    folder: Location
    summary: dict[str, Any]
    computed: tuple[str, ...] = ()  # the stages that this call did not find stored
    study: "Study | None" = field(default=None, repr=False)  # keeps a temporary folder alive

    @property
    def results(self) -> pd.DataFrame:
        return pd.DataFrame(self.summary["results"])

    @property
    def points(self) -> pd.DataFrame:
        return outputs.read_output(self.folder, outputs.POINTS)

    @property
    def lists(self) -> pd.DataFrame:
        return outputs.read_output(self.folder, outputs.LISTS)

    @property
    def footprints(self) -> pd.DataFrame | None:
        return outputs.stored_footprints(self.folder, self.summary)


class Study:
    """Settings and a folder. A table is a DataFrame or a path; one that is left out is the config's.

    Without `out`, stages go to a temporary folder that lasts as long as the study.
    """

    def __init__(self, config: Config | None = None, out: str | os.PathLike[str] | None = None) -> None:
        self.config = config or Config()
        self._out = out
        share_the_machine()

    @cached_property
    def folder(self) -> Location:
        if self._out is not None:
            return Location.parse(self._out)
        self._temporary = tempfile.TemporaryDirectory(prefix="greentilt-")
        return Location.parse(self._temporary.name)

    def run(
        self, interactions: Source | None = None, items: Source | None = None, reference: Source | None = None
    ) -> Result:
        """Estimate footprints, train, sweep, choose on validation, and write the lists and the report."""
        pipeline = self._pipeline(self.config, interactions=interactions, items=items, reference=reference)
        pipeline.run()
        return self._publish(pipeline)

    def train(self, interactions: Source | None = None, items: Source | None = None) -> Result:
        """`run` without re-ranking: the backbones, their accuracy and their own lists."""
        config = self.config.model_copy(update={"methods": ()})
        pipeline = self._pipeline(config, interactions=interactions, items=items, reference=None)
        pipeline.run()
        return self._publish(pipeline)

    def sweep(
        self,
        candidates: Source | None = None,
        items: Source | None = None,
        heldout: Source | None = None,
        reference: Source | None = None,
    ) -> Result:
        """`run` on the scores of your own recommender."""
        pipeline = self._pipeline(self.config, candidates=candidates, items=items, heldout=heldout, reference=reference)
        pipeline.sweep()
        return self._publish(pipeline)

    def estimate(self, items: Source | None = None, reference: Source | None = None) -> pd.DataFrame:
        """A footprint for every item, in the table's order."""
        tables = self._read(items=items, reference=reference)
        store = RunStore(self.folder)
        footprints, fallbacks = catalog_footprints(store, tables["items"], tables.get("reference"), self.config)
        for cause, count in fallbacks.items():
            say(f"LLM replies not used ({cause}): {count:,}")
        return footprints

    def benchmark(
        self, reference: Source | None = None, protocol: Literal["leave-one-out", "company-out"] = "leave-one-out"
    ) -> "BenchmarkResult":
        """Score the config's estimator on measured products, each hidden from it in turn."""
        from jobs.benchmark import benchmark

        if protocol not in ("leave-one-out", "company-out"):
            raise InputError(f"Unknown protocol {protocol!r}. Choose leave-one-out or company-out.")
        tables = self._read(reference=reference)
        if not tables:
            raise InputError("No reference table was given. Name one with title and kg_co2e.")
        return benchmark(RunStore(self.folder), tables["reference"].frame, protocol, self.config)

    def rerank(self, candidates: Source | None = None, items: Source | None = None, *, lam: float) -> pd.DataFrame:
        """Each user's top k at one lambda. Nothing is estimated: an unknown footprint is the catalog's median."""
        _check_lambda(lam)
        tables = self._read(candidates=candidates, items=items)
        footprints = own_footprints(tables["items"].frame)
        if footprints["kg_co2e"].isna().all():
            raise InputError(
                f"{tables['items'].source} has no footprints. Give it a kg_co2e column, or pass the file that "
                "`greentilt estimate` makes from it."
            )
        scored, user_ids, item_ids = index_candidates(tables["candidates"].frame)
        ids = item_ids.to_numpy(object)
        count_uncatalogued(ids, tables["items"], tables["candidates"])
        if unknown := int((with_median(footprints, ids)["source"] == MEDIAN).sum()):
            say(f"Items without a footprint, given the catalog median: {unknown:,}")
        carbon = Carbon.of(with_median(footprints), ids)
        lists = linear.rerank(scored.head(self.config.rerank.pool), carbon.scaled, lam, self.config.rerank.k)
        return lists_table(lists, user_ids, item_ids, carbon)

    def recommend(
        self,
        users: Source | Collection[str] | None = None,
        allowed: Source | Collection[str] | None = None,
        *,
        backbone: str | None = None,
        lam: float | None = None,
        k: int | None = None,
    ) -> pd.DataFrame:
        """Lists from the run in this study's folder: by default for all its users, as it decided."""
        result = self.result()
        summary = result.summary
        if k is None:
            k = self.config.rerank.k if "k" in self.config.rerank.model_fields_set else summary["k"]
        if k < 1:
            raise InputError(f"k is {k}. A list has at least one item.")
        scorer = outputs.stored_scorer(self.folder, summary, backbone, k)
        if lam is None:
            lam = [row["setting"] for row in summary["results"] if row["backbone"] == scorer.name][-1]
        elif summary["footprints"] is None:
            raise InputError(f"The run in {self.folder} has no footprints to re-rank by. Make it with `run`.")
        else:
            _check_lambda(lam)
        user_ids = None if users is None else read.read_ids(users, schemas.USERS, self.config.read)
        allowed_ids = None if allowed is None else read.read_ids(allowed, schemas.ALLOWED, self.config.read)
        tasks = Tasks(self.config.cluster, self.folder)
        return serve_lists(tasks, scorer, result.footprints, lam, k, user_ids, allowed_ids)

    def export(self, ids: str, original: str | None = None, *, backbone: str | None = None) -> bytes:
        """A model of the run in this study's folder as a RecBole checkpoint, numbered by the JSON file `ids`."""
        return exported(outputs.stored_scorer(self.folder, self.result().summary, backbone), ids, original)

    def result(self) -> Result:
        """The last finished run in this study's folder."""
        return Result(self.folder, outputs.read_summary(self.folder), study=self)

    def report(self) -> Location:
        """Write `report.html` again from the folder's summary and points."""
        from greentilt.report.page import render

        result = self.result()
        outputs.write_changed(self.folder, {outputs.REPORT: render(result.summary, result.points).encode()})
        return self.folder / outputs.REPORT

    def _sources(self, given: dict[str, Source | None]) -> dict[str, Source]:
        sources = {name: getattr(self.config, name) if source is None else source for name, source in given.items()}
        for name, source in sources.items():
            if source is None and name != "reference":
                raise InputError(f"No {name} table was given. Pass --{name}, or set `{name}` in the config.")
        return {name: source for name, source in sources.items() if source is not None}

    def _read(self, **given: Source | None) -> dict[str, read.Table]:
        tables = {name: READERS[name](source, self.config.read) for name, source in self._sources(given).items()}
        for table in tables.values():
            for cause, count in table.counts.items():
                say(f"{table.source}: {cause}: {count:,}")
        return tables

    def _pipeline(self, config: Config, **given: Source | None) -> Pipeline:
        sources = self._sources(given)
        store = outputs.open_run_folder(
            self.folder, [str(s) for s in sources.values() if not isinstance(s, pd.DataFrame)]
        )
        return Pipeline(config, store, self._read(**given))

    def _publish(self, pipeline: Pipeline) -> Result:
        from greentilt.report.page import render
        from greentilt.report.wording import cautions, decision_sentence

        summary = outputs.summarise(pipeline)
        summary = {"sentence": decision_sentence(summary), "cautions": cautions(summary), **summary}
        points = pd.concat([each.labelled_points() for each in pipeline.evaluations], ignore_index=True)
        outputs.publish(self.folder, pipeline, summary, points, render(summary, points))
        return Result(self.folder, summary, tuple(pipeline.store.computed), self)


def _check_lambda(lam: float) -> None:
    if not 0 <= lam <= 1:
        raise InputError(f"lambda is {lam}. Give a number from 0 (accuracy alone) to 1 (carbon alone).")
