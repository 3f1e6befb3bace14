"""Streaming top-K over tiles of scores, without torch."""

import numba
import numpy as np

from greentilt.data.log import Log, Queries
from greentilt.data.pools import NO_ITEM, Pools

_EMPTY = np.iinfo(np.int64).min
_LOW_WORD = 0xFFFFFFFF


def seen_spans(log: Log, queries: Queries, mask_seen: bool) -> np.ndarray:
    """(queries, 2) the span of `log.items` that each query may not be shown."""
    starts = log.offsets[queries.users]
    return np.stack([starts, queries.history_end if mask_seen else starts], axis=1).astype(np.int64)


def empty_keys(n_queries: int, pool: int) -> np.ndarray:
    """(queries, pool) keys with no items yet. A key is a score's bits followed by its item's, so it sorts by both."""
    return np.full((n_queries, pool), _EMPTY, np.int64)


def pools_from_keys(keys: np.ndarray) -> Pools:
    """The items and the scores that `merge_tile` has collected in `keys`."""
    found = keys != _EMPTY
    bits = (keys >> 32).astype(np.int32)
    scores = np.where(bits < 0, np.int32(-(2**31)) - bits, bits).view(np.float32)
    return Pools(np.where(found, ~keys.astype(np.int32), np.int32(NO_ITEM)), np.where(found, scores, 0))


@numba.njit(cache=True, nogil=True)
def merge_tile(keys: np.ndarray, scores: np.ndarray, first_item: int, events: np.ndarray, seen: np.ndarray) -> None:
    """Merge float32 `scores`, for the items from `first_item` on, into `keys`, best first.

    Ties go to the lower item. Scores of seen items are overwritten; -inf and NaN are never chosen.
    The items are dealt into groups. The pool-th largest of the groups' maxima is a floor under the pool-th
    largest score, so one vectorised pass rules out all but about `pool` items.
    """
    pool, n_items = keys.shape[1], scores.shape[1]
    n_groups = min(n_items, max(128, 4 * pool))
    maxima = np.empty(n_groups, np.float32)
    found = np.empty(pool + n_items + 1, np.int64)
    for query in range(len(keys)):
        row, bits = scores[query], scores[query].view(np.int32)
        for item in events[seen[query, 0] : seen[query, 1]]:
            if first_item <= item < first_item + n_items:
                row[item - first_item] = -np.inf
        maxima[:] = np.finfo(np.float32).min
        for start in range(0, n_items, n_groups):
            part = row[start : start + n_groups]
            for group in range(len(part)):
                maxima[group] = part[group] if part[group] > maxima[group] else maxima[group]
        floor = _floor(maxima, pool)
        worst = keys[query, pool - 1]
        count = 0
        for group in range(n_groups):
            if maxima[group] >= floor:
                for item in range(group, n_items, n_groups):
                    if row[item] >= floor:
                        ordered = np.int64(bits[item]) if bits[item] >= 0 else -(2**31) - np.int64(bits[item])
                        found[count] = ordered << 32 | (_LOW_WORD - first_item - item)
                        count += found[count] > worst
        for key in keys[query]:
            found[count] = key
            count += key != _EMPTY
        _write_largest(found[:count], keys[query])


@numba.njit(cache=True, nogil=True)
def _floor(values: np.ndarray, count: int) -> np.float32:
    """A number that at least `count` of the values reach, and few more; the lowest float if too few do."""
    low, high = np.float32(np.finfo(np.float32).min), np.float32(np.inf)
    if len(values) < count:
        return low
    for pivot in values:  # a search by counting, which vectorises where a partition would branch
        if low < pivot < high:
            reached = 0
            for index in range(len(values)):
                reached += values[index] >= pivot
            if reached < count:
                high = pivot
            else:
                low = pivot
                if reached <= count + count // 16:
                    break
    return low


@numba.njit(cache=True, nogil=True)
def _write_largest(values: np.ndarray, out: np.ndarray) -> None:
    """Fill the front of `out` with the largest of the distinct `values`, in descending order."""
    if len(values) > 256:
        largest = np.sort(values)[::-1][: len(out)]
        out[: len(largest)] = largest
        return
    for value in values:  # counting vectorises, and beats sorting on so few
        rank = 0
        for index in range(len(values)):
            rank += values[index] > value
        if rank < len(out):
            out[rank] = value
