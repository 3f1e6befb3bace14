"""What a run leaves at the top of its folder, and how to get back to its stages from there."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import pandas as pd

from greentilt_core.errors import InputError, did_you_mean
from greentilt_core.storage import Location, json_bytes, parquet_bytes
from greentilt_core.tables.write import refuse_overwriting
from jobs.config import Config
from jobs.pipeline import Pipeline, backbone_scorer
from jobs.results import OWN_SCORES
from jobs.scorers import OwnScorer, Scorer
from jobs.store import FORMAT, RunStore, read_versioned

SUMMARY, FOOTPRINTS, POINTS, LISTS, REPORT = (
    *("summary.json", "footprints.parquet", "points.parquet", "lists.parquet", "report.html"),
)
Summary = dict[str, Any]


def open_run_folder(out: Location, inputs: Sequence[str]) -> RunStore:
    """Refuses a place where the outputs would replace something that is not an earlier run's."""
    for name in (FOOTPRINTS, POINTS, LISTS):
        refuse_overwriting(out / name, inputs)
    if (out / SUMMARY).is_file():
        read_versioned(out / SUMMARY)
    elif not (out / "stages").is_folder():
        for name in (FOOTPRINTS, POINTS, LISTS, REPORT):
            if (out / name).is_file():
                raise InputError(f"{out / name} is not from a run, and would be replaced. Choose another --out.")
    return RunStore(out)


def summarise(pipeline: Pipeline) -> Summary:
    shipped, config, footprints = pipeline.shipped, pipeline.config, pipeline.stored_footprints
    results = [row for evaluation in pipeline.evaluations for row in evaluation.results()]
    summary = {
        "format": FORMAT,
        "greentilt": version("greentilt"),
        "k": config.rerank.k,
        "budget": config.choice.budget,
        "decision": shipped.results()[-1],
        "results": results,
        "data": {
            **{name: pipeline.data.facts[name] for name in ("users", "items", "events", "dropped")},
            "without_history": shipped.candidates.facts["without_history"],
            "items_not_in_catalog": pipeline.uncatalogued,
            "tables": {name: {"rows": len(table.frame), **table.counts} for name, table in pipeline.tables.items()},
            "ordered_by_time": "timestamp" in pipeline.tables["interactions"].frame
            if "interactions" in pipeline.tables
            else None,
        },
        "lists": pipeline.lists.facts,
        "imported": pipeline.imported and pipeline.imported.facts,
        "footprints": None,
        "config": config.model_dump(mode="json"),
        "stages": {
            "data": pipeline.data.folder.name,
            "footprints": pipeline.stored_footprints and pipeline.stored_footprints.folder.name,
            "models": {each.scorer.name: each.model and each.model.folder.name for each in pipeline.evaluations},
            "all": [stage.folder.name for stage in pipeline.store.used],
        },
    }
    if footprints is not None:
        choice = {} if shipped.choice is None else shipped.choice.facts
        summary["footprints"] = {
            "sources": footprints.facts["sources"],
            "llm_fallbacks": pipeline.llm_fallbacks,
            "estimated_share": choice.get("estimated_share"),
            "heaviest": choice.get("heaviest", []),
        }
    return summary


def publish(out: Location, pipeline: Pipeline, summary: Summary, points: pd.DataFrame, report: str) -> None:
    """Only now, with every stage done, are earlier outputs replaced. The summary goes last."""
    footprints = pipeline.stored_footprints
    if footprints is None and (out / SUMMARY).is_file() and read_summary(out)["footprints"]:
        (out / FOOTPRINTS).delete()  # an earlier run's; its stage still holds it
    write_changed(
        out,
        {
            FOOTPRINTS: None if footprints is None else (footprints.folder / FOOTPRINTS).read_bytes(),
            POINTS: parquet_bytes(points),
            LISTS: (pipeline.lists.folder / LISTS).read_bytes(),
            REPORT: report.encode(),
            SUMMARY: json_bytes(summary),
        },
    )


def write_changed(out: Location, files: Mapping[str, bytes | None]) -> None:
    for name, data in files.items():
        if data is not None and ((out / name).size() != len(data) or (out / name).read_bytes() != data):
            (out / name).write_bytes(data)


def read_summary(out: Location) -> Summary:
    if not (out / SUMMARY).is_file():
        raise InputError(f"{out} has no {SUMMARY}. Give the --out folder of a finished run, train or sweep.")
    return read_versioned(out / SUMMARY)


def read_output(out: Location, name: str) -> pd.DataFrame:
    try:
        return (out / name).read_frame()
    except (OSError, ValueError) as error:
        raise InputError(f"{out / name} is missing or damaged. Repeat the command that made the folder.") from error


def stored_footprints(out: Location, summary: Summary) -> pd.DataFrame | None:
    """The footprints that the run chose lambda with, whatever has become of the copy beside the summary."""
    name = summary["stages"]["footprints"]
    return name and read_output(RunStore(out).open(name).folder, FOOTPRINTS)


def stored_scorer(out: Location, summary: Summary, backbone: str | None, k: int = 1) -> Scorer:
    """The scorer of one of the run's backbones; by default, of the one that it chose."""
    store, stages = RunStore(out), summary["stages"]
    backbone = backbone or summary["decision"]["backbone"]
    backbone = next((name for name in stages["models"] if name.lower() == backbone.lower()), backbone)
    if backbone not in stages["models"]:
        raise InputError(f"The run in {out} has no backbone {backbone!r}. {did_you_mean(backbone, stages['models'])}")
    data, model = store.open(stages["data"]), stages["models"][backbone]
    if backbone == OWN_SCORES:
        return OwnScorer(backbone, data.folder)
    config = Config(**{name: summary["config"][name] for name in ("data", "rerank")})
    scorer = backbone_scorer(backbone, data, model and store.open(model), config)
    return replace(scorer, pool=max(scorer.pool, k))
