"""LightGCN's smoothing of BPR's vectors over the user-item graph."""

from typing import Any

import numpy as np
import scipy.sparse
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from greentilt.data.log import Log
from greentilt.models.backbones.bpr.model import BPR
from greentilt.models.base import ModelSpec


class _Edges(nn.Module):
    """A sparse matrix whose product runs on torch's embedding-bag kernel, on any device."""

    def __init__(self, matrix: Any) -> None:
        super().__init__()
        self.columns = nn.Buffer(torch.from_numpy(matrix.indices.astype(np.int64)), persistent=False)
        self.offsets = nn.Buffer(torch.from_numpy(matrix.indptr[:-1].astype(np.int64)), persistent=False)
        self.values = nn.Buffer(torch.from_numpy(matrix.data.astype(np.float32)), persistent=False)

    def forward(self, table: Tensor) -> Tensor:
        weights = self.values.to(table.dtype)
        return F.embedding_bag(self.columns, table.detach(), self.offsets, mode="sum", per_sample_weights=weights)


class _Graph(nn.Module):
    """The mean of A^0 ... A^layers applied to the tables, for A = D^-1/2 (user-item links) D^-1/2."""

    def __init__(self, links: Any, layers: int) -> None:
        super().__init__()
        links = (links.tocsr() > 0).astype(np.float64)
        user_scale, item_scale = (
            scipy.sparse.diags(np.maximum(np.asarray(links.sum(axis)).ravel(), 1) ** -0.5) for axis in (1, 0)
        )
        normalised = user_scale @ links @ item_scale
        self.to_users, self.to_items = _Edges(normalised.tocsr()), _Edges(normalised.T.tocsr())
        self.layers = layers

    def forward(self, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        user_sum, item_sum = users, items
        for _ in range(self.layers):  # Horner's rule
            user_sum, item_sum = self.to_users(item_sum).add_(users), self.to_items(user_sum).add_(items)
        return user_sum / (self.layers + 1), item_sum / (self.layers + 1)


class _Smooth(torch.autograd.Function):
    """The graph is linear and symmetric, so its gradient is the same operation and nothing is saved."""

    @staticmethod
    def forward(ctx: Any, graph: _Graph, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        ctx.graph = graph
        return graph(users, items)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        return None, *ctx.graph(*(gradient.contiguous() for gradient in gradients))


class LightGCN(BPR):
    """RecBole builds its graph edge by edge in Python. That is skipped, and `_Graph` takes its place."""

    recbole_name = "LightGCN"

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec, get_norm_adj_mat=lambda _: torch.empty(0))
        self.graph = _Graph(self.net.interaction_matrix, self.net.n_layers)

    def tables(self) -> tuple[Tensor, Tensor]:
        return _Smooth.apply(self.graph, *super().tables())

    def propagated_tables(self, log: Log) -> tuple[Tensor, Tensor]:
        return self.tables()
