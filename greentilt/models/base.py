"""What training, ranking and fine-tuning ask of a backbone's PyTorch model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from greentilt.data.log import Log, Queries, Ragged
from greentilt.errors import InputError
from greentilt.models.batches import Batch
from greentilt.models.settings import Schedule

if TYPE_CHECKING:
    from greentilt.models.backbone import Backbone

Weights = dict[str, Tensor]


@dataclass(frozen=True)
class ModelSpec:
    """All that a `Recommender` is built from."""

    backbone: Backbone  # with its options
    schedule: Schedule
    log: Log
    features: pd.DataFrame  # one row per item of the log, as `Backbone.features` returned them


class Recommender(nn.Module, ABC):
    """A recommender over one log's users and items, which every argument and result numbers from 0.

    A query is one list to be ranked: a user, and how much of their history is known. For default batches
    and a default loss, derive from `PairwiseRecommender`.

    Attributes:
        net: Where a built-in model keeps its weights: in RecBole's own class, whose tables keep row 0 for padding.
        tile: How many queries and items are scored at once when ranking.
        has_upper_bounds: Whether `upper_bounds` is much cheaper than `score`. Ranking and fine-tuning then
            score only the pairs that matter, through `score_each`.
    """

    net: Any
    tile = (128, 16_384)
    has_upper_bounds = False

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.backbone, self.schedule = spec.backbone, spec.schedule
        self.name, self.sequential = spec.backbone.name, spec.backbone.sequential
        self.is_dot_product = spec.backbone.dot_product

    @abstractmethod
    def batches(self, log: Log, batch_size: int, rng: np.random.Generator) -> list[Batch]:
        """One epoch of training examples, with everything random but dropout already drawn."""

    @abstractmethod
    def loss(self, log: Log, batch: Batch) -> Tensor:
        """The mean training loss over the batch's targets."""

    @abstractmethod
    def factors(self, log: Log, queries: Queries) -> tuple[Tensor, Tensor]:
        """The (queries, width) states and the (items, width) item vectors, differentiable, that `score` reads."""

    def target_factors(self, log: Log, batch: Batch) -> tuple[Tensor, Tensor]:
        """`factors` with a query for each of the batch's targets, which knows the events before it."""
        targets = Ragged(np.arange(len(batch) + 1), batch.targets(log))
        return self.factors(log, Queries(batch.users, batch.first, targets))

    def score(self, states: Tensor, items: Tensor) -> Tensor:
        """(queries, items) scores for any rows of the two factors. Higher is better; nothing is masked."""
        return states @ items.T

    def score_each(self, states: Tensor, items: Tensor) -> Tensor:
        """(queries, n) scores of each query's own items, given as (queries, n, width) factor rows."""
        return (items @ states.unsqueeze(2)).squeeze(2)

    def upper_bounds(self, states: Tensor, items: Tensor) -> Tensor:
        """(queries, items) values that no score exceeds. By default, the scores themselves."""
        return self.score(states, items)

    def ranking_order(self, states: Tensor) -> np.ndarray:
        """The order in which the queries fill the tiles. Bounds are tighter for a tile of similar queries."""
        return np.arange(len(states))

    def scores(self, log: Log, queries: Queries) -> Tensor:
        """(queries, items) differentiable scores of the whole catalog."""
        return self.score(*self.factors(log, queries))

    def weights(self) -> Weights:
        """A copy on the CPU, ready for safetensors."""
        return {name: copy_to_cpu(value) for name, value in self._stored_module().state_dict().items()}

    def load_weights(self, weights: Weights) -> None:
        """Take over what `weights` returned for a model of the same shape. Others raise an `InputError`."""
        expected = {name: tuple(value.shape) for name, value in self._stored_module().state_dict().items()}
        given = {name: tuple(value.shape) for name, value in weights.items()}
        for name in sorted(expected | given):
            if expected.get(name) != given.get(name):
                raise InputError(
                    f"The weights do not fit this {self.name}: {name} is {given.get(name, 'absent')} in them "
                    f"and {expected.get(name, 'absent')} in the model. Use the data and the train settings "
                    "that they were trained with."
                )
        self._stored_module().load_state_dict(weights)

    def _stored_module(self) -> nn.Module:
        """`net` if it holds all the weights, so that they are stored under RecBole's names."""
        return self.net if all(name.startswith("net.") for name in self.state_dict()) else self

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def indices(self, values: np.ndarray) -> Tensor:
        """An integer array as an index tensor beside the parameters."""
        return torch.from_numpy(values.astype(np.int64)).to(self.device)


def copy_to_cpu(tensor: Tensor) -> Tensor:
    """A detached, contiguous copy, as safetensors needs."""
    return tensor.detach().to("cpu", copy=True).contiguous()


def under_prefix(state: Weights, prefix: str) -> Weights:
    """The tensors whose names start with `prefix`, by the rest of their names."""
    return {name.removeprefix(prefix): state[name] for name in state if name.startswith(prefix)}
