"""The stage that finds what else the decision changes on test, and what its saving rests on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from greentilt.data.log import Log
from greentilt.data.service import life_cycle_kg
from greentilt.data.stored_log import load_log
from greentilt.evaluation.decision import figures
from greentilt.evaluation.effects import PairedLists, points_by_activity, side_effects
from greentilt.evaluation.measuring import worth_measuring
from greentilt.jobs.stages.lists import Comparison
from greentilt.pipeline.example import Examples
from greentilt.pipeline.influence import Influence, records
from greentilt.store import summary
from greentilt.store.locations import Location
from greentilt.store.row_names import OWN_SCORES
from greentilt.store.stage import Stage

ITEMS_LISTED = 10


@dataclass(frozen=True)
class Carbon:
    """What the change in carbon rests on. `mix` and `to_review` are counted as `counted_on` says."""

    counted_on: summary.CountedOn
    mix: summary.CategoryMix | None
    dominant: list[summary.DominantItem]
    to_review: list[summary.HeavyItem]
    heaviest: list[summary.HeavyItem]
    worth_measuring: list[summary.ItemToMeasure]
    life_cycle_change: summary.LifeCycleSplit | None


@dataclass(frozen=True)
class Effects:
    """What the summary says of the decision beside its figures. `carbon` is None if the lists show none."""

    side_effects: summary.SideEffects
    user_groups: list[summary.UserGroup]
    example: summary.Example
    shoppers: summary.Shoppers
    exposure: summary.Exposure
    carbon: Carbon | None


@dataclass(frozen=True)
class MeasureEffects(Stage[Effects]):
    """`items` and `footprints` have a row for each of the run's items. `settings` are those that were swept."""

    label = "effects-{comparison.policy.scorer.name}"
    revision = 7

    comparison: Comparison
    items: pd.DataFrame
    footprints: pd.DataFrame | None
    settings: np.ndarray
    counted_on: summary.CountedOn

    def build(self, folder: Location) -> Effects:
        lists, scorer = self.comparison.lists(), self.comparison.policy.scorer
        log = None if scorer.name == OWN_SCORES else load_log(scorer.data.folder).log  # scores come without histories
        examples = Examples(self.comparison, lists, self.items, self.footprints)
        return Effects(
            summary.SideEffects(**side_effects(lists, self.items["price"].to_numpy())),
            self._user_groups(lists, log) if log else [],
            examples.across_settings(self.settings),
            examples.shoppers(log),
            examples.exposure(),
            None if self.footprints is None else self._carbon(lists, self.footprints),
        )

    def _carbon(self, lists: PairedLists, footprints: pd.DataFrame) -> Carbon | None:
        shown = Influence("shown", *lists.exposures(len(footprints)), self.items, footprints)
        bought = Influence("purchases", *lists.purchases(len(footprints)), self.items, footprints)
        if not shown.is_defined:
            return None
        leading = bought if self.counted_on == "purchases" and bought.is_defined else shown
        dominant = leading.dominant()
        if leading is bought:  # a wrong footprint that nobody bought still moves the figure beside the headline
            named = {each.item_id for each in dominant}
            dominant += [each for each in shown.dominant()[:1] if each.item_id not in named]
        by_part = None
        if (parts := life_cycle_kg(footprints)) is not None:
            by_part = summary.LifeCycleSplit(**(shown.after - shown.before) @ parts / (shown.before @ shown.kg))
        to_measure = records(worth_measuring(shown.before, shown.after, footprints, ITEMS_LISTED))
        return Carbon(
            counted_on=leading.counted_on,
            mix=leading.mix(),
            dominant=dominant,
            to_review=leading.to_review(dominant),
            heaviest=shown.heaviest(ITEMS_LISTED),
            worth_measuring=[summary.ItemToMeasure(**row) for row in to_measure],
            life_cycle_change=by_part,
        )

    def _user_groups(self, lists: PairedLists, log: Log) -> list[summary.UserGroup]:
        impacts = self.comparison.impacts
        groups = points_by_activity(lists, log.validation_end - log.offsets[:-1], impacts, self.comparison.k)
        names = "group", "fewest_events", "most_events"
        return [
            summary.UserGroup(**{name: row[name] for name in names}, **figures(row, impacts.measures))
            for row in groups.to_dict("records")
        ]
