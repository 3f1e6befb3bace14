"""What training, ranking and fine-tuning ask of a backbone."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from greentilt.data.log import Log, Queries, Ragged
from greentilt.errors import InputError
from greentilt.models.batches import Batch
from greentilt.models.settings import Schedule

Weights = dict[str, Tensor]


class Recommender(nn.Module, ABC):
    """A recommender over one log's users and items.

    `net` owns the parameters. For a RecBole model it is RecBole's own class, whose tables keep row 0
    for padding; every argument and result here uses the log's numbering, from 0.
    """

    name: str
    net: Any
    is_dot_product = True  # whether `score` is the product of the two `factors`
    tile = (128, 16_384)  # the queries and items that ranking scores at once

    def __init__(self, schedule: Schedule) -> None:
        super().__init__()
        self.schedule = schedule

    @abstractmethod
    def batches(self, log: Log, batch_size: int, rng: np.random.Generator) -> list[Batch]:
        """One epoch of training examples, with everything random but dropout already drawn."""

    @abstractmethod
    def loss(self, log: Log, batch: Batch) -> Tensor:
        """The mean training loss over the batch's targets."""

    @abstractmethod
    def factors(self, log: Log, queries: Queries) -> tuple[Tensor, Tensor]:
        """A row per query and a row per item, differentiable, from which `score` follows."""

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

    def scores(self, log: Log, queries: Queries) -> Tensor:
        """(queries, items) differentiable scores of the whole catalog."""
        return self.score(*self.factors(log, queries))

    def weights(self) -> Weights:
        """A copy on the CPU, under RecBole's names, ready for safetensors."""
        return {name: copy_to_cpu(value) for name, value in self.net.state_dict().items()}

    def load_weights(self, weights: Weights) -> None:
        expected = {name: tuple(value.shape) for name, value in self.net.state_dict().items()}
        given = {name: tuple(value.shape) for name, value in weights.items()}
        for name in sorted(expected | given):
            if expected.get(name) != given.get(name):
                raise InputError(
                    f"The weights do not fit this {self.name}: {name} is {given.get(name, 'absent')} in them "
                    f"and {expected.get(name, 'absent')} in the model. Use the data and the train settings "
                    "that they were trained with."
                )
        self.net.load_state_dict(weights)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def indices(self, values: np.ndarray) -> Tensor:
        """An integer array as an index tensor beside the parameters."""
        return torch.from_numpy(values.astype(np.int64)).to(self.device)


def copy_to_cpu(tensor: Tensor) -> Tensor:
    return tensor.detach().to("cpu", copy=True).contiguous()


def under_prefix(state: Weights, prefix: str) -> Weights:
    """The tensors whose names start with `prefix`, by the rest of their names."""
    return {name.removeprefix(prefix): state[name] for name in state if name.startswith(prefix)}
