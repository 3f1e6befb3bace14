"""GRAPE's two transformers, one over the items and one over their indicators."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from greentilt.data.log import Log, Ragged
from greentilt.errors import InputError
from greentilt.models import features
from greentilt.models.base import ModelSpec
from greentilt.models.batches import Batch
from greentilt.models.recbole.nets import Feature, hyperparameters
from greentilt.models.sequential import Sequential
from greentilt.models.softmax import cross_entropy
from greentilt.models.transformer import Packing, embed, feed_forward

_CONTRAST_WEIGHT = 0.14
_CONTRAST_TEMPERATURE = 1.0


class _MixedLayer(nn.Module):
    """A transformer layer that attends by sum over (a, b) of w[a, b] * query(input a) . key(input b).

    Input 0 is the stream itself, which also gives the values. The sum is taken on the keys, so the
    n^2 maps cost one product n times as deep.
    """

    def __init__(self, n_inputs: int, shape: dict) -> None:
        from recbole.model.layers import TransformerLayer

        super().__init__()
        size = shape["hidden_size"]
        rest = ("inner_size", "hidden_dropout_prob", "attn_dropout_prob", "hidden_act", "layer_norm_eps")
        self.block = TransformerLayer(shape["n_heads"], size, *(shape[key] for key in rest))
        self.queries = nn.ModuleList(nn.Linear(size, size) for _ in range(n_inputs - 1))
        self.keys = nn.ModuleList(nn.Linear(size, size) for _ in range(n_inputs - 1))
        self.mix = nn.Parameter(torch.zeros(n_inputs, n_inputs))

    def forward(self, inputs: list[Tensor], packing: Packing, last: bool) -> Tensor:
        attention = self.block.multi_head_attention
        heads = attention.num_attention_heads

        def project(layers: list[nn.Module]) -> Tensor:  # (inputs, tokens, width)
            return torch.stack([layer(values) for layer, values in zip(layers, inputs, strict=True)])

        def to_rows(parts: Tensor) -> Tensor:
            return packing.to_rows(parts.unflatten(2, (heads, -1)).permute(1, 2, 0, 3).flatten(1), heads)

        mix = self.mix.flatten().softmax(0).view_as(self.mix) / attention.sqrt_attention_head_size
        keys = torch.tensordot(mix, project([attention.key, *self.keys]), 1)
        logits = to_rows(project([attention.query, *self.queries])) @ to_rows(keys).mT
        return feed_forward(self.block.feed_forward, packing.attend(attention, logits, inputs[0], last))


class _Net(nn.Module):
    def __init__(self, shape: dict, indicator: Feature) -> None:
        super().__init__()
        size = shape["hidden_size"]
        self.bins = nn.Buffer(indicator.tokens)
        self.item_embedding = nn.Embedding(len(indicator.tokens), size)
        self.indicator_embedding = nn.Embedding(indicator.n_tokens, size)
        self.position_embedding = nn.Embedding(shape["MAX_ITEM_LIST_LENGTH"], size)
        self.LayerNorm = nn.LayerNorm(size, eps=shape["layer_norm_eps"])
        self.dropout = nn.Dropout(shape["hidden_dropout_prob"])
        self.item_layers = nn.ModuleList(_MixedLayer(3, shape) for _ in range(shape["n_layers"]))
        self.indicator_layers = nn.ModuleList(_MixedLayer(2, shape) for _ in range(shape["n_layers"]))
        self.gate = nn.Linear(2 * size, 1)
        for module in self.modules():
            if isinstance(module, nn.Linear | nn.Embedding):
                nn.init.normal_(module.weight, std=shape["initializer_range"])
            if isinstance(module, nn.Linear):
                nn.init.zeros_(module.bias)


class GRAPE(Sequential):
    """score = g * (item state . item vector) + (1 - g) * (indicator state . vector of the item's bin).

    The second term depends on the bin alone. A state therefore carries one score per bin, and an item
    its bin as a one-hot, which keeps the whole score a single narrow dot product.
    """

    block_multiple = 32  # torch's sigmoid rounds differently in a remainder of fewer than 32 values

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        if spec.features["indicator"].isna().all():
            raise InputError("grape needs an indicator. Add kg_co2e to the items file, or use sasrec.")
        shape = hyperparameters("SASRec", self.schedule)
        if shape["hidden_size"] % shape["n_heads"]:
            raise InputError(f"train.size must be a multiple of grape's {shape['n_heads']} attention heads.")
        self.net = _Net(shape, features.bins(spec.features["indicator"]))

    def streams(self, histories: Ragged, wanted: np.ndarray) -> tuple[Tensor, Tensor]:
        """(wanted, size) the item state and the indicator state."""
        net, packing = self.net, Packing(histories, wanted, self.device)
        indicators = net.indicator_embedding.weight.index_select(0, net.bins[packing.tokens])
        by_item = embed(net, super().item_vectors(packing.tokens), packing)
        by_indicator = embed(net, indicators, packing)
        positions = net.LayerNorm(net.position_embedding.weight).index_select(0, packing.positions)
        indicators = net.LayerNorm(indicators)
        for item_layer, indicator_layer in zip(net.item_layers, net.indicator_layers, strict=True):
            last = item_layer is net.item_layers[-1]
            by_item = item_layer([by_item, positions, indicators], packing, last)
            by_indicator = indicator_layer([by_indicator, positions], packing, last)
        return by_item, by_indicator

    def states(self, histories: Ragged, wanted: np.ndarray) -> Tensor:
        return self._gated(*self.streams(histories, wanted))

    def item_vectors(self, rows: Tensor | slice) -> Tensor:
        vectors = super().item_vectors(rows)
        one_hot = F.one_hot(self.net.bins[rows], self.net.indicator_embedding.num_embeddings)
        return torch.cat([vectors, one_hot.to(vectors.dtype)], 1)

    def loss(self, log: Log, batch: Batch) -> Tensor:
        """Cross-entropy, plus an InfoNCE that matches each item state to its own indicator state."""
        by_item, by_indicator = self.streams(*self.inputs(log, batch))
        contrast = cross_entropy(
            F.normalize(by_item) / _CONTRAST_TEMPERATURE,
            F.normalize(by_indicator),
            torch.arange(len(by_item), device=self.device),
        )
        return self.next_item_loss(log, batch, self._gated(by_item, by_indicator)) + _CONTRAST_WEIGHT * contrast

    def _gated(self, by_item: Tensor, by_indicator: Tensor) -> Tensor:
        gate = self.net.gate
        logit = (torch.cat([by_item, by_indicator], 1) * gate.weight).sum(1, keepdim=True) + gate.bias
        share = logit.sigmoid()
        return torch.cat([share * by_item, (1 - share) * by_indicator @ self.net.indicator_embedding.weight.T], 1)
