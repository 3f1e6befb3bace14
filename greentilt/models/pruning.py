"""Exact top-K for a model whose scores are costly and whose upper bounds are cheap."""

import numpy as np
import torch
from torch import Tensor

from greentilt.data.pools import NO_ITEM
from greentilt.models.base import Recommender
from greentilt.models.selection import empty_keys, merge_tile, pools_from_keys

_PAIRS_AT_ONCE = 1024


def similarity_order(points: Tensor, group: int) -> np.ndarray:
    """An order of the rows in which each run of `group` is compact: the leaves of a k-d tree."""
    centred = (points - points.mean(0)).double().cpu()
    coordinates = (centred @ torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -8:]).numpy()

    def order(rows: np.ndarray) -> np.ndarray:
        if len(rows) <= group:
            return rows
        rows = rows[np.argsort(coordinates[rows, coordinates[rows].std(0).argmax()])]
        half = -(-len(rows) // (2 * group)) * group
        return np.concatenate([order(rows[:half]), order(rows[half:])])

    return order(np.arange(len(points)))


def pruned_scores(
    model: Recommender,
    states: Tensor,
    items: Tensor,
    bounds: np.ndarray,
    pool: int,
    first_item: int,
    events: np.ndarray,
    seen: np.ndarray,
) -> np.ndarray:
    """A tile's scores, with -inf where `bounds` proves that an item misses the pool.

    The items with the highest bounds are scored first. The pool-th best of those scores is a floor
    that every item of the pool reaches, and so does its bound.

    Args:
        model: Scores the pairs that remain.
        states: The tile's (queries, width) states.
        items: The tile's (items, width) item vectors.
        bounds: (queries, items) upper bounds of the scores. They are overwritten.
        pool: How many items are wanted per query.
        first_item: The index of the tile's first item.
        events: The log's items.
        seen: What `seen_spans` returned for these queries.
    """
    keys = empty_keys(len(bounds), 2 * pool)
    merge_tile(keys, bounds, first_item, events, seen)  # which also sets the bounds of seen items to -inf
    likely = pools_from_keys(keys).items
    scores = np.full_like(bounds, -np.inf)
    rows, ranks = np.nonzero(likely != NO_ITEM)
    columns = likely[rows, ranks] - first_item
    found = np.full(likely.shape, np.finfo(np.float32).min)
    scores[rows, columns] = found[rows, ranks] = _pair_scores(model, states, items, rows, columns)
    bounds[rows, columns] = -np.inf
    floors = np.partition(found, pool, axis=1)[:, pool, None]
    rows, columns = np.divmod(np.flatnonzero(bounds >= floors), bounds.shape[1])
    scores[rows, columns] = _pair_scores(model, states, items, rows, columns)
    return scores


def _pair_scores(
    model: Recommender, states: Tensor, items: Tensor, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """The scores of (row, column) pairs. All blocks have one shape, so a pair always rounds the same way."""
    if not len(rows):
        return np.empty(0, np.float32)
    pairs = model.indices(np.pad([rows, columns], ((0, 0), (0, -len(rows) % _PAIRS_AT_ONCE))))
    scores = [
        model.score_each(states.index_select(0, row), items.index_select(0, column)[:, None])
        for row, column in pairs.split(_PAIRS_AT_ONCE, 1)
    ]
    return torch.cat(scores)[: len(rows), 0].float().cpu().numpy()
