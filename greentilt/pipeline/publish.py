"""The last step of a run: its summary, and the outputs at the top of its folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
import yaml

from greentilt.data.as_written import with_as_written
from greentilt.pipeline.decide import Decision
from greentilt.pipeline.evaluate import Evaluation
from greentilt.pipeline.finetune_config import finetune_config
from greentilt.pipeline.prepare import Prepared
from greentilt.pipeline.review import review_of
from greentilt.pipeline.summarise import summarise
from greentilt.serving.faiss_export import INDEX, ITEMS, USERS
from greentilt.store import ownership as names
from greentilt.store.locations import Location, parquet_bytes
from greentilt.store.outputs import publish_outputs, read_output
from greentilt.store.row_names import GRACE
from greentilt.store.stage import Artifact, Stage
from greentilt.store.summary import EstimatorRow, RunSummary, StudySummary, Tuning


@dataclass(frozen=True)
class KeepTable(Stage[None]):
    """Keeps a table with the run, so that later lists rest on what the run knew."""

    label = "{name}"

    name: str
    table: pd.DataFrame

    def build(self, folder: Location) -> None:
        (folder / f"{self.name}.parquet").write_frame(self.table)


def publish(
    run: Prepared,
    evaluations: Sequence[Evaluation],
    decision: Decision,
    estimators: Sequence[EstimatorRow] = (),
    tuning: Artifact[Tuning] | None = None,
) -> RunSummary:
    """Replace the folder's outputs with this run's. Until now they were left alone.

    Args:
        run: What `prepare` returned.
        evaluations: Of all its recommenders.
        decision: What `decide` returned.
        estimators: The rows of the table of estimators.
        tuning: The search whose winner this run is.
    """
    catalog = run.cache.get(KeepTable("catalog", run.catalog.items))
    copies, footprints, trials = {names.LISTS: decision.lists.folder / names.LISTS}, None, None
    if run.catalog.footprints is not None:
        footprints = run.cache.get(KeepTable("footprints", with_as_written(run.catalog.footprints)))
        copies[names.FOOTPRINTS] = footprints.folder / names.FOOTPRINTS
    for backbone, index in decision.indexes.items():
        copies |= {f"{names.FAISS}/{backbone}/{name}": index.folder / name for name in (INDEX, ITEMS, USERS)}
    summary = summarise(run, evaluations, decision, catalog, footprints)
    summary = summary.model_copy(update={"estimators": list(estimators), "tuning": tuning and tuning.facts})
    files = {name: file.read_bytes() for name, file in copies.items()}
    if carbon := decision.effects and decision.effects.carbon:
        review, review_file = review_of(run, carbon.to_review, carbon.counted_on)
        summary, files = summary.model_copy(update={"review": review}), files | review_file
    if summary.decision.method == GRACE:
        files[names.FINETUNE] = finetune_config(run, summary.decision.backbone)
    if tuning:
        trials = (tuning.folder / names.TRIALS).read_frame()
        files[names.TRIALS] = parquet_bytes(trials)
        files[names.WINNER] = yaml.safe_dump(summary.config.tree, sort_keys=False, allow_unicode=True).encode()
    return _write(run.cache.root, summary, _points(evaluations), files, trials)


def publish_study(
    out: Location, runs: Mapping[str, RunSummary], label: str, estimators: Sequence[EstimatorRow]
) -> StudySummary:
    """Write the outputs of several catalogs together. Each one's run is in the folder with its name."""
    points = joined_points({name: out / name for name in runs})
    return _write(out, StudySummary.of(runs, label, estimators), points, {}, None)


def joined_points(folders: Mapping[str, Location]) -> pd.DataFrame:
    """The points of finished runs, with each one's name in a first column `catalog`."""
    points = {name: read_output(folder, names.POINTS) for name, folder in folders.items()}
    return pd.concat(points, names=["catalog"]).reset_index(level=0).reset_index(drop=True)


def _points(evaluations: Sequence[Evaluation]) -> pd.DataFrame:
    curves = [
        result.points.assign(
            backbone=each.name, method=result.method, chosen=result.points["setting"] == (result.setting or 0)
        )
        for each in evaluations
        for result in each.results
    ]
    table, first = pd.concat(curves, ignore_index=True), ["backbone", "method", "split", "setting"]
    return table[[*first, *table.columns.difference(first, sort=False)]]


def _write[AnySummary: (RunSummary, StudySummary)](
    out: Location, summary: AnySummary, points: pd.DataFrame, files: dict[str, bytes], trials: pd.DataFrame | None
) -> AnySummary:
    from greentilt.report import page, papers, wording  # plotly is slow to import

    files = {names.POINTS: parquet_bytes(points), **files}
    if tables := papers.tables_markdown(summary):
        files[names.PAPER_TABLES] = tables.encode()
    summary = wording.with_wording(summary).model_copy(update={"outputs": list(files)})
    publish_outputs(out, files | {names.REPORT: page.render(summary, points, trials).encode()}, summary)
    return summary
