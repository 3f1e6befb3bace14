"""The baseline where people buy again: what each shopper has bought most often."""

import numba
import numpy as np

from greentilt.data.log import Log, Queries
from greentilt.data.pools import NO_ITEM, Pools


def most_bought_pools(log: Log, queries: Queries, pool: int, allowed: np.ndarray | None = None) -> Pools:
    """Items by the number of times that they are in a query's history, and then by their training events.

    A score is that number, plus a fraction that grows with the item's popularity.
    """
    counts = np.bincount(log.train.items, minlength=log.n_items)
    allowed = np.ones(log.n_items, bool) if allowed is None else allowed.copy()
    order = np.argsort(-counts, kind="stable")
    pools = Pools(np.full((len(queries), pool), NO_ITEM, np.int32), np.zeros((len(queries), pool)))
    spans = np.stack([log.offsets[queries.users], queries.history_end], axis=1)
    fractions = counts / (counts.max() + 1)
    _fill(log.items, spans, order[allowed[order]][:pool], fractions, allowed, pools.items, pools.scores)
    return pools


@numba.njit(cache=True, nogil=True)
def _fill(
    events: np.ndarray,
    spans: np.ndarray,
    popular: np.ndarray,
    fractions: np.ndarray,
    allowed: np.ndarray,
    items: np.ndarray,
    scores: np.ndarray,
) -> None:
    times, found = np.zeros(len(allowed)), np.empty(len(allowed), np.int64)
    for query in range(len(spans)):
        count = 0
        for item in events[spans[query, 0] : spans[query, 1]]:
            if allowed[item]:
                if not times[item]:
                    found[count] = item
                    count += 1
                times[item] += 1
        for item in popular:
            if not times[item]:
                found[count] = item
                count += 1
        values = times[found[:count]] + fractions[found[:count]]
        for rank, place in enumerate(np.argsort(-values, kind="mergesort")[: items.shape[1]]):
            items[query, rank], scores[query, rank] = found[place], values[place]
        times[found[:count]] = 0
