"""Scored candidates in the flat form that the kernel reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from greentilt.data.log import Ragged
from greentilt.data.pools import NO_ITEM, Pools

DEFAULT_POOL = 100  # candidates that a backbone ranks for each query


@dataclass(frozen=True)
class Candidates:
    """Each query's items, best score first. Rows take only the room they need.

    Attributes:
        ranked: The items.
        scores: One per entry of `ranked.items`.
        pinned: Likewise, whether it keeps its slot at every setting. Such entries come first. None if there is none.
        groups: Likewise, a number. A slot is filled only from the group of the item that the baseline shows in it, and
            an item of group -1 keeps its slot. None leaves this to the re-ranker.
    """

    ranked: Ragged
    scores: np.ndarray
    pinned: np.ndarray | None = None
    groups: np.ndarray | None = None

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
        return cls(
            Ragged(arrays["offsets"], arrays["items"]), arrays["scores"], arrays.get("pinned"), arrays.get("groups")
        )

    def arrays(self) -> dict[str, np.ndarray]:
        """As a safetensors file holds them."""
        arrays = {"offsets": self.ranked.offsets, "items": self.ranked.items, "scores": self.scores}
        marks = {"pinned": self.pinned, "groups": self.groups}
        return arrays | {name: each for name, each in marks.items() if each is not None}

    @property
    def is_pinned(self) -> np.ndarray:
        """`pinned`, also where nothing is."""
        return np.zeros(len(self.scores), bool) if self.pinned is None else self.pinned

    @property
    def pins(self) -> np.ndarray:
        """The number of pinned entries in each query."""
        return np.zeros(len(self), np.int64) if self.pinned is None else self.ranked.where(self.pinned).lengths

    @staticmethod
    def join(parts: Sequence[Candidates]) -> Candidates:
        """The queries of all parts, one after another."""
        ranked, scores = Ragged.join([part.ranked for part in parts]), np.concatenate([part.scores for part in parts])
        has_pins = any(part.pinned is not None for part in parts)
        pinned = np.concatenate([part.is_pinned for part in parts]) if has_pins else None
        groups = [part.groups for part in parts if part.groups is not None]
        return Candidates(ranked, scores, pinned, np.concatenate(groups) if groups else None)

    def take(self, rows: np.ndarray) -> Candidates:
        """Only these queries, in this order."""
        entries = Ragged(self.ranked.offsets, np.arange(len(self.scores))).take(rows)
        return self._entries(Ragged(entries.offsets, self.ranked.items[entries.items]), entries.items)

    def pieces(self, size: int) -> Iterator[Candidates]:
        """Runs of whole queries with about `size` candidates each."""
        offsets = self.ranked.offsets
        cuts = np.unique([*np.searchsorted(offsets, np.arange(0, offsets[-1], size)), len(self)])
        for first, last in pairwise(cuts):
            span = slice(offsets[first], offsets[last])
            yield self._entries(Ragged(offsets[first : last + 1] - span.start, self.ranked.items[span]), span)

    def where(self, keep: np.ndarray) -> Candidates:
        """Only the entries that `keep` marks."""
        return self._entries(self.ranked.where(keep), keep)

    def _entries(self, ranked: Ragged, chosen: np.ndarray | slice) -> Candidates:
        marks = (None if each is None else each[chosen] for each in (self.pinned, self.groups))
        return Candidates(ranked, self.scores[chosen], *marks)

    def unpinned(self) -> Candidates:
        """The entries that a re-ranker may move."""
        return self if self.pinned is None else replace(self, pinned=None).where(~self.pinned)

    def without(self, barred: Ragged) -> Candidates:
        """Each query's candidates but for the items in its row of `barred`."""
        return self.where(~np.isin(self.ranked.pairs, barred.pairs)) if len(barred.items) else self

    def head(self, pool: int | None) -> Candidates:
        """The best `pool` of each query."""
        if pool is None or self.ranked.lengths.max(initial=0) <= pool:
            return self
        return self.where(self.ranked.positions < pool)

    def pooled(self, pool: int | None) -> Candidates:
        """Like `head`, but pinned entries take no room in the pool."""
        if pool is None or self.pinned is None:
            return self.head(pool)
        return self.where(self.ranked.positions < pool + self.pins[self.ranked.rows])


def index_candidates(table: pd.DataFrame) -> tuple[Candidates, pd.Index, pd.Index]:
    """A `user_id, item_id, score` table as one query per user, with the ids of its users and items.

    Equal scores keep the order of their rows. The rows that a column `pinned` marks come first.
    """
    (users, user_ids), (items, item_ids) = table["user_id"].factorize(), table["item_id"].factorize()
    scores, step = table["score"].to_numpy(copy=True), np.diff(users)
    pinned = table["pinned"].to_numpy() if "pinned" in table else None
    keys = scores if pinned is None else np.where(pinned, np.inf, scores)
    in_order = ((step > 0) | ((step == 0) & (keys[1:] <= keys[:-1]))).all()
    order = slice(None) if in_order else np.lexsort((-keys, users))
    offsets = np.searchsorted(users[order], np.arange(len(user_ids) + 1))
    ranked = Ragged(offsets, items[order].astype(np.int32))
    return Candidates(ranked, scores[order], None if pinned is None else pinned[order]), user_ids, item_ids


@dataclass(frozen=True)
class Heldout:
    """Queries with their candidates and the items that their users went on to choose."""

    users: np.ndarray  # (queries,) user index, ascending
    candidates: Candidates
    targets: Ragged  # at least one a query

    def take(self, rows: np.ndarray) -> Heldout:
        """Only these queries, in this order."""
        return Heldout(self.users[rows], self.candidates.take(rows), self.targets.take(rows))

    @cached_property
    def hits(self) -> np.ndarray:
        """For each candidate, whether it is one of its query's targets."""
        return pd.Index(self.candidates.ranked.pairs).isin(self.targets.pairs)

    def with_hits(self) -> Heldout:
        """Only the queries that have a target among their candidates."""
        return self.take(np.flatnonzero(self.candidates.ranked.where(self.hits).lengths))

    def thinned(self, most: int) -> Heldout:
        """At most so many queries, evenly spaced."""
        return self if len(self.users) <= most else self.take(np.arange(most) * len(self.users) // most)

    @staticmethod
    def join(parts: Sequence[Heldout]) -> Heldout:
        """The queries of consecutive shards of users, as one."""
        targets = Ragged.join([part.targets for part in parts])
        users = np.concatenate([part.users for part in parts])
        return Heldout(users, Candidates.join([part.candidates for part in parts]), targets)
