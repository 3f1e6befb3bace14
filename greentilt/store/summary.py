"""`summary.json`: what a run found, and which stages it rests on. An older format is migrated as it is read."""

from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from greentilt.data.indicators import KG
from greentilt.errors import InputError
from greentilt.rerank.rule import Rule
from greentilt.serving.policy import Policy
from greentilt.store.cache import FORMAT, read_versioned
from greentilt.store.locations import Location
from greentilt.store.row_names import BASELINE, CONTROL

if TYPE_CHECKING:
    from greentilt.pipeline.evaluate import Pipeline

SUMMARY = "summary.json"
Summary = dict[str, Any]


def summarise(pipeline: "Pipeline") -> Summary:
    shipped, config, evaluations = pipeline.shipped, pipeline.config, pipeline.evaluations
    saving = shipped.preferred.saving.facts if shipped.preferred.saving else {}
    effects = pipeline.effects.facts if pipeline.effects else {}
    footprints, interactions = pipeline.stored_footprints, pipeline.tables.get("interactions")
    return {
        "format": FORMAT,
        "greentilt": version("greentilt"),
        "k": config.rerank.k,
        "budget": config.choice.budget,
        "target": config.choice.target,
        "objective": shipped.objective,
        "indicators": {name: each.better for name, each in config.indicators.items()},
        "decision": shipped.result(shipped.preferred),
        "results": [row for evaluation in evaluations for row in evaluation.results()],
        "split": saving.get("split"),
        "back_test": pipeline.back_test and pipeline.back_test.facts,
        "side_effects": effects.get("side_effects"),
        "user_groups": effects.get("user_groups", []),
        "data": {
            **(pipeline.data.facts if isinstance(pipeline.data.facts, dict) else vars(pipeline.data.facts)),
            "without_history": shipped.untouched.candidates.facts["without_history"],
            "items_not_in_catalog": pipeline.uncatalogued,
            "unknown_values": pipeline.catalog.unknown_values(),
            "tables": {name: {"rows": len(table.frame), **table.counts} for name, table in pipeline.tables.items()},
            "ordered_by_time": interactions and "timestamp" in interactions.frame,
        },
        "lists": pipeline.lists.facts,
        "imported": pipeline.imported and pipeline.imported.facts,
        "footprints": footprints
        and {
            "sources": footprints.facts["sources"],
            "llm_fallbacks": pipeline.llm_fallbacks,
            "estimated_share": saving.get("estimated_share"),
            "heaviest": effects.get("heaviest", []),
            "worth_measuring": effects.get("worth_measuring", []),
        },
        "tuning": None,
        "paper_figures": _paper_figures(pipeline),
        "example": effects.get("example"),
        "config": config.model_dump(mode="json"),
        "policies": {
            each.name: {BASELINE: Policy(each.untouched.scorer).describe()}
            | {curve.method: curve.policy.describe() for curve in each.curves if curve.method != CONTROL}
            for each in evaluations
        },
        "preferred": {each.name: each.preferred.method for each in evaluations},
        "stages": {
            "data": pipeline.data.folder.name,
            "catalog": pipeline.stored_catalog.folder.name,
            "footprints": footprints and footprints.folder.name,
            "models": {each.name: each.untouched.model and each.untouched.model.folder.name for each in evaluations},
            "faiss": {name: stage.folder.name for name, stage in pipeline.indexes.items()},
            "all": pipeline.store.used,
        },
    }


def _paper_figures(pipeline: "Pipeline") -> dict[str, Any] | None:
    asked = pipeline.config.tables
    if not (pipeline.cutoffs or pipeline.reductions):
        return None
    names = {"compare": list(asked.compare), "ablation": list(asked.ablation)}
    lengths = list(asked.cutoffs or [pipeline.config.rerank.k])
    return names | {"lengths": lengths, "cutoffs": pipeline.cutoffs, "reduction": pipeline.reductions}


def read_summary(out: Location) -> Summary:
    if not (out / SUMMARY).is_file():
        raise InputError(f"{out} has no {SUMMARY}. Give the --out folder of a finished run, train or sweep.")
    summary = read_versioned(out / SUMMARY)
    return _from_format_1(summary) if summary["format"] == 1 else summary


def _from_format_1(old: Summary) -> Summary:
    """Its one method was the lambda rule, and its one indicator carbon."""
    results = [row | {"goal_met": True} for row in old["results"]]
    policies: dict[str, dict[str, Any]] = {}
    for row in results:
        rule = None if row["method"] == BASELINE else Rule(method="linear").model_dump(mode="json")
        policy = {"model": old["stages"]["models"][row["backbone"]], "rule": rule, "setting": row["setting"]}
        policies.setdefault(row["backbone"], {})[row["method"]] = policy
    return old | {
        **dict.fromkeys(("target", "split", "back_test", "side_effects", "tuning", "example")),
        "objective": KG,
        "indicators": {KG: "lower"},
        "decision": old["decision"] | {"goal_met": True},
        "results": results,
        "user_groups": [],
        "data": old["data"] | {"unknown_values": {}},
        "footprints": old["footprints"] and old["footprints"] | {"worth_measuring": []},
        "config": old["config"] | {"indicators": {KG: {}}},
        "outputs": ["footprints.parquet"] if old["footprints"] else [],
        "policies": policies,
        "preferred": {row["backbone"]: row["method"] for row in results},
        "stages": old["stages"] | {"catalog": None, "faiss": {}},
    }
