"""What backbones, methods, settings and measures are called, and how their numbers are written."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from greentilt.data.footprints import format_kg
from greentilt.data.indicators import COMBINED_SCORE, GREEN_INDEX, KG
from greentilt.evaluation.decision import Row
from greentilt.store.row_names import BASELINE, CONTROL, OWN_SCORES, POPULAR
from greentilt.store.summary import Summary, change_column

GRACE = "grace"
UNKNOWN = "n/a"
BACKBONES = {
    **{name.lower(): name for name in ("BPR", "NeuMF", "LightGCN", "SASRec", "FDSA", "FEARec", "GRAPE")},
    POPULAR: "popularity",
    OWN_SCORES: "your scores",
}
ERRORS = {
    "rmse": ("RMSE", "{:,.0f}"),
    "mae": ("MAE", "{:,.0f}"),
    "median_ae": ("Median AE", "{:,.1f}"),
    "spearman": ("Spearman", "{:.3f}"),
    "median_factor": ("Median factor", "{:.2f}"),
    "coverage": ("In 80% interval", "{:.0%}"),
    "rmse_uncapped": ("RMSE uncapped", "{:,.0f}"),
    "mae_uncapped": ("MAE uncapped", "{:,.0f}"),
}
CAP_NOTE = "For the products of up to 10,000 kg, every estimator's answers are capped at 10,000 kg."


class Method(NamedTuple):
    name: str
    setting: str  # what its setting is called
    at: str  # a setting in a sentence
    meaning: str


METHODS = {
    BASELINE: Method("untouched", "setting", "{}", "the backbone's own ranking"),
    "linear": Method("lambda rule", "lambda", "lambda = {}", "(1 - lambda) x relevance - lambda x scaled cost"),
    "utility": Method("utility rule", "price", "a price of {}", "chance of a hit x rank discount - price x cost"),
    "folded": Method("folded rule", "price", "a price of {}", "score - price x cost, over the whole catalog"),
    "cfars": Method("CFARS", "1 - delta", "1 - delta = {}", "delta x score + (1 - delta) x greenness"),
    "fhfrs": Method("FHFRS", "penalty", "a penalty of {}", "score - a penalty for the less green items"),
    GRACE: Method("GRACE", "fine-tuning steps", "{} steps", "the model itself, fine-tuned with a green loss"),
    CONTROL: Method("control", "fine-tuning steps", "{} steps", "GRACE's fine-tune without its green loss (alpha 0)"),
}


def backbone_name(name: str) -> str:
    return BACKBONES.get(name, name)


def method_name(method: str) -> str:
    """A variant goes by the name that the user gave it."""
    return METHODS[method].name if method in METHODS else method


def curve_name(backbone: str, method: str) -> str:
    return f"{backbone_name(backbone)}, {method_name(method)}"


def kind_of(summary: Summary, method: str) -> Method:
    """A variant is of the kind of the method that it varies."""
    return METHODS[method if method in METHODS else summary["config"]["variants"][method]["method"]]


def row_of(summary: Summary, backbone: str, method: str) -> Row | None:
    return next((r for r in summary["results"] if r["backbone"] == backbone and r["method"] == method), None)


def measure_name(measure: str) -> str:
    return {KG: "footprint", GREEN_INDEX: "green index"}.get(measure, measure)


def objective_name(runs: Iterable[Summary]) -> str:
    objectives = {run["objective"] for run in runs}
    return measure_name(objectives.pop()) if len(objectives) == 1 else "objective"


def directions(summary: Summary) -> dict[str, str]:
    """The measures that a run reports, the objective first, and whether lower or higher is better."""
    carbon = {} if summary["decision"][KG] is None else {KG: "lower"}
    others = {name: better for name, better in summary["indicators"].items() if name != KG}
    return ({} if summary["objective"] == KG else {summary["objective"]: "lower"}) | carbon | others


def is_worse(row: Row, measure: str, better: str) -> bool:
    """Beyond doubt: the whole interval of its change lies on the wrong side."""
    low, high = (row[f"{change_column(measure)}_{end}"] or 0 for end in ("low", "high"))
    return low > 0 if better == "lower" else high < 0


def price_unit(summary: Summary) -> str:
    if summary["config"]["rerank"].get("scaling") in ("log", "rank"):
        return "unit of scaled cost"
    return "kg" if summary["objective"] == KG else f"unit of {summary['objective']}"


def signed(change: float | None) -> str:
    return UNKNOWN if change is None else f"{round(change, 3) + 0:+.1%}"


def interval(row: Row, column: str) -> str:
    low, high = row[f"{column}_low"], row[f"{column}_high"]
    return UNKNOWN if low is None else f"{signed(low)} to {signed(high)}"


def change(row: Row, column: str) -> str:
    return UNKNOWN if row[column] is None else f"{signed(row[column])} ({interval(row, column)})"


def share(part: float) -> str:
    """A whole percentage that never rounds some to none, or most to all."""
    if 0 < part < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < part < 1 - 1e-9 else f"{part:.0%}"


def percent(part: float) -> str:
    """A budget or a target, as exactly as it was given."""
    return f"{part * 100:g}%"


def exact(setting: float | None) -> str:
    return "" if setting is None else f"{setting:.12g}"


def amount(value: float | None, measure: str = "") -> str:
    if value is None:
        return UNKNOWN
    if measure == KG:
        return format_kg(value)
    return np.format_float_positional(value, precision=3 + (measure == COMBINED_SCORE), fractional=False, trim="-")


def accuracy(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.4f}"


def counted(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def clipped(text: str, length: int = 80) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
