"""The stage that finds what else the decision changes on test."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from greentilt.data.service import life_cycle_kg
from greentilt.data.stored_log import load_log
from greentilt.evaluation.decision import figures
from greentilt.evaluation.effects import PairedLists, points_by_activity, side_effects
from greentilt.evaluation.measuring import worth_measuring
from greentilt.jobs.stages.lists import Comparison
from greentilt.pipeline.example import example
from greentilt.store import summary
from greentilt.store.locations import Location
from greentilt.store.row_names import OWN_SCORES
from greentilt.store.stage import Stage

ITEMS_LISTED = 10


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
