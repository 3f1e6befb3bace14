"""What backbones, methods, settings and measures are called, and how their numbers are written."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from greentilt.data.footprints import format_kg
from greentilt.data.indicators import COMBINED_SCORE, GREEN_INDEX, KG
from greentilt.store.row_names import BASELINE, CONTROL, GRACE, MOST_BOUGHT, OWN_SCORES, POPULAR
from greentilt.store.summary import Figures, Findings, MethodWords

UNKNOWN = "n/a"
MOST_METHODS = 20  # that a page shows
LONGEST_WORD = 16  # in print, a longer one may be broken. No number is longer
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

_PLAIN: dict[str, Any] = {"setting_name": "setting", "setting_phrase": "{}"}
_STEPS: dict[str, Any] = {"setting_name": "fine-tuning steps", "setting_phrase": "{} steps"}
_BASELINE = MethodWords(label="untouched", meaning="the backbone's own ranking", **_PLAIN)
_GRACE = MethodWords(label="GRACE", meaning="the model itself, fine-tuned with a green loss", **_STEPS)
_CONTROL = MethodWords(label="control", meaning="GRACE's fine-tune without its green loss (alpha 0)", **_STEPS)


def _reworded(name: str, words: MethodWords) -> MethodWords:
    """A rule goes by the name that `--method` takes. Its price on carbon reads as money, so it is called a strength."""
    changes = {"label": name} if words.label.endswith(" rule") else {}
    if words.setting_name == "price":
        keys = "setting_name", "setting_phrase", "meaning"
        changes |= {key: getattr(words, key).replace("price", "strength") for key in keys}
    return words.model_copy(update=changes)


class Names:
    """The words for the backbones and methods of one or more runs. The text may be a user's, so escape it.

    Attributes:
        methods: Every method but the variants, in the order of legends.
    """

    def __init__(self, *runs: Findings) -> None:
        self.backbones = {
            POPULAR: "popularity",
            MOST_BOUGHT: "each shopper's most-bought items",
            OWN_SCORES: "your scores",
        }
        self.methods = {BASELINE: _BASELINE}
        for run in runs:
            self.backbones |= run.backbones
            self.methods |= {name: _reworded(name, words) for name, words in run.methods.items()}
        self.methods |= {GRACE: _GRACE, CONTROL: _CONTROL}

    def backbone(self, name: str) -> str:
        """The backbone's label."""
        return self.backbones.get(name, name)

    def words(self, method: str) -> MethodWords:
        """The method's words. One without any, such as a variant, goes by the name that the user gave it."""
        return self.methods.get(method) or MethodWords(label=method, meaning="a method of your own", **_PLAIN)

    def curve(self, backbone: str, method: str) -> str:
        """The label of a backbone under a method."""
        return f"{self.backbone(backbone)}, {self.words(method).label}"

    def setting(self, method: str, setting: float) -> str:
        """A setting in a sentence, such as "a strength of 0.25"."""
        return self.words(method).setting_phrase.replace("{}", exact(setting))

    def shown(self, methods: Iterable[str]) -> list[str]:
        """Those of `methods` that a page shows, each once: in the order of legends, with the variants last."""
        named = dict.fromkeys(methods)
        return [name for name in self.methods | named if name in named][:MOST_METHODS]


def measure_name(measure: str) -> str:
    """A measure in a sentence."""
    return {KG: "footprint", GREEN_INDEX: "green index"}.get(measure, measure)


def objective_name(runs: Iterable[Findings]) -> str:
    """The objective that the runs share, or just "objective" if they differ."""
    objectives = {run.objective for run in runs}
    return measure_name(objectives.pop()) if len(objectives) == 1 else "objective"


def directions(run: Findings) -> dict[str, str]:
    """The measures that a run reports, the objective first, and whether lower or higher is better."""
    carbon = {} if run.decision.level(KG) is None else {KG: "lower"}
    others = {name: better for name, better in run.indicators.items() if name != KG}
    return ({} if run.objective == KG else {run.objective: "lower"}) | carbon | others


def is_worse(row: Figures, measure: str, better: str) -> bool:
    """Whether the whole interval of the measure's change lies on the wrong side of zero."""
    low, high = row.interval(measure)
    return (low or 0) > 0 if better == "lower" else (high or 0) < 0


def signed(change: float | None) -> str:
    """A change as a percentage with its sign. Adding 0 turns a negative zero into a positive one."""
    return UNKNOWN if change is None else f"{round(change, 3) + 0:+.1%}"


def interval(row: Figures, measure: str) -> str:
    """The 95% interval of a measure's change."""
    low, high = row.interval(measure)
    return UNKNOWN if low is None else f"{signed(low)} to {signed(high)}"


def change(row: Figures, measure: str) -> str:
    """A measure's change, with its interval in brackets."""
    return UNKNOWN if row.change(measure) is None else f"{signed(row.change(measure))} ({interval(row, measure)})"


def share(part: float) -> str:
    """A whole percentage that never rounds some to none, or most to all."""
    if 0 < part < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < part < 1 - 1e-9 else f"{part:.0%}"


def percent(part: float) -> str:
    """A budget or a target, as exactly as it was given."""
    return f"{part * 100:g}%"


def exact(setting: float | None) -> str:
    """A setting's one spelling: all its digits and no exponent, so that it can be pasted into a command."""
    return "" if setting is None else np.format_float_positional(setting, 12, fractional=False, trim="-")


def amount(value: float | None, measure: str = "") -> str:
    """A measure's level to three significant digits, or to four for the combined score."""
    if value is None:
        return UNKNOWN
    if measure == KG:
        return format_kg(value)
    return np.format_float_positional(value, 4 if measure == COMBINED_SCORE else 3, fractional=False, trim="-")


def number(value: float | None, form: str = "{:.4f}") -> str:
    """A figure that may be unknown. The default form is that of NDCG and the hit rate."""
    return UNKNOWN if value is None else form.format(value)


def counted(count: int, one: str, many: str) -> str:
    """A count, followed by the singular or the plural."""
    return f"{count:,} {one if count == 1 else many}"


def letters_across(table: pd.DataFrame) -> int:
    """How many letters wide a table must be to break no word, with two between columns. Print is sized by this."""
    words = (" ".join(map(str, [name, *cells])).split() for name, cells in table.items())
    return sum(min(max(map(len, each), default=0), LONGEST_WORD) + 2 for each in words)


def clipped(text: str, length: int = 80) -> str:
    """The text, cut to `length` characters with an ellipsis."""
    return text if len(text) <= length else text[: length - 1] + "…"
