"""One backbone's points and choice, as rows of `points.parquet` and of the summary."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from greentilt_core.intervals import Z_95
from jobs.scorers import Scorer
from jobs.store import Stage

POPULAR, OWN_SCORES = "popular", "own"
MEASURES = "ndcg", "hit", "kg_co2e", "ndcg_change", "hit_change", "kg_change"


@dataclass(frozen=True)
class Evaluation:
    scorer: Scorer
    model: Stage | None
    candidates: Stage
    points: pd.DataFrame
    choice: Stage | None  # None when nothing is re-ranked

    @property
    def setting(self) -> float | None:
        return None if self.choice is None else self.choice.facts["setting"]

    def point(self, split: str, setting: float | None) -> pd.Series:
        return self.points[(self.points["split"] == split) & (self.points["setting"] == (setting or 0))].iloc[0]

    def labelled_points(self) -> pd.DataFrame:
        table = self.points.assign(
            backbone=self.scorer.name,
            method="none" if self.choice is None else "linear",
            chosen=self.points["setting"] == (self.setting or 0),
        )
        first = ["backbone", "method", "split", "setting"]
        return table[[*first, *table.columns.difference(first, sort=False)]]

    def results(self) -> list[dict[str, Any]]:
        """The untouched backbone and the chosen setting, on test, with 95% intervals."""
        rows = [self._row("none", None)]
        if self.choice is not None:
            low, high = self.choice.facts["kg_change_interval"] or (None, None)
            rows.append(self._row("linear", self.setting) | {"kg_change_low": low, "kg_change_high": high})
        return rows

    def _row(self, method: str, setting: float | None) -> dict[str, Any]:
        point = self.point("test", setting)
        row = {"backbone": self.scorer.name, "method": method, "setting": setting}
        for measure in MEASURES:
            value, error = float(point[measure]), float(point[f"{measure}_se"])
            numbers = {"": value, "_se": error, "_low": value - Z_95 * error, "_high": value + Z_95 * error}
            row |= {measure + suffix: x if math.isfinite(x) else None for suffix, x in numbers.items()}
        return row | {"users": int(point["users"]), "hits": int(point["hits"])}


def best_on_validation(evaluations: list[Evaluation]) -> Evaluation:
    """The most accurate at its chosen setting. Test figures have no say."""
    return max(evaluations, key=lambda each: each.point("validation", each.setting)["ndcg"])
