"""The decision among methods and backbones, each at its chosen setting. Only validation has a say."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from greentilt.data.intervals import Z_95
from greentilt.evaluation.choice import ChoiceSettings, chosen_change, clearly_greener, goal_met
from greentilt.store.row_names import KG_PER_REVENUE, REVENUE, bought
from greentilt.store.summary import change_column


@dataclass(frozen=True, kw_only=True)
class Curve:
    """One method's points on one backbone.

    Attributes:
        method: Its name, or that of a variant.
        points: A row for each setting and split.
        objective: The measure to lower.
        setting: The chosen one. The baseline has none.
        choice: The goal that it was chosen for.
        yields_to: A method that is preferred to this one, unless this one is clearly greener.
    """

    method: str
    points: pd.DataFrame
    objective: str
    setting: float | None = None
    choice: ChoiceSettings | None = None
    yields_to: str | None = None

    def on(self, split: str) -> pd.DataFrame:
        """The points on validation or test."""
        return self.points[self.points["split"] == split]

    def point(self, split: str) -> pd.Series:
        """The point of the chosen setting on validation or test."""
        points = self.on(split)
        return points[points["setting"] == (self.setting or 0)].iloc[0]

    @property
    def goal_met(self) -> bool:
        """False if no point reaches the target on validation."""
        return self.choice is None or goal_met(self.on("validation"), self.choice, self.objective)


def best_method[AnyCurve: Curve](curves: Sequence[AnyCurve], choice: ChoiceSettings) -> AnyCurve:
    """Of one backbone's curves, the greenest in the budget, or the most accurate that meets the target.

    Among equals the first wins.
    """
    if choice.target is not None and any(curve.goal_met for curve in curves):
        return most_accurate(curves)
    by_name = {curve.method: curve for curve in curves}

    def yields(curve: Curve) -> bool:
        usual = by_name.get(curve.yields_to or "")
        if choice.target is not None or usual is None or not usual.setting:
            return False
        return not clearly_greener(curve.on("validation"), usual.on("validation"), choice, curve.objective)

    contenders = [curve for curve in curves if not yields(curve)] or curves
    return min(contenders, key=lambda curve: round(chosen_change(curve.on("validation"), choice, curve.objective), 12))


def most_accurate[AnyCurve: Curve](curves: Sequence[AnyCurve]) -> AnyCurve:
    """The curve with the best NDCG at its choice, among those that meet their goal if any does.

    The curves must have been measured on the same queries.
    """
    return max(curves, key=lambda curve: (curve.goal_met, curve.point("validation")["ndcg"]))


def figures(point: Mapping[str, Any] | pd.Series, measures: Iterable[str]) -> dict[str, Any]:
    """A point's levels and changes with their 95% intervals, as the fields of the summary's `Figures`."""
    levels = "ndcg", "hit", *measures
    numbers: dict[str, float] = {}
    for name in (*levels, *map(change_column, levels)):
        value, error = point[name], point[f"{name}_se"]
        numbers |= {name: value, f"{name}_se": error}
        numbers |= {f"{name}_low": value - Z_95 * error, f"{name}_high": value + Z_95 * error}
    for name in (*map(bought, levels[2:]), REVENUE, KG_PER_REVENUE):
        columns = name, *(f"{name}_change{suffix}" for suffix in ("", "_se", "_low", "_high"))
        numbers |= {column: point[column] for column in columns if column in point}
    return finite_or_none(numbers) | {"users": int(point["users"]), "hits": int(point["hits"])}


def finite_or_none(numbers: Mapping[str, float]) -> dict[str, Any]:
    """The same numbers for a summary, which holds no NaN."""
    return {name: float(value) if np.isfinite(value) else None for name, value in numbers.items()}
