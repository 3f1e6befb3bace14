"""The lists of some test users, and the items whose exposure changes most. No user is named."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from greentilt.data.footprints import OWN
from greentilt.data.log import Log
from greentilt.data.stored_candidates import read_heldout, user_shards
from greentilt.evaluation.effects import PairedLists, spread_of_queries, typical_query
from greentilt.jobs.stages.lists import Comparison
from greentilt.report import clipping
from greentilt.store import summary

MOST_STEPS = 60
LONGEST_LIST = 30
LONGEST_TEXT = 300
SHOPPERS, EVENTS_SHOWN = 24, 5
ITEMS_MOVED = 10


@dataclass(frozen=True)
class Examples:
    """Draws examples from the decision's lists.

    Attributes:
        comparison: The decision's policy, with its candidates.
        lists: What `comparison.lists` returns.
        items: The id, title and category of each of the run's items.
        footprints: Their footprints, if the run has any.
    """

    comparison: Comparison
    lists: PairedLists
    items: pd.DataFrame
    footprints: pd.DataFrame | None

    def across_settings(self, settings: np.ndarray) -> summary.Example:
        """The list of a query with a typical saving, at some of the ascending `settings` that were swept."""
        comparison, lists = self.comparison, self.lists
        policy, impacts = comparison.policy, comparison.impacts
        query = np.array([typical_query(lists, impacts.measures[impacts.objective])])
        steps = {0.0: lists.before.take(query).items, policy.setting or 0.0: lists.after.take(query).items}
        if policy.reranker is not None:
            user, stored = lists.users[query], comparison.candidates
            shard = next(each for each in user_shards(stored.facts.users) if user[0] in each)
            heldout = read_heldout(stored.folder, "test", shard)
            candidates = heldout.candidates.take(query - np.searchsorted(lists.users, shard.start))
            stops = np.linspace(0, len(settings) - 1, MOST_STEPS).round().astype(int)
            for setting in np.unique(settings[stops]).tolist():
                listed = replace(policy, setting=setting).lists(candidates, impacts, comparison.k, user)
                steps[setting] = listed.ranked.items
        steps = {setting: steps[setting][:LONGEST_LIST] for setting in sorted(steps)}
        shown, bought = np.unique(np.concatenate(list(steps.values()))), lists.targets.take(query).items
        return summary.Example(
            items=[summary.ExampleItem(**fields, held_out=item in bought) for item, fields in self._described(shown)],
            steps=[summary.ExampleStep(setting=at, list=_places(each, shown)) for at, each in steps.items()],
        )

    def shoppers(self, log: Log | None) -> summary.Shoppers:
        """Users with savings of every size. A sweep has no `log`, and so no histories."""
        lists, impacts, sample = self.lists, self.comparison.impacts, []
        for query in spread_of_queries(lists, impacts.measures[impacts.objective], SHOPPERS):
            before, after, targets = (
                each.take(np.array([query])).items for each in (lists.before, lists.after, lists.targets)
            )
            user, before, after = lists.users[query], before[:LONGEST_LIST], after[:LONGEST_LIST]
            events = log.items[log.offsets[user] : log.validation_end[user]] if log else before[:0]
            history, chosen = pd.unique(events[::-1])[:EVENTS_SHOWN], np.intersect1d(targets, [*before, *after])
            sample.append({"history": history, "before": before, "after": after, "chosen": chosen})
        named = np.unique(np.concatenate([items for each in sample for items in each.values()])).astype(int)
        return summary.Shoppers(
            items=[summary.ListedItem(**fields) for _, fields in self._described(named)],
            sample=[
                summary.Shopper(**{name: _places(items, named) for name, items in each.items()}) for each in sample
            ],
        )

    def exposure(self) -> summary.Exposure:
        """The items that enter most lists, and those that leave most."""
        lists = self.lists
        before, after = (np.bincount(each.items, minlength=len(self.items)) for each in (lists.before, lists.after))

        def most(change: np.ndarray) -> list[summary.ExposedItem]:
            first = np.argsort(-change, kind="stable")[:ITEMS_MOVED]
            return [
                summary.ExposedItem(
                    **fields, before=before[item] / len(lists.users), after=after[item] / len(lists.users)
                )
                for item, fields in self._described(first[change[first] > 0])
            ]

        return summary.Exposure(gains=most(after - before), losses=most(before - after))

    def _described(self, items: np.ndarray) -> list[tuple[int, dict[str, Any]]]:
        """Each of these items with the fields of its `ListedItem`."""
        rows, measures, described = self.items.iloc[items], self.comparison.impacts.measures, []
        titles = clipping.titles(rows["title"], LONGEST_TEXT)
        for item, item_id, title, category in zip(items, rows["item_id"], rows["title"], rows["category"], strict=True):
            fields = {
                "item_id": item_id[:LONGEST_TEXT],
                "title": titles[title],
                "category": clipping.category(category, LONGEST_TEXT),
                "is_estimate": self.footprints is not None and self.footprints["source"].iloc[item] != OWN,
            }
            known = {name: values[item] for name, values in measures.items() if np.isfinite(values[item])}
            described.append((item, fields | known))
        return described


def _places(items: np.ndarray, among: np.ndarray) -> list[int]:
    return np.searchsorted(among, items).tolist()
