"""A finished run, and the writing of its outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any

import pandas as pd
import yaml

from greentilt.errors import InputError
from greentilt.evaluation.decision import Row
from greentilt.pipeline.evaluate import Pipeline
from greentilt.serving.finished_run import FinishedRun
from greentilt.store import outputs
from greentilt.store.cache import FORMAT
from greentilt.store.locations import Location, parquet_bytes
from greentilt.store.stage import Artifact
from greentilt.store.summary import Summary, read_summary, summarise


@dataclass(frozen=True)
class Result:
    """A finished run's folder. Tables are read when they are asked for."""

    folder: Location
    summary: dict[str, Any]
    computed: tuple[str, ...] = ()  # the stages that this call did not find stored
    owner: object = field(default=None, repr=False)  # keeps a temporary folder alive

    @property
    def results(self) -> pd.DataFrame:
        return pd.DataFrame(self.summary["results"])

    @property
    def points(self) -> pd.DataFrame:
        return outputs.read_output(self.folder, outputs.POINTS)

    @property
    def lists(self) -> pd.DataFrame:
        return outputs.read_output(FinishedRun(self.folder, self.summary).folder, outputs.LISTS)

    @property
    def footprints(self) -> pd.DataFrame | None:
        return FinishedRun(self.folder, self.summary).footprints

    @property
    def trials(self) -> pd.DataFrame | None:
        """Of `tune`."""
        return outputs.read_output(self.folder, outputs.TRIALS) if self.summary.get("tuning") else None

    @property
    def catalogs(self) -> dict[str, "Result"]:
        """The run of each catalog, in a study of several."""
        folders = {name: self.folder / name for name in self.summary.get("catalogs", ())}
        return {name: Result(folder, read_summary(folder), owner=self.owner) for name, folder in folders.items()}

    def report(self) -> bytes:
        from greentilt.report.page import render

        return render(self.summary, self.points, self.trials).encode()


def publish_run(pipeline: Pipeline, tuning: Artifact | None = None, estimators: Sequence[Row] = ()) -> Result:
    from greentilt.report.page import render
    from greentilt.report.wording import cautions, decision_sentence

    summary, trials = summarise(pipeline) | {"estimators": list(estimators)}, None
    points = pd.concat([each.labelled_points() for each in pipeline.evaluations], ignore_index=True)
    copied = {outputs.LISTS: pipeline.lists.folder / outputs.LISTS}
    if pipeline.stored_footprints:
        copied[outputs.FOOTPRINTS] = pipeline.stored_footprints.folder / outputs.FOOTPRINTS
    for backbone, index in pipeline.indexes.items():
        copied |= {
            f"{outputs.FAISS}/{backbone}/{name}": index.folder / name
            for name in ("items.faiss", "items.parquet", "users.parquet")
        }
    files = {outputs.POINTS: parquet_bytes(points)} | _paper_tables(summary)
    if tuning:
        summary["tuning"] = tuning.facts | {"tensorboard": f"stages/{tuning.folder.name}/{tuning.facts['tensorboard']}"}
        copied[outputs.TRIALS] = tuning.folder / outputs.TRIALS
        trials = copied[outputs.TRIALS].read_frame()
        files[outputs.WINNER] = yaml.safe_dump(summary["config"], sort_keys=False, allow_unicode=True).encode()
    files |= {name: file.read_bytes() for name, file in copied.items()}
    summary = {"sentence": decision_sentence(summary), "cautions": cautions(summary), **summary, "outputs": [*files]}
    outputs.publish(pipeline.store.root, files | {outputs.REPORT: render(summary, points, trials).encode()}, summary)
    return Result(pipeline.store.root, summary, tuple(pipeline.store.computed))


def combine(runs: Mapping[str, Result], label: str) -> tuple[Summary, pd.DataFrame]:
    """The summary and the points of several catalogs' runs, with a `catalog` column."""
    from greentilt.report.wording import study_sentence

    if nested := [name for name, run in runs.items() if "catalogs" in run.summary]:
        raise InputError(f"{nested[0]} already holds several catalogs. Name the folders inside it.")
    summary = {
        "format": FORMAT,
        "greentilt": version("greentilt"),
        "label": label,
        "catalogs": {name: _in_brief(run.summary) for name, run in runs.items()},
        "results": [{"catalog": name} | row for name, run in runs.items() for row in run.summary["results"]],
        "cautions": [f"{name}: {note}" for name, run in runs.items() for note in run.summary["cautions"]],
    }
    points = pd.concat({name: run.points for name, run in runs.items()}, names=["catalog"])
    return {"sentence": study_sentence(summary), **summary}, points.reset_index(level=0).reset_index(drop=True)


def _in_brief(summary: Summary) -> Summary:
    kept = "sentence cautions k budget target objective indicators decision preferred data back_test"
    estimated_share = summary["footprints"] and summary["footprints"]["estimated_share"]
    more = {"estimated_share": estimated_share, "paper_figures": summary.get("paper_figures")}
    return {key: summary[key] for key in kept.split()} | more


def _paper_tables(summary: Summary) -> dict[str, bytes]:
    from greentilt.report import papers

    tables = papers.tables(summary)
    return {outputs.PAPER_TABLES: papers.markdown(tables).encode()} if tables else {}


def publish_study(out: Location, runs: Mapping[str, Result], label: str, estimators: Sequence[Row]) -> Result:
    from greentilt.report.page import render

    summary, points = combine(runs, label)
    summary["estimators"] = list(estimators)
    files = {outputs.POINTS: parquet_bytes(points)} | _paper_tables(summary)
    summary["outputs"] = [*files]
    outputs.publish(out, files | {outputs.REPORT: render(summary, points, None).encode()}, summary)
    return Result(out, summary, tuple(name for run in runs.values() for name in run.computed))
