"""NeuMF's scores, and the upper bounds that spare ranking most of them."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from greentilt.data.log import Log, Queries
from greentilt.errors import InputError
from greentilt.models.base import ModelSpec
from greentilt.models.batches import Batch
from greentilt.models.dropout import drop
from greentilt.models.pairwise import PairwiseRecommender
from greentilt.models.pruning import similarity_order
from greentilt.models.recbole.nets import build_net
from greentilt.models.recbole.recommender import RecBoleRecommender

_ROWS_AT_ONCE = 512
_ROUNDING = 1e-4  # of the magnitudes summed: far above float32's error


class NeuMF(PairwiseRecommender, RecBoleRecommender):
    """Scores are logits: RecBole's `predict` is their sigmoid.

    The perceptron's first layer is a user's part plus an item's part. A factor's row holds the vector
    for the dot product and then that part, so the layer is never computed per pair.

    The dot product's output weights start at 1. From RecBole's small random ones it learns too late to matter.
    """

    recbole_name = "NeuMF"
    has_upper_bounds = True
    tile = (32, 16_384)

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        values = self.hyperparameters | {"use_pretrain": False}  # that would unpickle a file
        if not (values["mf_train"] and values["mlp_train"] and values["mlp_hidden_size"]):
            raise InputError("neumf needs mf_train, mlp_train and a hidden layer. For less, use bpr.")
        self.net = build_net(self.recbole_name, values, spec.log)
        nn.init.ones_(self.net.predict_layer.weight.data[:, : self.net.mf_embedding_size])

    def loss(self, log: Log, batch: Batch) -> Tensor:
        users, items = self.indices(batch.users + 1), self.compared_items(log, batch) + 1
        logits = self.score_each(self._users(users), self._items(items.flatten()).unflatten(0, items.shape))
        labels = torch.zeros_like(logits)
        labels[:, 0] = 1
        return self.weighted_mean(log, batch, F.binary_cross_entropy_with_logits(logits, labels, reduction="none"))

    def factors(self, log: Log, queries: Queries) -> tuple[Tensor, Tensor]:
        items = self._items(torch.arange(1, log.n_items + 1, device=self.device))
        users = self.indices(queries.users + 1)
        blocks = F.pad(users, (0, -len(users) % _ROWS_AT_ONCE)).split(_ROWS_AT_ONCE)  # one shape, one rounding
        return torch.cat([self._users(block) for block in blocks])[: len(users)], items

    def score(self, states: Tensor, items: Tensor) -> Tensor:
        (user_vectors, user_parts), (item_vectors, item_parts) = self._split(states), self._split(items)
        rows = [
            torch.cat([self._perceptron(part + tile) for tile in item_parts.split(_ROWS_AT_ONCE)])
            for part in user_parts
        ]
        return user_vectors @ item_vectors.T + torch.stack(rows)

    def score_each(self, states: Tensor, items: Tensor) -> Tensor:
        (user_vectors, user_parts), (item_vectors, item_parts) = (self._split(states[:, None]), self._split(items))
        return (user_vectors * item_vectors).sum(2) + self._perceptron(user_parts + item_parts)

    def ranking_order(self, states: Tensor) -> np.ndarray:
        """The bounds are tight for users whose parts of the perceptron's first layer are close."""
        return similarity_order(self._split(states)[1], self.tile[0])

    def upper_bounds(self, states: Tensor, items: Tensor) -> Tensor:
        """(queries, items) at least `score`, for about the cost of scoring two queries.

        Interval arithmetic carries the box around these users' parts through the perceptron, per item.
        """
        (user_vectors, user_parts), (item_vectors, item_parts) = self._split(states), self._split(items)
        lowest, highest = user_parts.aminmax(dim=0)
        layers = [(linear.weight.T / 2, linear.weight.T.abs() / 2, linear.bias) for _, linear in self._layers()[1:]]
        output = self.net.predict_layer.weight[0, self.net.mf_embedding_size :]
        gains, losses = output.clamp(min=0) + _ROUNDING * output.abs(), output.clamp(max=0)
        ceilings = []
        for tile in item_parts.split(_ROWS_AT_ONCE):
            low, high = (tile + lowest).relu_(), (tile + highest).relu_()
            for half_weight, half_magnitude, bias in layers:
                centre, radius = torch.addmm(bias, high + low, half_weight), high.sub_(low) @ half_magnitude
                low, high = (centre - radius).relu_(), centre.add_(radius).relu_()
            ceilings.append(high @ gains + low @ losses)
        bias = self.net.predict_layer.bias
        slack = _ROUNDING * (1 + bias.abs() + user_vectors.norm(dim=1).max() * item_vectors.norm(dim=1))
        return torch.addmm(torch.cat(ceilings) + bias + slack, user_vectors, item_vectors.T)

    def _layers(self) -> list[tuple[nn.Dropout, nn.Linear]]:
        modules = list(self.net.mlp_layers.mlp_layers)
        return list(zip(modules[0::3], modules[1::3], strict=True))

    def _split(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        vectors, parts = rows.split([self.net.mf_embedding_size, self.net.mlp_hidden_size[0]], -1)
        return vectors, parts

    def _users(self, rows: Tensor) -> Tensor:
        net, (dropout, first) = self.net, self._layers()[0]
        vectors = net.user_mf_embedding.weight.index_select(0, rows)
        inputs = drop(net.user_mlp_embedding.weight.index_select(0, rows), dropout)
        parts = F.linear(inputs, first.weight[:, : net.mlp_embedding_size], first.bias)
        return torch.cat([vectors * net.predict_layer.weight[:, : net.mf_embedding_size], parts], 1)

    def _items(self, rows: Tensor) -> Tensor:
        net, (dropout, first) = self.net, self._layers()[0]
        inputs = drop(net.item_mlp_embedding.weight.index_select(0, rows), dropout)
        parts = F.linear(inputs, first.weight[:, net.mlp_embedding_size :])
        return torch.cat([net.item_mf_embedding.weight.index_select(0, rows), parts], 1)

    def _perceptron(self, first_layer: Tensor) -> Tensor:
        """From the first layer's (..., width) sums to the perceptron's (...) share of the logit."""
        hidden, output = first_layer.relu_(), self.net.predict_layer
        for dropout, linear in self._layers()[1:]:
            hidden = linear(drop(hidden, dropout)).relu_()
        return hidden @ output.weight[0, self.net.mf_embedding_size :] + output.bias
