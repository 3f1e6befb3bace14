"""What the folded rule needs from a model: candidates from the whole catalog, and vectors that include the price.

For a dot-product model, a price on cost is one more dimension: (state, 1) . (item vector, -price * cost).
"""

from typing import TYPE_CHECKING

import numpy as np
from numba import njit

from greentilt.data.candidates import Candidates
from greentilt.data.log import Log, Queries, Ragged
from greentilt.models.selection import seen_spans
from greentilt.rerank.kernel import Array

if TYPE_CHECKING:
    from greentilt.models.base import Recommender


def fold_users(states: Array) -> Array:
    """(users, size + 1) float32: the users' states, each with a 1 appended."""
    return np.c_[states, np.ones(len(states))].astype(np.float32)


def fold_items(vectors: Array, cost: Array, price: float) -> Array:
    """(items, size + 1) float32: the items' vectors, each with `-price * cost` appended."""
    return np.c_[vectors, -price * cost].astype(np.float32)


def contenders(
    model: Recommender, log: Log, queries: Queries, cost: Array, k: int, mask_seen: bool, allowed: Array | None
) -> Candidates:
    """Every item that is in a query's top k at some price, and few others: about k * (1 + ln(items / k)).

    Items are visited from the lightest up. An item that does not beat the k-th best score so far has k others ahead of
    it that are no heavier, so no price lets it in.

    Args:
        model: A dot-product backbone.
        log: The users' histories.
        queries: The lists to be ranked.
        cost: (items,) what the price multiplies.
        k: The length of a list.
        mask_seen: Whether to leave out the items in a query's history.
        allowed: (items,) true for the items that may be shown, or None for all.

    Returns:
        Each query's contenders with the model's scores, best first.
    """
    import torch

    order = np.argsort(cost, kind="stable").astype(np.int32)
    order = order if allowed is None else order[allowed[order]]
    place_in_order = np.full(log.n_items, -1)
    place_in_order[order] = np.arange(len(order))
    seen, (height, width) = seen_spans(log, queries, mask_seen), model.tile
    best_scores, best_items = np.full((len(queries), k), -np.inf, np.float32), np.zeros((len(queries), k), np.int32)
    entered = np.empty(height * min(width, len(order)), np.int32)
    found = [(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, np.float32))]
    with torch.no_grad():
        states, vectors = model.factors(log, queries)
        # A matrix product's rounding depends on its shape. Whole tiles keep a query's scores the same in any batch.
        states = states[model.indices(np.pad(np.arange(len(queries)), (0, -len(queries) % height), mode="edge"))]
        for first in range(0, len(order), width):
            items = order[first : first + width]
            tile, columns = vectors[model.indices(items)], place_in_order - first
            for start in range(0, len(queries), height):
                rows = slice(start, start + height)
                scores = model.score(states[rows], tile).float().contiguous().cpu().numpy()
                best = best_scores[rows], best_items[rows]
                count = _merge_tile(scores, items, columns, log.items, seen[rows], best, entered)
                row, column = np.divmod(entered[:count], len(items))
                found.append((row + start, items[column], scores[row, column]))
    query_of, found_items, found_scores = map(np.concatenate, zip(*found, strict=True))
    ranked = np.lexsort((found_items, -found_scores, query_of))
    offsets = np.searchsorted(query_of[ranked], np.arange(len(queries) + 1))
    return Candidates(Ragged(offsets, found_items[ranked]), found_scores[ranked])


@njit(cache=True, nogil=True)
def _merge_tile(
    scores: Array, items: Array, columns: Array, events: Array, seen: Array, best: tuple[Array, Array], entered: Array
) -> int:
    """Merge a tile of scores into each query's k best, and note every item that enters them. Ties go to the lower item.

    Args:
        scores: (queries, columns). Those of seen items are overwritten.
        items: (columns,) the item of each column.
        columns: (all items,) each item's column, which is out of range for an item of another tile.
        events: The items of the log.
        seen: (queries, 2) the span of `events` that each query may not be shown.
        best: The (queries, k) best scores so far, descending, and their items.
        entered: Receives the flat positions in `scores` of the items that enter.

    Returns:
        How many positions were written.
    """
    best_scores, best_items = best
    count, last = 0, best_scores.shape[1] - 1
    for query in range(len(seen)):
        row, top, held = scores[query], best_scores[query], best_items[query]
        for item in events[seen[query, 0] : seen[query, 1]]:
            if 0 <= columns[item] < len(row):
                row[columns[item]] = np.nan
        floor = top[last]
        for column in range(len(row)):
            score = row[column]
            if score >= floor and (score > floor or items[column] < held[last]):
                slot = last
                while slot and (score > top[slot - 1] or (score == top[slot - 1] and items[column] < held[slot - 1])):
                    top[slot], held[slot] = top[slot - 1], held[slot - 1]
                    slot -= 1
                top[slot], held[slot] = score, items[column]
                floor = top[last]
                entered[count] = query * len(row) + column
                count += 1
    return count
