"""Default batches and a default loss, so that a new model needs to define only its factors."""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from greentilt.data.log import Log, Queries
from greentilt.models.base import ModelSpec, Recommender
from greentilt.models.batches import Batch, UnseenItems, event_examples, recent_tokens, shuffled


class PairwiseRecommender(Recommender):
    """Learns to score each training event above `train.negatives` items that the user has not seen.

    It serves general and sequential backbones alike. A subclass makes its layers and defines `factors`.
    """

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.window = spec.schedule.window if self.sequential else 0
        self._unseen = UnseenItems(spec.log)
        self._mean_weight = self._event_weights(spec.log, event_examples(spec.log, self.window)).mean()

    def histories(self, log: Log, queries: Queries) -> Tensor:
        """(queries, train.window) the latest items of each query, oldest first, for a sequential backbone.

        Here alone item i is given as i + 1, because 0 pads a short history on the right.
        """
        return self.indices(recent_tokens(log, queries, self.window).padded(max(self.window, 1)))

    def batches(self, log: Log, batch_size: int, rng: np.random.Generator) -> list[Batch]:
        examples = event_examples(log, self.window)
        negatives = self._unseen.draw(examples.users, self.schedule.negatives, rng)
        return shuffled(replace(examples, drawn=negatives), batch_size, rng)

    def loss(self, log: Log, batch: Batch) -> Tensor:
        """The mean of -log sigmoid(score of the event - score of a negative)."""
        scores = self.compared_scores(log, batch)
        return self.weighted_mean(log, batch, F.softplus(scores[:, 1:] - scores[:, :1]))

    def compared_items(self, log: Log, batch: Batch) -> Tensor:
        """(examples, 1 + negatives) each example's own item, and then its negatives."""
        return self.indices(np.c_[log.items[batch.first], batch.drawn])

    def compared_scores(self, log: Log, batch: Batch) -> Tensor:
        """(examples, 1 + negatives) the scores of `compared_items`."""
        states, items = self.target_factors(log, batch)
        return self.score_each(states, F.embedding(self.compared_items(log, batch), items))

    def weighted_mean(self, log: Log, batch: Batch, losses: Tensor) -> Tensor:
        """The mean of (examples, n) losses. By `train.recency`, a user's later events count for more."""
        weights = torch.from_numpy(self._event_weights(log, batch) / self._mean_weight).to(losses)
        return (losses * weights[:, None]).mean()

    def _event_weights(self, log: Log, batch: Batch) -> np.ndarray:
        return (log.train_end[batch.users] - batch.first) ** -float(self.schedule.recency)
