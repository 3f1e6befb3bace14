"""Fine-tunes a backbone with GRACE a checkpoint at a time, with exact resumption."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from greentilt.data.log import Log
from greentilt.errors import InputError, JobError
from greentilt.grace.combine import gradnorm, mgda, project
from greentilt.grace.descent import Descent
from greentilt.grace.gradients import flatten, tuned_parameters
from greentilt.grace.losses import Losses
from greentilt.grace.settings import GraceSettings
from greentilt.models.base import Recommender, copy_to_cpu, under_prefix
from greentilt.models.batches import Batch
from greentilt.models.seeding import seeded
from greentilt.models.trained_ids import TrainedIds
from greentilt.models.workers import own_share, rank_and_count, sum_over_workers


class Diverged(JobError):
    """The weights are no longer finite."""


class Finetuner:
    """In a torch process group, every worker makes the same calls and computes its share of each batch.

    The checkpoints follow from the model, the training events, the settings and the seed. `model` is changed in
    place, and `setting` is its strength: the steps taken. Between two checkpoints, its weights are interpolated.
    To resume, give the original model again and then call `restore`.
    """

    def __init__(
        self,
        model: Recommender,
        log: Log,
        greenness: np.ndarray,
        settings: GraceSettings,
        seed: int,
        mask_seen: bool,
        known: TrainedIds,
        device: str | torch.device = "cpu",
    ) -> None:
        self.model = model.to(device).eval()
        self.checkpoints_done, self.setting = 0, 0.0
        self._log, self._settings, self._seed, self._mask_seen, self._known = log, settings, seed, mask_seen, known
        self._epoch, self._position = 0, 0
        self._batches = self._epoch_batches()
        self._parameters = tuned_parameters(model, log, self._batches[0].take(slice(1)), settings.tuned == "items")
        self._losses = Losses(model, self._parameters, log, greenness, settings, known.items)
        self._descent = Descent(flatten(self._parameters), settings)
        self._previous = flatten(self._parameters)  # the checkpoint before the newest
        self._first_losses = self._previous.new_zeros(2)

    @property
    def finished(self) -> bool:
        return self.setting >= self._settings.checkpoints * self._settings.steps

    def advance(self, until: float = math.inf) -> None:
        """Make `model` the next checkpoint, or take it only as far as the setting `until`."""
        steps = self._settings.steps
        if self.setting == self.checkpoints_done * steps:
            self._train()
        self.move_to(min(until, self.checkpoints_done * steps))

    def move_to(self, setting: float) -> None:
        """Make `model` that of any setting from the checkpoint before the newest to the newest."""
        share = setting / self._settings.steps - (self.checkpoints_done - 1)
        assert 0 <= share <= 1
        self._load(torch.lerp(self._previous, self._descent.average, share))
        self.setting = float(setting)

    def state(self) -> dict[str, Tensor]:
        """Everything that `restore` needs, ready for safetensors. It is the same on every worker."""
        progress = [self.setting, self.checkpoints_done, self._epoch, self._position]
        tensors = {name: copy_to_cpu(tensor) for name, tensor in self._tensors().items()}
        tensors |= {f"model/{name}": tensor for name, tensor in self.model.weights().items()}
        return tensors | {"progress": torch.tensor(progress, dtype=torch.float64)}

    def restore(self, state: dict[str, Tensor]) -> None:
        self.model.load_weights(under_prefix(state, "model/"))
        for name, tensor in self._tensors().items():
            tensor.copy_(state[name])
        self.setting, *counts = state["progress"].tolist()
        self.checkpoints_done, self._epoch, self._position = map(int, counts)
        self._batches = self._epoch_batches()

    def _tensors(self) -> dict[str, Tensor]:
        return self._descent.tensors() | {"previous": self._previous, "first_losses": self._first_losses}

    @torch.no_grad()
    def _load(self, weights: Tensor) -> None:
        parts = weights.split([parameter.numel() for parameter in self._parameters])
        for parameter, part in zip(self._parameters, parts, strict=True):
            parameter.copy_(part.view_as(parameter))

    def _train(self) -> None:
        done = self.checkpoints_done * self._settings.steps
        self._previous.copy_(self._descent.average)
        self.model.train(self._settings.dropout)
        with (
            seeded(self._seed, self.checkpoints_done, rank_and_count()[0]),
            torch.backends.cudnn.flags(enabled=False),  # its recurrent layers have no gradient without dropout
        ):
            for number in range(done + 1, done + self._settings.steps + 1):
                self._load(self._descent.weights)
                self._step(self._next_batch(), number)
        self.model.eval()
        self.checkpoints_done += 1

    def _epoch_batches(self) -> list[Batch]:
        rng = np.random.default_rng([self._seed, self._epoch])
        batches = self.model.batches(self._log, self._settings.batch_size, rng)
        batches = [replace(batch.take(self._known.users[batch.users]), mask_seen=self._mask_seen) for batch in batches]
        if not any(batches):
            raise InputError(f"{self.model.name} knows no user of these interactions. Give those that it learned from.")
        return [batch for batch in batches if len(batch)]

    def _next_batch(self) -> Batch:
        if self._position == len(self._batches):
            self._epoch, self._position = self._epoch + 1, 0
            self._batches = self._epoch_batches()
        self._position += 1
        return self._batches[self._position - 1]

    def _step(self, batch: Batch, number: int) -> None:
        losses, gradients = self._mean_gradients(batch, number)
        if number == 1:
            self._first_losses.copy_(losses)
        self._descent.step(self._combined(losses, *gradients), number)
        if not self._descent.weights.square().sum().isfinite():
            raise Diverged(f"Fine-tuning {self.model.name} diverged in step {number}. Lower grace.learning_rate.")

    def _mean_gradients(self, batch: Batch, number: int) -> tuple[Tensor, Tensor]:
        """Projection is not linear, so each gradient is first averaged over all workers."""
        rows = own_share(len(batch))
        share, earlier = batch.take(rows), batch.take(slice(rows.start)).n_targets
        draws = np.random.default_rng([self._seed, self._epoch, number]).random(batch.n_targets)
        if len(share):
            losses, gradients = self._losses.of(share, draws[earlier:][: share.n_targets], self._settings.slack(number))
        else:
            losses, gradients = self._previous.new_zeros(2), self._previous.new_zeros(2, len(self._previous))
        losses, gradients = sum_over_workers([losses.to(gradients), gradients])
        return losses / batch.n_targets, gradients / batch.n_targets

    def _combined(self, losses: Tensor, rec: Tensor, green: Tensor) -> Tensor:
        settings = self._settings
        if settings.combine == "sum" or settings.anchor == "none" or settings.green != "soft":
            return rec + green
        if settings.combine == "gradnorm":
            lowest = self._losses.lowest.to(losses)
            return gradnorm(rec, green, (losses - lowest) / (self._first_losses - lowest).clamp(min=1e-8))
        return mgda(rec, green) if settings.combine == "mgda" else project(rec, green, settings.alpha)
