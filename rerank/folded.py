"""Score minus a price on carbon, over the whole catalog.

For a dot-product model that is one more dimension: (state, 1) . (item vector, -price * cost).
"""

from typing import TYPE_CHECKING

import numpy as np
from numba import njit

from greentilt.data.candidates import Candidates
from greentilt.data.log import Log, Queries, Ragged
from greentilt.models.selection import seen_spans

if TYPE_CHECKING:
    from greentilt.models.base import Recommender


def fold_users(states: np.ndarray) -> np.ndarray:
    return np.c_[states, np.ones(len(states))].astype(np.float32)


def fold_items(vectors: np.ndarray, cost: np.ndarray, price: float) -> np.ndarray:
    return np.c_[vectors, -price * cost].astype(np.float32)


def contenders(
    model: "Recommender",
    log: Log,
    queries: Queries,
    cost: np.ndarray,
    k: int,
    mask_seen: bool,
    allowed: np.ndarray | None,
) -> Candidates:
    """Every item that is in a query's top k at some price, and few others: about k * (1 + ln(items / k)).

    Items are met from the lightest up. One that does not beat the k-th best score so far has k others ahead of it
    that are no heavier, so no price lets it in.
    """
    import torch

    order = np.argsort(cost, kind="stable").astype(np.int32)
    order = order if allowed is None else order[allowed[order]]
    places = np.full(log.n_items, -1)
    places[order] = np.arange(len(order))
    seen, (height, width) = seen_spans(log, queries, mask_seen), model.tile
    best_scores, best_items = np.full((len(queries), k), -np.inf, np.float32), np.zeros((len(queries), k), np.int32)
    entered = np.empty(height * min(width, len(order)), np.int32)
    found = [(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))]
    with torch.no_grad():
        states, vectors = model.factors(log, queries)
        # Whole tiles only: a product rounds by its shape, and a query must not depend on its neighbours.
        states = states[model.indices(np.pad(np.arange(len(queries)), (0, -len(queries) % height), mode="edge"))]
        for first in range(0, len(order), width):
            items = order[first : first + width]
            tile, columns = vectors[model.indices(items)], places - first
            for start in range(0, len(queries), height):
                rows = slice(start, start + height)
                scores = model.score(states[rows], tile).float().contiguous().cpu().numpy()
                best = best_scores[rows], best_items[rows]
                count = _enter(scores, items, columns, log.items, seen[rows], *best, entered)
                row, column = np.divmod(entered[:count], len(items))
                found.append((row + start, items[column], scores[row, column]))
    owners, kept, values = map(np.concatenate, zip(*found, strict=True))
    ranked = np.lexsort((kept, -values, owners))
    offsets = np.searchsorted(owners[ranked], np.arange(len(queries) + 1))
    return Candidates(Ragged(offsets, kept[ranked]), values[ranked])


@njit(cache=True, nogil=True)
def _enter(
    scores: np.ndarray,
    items: np.ndarray,
    columns: np.ndarray,
    events: np.ndarray,
    seen: np.ndarray,
    best_scores: np.ndarray,
    best_items: np.ndarray,
    entered: np.ndarray,
) -> int:
    """Run a tile past each query's k best. Counts the flat positions that it writes into `entered`."""
    count, last = 0, best_scores.shape[1] - 1
    for query in range(len(seen)):
        row, top, held = scores[query], best_scores[query], best_items[query]
        for item in events[seen[query, 0] : seen[query, 1]]:
            if 0 <= columns[item] < len(row):
                row[columns[item]] = np.nan
        bar = top[last]
        for column in range(len(row)):
            score = row[column]
            if score >= bar and (score > bar or items[column] < held[last]):
                slot = last
                while slot and (score > top[slot - 1] or (score == top[slot - 1] and items[column] < held[slot - 1])):
                    top[slot], held[slot] = top[slot - 1], held[slot - 1]
                    slot -= 1
                top[slot], held[slot] = score, items[column]
                bar = top[last]
                entered[count] = query * len(row) + column
                count += 1
    return count
