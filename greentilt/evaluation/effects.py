"""Lists before and after, compared: their spread over the catalog, prices, shorter cut-offs, and who bears the cost."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from greentilt.data.indicators import Impacts
from greentilt.data.log import Ragged
from greentilt.data.pools import NO_ITEM
from greentilt.evaluation import frontier
from greentilt.evaluation.metrics import user_totals
from greentilt.evaluation.uncertainty import exposure


@dataclass(frozen=True)
class Paired:
    """Each held-out query's list before and after. The two are equally long."""

    users: np.ndarray
    targets: Ragged
    before: Ragged
    after: Ragged

    def exposures(self, n_items: int) -> tuple[np.ndarray, np.ndarray]:
        return exposure(self.before, n_items), exposure(self.after, n_items)


def gini(shown: np.ndarray) -> float:
    """0 where all items are shown equally often, towards 1 where one item is all that is shown."""
    ordered = np.sort(shown)
    return float((2 * np.arange(len(shown)) + 1 - len(shown)) @ ordered / (len(shown) * ordered.sum() or 1))


def side_effects(lists: Paired, prices: np.ndarray) -> dict[str, Any]:
    """Pairs are before and after. `prices` has NaN for an item without one, which is then left out of the mean."""
    exposures, priced = lists.exposures(len(prices)), ~np.isnan(prices)
    replaced = ~np.isin(lists.after.pairs, lists.before.pairs, assume_unique=True)
    queries = max(len(lists.users), 1)
    mean_price = None
    if all(shown[priced].any() for shown in exposures):
        mean_price = [float(np.average(prices[priced], weights=shown[priced])) for shown in exposures]
    return {
        "coverage": [float((shown > 0).mean()) for shown in exposures],
        "gini": [gini(shown) for shown in exposures],
        "mean_price": mean_price,
        "lists_changed": len(np.unique(lists.after.rows[replaced])) / queries,
        "items_replaced": float(replaced.sum() / max(len(replaced), 1)),
    }


def at_cutoff(lists: Paired, impacts: Impacts, k: int) -> pd.DataFrame:
    """The points before and after, of the lists' first k items."""
    moments = frontier.Moments.of_totals(_totals(lists, impacts, k), np.unique(lists.users, return_counts=True)[1])
    return frontier.points(moments, [0, 1], list(impacts.measures))


def by_activity(lists: Paired, events: np.ndarray, impacts: Impacts, k: int) -> pd.DataFrame:
    """The point of light users and that of heavy ones, parted at the median of their number of `events`."""
    users, queries = np.unique(lists.users, return_counts=True)
    measures, events, paired = impacts.measures, events[users], _totals(lists, impacts, k)
    median = np.median(events)
    heavy = events > median if (events > median).any() else events >= median
    rows = [
        frontier.points(frontier.Moments.of_totals(paired[..., group], queries[group]), [0, 1], list(measures))
        .iloc[1:]
        .assign(group=name, fewest_events=events[group].min(), most_events=events[group].max())
        for name, group in (("light", ~heavy), ("heavy", heavy))
        if group.any()
    ]
    return pd.concat(rows, ignore_index=True).drop(columns="setting")


def typical_query(lists: Paired, cost: np.ndarray) -> int:
    """The query whose saving is the median of those that save anything."""
    before, after = (np.bincount(each.rows, cost[each.items], len(each)) for each in (lists.before, lists.after))
    saving = np.flatnonzero(after < before)
    if not len(saving):
        return int(lists.before.lengths.argmax())
    return int(saving[np.argsort(after[saving] / before[saving], kind="stable")[len(saving) // 2]])


def _totals(lists: Paired, impacts: Impacts, k: int) -> np.ndarray:
    """(metrics, before and after, users)"""
    tables = (each.where(each.positions < k).padded(k, NO_ITEM) for each in (lists.before, lists.after))
    return np.stack([user_totals(each, lists.targets, lists.users, impacts.measures.values(), k) for each in tables], 1)
