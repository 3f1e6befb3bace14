"""Each item's neighbours of six kinds, added up from shards of users and cut to the best."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array, diags_array, hstack, vstack

from greentilt.data.activity import Activity
from greentilt.models.backbones.hybrid.counts import co_purchases
from greentilt.models.backbones.hybrid.sparse import best_of_product, best_of_rows

AFTER, BEFORE, NEAR, TWO_HOPS, LIKE_TITLE, TITLE_THEN_NEAR = range(6)
KINDS = 6
KEPT, KEPT_NEAR, HOPPED = 50, 100, 30  # neighbours of an item, and those of them that a hop leads through
SHARD_EVENTS, BLOCK_ITEMS = 500_000, 100_000
SMOOTHING, OWN_POWER, OTHER_POWER = 3, 0.6, 0.3  # a count is divided by the two items' sales to these powers


class Runner(Protocol):
    """Runs a function over shards, here or on a cluster."""

    def map[Shard, Result](self, label: str, work: Callable[[Shard], Result], shards: Sequence[Shard]) -> list[Result]:
        """The result of each shard."""

    def map_reduce[Shard, Piece, Result](
        self,
        label: str,
        split: Callable[[Shard], Sequence[Piece]],
        shards: Sequence[Shard],
        combine: Callable[[int, Sequence[Piece]], Result],
    ) -> list[Result]:
        """`split` makes as many pieces of a shard as there are shards. `combine` gets the n-th piece of each."""


def similar_titles(vectors: csr_array, postings: csr_array, runner: Runner) -> csr_array:
    """(items, items) the squared cosine of each title with those most like it."""
    return _product("Comparing titles", vectors, postings, runner).power(2)


def neighbours(activity: Activity, ends: np.ndarray, sold: np.ndarray, titles: csr_array, runner: Runner) -> csr_array:
    """All kinds of neighbours in one matrix, whose row `item * KINDS + kind` holds those of one kind.

    Args:
        activity: The events.
        ends: For each of its rows, where the events end that may be read.
        sold: Each item's weight among those events.
        titles: What `similar_titles` returned.
        runner: Does the work.
    """
    firsts = np.unique(np.searchsorted(activity.offsets[:-1], np.arange(0, len(activity.items), SHARD_EVENTS)))
    shards = [slice(*rows) for rows in pairwise(np.unique([*firsts, len(ends)]).tolist())]
    count, add_up = partial(_count, activity, ends, sold, len(shards)), partial(_add_up, sold, len(shards))
    blocks = runner.map_reduce("Counting co-purchases", count, shards, add_up)
    dealt = np.concatenate([np.arange(block, len(sold), len(shards)) for block in range(len(shards))])
    in_item_order = np.argsort(dealt)
    after, before, near = (vstack(kind, "csr")[in_item_order] for kind in zip(*blocks, strict=True))
    nearest = best_of_rows(near, HOPPED)
    two_hops = _product("Following co-purchases", nearest, nearest, runner)
    title_hops = _product("Following titles", best_of_rows(titles, HOPPED), nearest, runner)
    return _interleaved([after, before, near, two_hops, titles, title_hops])


def of_new_items(vectors: csr_array, postings: csr_array, known: csr_array) -> csr_array:
    """Further rows for the matrix `known` of `neighbours`: those of items that only have these title `vectors`."""
    nobody = np.full(vectors.shape[0], -1)
    titles = best_of_product(vectors, postings, KEPT, nobody).power(2)
    hops = best_of_product(best_of_rows(titles, HOPPED), best_of_rows(known[NEAR::KINDS], HOPPED), KEPT, nobody)
    return _interleaved([*[csr_array(titles.shape, dtype=np.float32)] * LIKE_TITLE, titles, hops])


def _count(activity: Activity, ends: np.ndarray, sold: np.ndarray, blocks: int, rows: slice) -> list[list[csr_array]]:
    """A shard's counts, dealt out by item. Block b takes every `blocks`-th item from b on, so all get popular ones."""
    kinds = co_purchases(activity, ends, rows)
    scale = (np.maximum(sold, 1e-3) ** -OTHER_POWER)[kinds[0].indices]
    for counts in kinds:
        counts.data *= scale
    return [[counts[block::blocks] for counts in kinds] for block in range(blocks)]


def _add_up(sold: np.ndarray, blocks: int, block: int, shards: Sequence[list[csr_array]]) -> list[csr_array]:
    items = np.arange(block, len(sold), blocks)
    scaled_sum = hstack([diags_array((sold[items] + SMOOTHING) ** -OWN_POWER)] * len(shards), "csr")
    kinds = zip(zip(*shards, strict=True), (KEPT, KEPT, KEPT_NEAR), strict=True)
    return [best_of_product(scaled_sum, vstack(counts, "csr"), keep, items) for counts, keep in kinds]


def _product(label: str, left: csr_array, right: csr_array, runner: Runner) -> csr_array:
    blocks = np.split(np.arange(left.shape[0]), range(BLOCK_ITEMS, left.shape[0], BLOCK_ITEMS))
    return vstack(runner.map(label, lambda items: best_of_product(left[items], right, KEPT, items), blocks), "csr")


def _interleaved(kinds: Sequence[csr_array]) -> csr_array:
    stacked = vstack(kinds, "csr")
    return stacked[np.arange(stacked.shape[0]).reshape(KINDS, -1).T.ravel()]
