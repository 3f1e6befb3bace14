"""Matrix factorisation with Bayesian personalised ranking (Rendle et al., 2009)."""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from greentilt.data.log import Log, Queries
from greentilt.models.base import Recommender
from greentilt.models.batches import Batch, UnseenItems, event_examples, shuffled
from greentilt.models.recbole_models import DatasetStandIn, build_net, hyperparameters, model_class
from greentilt.models.settings import Schedule


class NegativeSampling(Recommender):
    """A model that tells each training event from items that the user has not seen."""

    def __init__(self, schedule: Schedule, log: Log) -> None:
        super().__init__(schedule)
        self._unseen = UnseenItems(log)
        self._mean_weight = self._event_weights(log, event_examples(log)).mean()

    def batches(self, log: Log, batch_size: int, rng: np.random.Generator) -> list[Batch]:
        examples = event_examples(log)
        negatives = self._unseen.draw(examples.users, self.schedule.negatives, rng)
        return shuffled(replace(examples, drawn=negatives), batch_size, rng)

    def weighted_mean(self, log: Log, batch: Batch, losses: Tensor) -> Tensor:
        """Of (examples, n) losses. A user's later events say more about the next, so they weigh more."""
        weights = torch.from_numpy(self._event_weights(log, batch) / self._mean_weight).to(losses)
        return (losses * weights[:, None]).mean()

    def _event_weights(self, log: Log, batch: Batch) -> np.ndarray:
        return (log.train_end[batch.users] - batch.first) ** -float(self.schedule.recency)

    def rows(self, log: Log, batch: Batch) -> tuple[Tensor, Tensor]:
        """Table rows of (examples,) users and (examples, 1 + negatives) items, the true one first."""
        assert batch.drawn is not None
        return self.indices(batch.users + 1), self.indices(np.c_[log.items[batch.first], batch.drawn] + 1)


class BPR(NegativeSampling):
    name = "bpr"

    def __init__(self, schedule: Schedule, log: Log) -> None:
        super().__init__(schedule, log)
        self.net = build_net(self.net_class(), hyperparameters(self.name, schedule), DatasetStandIn(log))

    def net_class(self) -> type:
        return model_class(self.name)

    def tables(self) -> tuple[Tensor, Tensor]:
        """The users' and the items' vectors, each with its padding row."""
        return self.net.user_embedding.weight, self.net.item_embedding.weight

    def loss(self, log: Log, batch: Batch) -> Tensor:
        """The mean of -log sigmoid(score of the event - score of a negative)."""
        users, items = self.rows(log, batch)
        user_table, item_table = self.tables()
        item_vectors = item_table.index_select(0, items.flatten()).unflatten(0, items.shape)
        scores = (user_table.index_select(0, users).unsqueeze(1) * item_vectors).sum(2)
        return self.weighted_mean(log, batch, F.softplus(scores[:, 1:] - scores[:, :1]))

    def factors(self, log: Log, queries: Queries) -> tuple[Tensor, Tensor]:
        user_table, item_table = self.tables()
        return user_table.index_select(0, self.indices(queries.users + 1)), item_table[1:]
