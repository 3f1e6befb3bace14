"""The stages that look behind a chosen point, on test: how sure its saving is, and what else it changes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from greentilt.data.footprints import OWN
from greentilt.data.service import life_cycle_kg
from greentilt.data.stored_log import load_log
from greentilt.evaluation.backtest import back_test
from greentilt.evaluation.decision import figures
from greentilt.evaluation.decomposition import split_saving
from greentilt.evaluation.effects import PairedLists, points_at_cutoff, points_by_activity, side_effects
from greentilt.evaluation.measuring import worth_measuring
from greentilt.evaluation.uncertainty import change_interval
from greentilt.jobs.stages.lists import Comparison
from greentilt.pipeline.example import example
from greentilt.store import summary
from greentilt.store.locations import Location
from greentilt.store.row_names import OWN_SCORES
from greentilt.store.stage import Stage

ITEMS_LISTED = 10


@dataclass(frozen=True)
class Saving:
    """The 95% interval of a change in kg, its parts, and the share of the footprint shown that is estimated."""

    interval: tuple[float, float] | tuple[None, None]
    split: summary.SavingSplit | None
    estimated_share: float


@dataclass(frozen=True)
class MeasureSaving(Stage[Saving]):
    """Adds the uncertainty of the footprints, which have a row for each of the run's items, to the sampling error."""

    label = "saving-{comparison.policy.scorer.name}"

    comparison: Comparison
    footprints: pd.DataFrame
    sampling_error: float  # NaN for a single user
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
        )


@dataclass(frozen=True)
class Effects:
    """What the summary says of the decision beside its figures."""

    side_effects: summary.SideEffects
    user_groups: list[summary.UserGroup]
    example: summary.Example
    heaviest: list[summary.HeavyItem]
    worth_measuring: list[summary.ItemToMeasure]
    life_cycle_change: summary.LifeCycleSplit | None


@dataclass(frozen=True)
class MeasureEffects(Stage[Effects]):
    """`items` and `footprints` have a row for each of the run's items. `settings` are those that were swept."""

    label = "effects-{comparison.policy.scorer.name}"
    revision = 2

    comparison: Comparison
    items: pd.DataFrame
    footprints: pd.DataFrame | None
    settings: np.ndarray

    def build(self, folder: Location) -> Effects:
        lists, heaviest, to_measure, by_part = self.comparison.lists(), [], [], None
        if self.footprints is not None:
            before, after = lists.exposures(len(self.footprints))
            kg = self.comparison.impacts.kg
            total = before @ kg or 1
            shares = self.footprints.assign(share_before=before * kg / total, share_after=after * kg / total)
            heaviest = _records(shares[shares["share_before"] > 0].nlargest(ITEMS_LISTED, "share_before"))
            to_measure = _records(worth_measuring(before, after, self.footprints, ITEMS_LISTED))
            if (parts := life_cycle_kg(self.footprints)) is not None:
                by_part = summary.LifeCycleSplit(**(after - before) @ parts / total)
        return Effects(
            summary.SideEffects(**side_effects(lists, self.items["price"].to_numpy())),
            self._user_groups(lists),
            example(self.comparison, lists, self.items, self.settings),
            [summary.HeavyItem(**row) for row in heaviest],
            [summary.ItemToMeasure(**row) for row in to_measure],
            by_part,
        )

    def _user_groups(self, lists: PairedLists) -> list[summary.UserGroup]:
        scorer, impacts = self.comparison.policy.scorer, self.comparison.impacts
        if scorer.name == OWN_SCORES:  # they come without histories
            return []
        log = load_log(scorer.data.folder).log
        groups = points_by_activity(lists, log.validation_end - log.offsets[:-1], impacts, self.comparison.k)
        names = "group", "fewest_events", "most_events"
        return [
            summary.UserGroup(**{name: row[name] for name in names}, **figures(row, impacts.measures))
            for row in groups.to_dict("records")
        ]


def _records(footprints: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows as a summary holds them, with None for an unknown number."""
    return footprints.astype(object).where(footprints.notna(), None).to_dict("records")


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
