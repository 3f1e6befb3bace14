"""The popularity baseline, which is also the fallback for users without history."""

import numba
import numpy as np

from greentilt.data.log import Log, Queries
from greentilt.data.pools import NO_ITEM, Pools
from greentilt.models.selection import seen_spans


def popular_pools(
    log: Log, queries: Queries, pool: int, mask_seen: bool = True, allowed: np.ndarray | None = None
) -> Pools:
    """The items with the most training events, scored by that count. Ties go to the lower item index."""
    counts = np.bincount(log.train.items, minlength=log.n_items)
    order = np.argsort(-counts, kind="stable")
    if allowed is not None:
        order = order[allowed[order]]
    items = np.full((len(queries), pool), NO_ITEM, np.int32)
    _first_unseen(order, log.n_items, log.items, seen_spans(log, queries, mask_seen), items)
    return Pools(items, np.append(counts, 0).astype(np.float32)[items])  # NO_ITEM indexes the last entry


@numba.njit(cache=True, nogil=True)
def _first_unseen(order: np.ndarray, n_items: int, events: np.ndarray, seen: np.ndarray, out: np.ndarray) -> None:
    seen_by = np.full(n_items, -1)
    for query in range(len(out)):
        for item in events[seen[query, 0] : seen[query, 1]]:
            seen_by[item] = query
        count = 0
        for item in order:
            if count == out.shape[1]:
                break
            if seen_by[item] != query:
                out[query, count] = item
                count += 1
