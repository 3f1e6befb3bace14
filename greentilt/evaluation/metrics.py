"""Accuracy of ranked lists, with binary relevance, and the mean footprint or other measure of their items."""

from collections.abc import Iterable

import numpy as np

from greentilt.data.indicators import Impacts
from greentilt.data.log import Ragged, pair_codes
from greentilt.data.pools import NO_ITEM
from greentilt.evaluation.frontier import Moments
from greentilt.evaluation.purchases import Hits, PurchaseSums


def discounts(k: int) -> np.ndarray:
    """(k,) the gain of a hit at each rank: 1 / log2(1 + rank)."""
    return 1 / np.log2(np.arange(2, k + 2))


def ideal_dcg(targets: Ragged, k: int) -> np.ndarray:
    """(queries,) the DCG@k of a perfect list. Every query has at least one target."""
    return np.cumsum(discounts(k))[np.minimum(targets.lengths, k) - 1]


def ndcg_and_hit(lists: np.ndarray, targets: Ragged, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The accuracy of each query's list.

    Args:
        lists: (queries, width) item indices, with `NO_ITEM` after the end of a short list.
        targets: Each query's held-out items.
        k: How many of a list's first items count.

    Returns:
        (queries,) NDCG@k, and (queries,) hit@k, which is 1 or 0.
    """
    lists = lists[:, :k]
    rows = np.arange(len(lists), dtype=np.int64)[:, None]
    hits = _are_targets(pair_codes(rows, lists), targets) & (lists != NO_ITEM)
    return hits @ discounts(lists.shape[1]) / ideal_dcg(targets, k), hits.any(axis=1).astype(np.float64)


def user_totals(
    lists: np.ndarray, targets: Ragged, users: np.ndarray, measures: Iterable[np.ndarray], k: int
) -> np.ndarray:
    """Sums over each user's queries of NDCG@k, hit@k, and each measure's mean over a list.

    Args:
        lists: (queries, at most k) item indices, with `NO_ITEM` after the end of a short list.
        targets: Each query's held-out items.
        users: (queries,) each query's user.
        measures: An (items,) array for each measure.
        k: The length of a full list.

    Returns:
        (metrics, distinct users), with the users in ascending order.
    """
    shown = lists != NO_ITEM
    means = [(values[lists] * shown).sum(axis=1) / np.maximum(shown.sum(axis=1), 1) for values in measures]
    owners = np.unique(users, return_inverse=True)[1]
    return np.array([np.bincount(owners, values) for values in (*ndcg_and_hit(lists, targets, k), *means)], np.float64)


def totals_by_setting(
    lists: Iterable[Ragged], targets: Ragged, users: np.ndarray, impacts: Impacts, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """The `user_totals` of each setting's `lists`, cut to k items, in the form that `Moments.of_totals` takes.

    Returns:
        The (metrics, settings, distinct users) totals, and each user's number of queries.
    """
    tables = (each.where(each.positions < k).padded(k, NO_ITEM) for each in lists)
    totals = [user_totals(table, targets, users, impacts.measures.values(), k) for table in tables]
    return np.stack(totals, axis=1), np.unique(users, return_counts=True)[1]


def moments_of_lists(lists: Iterable[Ragged], targets: Ragged, users: np.ndarray, impacts: Impacts, k: int) -> Moments:
    """What a sweep gives, from each setting's `lists`. `users` has each query's user."""
    totals, spells = [], []
    for step, each in enumerate(lists):
        own, queries = totals_by_setting([each], targets, users, impacts, k)
        hits = np.flatnonzero(_are_targets(each.pairs, targets) & (each.positions < k))
        starts, weights = np.full(len(hits), step), discounts(k)[each.positions[hits]]
        spells.append(Hits(users[each.rows[hits]], each.items[hits], weights, starts, starts + 1))
        totals.append(own)
    purchases = PurchaseSums.of(Hits(*map(np.concatenate, zip(*spells, strict=True))), impacts, len(totals))
    return Moments.of_totals(np.concatenate(totals, axis=1), queries, purchases)


def _are_targets(pairs: np.ndarray, targets: Ragged) -> np.ndarray:
    """As `np.isin`, which would take most of the time of a sweep that makes every list."""
    wanted = np.append(np.sort(targets.pairs), np.iinfo(np.int64).max)
    return wanted[np.searchsorted(wanted, pairs)] == pairs
