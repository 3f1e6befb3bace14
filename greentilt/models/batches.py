"""Training examples as spans of the log, so that memory follows the events and not events x window."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from greentilt.data.log import Log, Queries, Ragged


@dataclass(frozen=True)
class Batch:
    """Example e predicts each of `log.items[first[e]:end[e]]` from the events since `start[e]`."""

    users: np.ndarray
    start: np.ndarray
    first: np.ndarray
    end: np.ndarray
    drawn: np.ndarray | None = None  # (examples, n) drawn for each example, such as its negative items
    candidates: tuple[np.ndarray, np.ndarray] | None = None  # a sampled softmax's items and logit offsets
    mask_seen: bool = False  # whether lists will hide the history, so that the loss may ignore it

    def __len__(self) -> int:
        return len(self.users)

    @property
    def n_targets(self) -> int:
        return int((self.end - self.first).sum())

    @property
    def places(self) -> np.ndarray:
        """(n_targets,) where in `log.items` each target is."""
        counts = self.end - self.first
        return np.repeat(self.end - np.cumsum(counts), counts) + np.arange(self.n_targets)

    def targets(self, log: Log) -> np.ndarray:
        """(n_targets,) the items to predict, example by example."""
        return log.items[self.places]

    def take(self, rows: np.ndarray | slice) -> Self:
        spans = {name: getattr(self, name)[rows] for name in ("users", "start", "first", "end")}
        return replace(self, **spans, drawn=None if self.drawn is None else self.drawn[rows])


def event_examples(log: Log, window: int = 0) -> Batch:
    """One example per training event. With a `window`, a user's first event is left out, as it has no history."""
    begin = np.minimum(log.offsets[:-1] + 1, log.train_end) if window else log.offsets[:-1]
    events = Ragged.from_spans(np.arange(len(log.items)), begin, log.train_end)
    users, first = events.rows, events.items
    return Batch(users, np.maximum(first - window, log.offsets[users]), first, first + 1)


def causal_examples(log: Log, window: int) -> Batch:
    """The targets of `event_examples`, each once, in pieces that a causal model reads in one pass.

    A history longer than the window continues in pieces that overlap by half, so that every target
    sees all of its history or at least half a window of it.
    """
    stride = (window + 1) // 2
    n_targets = np.maximum(log.train_end - log.offsets[:-1] - 1, 0)
    pieces = np.where(n_targets > 0, 1 + np.ceil(np.maximum(n_targets - window, 0) / stride).astype(np.int64), 0)
    users = np.repeat(np.arange(log.n_users), pieces)
    piece = np.arange(len(users)) - np.repeat(np.cumsum(pieces) - pieces, pieces)
    origin = log.offsets[users]
    reach = origin + 1 + window + piece * stride
    end = np.minimum(reach, log.train_end[users])
    first = np.where(piece == 0, origin + 1, reach - stride)
    return Batch(users, np.maximum(end - 1 - window, origin), first, end)


def shuffled(examples: Batch, batch_size: int, rng: np.random.Generator) -> list[Batch]:
    """The examples in random order, cut into even batches of about `batch_size` targets."""
    examples = examples.take(rng.permutation(len(examples)))
    done = np.cumsum(examples.end - examples.first)
    steps = math.ceil(examples.n_targets / batch_size)
    cuts = np.unique(np.searchsorted(done, np.arange(steps + 1) * examples.n_targets // steps, side="right"))
    return [examples.take(slice(*span)) for span in pairwise(cuts)]


def token_spans(log: Log, starts: np.ndarray, ends: np.ndarray) -> Ragged:
    """Spans of the log as table rows, which count from 1. An empty span becomes one padding token."""
    empty = ends == starts
    tokens = Ragged.from_spans(log.items, np.where(empty, 0, starts), np.where(empty, 1, ends))
    return Ragged(tokens.offsets, np.where(empty[tokens.rows], 0, tokens.items + 1))


def recent_tokens(log: Log, queries: Queries, window: int) -> Ragged:
    """The `token_spans` of each query's latest `window` events."""
    ends = queries.history_end
    return token_spans(log, np.maximum(log.offsets[queries.users], ends - window), ends)


class UnseenItems:
    """Draws uniformly from the items outside a user's training events, with no rejection loop."""

    def __init__(self, log: Log) -> None:
        train = log.train
        self._seen = Ragged.from_pairs(train.rows, train.items, log.n_users)
        self._n_items = log.n_items
        self._keys = self._seen.pairs - self._seen.positions  # user, and the unseen items below each seen one

    def draw(self, users: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """(users, count) items. A user who has seen everything gets any item."""
        users = users.astype(np.int64)[:, None]
        n_unseen = self._n_items - self._seen.lengths[users]
        rank = (rng.random((len(users), count)) * np.where(n_unseen, n_unseen, self._n_items)).astype(np.int64)
        skipped = np.searchsorted(self._keys, users << 32 | rank, side="right") - self._seen.offsets[users]
        return np.where(n_unseen, rank + skipped, rank)
