"""Brings the content of an older `summary.json` to today's format, one format at a time.

The tables here record what the older releases held. They stay as they are when a built-in part changes.
"""

from typing import Any

from greentilt.store.row_names import BASELINE

FORMAT = 6

Content = dict[str, Any]

_RERANKERS = {
    "linear": ("lambda rule", "lambda", "lambda = {}", "(1 - lambda) x relevance - lambda x scaled cost"),
    "utility": ("utility rule", "price", "a price of {}", "chance of a hit x rank discount - price x cost"),
    "folded": ("folded rule", "price", "a price of {}", "score - price x cost, over the whole catalog"),
    "cfars": ("CFARS", "1 - delta", "1 - delta = {}", "delta x score + (1 - delta) x greenness"),
    "fhfrs": ("FHFRS", "penalty", "a penalty of {}", "score - a penalty for the less green items"),
}
_WORD_KEYS = "label", "setting_name", "setting_phrase", "meaning"
_BACKBONES = {label.lower(): label for label in ("BPR", "NeuMF", "LightGCN", "SASRec", "FDSA", "FEARec", "GRAPE")}
_UNSHRUNK_ESTIMATORS = {"neighbours", "zero-shot", "few-shot"}
_TABLES = "interactions", "items", "reference", "candidates", "heldout"
_LAMBDA_RULE = {"method": "linear", "scaling": "min-max", "like_for_like": False, "gamma": 1.0, "threshold": 0.5}


def migrate(content: Content) -> Content:
    """The content of a summary in today's format.

    It is not validated here, so damaged content may raise `LookupError`, `TypeError` or `AttributeError`.
    """
    if content["format"] == 1:
        content = _run_from_format_1(content)
    if content["format"] == 2:
        older = _study_from_format_2(content) if "catalogs" in content else _run_from_format_2(content)
        content = {"estimators": []} | older | {"format": 3}
    if content["format"] == 3:
        older = _study_from_format_3(content) if "catalogs" in content else _run_from_format_3(content)
        content = older | {"format": 4}
    if content["format"] == 4:
        content = (content if "catalogs" in content else _run_from_format_4(content)) | {"format": 5}
    if content["format"] == 5:
        older = _study_from_format_5(content) if "catalogs" in content else _run_from_format_5(content)
        content = older | {"format": 6}
    return content


def _run_from_format_1(old: Content) -> Content:
    """Format 1 had one method, the lambda rule, and one indicator, carbon."""
    results = [row | {"goal_met": True} for row in old["results"]]
    policies: dict[str, Content] = {}
    for row in results:
        rule = None if row["method"] == BASELINE else _LAMBDA_RULE | {"calibration": None}
        policy = {"model": old["stages"]["models"][row["backbone"]], "rule": rule, "setting": row["setting"]}
        policies.setdefault(row["backbone"], {})[row["method"]] = policy
    return old | {
        **dict.fromkeys(("target", "split", "back_test", "side_effects", "tuning", "example")),
        "format": 2,
        "objective": "kg_co2e",
        "indicators": {"kg_co2e": "lower"},
        "decision": old["decision"] | {"goal_met": True},
        "results": results,
        "user_groups": [],
        "data": old["data"] | {"unknown_values": {}},
        "footprints": old["footprints"] and old["footprints"] | {"worth_measuring": []},
        "config": old["config"] | {"indicators": {"kg_co2e": {}}},
        "outputs": ["footprints.parquet"] if old["footprints"] else [],
        "policies": policies,
        "preferred": {row["backbone"]: row["method"] for row in results},
        "stages": old["stages"] | {"catalog": None, "faiss": {}},
    }


def _run_from_format_2(old: Content) -> Content:
    """Format 2 knew only the built-in parts, and recorded its inputs only among its settings."""
    config, footprints = old["config"], old["footprints"]
    paths = [*(config[table] for table in _TABLES), *(config["checkpoint"] or {}).values()]
    if footprints:
        footprints = footprints | {"shrinks_errors": _UNSHRUNK_ESTIMATORS.isdisjoint(footprints["sources"])}
    varied = [variant["method"] for variant in config.get("variants", {}).values()]
    return _with_words(old, old["results"], varied) | {"inputs": list(filter(None, paths)), "footprints": footprints}


def _study_from_format_2(old: Content) -> Content:
    catalogs = {
        name: _with_words(run, [row for row in old["results"] if row["catalog"] == name], [])
        for name, run in old["catalogs"].items()
    }
    return old | {"catalogs": catalogs, "inputs": []}


def _run_from_format_3(old: Content) -> Content:
    """Format 3 knew no guests, and left nothing to the data."""
    return old | {"data": old["data"] | {"guest_baskets": 0, "decisions": []}}


def _study_from_format_3(old: Content) -> Content:
    return old | {"catalogs": {name: _run_from_format_3(run) for name, run in old["catalogs"].items()}}


def _run_from_format_4(old: Content) -> Content:
    """Format 4 did not part making from use."""
    return old | {
        "footprints": old["footprints"] and old["footprints"] | {"life_cycle": None, "life_cycle_change": None}
    }


def _findings_from_format_5(old: Content) -> Content:
    """Format 5 counted carbon on what is shown, and knew no revenue."""
    unknown = dict.fromkeys(("revenue_budget", "money", "guard", "weaker", "mix"))
    return old | unknown | {"counted_on": "shown", "budgets": [], "dominant": []}


def _run_from_format_5(old: Content) -> Content:
    """Its heaviest items become the review list. It kept no copy of the corrections that it had read."""
    footprints, review = old["footprints"], None
    if footprints and footprints["heaviest"]:
        corrections: list[Content] | None = None if "corrections" in old["data"]["tables"] else []
        review = {"counted_on": "shown", "items": footprints["heaviest"], "corrections": corrections}
        review |= {"file": None, "checksum": None}
    mix = old["split"] and old["split"] | {"counted_on": "shown", "falls": None, "rises": None}
    return _findings_from_format_5(old) | {"mix": mix, "shoppers": None, "exposure": None, "review": review}


def _study_from_format_5(old: Content) -> Content:
    return old | {"catalogs": {name: _findings_from_format_5(run) for name, run in old["catalogs"].items()}}


def _with_words(run: Content, results: list[Content], varied: list[str]) -> Content:
    """The run, with the words for the backbones and re-rankers of its results, and for those that variants use."""
    used = {*varied, *(row["method"] for row in results)}
    methods = {name: dict(zip(_WORD_KEYS, words, strict=True)) for name, words in _RERANKERS.items() if name in used}
    backbones = {name: _BACKBONES[name] for name in run["preferred"] if name in _BACKBONES}
    return {"paper_figures": None} | run | {"methods": methods, "backbones": backbones}
