"""The Python interface. Every command is one method of `Study`."""

import os
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from operator import add
from typing import TYPE_CHECKING, Literal

import pandas as pd

from greentilt.api.result import Result, combine, publish_run, publish_study
from greentilt.config.files import TABLES
from greentilt.config.tree import Config
from greentilt.data.catalog import Catalog
from greentilt.data.footprints import own_footprints, with_median
from greentilt.data.indicators import KG
from greentilt.data.tables import read, schemas
from greentilt.data.tables.formats import Source
from greentilt.errors import InputError
from greentilt.evaluation.decision import Row
from greentilt.jobs.placement.tasks import Tasks
from greentilt.jobs.placement.threads import share_the_machine
from greentilt.jobs.stages.footprints import catalog_footprints
from greentilt.jobs.stages.lists import rerank_table, serve_lists
from greentilt.jobs.tune.space import checked_space
from greentilt.jobs.tune.stage import tune_stage
from greentilt.models.imported import exported
from greentilt.pipeline.catalogs import fill_stores
from greentilt.pipeline.evaluate import Pipeline
from greentilt.pipeline.paper_figures import estimator_rows
from greentilt.pipeline.suitability import refuse_unmeasured
from greentilt.progress import logger, show_progress
from greentilt.rerank.rule import Rule, check_setting
from greentilt.serving.finished_run import FinishedRun
from greentilt.store import outputs
from greentilt.store.cache import StageCache, replace_outputs
from greentilt.store.locations import Location
from greentilt.store.summary import read_summary

if TYPE_CHECKING:
    from greentilt.api.check import Checked
    from greentilt.pcf.benchmark import BenchmarkResult

Ids = Source | Collection[str]


