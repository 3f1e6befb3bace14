"""The interaction log as arrays, and the queries that models rank items for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

HeldoutPart = Literal["validation", "test"]


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    """Where each of consecutive rows with these lengths starts, followed by where the last one ends."""
    return np.cumulative_sum(lengths, dtype=np.int64, include_initial=True)


def pair_codes(rows: np.ndarray, items: np.ndarray) -> np.ndarray:
    """One int64 for each pair of a row and an item index. The codes sort by row, then by item."""
    return rows.astype(np.int64, copy=False) << 32 | items


@dataclass(frozen=True)
class Ragged:
    """One list of item indices per row: row r is `items[offsets[r]:offsets[r + 1]]`."""

    offsets: np.ndarray  # (rows + 1,) int64, from 0
    items: np.ndarray  # int32

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> np.ndarray:
        """The number of entries in each row."""
        return np.diff(self.offsets)

    @property
    def rows(self) -> np.ndarray:
        """The row of each entry of `items`."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def positions(self) -> np.ndarray:
        """The place of each entry of `items` within its row, from 0."""
        return np.arange(len(self.items)) - np.repeat(self.offsets[:-1], self.lengths)

    @property
    def pairs(self) -> np.ndarray:
        """The `pair_codes` of the entries."""
        return pair_codes(self.rows, self.items)

    @classmethod
    def from_spans(cls, items: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> Self:
        """Row r is `items[starts[r]:ends[r]]`."""
        offsets = offsets_of(ends - starts)
        return cls(offsets, items[np.repeat(starts - offsets[:-1], ends - starts) + np.arange(offsets[-1])])

    @classmethod
    def from_pairs(cls, rows: np.ndarray, items: np.ndarray, n_rows: int) -> Self:
        """`n_rows` rows, where `items[i]` belongs to row `rows[i]`. Each holds its distinct items, ascending."""
        pairs = np.sort(pair_codes(rows, items))
        pairs = pairs[np.diff(pairs, prepend=pairs[:1] - 1) != 0]  # much faster than np.unique, which hashes
        return cls(np.searchsorted(pairs >> 32, np.arange(n_rows + 1)), pairs.astype(np.int32))

    @staticmethod
    def join(parts: Sequence[Ragged]) -> Ragged:
        """The rows of all parts, one after another."""
        offsets = offsets_of(np.concatenate([part.lengths for part in parts]))
        return Ragged(offsets, np.concatenate([part.items for part in parts]))

    def take(self, rows: np.ndarray) -> Ragged:
        """The rows with these indices, in this order."""
        return Ragged.from_spans(self.items, self.offsets[rows], self.offsets[rows + 1])

    def where(self, keep: np.ndarray) -> Ragged:
        """Only the entries that `keep` marks."""
        return Ragged(offsets_of(keep)[self.offsets], self.items[keep])

    def padded(self, width: int, fill: int = 0) -> np.ndarray:
        """An array of shape (rows, width), with `fill` after each row's items. No row may be longer than `width`."""
        table = np.full((len(self), width), fill, np.int64)
        table[np.arange(width) < self.lengths[:, None]] = self.items
        return table


@dataclass(frozen=True)
class Queries:
    """Requests for a ranked list. The history of query q is `log.items[log.offsets[users[q]]:history_end[q]]`."""

    users: np.ndarray  # (queries,) user index, ascending
    history_end: np.ndarray  # (queries,) position in `log.items`
    targets: Ragged  # the distinct held-out items of each query; empty rows when serving

    def __len__(self) -> int:
        return len(self.users)

    def take(self, rows: np.ndarray) -> Queries:
        """The queries with these indices, in this order."""
        return Queries(self.users[rows], self.history_end[rows], self.targets.take(rows))


@dataclass(frozen=True)
class Log:
    """Events sorted by user, then time. Users and items are numbered from 0, with no padding index.

    User u's training events are `items[offsets[u]:train_end[u]]`, validation runs on to
    `validation_end[u]` and test to `offsets[u + 1]`. Any of the three may be empty.
    """

    user_ids: np.ndarray  # (users,) str objects
    item_ids: np.ndarray  # (items,) str objects
    offsets: np.ndarray  # (users + 1,) int64
    items: np.ndarray  # (events,) int32
    train_end: np.ndarray  # (users,) int64
    validation_end: np.ndarray  # (users,) int64
    in_baskets: bool = False  # whether whole orders are held out

    @property
    def n_users(self) -> int:
        return len(self.user_ids)

    @property
    def n_items(self) -> int:
        return len(self.item_ids)

    @property
    def train(self) -> Ragged:
        """Each user's training events, in order."""
        return Ragged.from_spans(self.items, self.offsets[:-1], self.train_end)

    def unsplit(self) -> Log:
        """The same log with every event given to training."""
        return replace(self, train_end=self.offsets[1:], validation_end=self.offsets[1:])

    def heldout(self, part: HeldoutPart, per_event: bool) -> Queries:
        """The queries that evaluate a model on one part.

        Args:
            part: Whose events are the targets.
            per_event: If true, each event is a query, whose history is all that came before it. Otherwise each user
                with events in the part is one query, whose history ends where the part begins. That is always so
                in a log of baskets, where the history would give away the rest of the order.
        """
        starts = self.train_end if part == "validation" else self.validation_end
        ends = self.validation_end if part == "validation" else self.offsets[1:]
        events = Ragged.from_spans(np.arange(len(self.items)), starts, ends)
        if per_event and not self.in_baskets:
            targets = Ragged(np.arange(len(events.items) + 1), self.items[events.items])
            return Queries(events.rows, events.items, targets)
        users = np.flatnonzero(ends > starts)
        targets = Ragged.from_pairs(events.rows, self.items[events.items], self.n_users)
        return Queries(users, starts[users], targets.take(users))

    def serving_queries(self, users: np.ndarray) -> Queries:
        """One query for each of these user indices, with their whole history and no targets."""
        no_targets = Ragged(np.zeros(len(users) + 1, np.int64), np.empty(0, np.int32))
        return Queries(users, self.offsets[users + 1], no_targets)
