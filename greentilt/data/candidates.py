"""Scored candidates in the flat form that the kernel reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from greentilt.data.log import Ragged
from greentilt.data.pools import NO_ITEM, Pools

DEFAULT_POOL = 100  # candidates that a backbone ranks for each query


@dataclass(frozen=True)
class Candidates:
    """Each query's items, best score first. Rows take only the room they need."""

    ranked: Ragged
    scores: np.ndarray  # one per entry of `ranked.items`

    def __len__(self) -> int:
        return len(self.ranked)

    @classmethod
    def from_pools(cls, pools: Pools) -> Self:
        """From a padded table of ranked items."""
        filled = pools.items != NO_ITEM
        offsets = np.concatenate([[0], np.cumsum(filled.sum(axis=1))])
        return cls(Ragged(offsets, pools.items[filled]), pools.scores[filled])

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        """The reverse of `arrays`."""
        return cls(Ragged(arrays["offsets"], arrays["items"]), arrays["scores"])

    def arrays(self) -> dict[str, np.ndarray]:
        """As a safetensors file holds them."""
        return {"offsets": self.ranked.offsets, "items": self.ranked.items, "scores": self.scores}

    @staticmethod
    def join(parts: Sequence[Candidates]) -> Candidates:
        """The queries of all parts, one after another."""
        return Candidates(Ragged.join([part.ranked for part in parts]), np.concatenate([part.scores for part in parts]))

    def take(self, rows: np.ndarray) -> Candidates:
        """Only these queries, in this order."""
        return Candidates(self.ranked.take(rows), Ragged(self.ranked.offsets, self.scores).take(rows).items)

    def pieces(self, size: int) -> Iterator[Candidates]:
        """Runs of whole queries with about `size` candidates each."""
        offsets = self.ranked.offsets
        cuts = np.unique([*np.searchsorted(offsets, np.arange(0, offsets[-1], size)), len(self)])
        for first, last in pairwise(cuts):
            span = slice(offsets[first], offsets[last])
            yield Candidates(Ragged(offsets[first : last + 1] - span.start, self.ranked.items[span]), self.scores[span])

    def where(self, keep: np.ndarray) -> Candidates:
        """Only the entries that `keep` marks."""
        return Candidates(self.ranked.where(keep), self.scores[keep])

    def without(self, barred: Ragged) -> Candidates:
        """Each query's candidates but for the items in its row of `barred`."""
        return self.where(~np.isin(self.ranked.pairs, barred.pairs)) if len(barred.items) else self

    def head(self, pool: int | None) -> Candidates:
        """The best `pool` of each query."""
        if pool is None or self.ranked.lengths.max(initial=0) <= pool:
            return self
        return self.where(self.ranked.positions < pool)


def index_candidates(table: pd.DataFrame) -> tuple[Candidates, pd.Index, pd.Index]:
    """A `user_id, item_id, score` table as one query per user, with the ids of its users and items.

    Equal scores keep the order of their rows.
    """
    (users, user_ids), (items, item_ids) = table["user_id"].factorize(), table["item_id"].factorize()
    scores, step = table["score"].to_numpy(copy=True), np.diff(users)
    in_order = ((step > 0) | ((step == 0) & (scores[1:] <= scores[:-1]))).all()
    order = slice(None) if in_order else np.lexsort((-scores, users))
    offsets = np.searchsorted(users[order], np.arange(len(user_ids) + 1))
    return Candidates(Ragged(offsets, items[order].astype(np.int32)), scores[order]), user_ids, item_ids


@dataclass(frozen=True)
class Heldout:
    """Queries with their candidates and the items that their users went on to choose."""

    users: np.ndarray  # (queries,) user index, ascending
    candidates: Candidates
    targets: Ragged  # at least one a query

    def take(self, rows: np.ndarray) -> Heldout:
        """Only these queries, in this order."""
        return Heldout(self.users[rows], self.candidates.take(rows), self.targets.take(rows))

    def thinned(self, most: int) -> Heldout:
        """At most so many queries, evenly spaced."""
        return self if len(self.users) <= most else self.take(np.arange(most) * len(self.users) // most)

    @staticmethod
    def join(parts: Sequence[Heldout]) -> Heldout:
        """The queries of consecutive shards of users, as one."""
        targets = Ragged.join([part.targets for part in parts])
        users = np.concatenate([part.users for part in parts])
        return Heldout(users, Candidates.join([part.candidates for part in parts]), targets)
