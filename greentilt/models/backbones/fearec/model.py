"""FEARec's states and losses, from the weights of RecBole's class.

It mixes the whole window, padding included, so each prefix is a sequence of its own.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from greentilt.data.log import Log, Ragged
from greentilt.errors import InputError
from greentilt.models.base import ModelSpec
from greentilt.models.batches import Batch, event_examples, token_spans
from greentilt.models.dropout import drop
from greentilt.models.recbole.nets import build_net
from greentilt.models.recbole.recommender import RecBoleRecommender
from greentilt.models.sequential import Sequential
from greentilt.models.transformer import feed_forward

_TOKENS_AT_ONCE = {"cpu": 3200, "cuda": 1 << 20}  # on a CPU, what stays in cache
_SPECTRUM_WEIGHT = 0.1  # fixed in RecBole
# The views that each of RecBole's modes pulls together: a second dropout, or a history with the same target.
_PAIRS = {
    "un": [("own", "again")],
    "su": [("own", "partner")],
    "us": [("own", "again"), ("own", "partner")],
    "us_x": [("again", "partner")],
}


class FEARec(Sequential, RecBoleRecommender):
    """Each sequence picks its own delays, as in RecBole's inference. RecBole trains on a batch's mean.

    `_same_target` replaces RecBole's index of rows by target, which takes quadratic time, and its sampler,
    which can loop for ever.
    """

    recbole_name = "FEARec"
    tokens_per_block = _TOKENS_AT_ONCE["cpu"]

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        values: dict[str, Any] = {"tau": 1, "sim": "dot"} | self.hyperparameters | {"train_batch_size": 1}
        if not 1 <= values["topk_factor"] * math.log(self.schedule.window) < self.schedule.window:
            raise InputError("fearec needs 1 <= topk_factor * log(window) < window. Change train.window.")
        self.net = build_net(self.recbole_name, values, spec.log, get_same_item_index=lambda *_: None)

    def examples(self, log: Log, rng: np.random.Generator) -> Batch:
        examples = event_examples(log, self.schedule.window)
        if not self.net.ssl:
            return examples
        partners = _same_target(examples.targets(log), rng)
        return replace(examples, drawn=np.c_[examples.start[partners], examples.first[partners]])

    def block_lengths(self, histories: Ragged) -> np.ndarray:
        return np.full(len(histories), self.schedule.window)

    def states(self, histories: Ragged, wanted: np.ndarray) -> Tensor:
        """`wanted` is the last position of each history.

        The chunks share one small table, because each would otherwise make a gradient as large as the catalog.
        """
        tokens, last = (self.indices(histories.padded(self.schedule.window)), self.indices(histories.lengths - 1))
        height = max(_TOKENS_AT_ONCE.get(self.device.type, _TOKENS_AT_ONCE["cpu"]) // tokens.shape[1], 1)
        rows, tokens = tokens.unique(return_inverse=True)
        table = self.net.item_embedding(rows)
        return torch.cat(
            [self._encode(table, *part) for part in zip(tokens.split(height), last.split(height), strict=True)]
        )

    def _encode(self, table: Tensor, tokens: Tensor, last: Tensor) -> Tensor:
        net = self.net
        vectors = table.index_select(0, tokens.flatten()).unflatten(0, tokens.shape)
        hidden = drop(net.LayerNorm(vectors + net.position_embedding.weight), net.dropout)
        for layer in net.item_encoder.layer:
            attention, is_last = layer.hybrid_attention, layer is net.item_encoder.layer[-1]
            at = last[:, None] if is_last else torch.arange(tokens.shape[1], device=self.device).expand_as(tokens)
            if attention.dual_domain:
                is_event = torch.arange(tokens.shape[1], device=self.device) <= last[:, None]
                hidden = _positions(attention(hidden, net.get_attention_mask(is_event)), at)
            else:
                hidden = _attend(attention, hidden, at)
            hidden = feed_forward(layer.feed_forward, hidden)
        return hidden[:, 0]

    def loss(self, log: Log, batch: Batch) -> Tensor:
        """Cross-entropy, plus the contrastive and spectral terms that `contrast` and `fredom` switch on."""
        net, inputs = self.net, self.inputs(log, batch)
        states = self.states(*inputs)
        loss = self.next_item_loss(log, batch, states)
        if batch.drawn is None:
            return loss
        partners = token_spans(log, *batch.drawn.T)
        views = {"own": states, "again": self.states(*inputs), "partner": self._last_states(partners)}
        for first, second in _PAIRS.get(net.ssl, ()):
            contrast = F.cross_entropy(*net.info_nce(views[first], views[second], net.tau, len(batch), net.sim))
            loss = loss + (net.lmd if second == "again" else net.lmd_sem) * contrast
        for first, second in _PAIRS.get(net.fredom_type, ()) if net.ssl == "us_x" and net.fredom else ():
            spectrum = torch.fft.rfft(views[first] - views[second], norm="ortho")
            loss = loss + _SPECTRUM_WEIGHT * spectrum.abs().mean()
        return loss


def _same_target(targets: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each example another with the same target, or itself if there is none."""
    order = np.lexsort((rng.random(len(targets)), targets))
    ordered = targets[order]
    following = np.arange(1, len(order) + 1)
    wraps = following == np.searchsorted(ordered, ordered, side="right")
    return order[np.where(wraps, np.searchsorted(ordered, ordered), following)][np.argsort(order)]


def _positions(hidden: Tensor, at: Tensor) -> Tensor:
    """Positions `at` of each sequence: all of them in order, or a single one."""
    return hidden if at.shape[1] > 1 else hidden[torch.arange(len(at), device=at.device), at[:, 0], None]


def _attend(attention: Any, hidden: Tensor, at: Tensor) -> Tensor:
    """RecBole's `HybridAttention` at positions `at` of (sequences, window, width) inputs.

    It averages the queries' and keys' cross-correlation over channels, so the average can come first:
    at delay d it is the mean over channels of sum over t of query[t + d] * key[t], and only those
    `window` numbers are filtered. The biases add the same to every delay, and drop out.
    The weights of the delays sum to 1, so the value and output layers fold into one.
    """
    n_sequences, window, width = hidden.shape
    steps = torch.arange(window, device=hidden.device)
    products = hidden @ (attention.key_layer.weight.T @ attention.query_layer.weight / width) @ hidden.mT
    shifted = ((steps[:, None] + steps) % window).expand(n_sequences, -1, -1)
    frequencies = steps[: window // 2 + 1]
    band = (attention.left <= frequencies) & (frequencies < attention.right)
    band_pass = torch.fft.irfft(torch.fft.rfft(torch.eye(window).to(hidden)) * band)
    correlation = products.gather(2, shifted).sum(1) @ band_pass
    strengths, delays = correlation.topk(int(attention.factor * math.log(window)))
    sources = (at[:, :, None] + delays[:, None]) % window
    weights = strengths.softmax(1)[:, None].expand_as(sources)
    mixed = hidden.new_zeros(*at.shape, window).scatter_(2, sources, weights) @ hidden
    dense, value = attention.dense, attention.value_layer
    output = F.linear(mixed, dense.weight @ value.weight, dense(value.bias))
    return attention.LayerNorm(drop(output, attention.out_dropout) + _positions(hidden, at))
