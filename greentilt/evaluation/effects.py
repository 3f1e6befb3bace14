"""What re-ranking changes besides carbon: the spread over the catalog, prices, and who loses accuracy."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from greentilt.data.indicators import Impacts
from greentilt.data.log import Ragged
from greentilt.evaluation.frontier import Moments, all_points, points
from greentilt.evaluation.metrics import discounts, moments_of_lists, totals_by_setting
from greentilt.evaluation.uncertainty import exposure


@dataclass(frozen=True)
class PairedLists:
    """Each held-out query's user and targets, and its list before and after a method. The two are equally long."""

    users: np.ndarray
    targets: Ragged
    before: Ragged
    after: Ragged

    @property
    def replaced(self) -> np.ndarray:
        """For each entry of `after`, whether its item is new to the list."""
        return ~np.isin(self.after.pairs, self.before.pairs, assume_unique=True)

    def exposures(self, n_items: int) -> tuple[np.ndarray, np.ndarray]:
        """(items,) how often each item is shown before, and the same after."""
        return exposure(self.before, n_items), exposure(self.after, n_items)

    def purchases(self, n_items: int) -> tuple[np.ndarray, np.ndarray]:
        """(items,) each item's hits before, weighed by the discount at their ranks, and the same after."""

        def hits(lists: Ragged) -> np.ndarray:
            gains = discounts(lists.lengths.max(initial=0))[lists.positions]
            return np.bincount(lists.items, gains * np.isin(lists.pairs, self.targets.pairs), n_items)

        return hits(self.before), hits(self.after)


def gini(shown: np.ndarray) -> float:
    """The Gini coefficient of an exposure: 0 if all items are shown equally often, and near 1 if only one is shown."""
    ordered = np.sort(shown)
    return float((2 * np.arange(len(shown)) + 1 - len(shown)) @ ordered / (len(shown) * ordered.sum() or 1))


def side_effects(lists: PairedLists, prices: np.ndarray) -> dict[str, Any]:
    """How the lists differ in what they show.

    Args:
        lists: The lists before and after.
        prices: (items,) with NaN for an item without a price, which is then left out of the mean.

    Returns:
        `coverage` (the share of items shown), `gini` and `mean_price`, each as [before, after], and the shares
        `lists_changed` and `items_replaced`. `mean_price` is None if either side shows no item with a price.
    """
    exposures, priced = lists.exposures(len(prices)), ~np.isnan(prices)
    replaced = lists.replaced
    mean_price = None
    if all(shown[priced].any() for shown in exposures):
        mean_price = [float(np.average(prices[priced], weights=shown[priced])) for shown in exposures]
    return {
        "coverage": [float((shown > 0).mean()) for shown in exposures],
        "gini": [gini(shown) for shown in exposures],
        "mean_price": mean_price,
        "lists_changed": len(np.unique(lists.after.rows[replaced])) / max(len(lists.users), 1),
        "items_replaced": float(replaced.sum() / max(len(replaced), 1)),
    }


def points_at_cutoff(lists: PairedLists, impacts: Impacts, k: int) -> pd.DataFrame:
    """Two rows of `frontier.points`, before and after, for the lists' first k items."""
    totals, queries = totals_by_setting([lists.before, lists.after], lists.targets, lists.users, impacts, k)
    return points(Moments.of_totals(totals, queries), [0, 1], list(impacts.measures))


def points_by_activity(lists: PairedLists, events: np.ndarray, impacts: Impacts, k: int) -> pd.DataFrame:
    """The change for light users and for heavy ones, who are divided at the median number of events.

    Args:
        lists: The lists before and after.
        events: (all users,) each user's number of events.
        impacts: The run's items.
        k: The length of a list.

    Returns:
        A row of `frontier.all_points` for each `group` with users, with its `fewest_events` and `most_events`.
    """
    users, owners = np.unique(lists.users, return_inverse=True)
    events = events[users]
    median = np.median(events)
    is_heavy = events > median if (events > median).any() else events >= median
    rows = []
    for name, group in (("light", ~is_heavy), ("heavy", is_heavy)):
        if len(queries := np.flatnonzero(group[owners])):
            before, after, targets = (each.take(queries) for each in (lists.before, lists.after, lists.targets))
            moments = moments_of_lists([before, after], targets, lists.users[queries], impacts, k)
            point = all_points(moments, [0, 1], impacts)[1:]
            rows.append(point.assign(group=name, fewest_events=events[group].min(), most_events=events[group].max()))
    return pd.concat(rows, ignore_index=True).drop(columns="setting")


def typical_query(lists: PairedLists, cost: np.ndarray) -> int:
    """The query with the median saving of `cost` among those that save anything, or else one with a longest list."""
    before, after = (np.bincount(each.rows, cost[each.items], len(each)) for each in (lists.before, lists.after))
    savers = np.flatnonzero(after < before)
    if not len(savers):
        return int(lists.before.lengths.argmax())
    return int(savers[np.argsort(after[savers] / before[savers], kind="stable")[len(savers) // 2]])


def spread_of_queries(lists: PairedLists, cost: np.ndarray, count: int) -> np.ndarray:
    """The first queries of `count` users, evenly spaced from the largest saving of `cost` to the smallest.

    Lists without a new item come last, and only where there are too few others.
    """
    first = np.unique(lists.users, return_index=True)[1]
    before, after = (np.bincount(each.rows, cost[each.items], len(each)) for each in (lists.before, lists.after))
    first = first[np.argsort((after - before)[first] / np.where(before, abs(before), 1)[first], kind="stable")]
    differs = np.isin(first, lists.after.rows[lists.replaced])
    changed = first[differs]
    if len(changed) < count:
        return np.concatenate([changed, first[~differs]])[:count]
    return changed[((np.arange(count) + 0.5) * len(changed) / count).astype(int)]
