"""Each method's points and choice on one backbone, as rows of `points.parquet` and of the summary."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from greentilt.data.indicators import change_column
from greentilt.data.intervals import Z_95
from greentilt.evaluation.choice import ChoiceSettings, clearly_greener, goal_met
from greentilt.jobs.stages.candidates import StoredCandidates
from greentilt.rerank.rule import Rule
from greentilt.serving.policy import Policy
from greentilt.store.locations import finite_or_none
from greentilt.store.row_names import BASELINE
from greentilt.store.stage import Artifact

Row = dict[str, Any]


@dataclass(frozen=True)
class Curve:
    method: str  # or the name of a variant
    points: pd.DataFrame
    setting: float | None  # the chosen one
    ranked: StoredCandidates  # the candidates that its lists are made from
    rule: Rule | None = None
    choice: ChoiceSettings | None = None
    saving: Artifact | None = None

    @property
    def policy(self) -> Policy:
        return Policy(self.ranked.scorer, self.rule, self.setting)

    def on(self, split: str) -> pd.DataFrame:
        return self.points[self.points["split"] == split]

    def point(self, split: str) -> pd.Series:
        """At the chosen setting."""
        points = self.on(split)
        return points[points["setting"] == (self.setting or 0)].iloc[0]

    def met_goal(self, objective: str) -> bool:
        return self.choice is None or goal_met(self.on("validation"), self.choice, objective)


@dataclass(frozen=True)
class Evaluation:
    """One backbone under every method."""

    untouched: StoredCandidates
    curves: list[Curve]
    preferred: Curve  # the best on validation of those that may ship
    measures: tuple[str, ...]
    objective: str

    @property
    def name(self) -> str:
        return self.untouched.scorer.name

    def labelled_points(self) -> pd.DataFrame:
        table = pd.concat(
            curve.points.assign(
                backbone=self.name, method=curve.method, chosen=curve.points["setting"] == (curve.setting or 0)
            )
            for curve in self.curves
        )
        first = ["backbone", "method", "split", "setting"]
        return table[[*first, *table.columns.difference(first, sort=False)]]

    def results(self) -> list[Row]:
        """The untouched backbone, and each method at its chosen setting."""
        untouched = Curve(BASELINE, self.curves[0].points, None, self.untouched)
        return [self.result(curve) for curve in (untouched, *(c for c in self.curves if c.method != BASELINE))]

    def result(self, curve: Curve) -> Row:
        """On test, with 95% intervals."""
        row = {"backbone": self.name, "method": curve.method, "setting": curve.setting}
        row |= figures(curve.point("test"), self.measures)
        if curve.saving is not None:
            row["kg_change_low"], row["kg_change_high"] = curve.saving.facts["kg_change_interval"] or (None, None)
        return row | {"goal_met": curve.met_goal(self.objective)}


def figures(point: Mapping[str, Any] | pd.Series, measures: Iterable[str]) -> Row:
    """A point's levels and changes with their 95% intervals, ready for JSON."""
    levels = "ndcg", "hit", *measures
    row: Row = {}
    for name in (*levels, *map(change_column, levels)):
        value, error = float(point[name]), float(point[f"{name}_se"])
        numbers = {"": value, "_se": error, "_low": value - Z_95 * error, "_high": value + Z_95 * error}
        row |= finite_or_none({name + suffix: x for suffix, x in numbers.items()})
    return row | {"users": int(point["users"]), "hits": int(point["hits"])}


def best_method(curves: list[Curve], choice: ChoiceSettings, objective: str) -> Curve:
    """On validation: the greenest in the budget, or the most accurate that meets the target. The first of equals."""
    reaching = [curve for curve in curves if choice.target is not None and curve.met_goal(objective)]
    if reaching:
        return max(reaching, key=lambda curve: curve.point("validation")["ndcg"])
    named = {curve.method: curve for curve in curves}
    if choice.target is None and named.keys() >= {"linear", "utility"} and named["utility"].setting:
        # The luckier of two near equals breaks the budget on test more often than either.
        linear, utility = (named[method].on("validation") for method in ("linear", "utility"))
        if not clearly_greener(linear, utility, choice, objective):
            del named["linear"]
    return min(named.values(), key=lambda curve: round(curve.point("validation")[change_column(objective)], 12))


def best_backbone(evaluations: list[Evaluation]) -> Evaluation:
    """The most accurate at its choice, of those that meet the goal if any does. Test figures have no say."""
    return max(
        evaluations,
        key=lambda each: (each.preferred.met_goal(each.objective), each.preferred.point("validation")["ndcg"]),
    )
