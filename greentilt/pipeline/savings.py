"""The stages that look behind a chosen point, on test: how sure its saving is, and what else it changes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from greentilt.data.footprints import OWN
from greentilt.data.indicators import KG
from greentilt.evaluation.backtest import back_test
from greentilt.evaluation.decision import figures
from greentilt.evaluation.decomposition import split_saving
from greentilt.evaluation.effects import points_at_cutoff
from greentilt.evaluation.uncertainty import change_interval
from greentilt.jobs.stages.lists import Comparison
from greentilt.store import summary
from greentilt.store.locations import Location
from greentilt.store.stage import Stage


@dataclass(frozen=True)
class Saving:
    """The 95% interval of a change in kg, its parts, and the share of the footprint shown that is estimated.

    `objective_interval` is that of a combined score of which the footprint is a part.
    """

    interval: tuple[float, float] | tuple[None, None]
    split: summary.SavingSplit | None
    estimated_share: float
    objective_interval: tuple[float, float] | None


@dataclass(frozen=True)
class MeasureSaving(Stage[Saving]):
    """Adds the uncertainty of the footprints, which have a row for each of the run's items, to the sampling error."""

    label = "saving-{comparison.policy.scorer.name}"
    revision = 2

    comparison: Comparison
    footprints: pd.DataFrame
    sampling_error: float  # NaN for a single user
    objective_error: float  # the same of the objective
    seed: int

    def build(self, folder: Location) -> Saving:
        impacts, error = self.comparison.impacts, self.sampling_error
        before, after = self.comparison.lists().exposures(len(self.footprints))
        shown_kg = before * impacts.kg
        split = split_saving(before, after, impacts.kg, impacts.categories) if (impacts.categories >= 0).any() else None
        return Saving(
            change_interval(before, after, self.footprints, error, self.seed) if np.isfinite(error) else (None, None),
            summary.SavingSplit(**split) if split else None,
            float(shown_kg[self.footprints["source"] != OWN].sum() / (shown_kg.sum() or 1)),
            self._objective_interval(before, after),
        )

    def _objective_interval(self, before: np.ndarray, after: np.ndarray) -> tuple[float, float] | None:
        impacts = self.comparison.impacts
        if impacts.objective == KG or not impacts.objective_per_kg or not np.isfinite(self.objective_error):
            return None
        other_parts = impacts.measures[impacts.objective] / impacts.objective_per_kg - impacts.kg
        rest = before @ other_parts, after @ other_parts
        return change_interval(before, after, self.footprints, self.objective_error, self.seed, rest)


@dataclass(frozen=True)
class RunBackTest(Stage[summary.BackTest]):
    """The comparison was chosen on the `hidden` footprints, and is judged by the `truth`."""

    label = "back-test-{comparison.policy.scorer.name}"

    comparison: Comparison
    hidden: pd.DataFrame
    truth: pd.DataFrame
    sampling_error: float
    seed: int

    def build(self, folder: Location) -> summary.BackTest:
        before, after = self.comparison.lists().exposures(len(self.truth))
        return back_test(before, after, self.hidden, self.truth, self.sampling_error, self.seed)


@dataclass(frozen=True)
class MeasureCutoffs(Stage[dict[int, list[summary.Figures]]]):
    """The figures of the baseline and of the policy on the first items of their lists, by the number of those."""

    label = "cutoffs-{comparison.policy.scorer.name}"

    comparison: Comparison
    lengths: list[int]

    def build(self, folder: Location) -> dict[int, list[summary.Figures]]:
        lists, impacts = self.comparison.lists(), self.comparison.impacts
        points = {k: points_at_cutoff(lists, impacts, k).to_dict("records") for k in self.lengths}
        return {k: [summary.Figures(**figures(row, impacts.measures)) for row in rows] for k, rows in points.items()}
