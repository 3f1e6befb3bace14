"""Trains a backbone an epoch at a time, with early stopping and exact resumption."""

import math
import time
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from greentilt.data.log import Log, Queries
from greentilt.errors import JobError
from greentilt.evaluation.metrics import ndcg_and_hit
from greentilt.models.base import Recommender, Weights, copy_to_cpu, under_prefix
from greentilt.models.batches import Batch
from greentilt.models.history import Epoch
from greentilt.models.optimizer import AveragedAdam
from greentilt.models.ranking import top_k
from greentilt.models.seeding import seeded
from greentilt.models.workers import own_share, rank_and_count, sum_over_workers

_AVERAGES_PER_EPOCH = 4


class Trainer:
    """In a torch process group, every worker makes the same calls and computes its share of each batch.

    An epoch's randomness follows from the seed and its number, so no generator's state is kept.

    Args:
        model: Is trained in place, on its device and by its schedule.
        log: The training and validation events.
        seed: Decides the batches and the dropout.
        k: The length of the lists on which NDCG is validated.
        mask_seen: Whether lists hide a user's history.
    """

    def __init__(self, model: Recommender, log: Log, seed: int, k: int = 10, mask_seen: bool = True) -> None:
        self.model, self.schedule = model, model.schedule
        self.epochs_done = 0
        self.best_epoch = 0
        self._log, self._seed, self._k, self._mask_seen = log, seed, k, mask_seen
        self._optimizer = AveragedAdam(model, self.schedule.learning_rate, self.schedule.l2 / len(log.train.items))
        self._validation = self._validation_queries()
        self._best_ndcg = -1.0
        self._best_weights = model.weights()

    @property
    def finished(self) -> bool:
        out_of_patience = self.best_epoch > 0 and self.epochs_done - self.best_epoch >= self.schedule.patience
        return self.epochs_done >= self.schedule.epochs or (out_of_patience and self._is_validated(self.epochs_done))

    def run_epoch(self) -> Epoch:
        """Train one more epoch, and validate it if the schedule says so."""
        started = time.perf_counter()
        number = self.epochs_done + 1
        ndcg = None
        with seeded(self._seed, number, rank_and_count()[0]):
            loss = self._train(np.random.default_rng([self._seed, number]))
            if not math.isfinite(loss):
                raise JobError(f"{self.model.name} diverged in epoch {number}. Lower train.learning_rate.")
            with self._optimizer.averaged():
                if len(self._validation) and self._is_validated(number):
                    ndcg = self._validate()
                if ndcg is not None and ndcg > self._best_ndcg:
                    self._best_ndcg, self.best_epoch, self._best_weights = ndcg, number, self.model.weights()
                elif not len(self._validation):
                    self.best_epoch, self._best_weights = number, self.model.weights()
        self.epochs_done = number
        return Epoch(number, loss, ndcg, time.perf_counter() - started)

    def best_weights(self) -> Weights:
        """The averaged weights of the best epoch on validation, or of the last if there is no validation."""
        return dict(self._best_weights)

    def state(self) -> dict[str, Tensor]:
        """Everything that `restore` needs, ready for safetensors. It is the same on every worker."""
        groups = {"model": self.model.weights(), "best": self._best_weights, "adam": self._optimizer.tensors()}
        progress = torch.tensor([self.epochs_done, self.best_epoch, self._best_ndcg], dtype=torch.float64)
        return {"progress": progress} | {
            f"{group}/{name}": copy_to_cpu(tensor)
            for group, tensors in groups.items()
            for name, tensor in tensors.items()
        }

    def restore(self, state: dict[str, Tensor]) -> None:
        """Continue from what `state` returned."""
        self.model.load_weights(under_prefix(state, "model/"))
        self._best_weights = under_prefix(state, "best/")
        for name, tensor in self._optimizer.tensors().items():
            tensor.copy_(state[f"adam/{name}"])
        epochs_done, best_epoch, self._best_ndcg = state["progress"].tolist()
        self.epochs_done, self.best_epoch = int(epochs_done), int(best_epoch)

    def _is_validated(self, number: int) -> bool:
        return number % self.schedule.validate_every == 0 or number == self.schedule.epochs

    def _train(self, rng: np.random.Generator) -> float:
        self.model.train()
        batches = self.model.batches(self._log, self.schedule.batch_size, rng)
        parts = np.array_split(np.arange(len(batches)), min(_AVERAGES_PER_EPOCH, len(batches)))
        half_life = self.schedule.averaging * len(parts)
        total = torch.zeros((), dtype=torch.float64, device=self.model.device)
        for part in parts:
            for index in part:
                total += self._step(replace(batches[index], mask_seen=self._mask_seen)) * batches[index].n_targets
            self._optimizer.update_average(0.5 ** (1 / half_life) if half_life else 0)
        self.model.eval()
        return total.item() / sum(batch.n_targets for batch in batches)

    def _step(self, batch: Batch) -> Tensor:
        share = batch.take(own_share(len(batch)))
        parameters = self._optimizer.parameters
        if len(share):
            loss = self.model.loss(self._log, share) * (share.n_targets / batch.n_targets)
            gradients = list(torch.autograd.grad(loss, parameters, materialize_grads=True))
        else:
            loss = torch.zeros((), device=self.model.device)
            gradients = [torch.zeros_like(parameter) for parameter in parameters]
        loss, *gradients = sum_over_workers([loss.detach(), *gradients])
        self._optimizer.step(gradients)
        return loss

    def _validation_queries(self) -> Queries:
        """A fixed sample of the validation queries that have a history."""
        queries = self._log.heldout("validation", per_event=self.model.sequential)
        rows = np.flatnonzero(queries.history_end > self._log.offsets[queries.users])
        sample = np.random.default_rng(self._seed).permutation(rows)[: self.schedule.validation_queries]
        return queries.take(np.sort(sample))

    def _validate(self) -> float:
        rank, workers = rank_and_count()
        share = self._validation.take(np.arange(rank, len(self._validation), workers))
        lists = top_k(self.model, self._log, share, self._k, self._mask_seen).items
        total = torch.tensor(ndcg_and_hit(lists, share.targets, self._k)[0].sum(), device=self.model.device)
        return sum_over_workers([total])[0].item() / len(self._validation)
