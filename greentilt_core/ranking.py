"""The best items of the whole catalog for each query."""

import numpy as np
import torch

from greentilt_core.backbones.base import Backbone
from greentilt_core.backbones.selection import empty_keys, merge_tile, pools_from_keys, seen_spans
from greentilt_core.errors import JobError
from greentilt_core.log import Log, Queries
from greentilt_core.pools import Pools

_QUERIES_AT_ONCE = 1 << 16  # bounds the memory of the queries' states


def top_k(
    model: Backbone,
    log: Log,
    queries: Queries,
    pool: int,
    mask_seen: bool = True,
    allowed: np.ndarray | None = None,
) -> Pools:
    """The `pool` best items per query, among those `allowed` (a bool per item). Ties go to the lower index.

    Scores exist one tile at a time. Every tile has the same number of rows, because a matrix product
    rounds differently by shape and a query's result must not depend on its neighbours.
    """
    keys = empty_keys(len(queries), pool)
    was_training = model.training
    model.eval()
    try:
        with torch.no_grad():
            for start in range(0, len(queries), _QUERIES_AT_ONCE):
                part = queries.take(np.arange(start, min(start + _QUERIES_AT_ONCE, len(queries))))
                _rank(model, log, part, mask_seen, allowed, keys[start : start + len(part)])
    finally:
        model.train(was_training)
    return pools_from_keys(keys)


def _rank(
    model: Backbone, log: Log, queries: Queries, mask_seen: bool, allowed: np.ndarray | None, keys: np.ndarray
) -> None:
    states, items = model.factors(log, queries)
    if not (states.sum().isfinite() and items.sum().isfinite()):
        raise JobError(f"The weights of {model.name} are not finite. Train with a lower train.learning_rate.")
    seen = seen_spans(log, queries, mask_seen)
    height, width = model.tile
    states = torch.cat([states, states[-1:].expand(-len(states) % height, -1)])
    for first_item in range(0, log.n_items, width):
        columns = slice(first_item, first_item + width)
        barred = None if allowed is None else np.where(allowed[columns], 0, -np.inf).astype(np.float32)
        for start in range(0, len(queries), height):
            rows = slice(start, start + height)
            scores = model.score(states[rows], items[columns]).float().contiguous().cpu().numpy()
            merge_tile(
                keys[rows], scores if barred is None else scores + barred, first_item, log.items, seen[rows]
            )
