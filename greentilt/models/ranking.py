"""The best items of the whole catalog for each query."""

import numpy as np
import torch

from greentilt.data.log import Log, Queries
from greentilt.data.pools import Pools
from greentilt.errors import JobError
from greentilt.models.base import Recommender
from greentilt.models.pruning import pruned_scores
from greentilt.models.selection import empty_keys, merge_tile, pools_from_keys, seen_spans

_QUERIES_AT_ONCE = 1 << 16  # bounds the memory of the queries' states


@torch.no_grad()
def top_k(
    model: Recommender, log: Log, queries: Queries, pool: int, mask_seen: bool = True, allowed: np.ndarray | None = None
) -> Pools:
    """The `pool` best items per query. Ties go to the lower index.

    Scores exist one tile at a time. Every tile has the same number of rows, because a matrix product
    rounds differently by shape and a query's result must not depend on its neighbours.

    Args:
        model: Gives the scores.
        log: Holds the queries' histories.
        queries: The lists to rank.
        pool: How many items to return per query.
        mask_seen: Whether to leave out the items of a query's history.
        allowed: (items,) bool. None allows all.

    Returns:
        (queries, pool) items and scores, best first.
    """
    keys = empty_keys(len(queries), pool)
    was_training = model.training
    model.eval()
    try:
        for start in range(0, len(queries), _QUERIES_AT_ONCE):
            part = queries.take(np.arange(start, min(start + _QUERIES_AT_ONCE, len(queries))))
            _rank(model, log, part, mask_seen, allowed, keys[start : start + len(part)])
    finally:
        model.train(was_training)
    return pools_from_keys(keys)


def _rank(
    model: Recommender, log: Log, queries: Queries, mask_seen: bool, allowed: np.ndarray | None, keys: np.ndarray
) -> None:
    states, items = model.factors(log, queries)
    if not (states.sum().isfinite() and items.sum().isfinite()):
        raise JobError(f"The weights of {model.name} are not finite. Train with a lower train.learning_rate.")
    height, width = model.tile
    order = model.ranking_order(states)
    seen, found = seen_spans(log, queries, mask_seen)[order], keys[order]
    states = states[model.indices(np.pad(order, (0, -len(order) % height), mode="edge"))]
    penalties = None if allowed is None else np.where(allowed, 0, -np.inf).astype(np.float32)
    for first_item in range(0, log.n_items, width):
        tile = items[first_item : first_item + width]
        for start in range(0, len(keys), height):
            rows = slice(start, start + height)
            values = model.upper_bounds(states[rows], tile)
            scores = values[: len(found[rows])].float().contiguous().cpu().numpy()
            if penalties is not None:
                scores += penalties[first_item : first_item + width]
            place = (first_item, log.items, seen[rows])
            if model.has_upper_bounds:
                scores = pruned_scores(model, states[rows], tile, scores, keys.shape[1], *place)
            merge_tile(found[rows], scores, *place)
    keys[order] = found
