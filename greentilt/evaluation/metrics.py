"""Accuracy of ranked lists, with binary relevance, and what the lists weigh."""

from collections.abc import Iterable

import numpy as np

from greentilt.data.log import Ragged
from greentilt.data.pools import NO_ITEM


def discounts(k: int) -> np.ndarray:
    """The gain of a hit at each of the first k ranks."""
    return 1 / np.log2(np.arange(2, k + 2))


def ideal_dcg(targets: Ragged, k: int) -> np.ndarray:
    """(queries,) the DCG@k of a perfect list. Every query has at least one target."""
    return np.cumsum(discounts(k))[np.minimum(targets.lengths, k) - 1]


def ndcg_and_hit(lists: np.ndarray, targets: Ragged, k: int) -> tuple[np.ndarray, np.ndarray]:
    """(queries,) NDCG@k and hit@k of `lists`, a (queries, width) array of item indices."""
    lists = lists[:, :k]
    rows = np.arange(len(lists), dtype=np.int64)[:, None]
    hits = np.isin(rows << 32 | lists, targets.pairs) & (lists != NO_ITEM)
    return hits @ discounts(lists.shape[1]) / ideal_dcg(targets, k), hits.any(axis=1).astype(np.float64)


def user_totals(
    lists: np.ndarray, targets: Ragged, users: np.ndarray, measures: Iterable[np.ndarray], k: int
) -> np.ndarray:
    """(metrics, distinct users) sums over each user's queries: NDCG, hit, and each measure's mean over a list."""
    shown = lists != NO_ITEM
    means = [(values[lists] * shown).sum(axis=1) / np.maximum(shown.sum(axis=1), 1) for values in measures]
    owners = np.unique(users, return_inverse=True)[1]
    return np.array([np.bincount(owners, values) for values in (*ndcg_and_hit(lists, targets, k), *means)], np.float64)