class Study:
    """Settings and a folder. A table is a DataFrame or a path; one that is left out is the config's.

    Without `out`, stages go to a temporary folder that lasts as long as the study.
    """

    def __init__(self, config: Config | None = None, out: str | os.PathLike[str] | None = None) -> None:
        self.config = config or Config()
        self._out = out
        share_the_machine()
        show_progress()

    @cached_property
    def folder(self) -> Location:
        if self._out is not None:
            return Location.parse(self._out)
        self._temporary = tempfile.TemporaryDirectory(prefix="greentilt-")
        return Location.parse(self._temporary.name)

    def run(
        self, interactions: Source | None = None, items: Source | None = None, reference: Source | None = None
    ) -> Result:
        """Estimate footprints, train, apply each method, choose on validation, and write the lists and the report."""
        return self._run(self.config, True, interactions=interactions, items=items, reference=reference)

    def train(self, interactions: Source | None = None, items: Source | None = None) -> Result:
        """`run` without any method: the backbones, their accuracy and their own lists."""
        config = self.config.with_overrides({"methods": (), "variants": {}, "tables": {}})
        return self._run(config, False, interactions=interactions, items=items, reference=None)

    def finetune(
        self, interactions: Source | None = None, items: Source | None = None, reference: Source | None = None
    ) -> Result:
        """`run` with GRACE as the one method, at the config's settings. Variants still run."""
        config = self.config.with_overrides({"methods": ["grace"], "tables": {}})
        return self._run(config, False, interactions=interactions, items=items, reference=reference)

    def tune(
        self, interactions: Source | None = None, items: Source | None = None, reference: Source | None = None
    ) -> Result:
        """Search `tune.space` on validation, then `finetune` with the winner, which is written as `best.yaml`."""
        config = self.config.with_overrides({"methods": ["grace"], "tables": {}})
        if len(config.backbones) > 1 - bool(config.checkpoint):
            raise InputError("tune searches for one backbone at a time. Name only one, or none beside a checkpoint.")
        checked_space(config)
        pipeline = self._pipeline(config, self.folder, interactions=interactions, items=items, reference=reference)
        pipeline.prepare()
        (name,) = pipeline.backbones
        tuning = tune_stage(pipeline.store, name, pipeline.data, pipeline.model(name), pipeline.impacts, config)
        winner = Pipeline(config.with_overrides(tuning.facts["winner"]), pipeline.store, pipeline.tables, False)
        winner.run()
        return replace(publish_run(winner, tuning), owner=self)

    def sweep(
        self,
        candidates: Source | None = None,
        items: Source | None = None,
        heldout: Source | None = None,
        reference: Source | None = None,
    ) -> Result:
        """`run` on the scores of your own recommender."""
        tables = {"candidates": candidates, "items": items, "heldout": heldout, "reference": reference}
        pipeline = self._pipeline(self.config, self.folder, **tables)
        estimators = self._score_estimators(self.config, reference)
        pipeline.sweep()
        return replace(publish_run(pipeline, estimators=estimators), owner=self)

    def check(self, *tables: Source, **named: Source) -> "Checked":
        """How each table is understood. Name a table's role, as `items=...`, or let its columns tell."""
        from greentilt.api.check import check

        def checked(config: Config) -> "Checked":
            configured = {name: path for name in TABLES if (path := getattr(config, name))}
            return check(tables, configured | named, config)

        catalogs = [] if tables or named else list(self.config.catalog_configs().values())
        return reduce(add, map(checked, catalogs or [self.config]))

    def estimate(self, items: Source | None = None, reference: Source | None = None) -> pd.DataFrame:
        """A footprint for every item, in the table's order."""
        tables = _read(self.config, items=items, reference=reference)
        store = StageCache(self.folder)
        footprints, fallbacks = catalog_footprints(store, tables["items"], tables.get("reference"), self.config)
        for cause, count in fallbacks.items():
            logger.info(f"LLM replies not used ({cause}): {count:,}")
        return footprints

    def benchmark(
        self, reference: Source | None = None, protocol: Literal["leave-one-out", "company-out"] = "leave-one-out"
    ) -> "BenchmarkResult":
        """Score the config's estimator on measured products, each hidden from it in turn."""
        from greentilt.jobs.stages.benchmark import benchmark

        if protocol not in ("leave-one-out", "company-out"):
            raise InputError(f"Unknown protocol {protocol!r}. Choose leave-one-out or company-out.")
        return benchmark(StageCache(self.folder), _reference(self.config, reference), protocol, self.config)

    def rerank(self, candidates: Source | None = None, items: Source | None = None, *, lam: float) -> pd.DataFrame:
        """Each user's top k at one lambda. Nothing is estimated: an unknown footprint is the catalog's median."""
        settings = self.config.rerank
        rule = Rule.of("linear", settings)
        check_setting(rule, lam)
        tables = _read(self.config, candidates=candidates, items=items)
        listed = tables["items"]
        footprints = with_median(own_footprints(listed.frame)) if listed.frame[KG].notna().any() else None
        if footprints is None and KG in self.config.indicators:
            raise InputError(
                f"{listed.source} has no footprints. Give it a kg_co2e column, or pass the file that "
                "`greentilt estimate` makes from it."
            )
        catalog = Catalog.of(listed, footprints, self.config.indicators)
        return rerank_table(tables["candidates"], catalog, rule, lam, settings.pool, settings.k)

    def recommend(
        self,
        users: Ids | None = None,
        allowed: Ids | None = None,
        *,
        interactions: Source | None = None,
        candidates: Source | None = None,
        backbone: str | None = None,
        method: str | None = None,
        setting: float | None = None,
        lam: float | None = None,
        k: int | None = None,
    ) -> pd.DataFrame:
        """Lists from the run in this study's folder: by default for all its users, as it decided.

        `interactions` are today's events, and `candidates` today's scores. Every scale stays that of the run.
        """
        run, config = FinishedRun(self.folder, read_summary(self.folder)), self.config
        if k is None:
            k = config.rerank.k if "k" in config.rerank.model_fields_set else run.summary["k"]
        if k < 1:
            raise InputError(f"k is {k}. A list has at least one item.")
        if lam is not None:
            if setting is not None or method not in (None, "linear"):
                raise InputError("lambda is the setting of the method linear. For another method, give a setting.")
            method, setting = "linear", lam
        if interactions is not None and candidates is not None:
            raise InputError("Give today's interactions or today's candidates, not both.")
        policy = run.policy(backbone, method, setting, k)
        if "read" not in config.model_fields_set:  # today's files are laid out as the run's were
            config = config.with_overrides({"read": run.summary["config"]["read"]})
        user_ids, allowed_ids = (
            None if source is None else read.read_ids(source, schema, config.read)
            for source, schema in ((users, schemas.USERS), (allowed, schemas.ALLOWED))
        )
        if candidates is not None:
            return run.rerank(_read(config, candidates=candidates)["candidates"], policy, k, user_ids, allowed_ids)
        if interactions is not None:
            today = _read(config, interactions=interactions)["interactions"]
            policy = run.on_histories(today, policy)
            user_ids = today.frame["user_id"].drop_duplicates().to_numpy(object) if user_ids is None else user_ids
        return serve_lists(Tasks(config.cluster, self.folder), policy, run.impacts, k, user_ids, allowed_ids)

    def export(
        self, ids: str, original: str | None = None, *, backbone: str | None = None, method: str | None = None
    ) -> bytes:
        """A model of the run in this study's folder as a RecBole checkpoint, numbered by the JSON file `ids`."""
        policy = FinishedRun(self.folder, read_summary(self.folder)).policy(backbone, method)
        return exported(policy.scorer, ids, original)

    def result(self) -> Result:
        """The last finished run in this study's folder."""
        return Result(self.folder, read_summary(self.folder), owner=self)

    def report(self) -> Location:
        """Write `report.html` again from the folder's summary and points."""
        replace_outputs(self.folder, {outputs.REPORT: self.result().report()})
        return self.folder / outputs.REPORT

    def joint_report(self, folders: Sequence[str | os.PathLike[str]]) -> bytes:
        """One report of finished runs, each as a catalog named by its folder."""
        from greentilt.report.page import render

        places = [Location.parse(folder) for folder in folders]
        distinct = len({place.name for place in places}) == len(places)
        runs = {place.name if distinct else str(place): Result(place, read_summary(place)) for place in places}
        return render(*combine(runs, self.config.label), None).encode()

    def _run(self, config: Config, in_context: bool, **given: Source | None) -> Result:
        if not config.catalogs:
            pipeline = replace(self._pipeline(config, self.folder, **given), in_context=in_context)
            estimators = self._score_estimators(config, given["reference"])
            pipeline.run()
            return replace(publish_run(pipeline, estimators=estimators), owner=self)
        pipelines, runs = {}, {}
        for name, each in config.catalog_configs().items():  # all are read before any long work starts
            own = {table: None if table in config.catalogs[name] else source for table, source in given.items()}
            outputs.open_run_folder(self.folder, _paths(each, own))
            pipelines[name] = replace(self._pipeline(each, self.folder / name, **own), in_context=in_context)
        estimators = self._score_estimators(config, given["reference"])
        fill_stores(pipelines, config.cluster, self.folder)
        for name, pipeline in pipelines.items():
            logger.info(f"Catalog {name}")
            pipeline.run()
            runs[name] = publish_run(pipeline)
        return replace(publish_study(self.folder, runs, config.label, estimators), owner=self)

    def _score_estimators(self, config: Config, reference: Source | None) -> list[Row]:
        if not config.tables.estimators:
            return []
        return list(estimator_rows(StageCache(self.folder), _reference(config, reference), config))

    def _pipeline(self, config: Config, out: Location, **given: Source | None) -> Pipeline:
        if config.catalogs:
            raise InputError("Only run, train and finetune take several catalogs. Remove `catalogs` from the config.")
        refuse_unmeasured(config)
        return Pipeline(config, outputs.open_run_folder(out, _paths(config, given)), _read(config, **given))


