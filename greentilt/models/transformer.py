"""RecBole's causal transformer layers, run once per history and on real tokens only."""

import math
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from greentilt.data.log import Ragged
from greentilt.models.dropout import drop


class Packing:
    """Histories end to end as (tokens, width), and packed into rows of one length for attention.

    A row is as long as the longest history and takes histories until the next does not fit. If all histories
    are equally long, each gets its own row, so that its rounding does not depend on its place. For the same
    reason the length is a multiple of 4: BLAS rounds by a matrix's alignment.

    An empty slot repeats token 0 and attends to itself alone. Nothing reads its result.
    """

    def __init__(self, histories: Ragged, wanted: np.ndarray, device: torch.device) -> None:
        def tensor(values: np.ndarray) -> Tensor:
            return torch.from_numpy(values.astype(np.int64)).to(device)

        self.length = math.ceil(histories.lengths.max() / 4) * 4
        equally_long = histories.lengths.min() == histories.lengths.max()
        starts, next_slot = [], 0
        for length in histories.lengths.tolist():
            if equally_long or next_slot % self.length + length > self.length:
                next_slot += -next_slot % self.length
            starts.append(next_slot)
            next_slot += length
        positions = histories.positions
        slots = np.repeat(starts, histories.lengths) + positions
        n_slots = next_slot + -next_slot % self.length
        occupants, longest_lag = np.zeros(n_slots, np.int64), np.zeros(n_slots, np.int64)
        occupants[slots], longest_lag[slots] = np.arange(len(slots)), positions

        self.tokens, self.positions, self.wanted = tensor(histories.items), tensor(positions), tensor(wanted)
        self._slots, self._occupants = tensor(slots), tensor(occupants)
        self._is_full = n_slots == len(slots)
        lag = tensor(np.arange(self.length)[:, None] - np.arange(self.length))
        self._mask = torch.where((lag >= 0) & (lag <= tensor(longest_lag).view(-1, 1, self.length, 1)), 0, -math.inf)

    def to_rows(self, values: Tensor, heads: int) -> Tensor:
        """(tokens, width) to (rows, heads, length, width / heads)."""
        values = values if self._is_full else values.index_select(0, self._occupants)
        return values.view(-1, self.length, heads, values.shape[1] // heads).transpose(1, 2)

    def attend(self, attention: Any, logits: Tensor, values: Tensor, last: bool) -> Tensor:
        """The rest of RecBole's attention block, from packed logits and the (tokens, width) layer input.

        The `last` layer returns the wanted positions only.
        """
        weights = drop(torch.softmax(logits + self._mask, -1), attention.attn_dropout)
        mixed = weights @ self.to_rows(attention.value(values), attention.num_attention_heads)
        mixed = mixed.transpose(1, 2).reshape(-1, values.shape[1])
        if last:
            mixed, values = (mixed.index_select(0, self._slots[self.wanted]), values.index_select(0, self.wanted))
        elif not self._is_full:
            mixed = mixed.index_select(0, self._slots)
        return attention.LayerNorm(drop(attention.dense(mixed), attention.out_dropout) + values)


def feed_forward(block: Any, hidden: Tensor) -> Tensor:
    """RecBole's feed-forward block, with torch's fused GELU in place of its five-pass formula."""
    activation = F.gelu if block.intermediate_act_fn == block.gelu else block.intermediate_act_fn
    return block.LayerNorm(drop(block.dense_2(activation(block.dense_1(hidden))), block.dropout) + hidden)


def encode(encoder: Any, hidden: Tensor, packing: Packing) -> Tensor:
    """(wanted, width) the output of RecBole's `TransformerEncoder` for (tokens, width) inputs."""
    for layer in encoder.layer:
        attention = layer.multi_head_attention
        heads = attention.num_attention_heads
        queries = packing.to_rows(attention.query(hidden) / attention.sqrt_attention_head_size, heads)
        logits = queries @ packing.to_rows(attention.key(hidden), heads).mT
        hidden = packing.attend(attention, logits, hidden, last=layer is encoder.layer[-1])
        hidden = feed_forward(layer.feed_forward, hidden)
    return hidden


def embed(net: Any, vectors: Tensor, packing: Packing) -> Tensor:
    """An encoder's input: the tokens' (tokens, width) vectors plus their positions, normalised."""
    positions = net.position_embedding.weight.index_select(0, packing.positions)
    return drop(net.LayerNorm(vectors + positions), net.dropout)
