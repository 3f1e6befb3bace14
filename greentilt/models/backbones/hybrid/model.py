"""A fitted hybrid: its files, and the best items for each query."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from greentilt.data.activity import Activity
from greentilt.data.candidates import DEFAULT_POOL, Candidates
from greentilt.data.log import Ragged, offsets_of, pair_codes
from greentilt.models.backbones.hybrid import neighbours
from greentilt.models.backbones.hybrid.counts import Sales
from greentilt.models.backbones.hybrid.network import Network, probabilities
from greentilt.models.backbones.hybrid.shortlist import (
    N_FEATURES,
    Histories,
    Items,
    Scratch,
    longest_shortlist,
    write_shortlists,
)
from greentilt.models.backbones.hybrid.sparse import PART_NAMES, parts
from greentilt.models.backbones.hybrid.titles import TitleIndex
from greentilt.store.locations import Location

NETWORK = "network.safetensors"
CANDIDATES_AT_ONCE = 100_000  # bounds the memory of the features


@dataclass(frozen=True)
class Hybrid:
    """What is known of the items, and the network that weighs it."""

    items: Items
    network: Network

    def rank(self, histories: Histories, pool: int, allowed: np.ndarray | None = None) -> Candidates:
        """Each query's best `pool` items among the `allowed`, scored by their probability of being bought next.

        A query without history gets what sells lately, scored by each item's share of those sales.
        """
        sales, ranked = self.items.sales, []
        for queries, listed, features in shortlists(self.items, histories, max(pool, DEFAULT_POOL), allowed):
            scores = probabilities(self.network, features)
            if (is_cold := histories.starts[queries] == histories.ends[queries]).any():
                cold, periods = is_cold[listed.rows], np.searchsorted(sales.period_ends, histories.now[queries])
                scores[cold] = sales.lately[periods[listed.rows[cold]], listed.items[cold]]
            best = _best_places(listed, scores, pool)
            ranked.append(Candidates(Ragged(best.offsets, listed.items[best.items]), scores[best.items]))
        return Candidates.join(ranked)

    def with_new_items(self, index: TitleIndex, vectors: csr_array) -> Self:
        """The same model, which also reads histories with further items, given by their title vectors."""
        offsets, columns, values = self.items.neighbours
        known = csr_array((values, columns, offsets), (len(offsets) - 1, len(self.items.categories)))
        matrix = vstack([known, neighbours.of_new_items(vectors, index.postings, known)], "csr")
        categories = np.append(self.items.categories, np.full(vectors.shape[0], -1))
        return replace(self, items=self.items._replace(neighbours=parts(matrix), categories=categories))


def histories_of(
    activity: Activity, spans: tuple[np.ndarray, np.ndarray], now: np.ndarray, barred: Ragged | None, mask_seen: bool
) -> Histories:
    """Queries that know the events within their `spans`. Every array gets the type that the kernel is compiled for."""
    if barred is None:
        barred = Ragged(np.zeros(len(now) + 1, np.int64), np.empty(0, np.int32))
    events = activity.items, activity.baskets, activity.purchased, activity.days
    kinds = np.int32, np.int32, np.bool, np.float64, np.int64, np.int64, np.float64, np.int64, np.int32
    arrays = zip((*events, *spans, now, barred.offsets, barred.items), kinds, strict=True)
    return Histories._make([*(np.require(array, kind, ["C", "W"]) for array, kind in arrays), mask_seen])


def shortlists(
    items: Items, histories: Histories, pool: int, allowed: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, Ragged, np.ndarray]]:
    """Runs of queries, each with their shortlists and features. The next run overwrites those of the last."""
    n_items, n_queries = len(items.sales.weight), len(histories.now)
    allowed = np.ones(n_items, bool) if allowed is None else allowed
    scratch = Scratch.of(np.pad(allowed, (0, len(items.categories) - n_items)), items.categories)
    width = longest_shortlist(pool, n_items)
    at_once = max(CANDIDATES_AT_ONCE // width, 1)
    listed, features = np.empty(at_once * width, np.int32), np.empty((at_once * width, N_FEATURES), np.float32)
    for queries in np.split(np.arange(n_queries), range(at_once, n_queries, at_once)):
        offsets = np.zeros(len(queries) + 1, np.int64)
        write_shortlists(items, histories, queries, pool, scratch, offsets, listed, features)
        yield queries, Ragged(offsets, listed[: offsets[-1]]), features[: offsets[-1]]


def items_of(arrays: dict[str, np.ndarray], categories: pd.Series) -> Items:
    """From what `item_arrays` returned, and each item's category."""
    sales = Sales(*(arrays[name] for name in Sales._fields))
    bestsellers = np.argsort(-sales.lately, axis=1, kind="stable").astype(np.int32)
    offsets, columns, values = (arrays[name] for name in PART_NAMES)
    return Items((offsets, columns, values), sales, bestsellers, categories.where(categories != "").factorize()[0])


def item_arrays(matrix: csr_array, sales: Sales) -> dict[str, np.ndarray]:
    """The matrix of `neighbours` and the sales, as a safetensors file holds them."""
    return dict(zip(PART_NAMES, parts(matrix), strict=True)) | sales._asdict()


@lru_cache(maxsize=1)  # a worker serves many shards of one model
def load_hybrid(weights: Location) -> Hybrid:
    """The model whose items are in the file `weights` of its folder. It is shared, and must not be changed."""
    categories = (weights.parent / "items.parquet").read_frame()["category"]
    return Hybrid(items_of(weights.read_arrays(), categories), Network(**(weights.parent / NETWORK).read_arrays()))


def _best_places(listed: Ragged, scores: np.ndarray, pool: int) -> Ragged:
    """The places of each row's `pool` highest scores, best first. Ties go to the earlier place."""
    keys = np.full((len(listed), listed.lengths.max(initial=0)), np.iinfo(np.int64).max)
    filled = np.arange(keys.shape[1]) < listed.lengths[:, None]
    keys[filled] = pair_codes(-scores.view(np.int32), np.arange(len(scores)))  # positive floats sort as their bits do
    keys.sort(axis=1)
    return Ragged(offsets_of(np.minimum(listed.lengths, pool)), keys[:, :pool][filled[:, :pool]].astype(np.int32))
