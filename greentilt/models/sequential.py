"""What the sequential backbones share: histories without padding, and a softmax over the next item."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from greentilt.data.log import Log, Queries, Ragged
from greentilt.errors import InputError
from greentilt.models.base import ModelSpec, Recommender
from greentilt.models.batches import Batch, causal_examples, recent_tokens, shuffled, token_spans
from greentilt.models.softmax import CandidateSampler, cross_entropy, has_bfloat16


class Sequential(Recommender):
    """Scores an item by the product of its vector and the state of the history.

    Attributes:
        tokens_per_block: About how many events are encoded at once when ranking.
        block_multiple: The number of histories in such a block is a multiple of this.
    """

    tokens_per_block, block_multiple = 1024, 16

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        if self.schedule.recbole.get("loss_type", "CE") != "CE":
            raise InputError(f"{self.name} trains with cross-entropy only. Remove train.recbole.loss_type.")

    @abstractmethod
    def states(self, histories: Ragged, wanted: np.ndarray) -> Tensor:
        """(wanted, width) the state after each of the `wanted` positions of `histories.items`, ascending."""

    def item_vectors(self, rows: Tensor | slice) -> Tensor:
        """(rows, width) for the given table rows."""
        table = self.net.item_embedding.weight
        return table[rows] if isinstance(rows, slice) else table.index_select(0, rows)

    def examples(self, log: Log, rng: np.random.Generator) -> Batch:
        """All training examples of one epoch, before they are shuffled into batches."""
        return causal_examples(log, self.schedule.window)

    def batches(self, log: Log, batch_size: int, rng: np.random.Generator) -> list[Batch]:
        examples = self.examples(log, rng)
        batches = shuffled(examples, batch_size, rng)
        if not 0 < self.schedule.sampled_softmax < log.n_items:
            return batches
        counts = np.bincount(examples.targets(log), minlength=log.n_items)
        sampler = CandidateSampler(counts, self.schedule.sampled_softmax)
        return [replace(batch, candidates=sampler.draw(batch.targets(log), rng)) for batch in batches]

    def loss(self, log: Log, batch: Batch) -> Tensor:
        return self.next_item_loss(log, batch, self.states(*self.inputs(log, batch)))

    def inputs(self, log: Log, batch: Batch) -> tuple[Ragged, np.ndarray]:
        """The batch's histories, and the position in them that precedes each target."""
        histories = token_spans(log, batch.start, batch.end - 1)
        ends = histories.offsets[1:]
        return histories, Ragged.from_spans(np.arange(ends[-1]), ends - (batch.end - batch.first), ends).items

    def next_item_loss(self, log: Log, batch: Batch, states: Tensor) -> Tensor:
        """Cross-entropy of the targets. Unlike RecBole's, it leaves the padding item out of the softmax."""
        targets, precision = batch.targets(log), self.schedule.precision
        excluded = _earlier_items(log, batch) if batch.mask_seen else None
        if batch.candidates is None:
            vectors, offsets = self.item_vectors(slice(1, None)), None
            bfloat16 = precision == "bfloat16" or (precision == "auto" and has_bfloat16(self.device))
        else:
            items = batch.candidates[0]
            vectors, offsets = (
                self.item_vectors(self.indices(items + 1)),
                torch.from_numpy(batch.candidates[1]).to(states),
            )
            targets = np.searchsorted(items, targets)
            if excluded is not None:
                columns = np.searchsorted(items, excluded.items).clip(max=len(items) - 1)
                excluded = Ragged(excluded.offsets, columns).where(items[columns] == excluded.items)
            bfloat16 = precision == "bfloat16"
        return cross_entropy(states, vectors, self.indices(targets), offsets, excluded, bfloat16)

    def factors(self, log: Log, queries: Queries) -> tuple[Tensor, Tensor]:
        histories = recent_tokens(log, queries, self.schedule.window)
        states = self._last_states(histories) if torch.is_grad_enabled() else self._blocked_states(histories)
        return states, self.item_vectors(slice(1, None))

    def target_factors(self, log: Log, batch: Batch) -> tuple[Tensor, Tensor]:
        return self.states(*self.inputs(log, batch)), self.item_vectors(slice(1, None))

    def block_lengths(self, histories: Ragged) -> np.ndarray:
        """The positions computed for each history. Only those equal in this share a block."""
        return histories.lengths

    def _last_states(self, histories: Ragged) -> Tensor:
        return self.states(histories, histories.offsets[1:] - 1)

    def _blocked_states(self, histories: Ragged) -> Tensor:
        """The last states, in blocks whose shape depends on a history's own length, so that rounding does too."""
        lengths = self.block_lengths(histories)
        blocks = []
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            height = max(self.tokens_per_block // length // self.block_multiple, 1) * self.block_multiple
            for start in range(0, len(rows), height):
                block = rows[start : start + height]
                blocks.append(self._last_states(histories.take(np.resize(block, height)))[: len(block)])
        return torch.cat(blocks)[self.indices(np.argsort(np.argsort(lengths, kind="stable")))]


def _earlier_items(log: Log, batch: Batch) -> Ragged:
    """For each target, the items of its history, leaving out the target's own item."""
    counts, places = batch.end - batch.first, batch.places
    earlier = Ragged.from_spans(log.items, np.repeat(batch.start, counts), places)
    return earlier.where(earlier.items != log.items[places][earlier.rows])