def _reference(config: Config, given: Source | None) -> pd.DataFrame:
    tables = _read(config, reference=given)
    if not tables:
        raise InputError("No reference table was given to score estimators on. Name one with title and kg_co2e.")
    return tables["reference"].frame


def _sources(config: Config, given: dict[str, Source | None]) -> dict[str, Source]:
    sources = {name: getattr(config, name) if source is None else source for name, source in given.items()}
    for name, source in sources.items():
        if source is None and name != "reference":
            raise InputError(f"No {name} table was given. Pass --{name}, or set `{name}` in the config.")
    return {name: source for name, source in sources.items() if source is not None}


def _paths(config: Config, given: dict[str, Source | None]) -> list[str]:
    return [str(source) for source in _sources(config, given).values() if not isinstance(source, pd.DataFrame)]


def _read(config: Config, **given: Source | None) -> dict[str, read.Table]:
    tables = {
        name: read.read_table(name, source, config.read, config.indicator_headers)
        for name, source in _sources(config, given).items()
    }
    if config.read.catalog_only and tables.keys() >= {"interactions", "items"}:
        tables["interactions"] = read.within_catalog(tables["interactions"], tables["items"])
    for table in tables.values():
        for cause, count in table.counts.items():
            logger.info(f"{table.source}: {cause}: {count:,}")
    return tables
