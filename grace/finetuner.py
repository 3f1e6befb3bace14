"""Fine-tunes a backbone with GRACE a checkpoint at a time, with exact resumption."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, count, islice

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


@dataclass(eq=False)
class Finetuner:
    """In a torch process group, every worker makes the same calls and computes its share of each batch.

    The checkpoints follow from the arguments alone. To resume, give the original model again and call `restore`.

    Attributes:
        model: It is changed in place. Between two checkpoints, its weights are interpolated.
        log: Only its training events are read.
        greenness: (items,) from 0 to 1 for the greenest.
        settings: How to fine-tune.
        seed: Fixes the batches, the noise and the dropout.
        mask_seen: Whether a list leaves out the user's earlier items.
        trained_ids: The users and items that the model knows. The others are left alone.
        setting: The strength of `model` as it is now, in steps taken.
        checkpoints_done: How many checkpoints have been trained.
    """

    model: Recommender
    log: Log
    greenness: np.ndarray
    settings: GraceSettings
    seed: int
    mask_seen: bool
    trained_ids: TrainedIds

    def __post_init__(self) -> None:
        model, log, settings = self.model.eval(), self.log, self.settings
        self.checkpoints_done, self.setting = 0, 0.0
        batches = self._all_batches()
        epoch, batch = next(batches)
        self._batches: Iterator[tuple[int, Batch]] = chain([(epoch, batch)], batches)
        self._parameters = tuned_parameters(model, log, batch.take(slice(1)), settings.tuned == "items")
        self._losses = Losses(model, self._parameters, log, self.greenness, settings, self.trained_ids.items)
        self._descent = Descent(flatten(self._parameters), settings)
        self._previous = flatten(self._parameters)  # the checkpoint before the newest
        self._first_losses = self._previous.new_zeros(2)

    @property
    def finished(self) -> bool:
        """Whether `model` is the last checkpoint."""
        return self.setting >= self.settings.checkpoints * self.settings.steps

    def advance(self, until: float = math.inf) -> None:
        """Make `model` the next checkpoint, or take it only as far as the setting `until`.

        Raises:
            JobError: The weights are no longer finite.
        """
        if self.setting == self.checkpoints_done * self.settings.steps:
            self._train_checkpoint()
        self.move_to(min(until, self.checkpoints_done * self.settings.steps))

    def move_to(self, setting: float) -> None:
        """Give `model` the weights of a setting between the newest checkpoint and the one before it."""
        share = setting / self.settings.steps - (self.checkpoints_done - 1)
        assert 0 <= share <= 1
        self._load(torch.lerp(self._previous, self._descent.average, share))
        self.setting = float(setting)

    def state(self) -> dict[str, Tensor]:
        """Everything that `restore` needs, ready for safetensors. It is the same on every worker."""
        tensors = {name: copy_to_cpu(tensor) for name, tensor in self._tensors().items()}
        tensors |= {f"model/{name}": tensor for name, tensor in self.model.weights().items()}
        return tensors | {"progress": torch.tensor([self.setting, self.checkpoints_done], dtype=torch.float64)}

    def restore(self, state: dict[str, Tensor]) -> None:
        """Make a new finetuner go on from a `state`."""
        self.model.load_weights(under_prefix(state, "model/"))
        for name, tensor in self._tensors().items():
            tensor.copy_(state[name])
        self.setting, self.checkpoints_done = float(state["progress"][0]), int(state["progress"][1])
        self._batches = islice(self._batches, self.checkpoints_done * self.settings.steps, None)

    def _tensors(self) -> dict[str, Tensor]:
        return self._descent.tensors() | {"previous": self._previous, "first_losses": self._first_losses}

    @torch.no_grad()
    def _load(self, weights: Tensor) -> None:
        parts = weights.split([parameter.numel() for parameter in self._parameters])
        for parameter, part in zip(self._parameters, parts, strict=True):
            parameter.copy_(part.view_as(parameter))

    def _all_batches(self) -> Iterator[tuple[int, Batch]]:
        """Each step's epoch and batch, without end."""
        for epoch in count():
            batches = self.model.batches(self.log, self.settings.batch_size, np.random.default_rng([self.seed, epoch]))
            batches = [batch.take(self.trained_ids.users[batch.users]) for batch in batches]
            if not any(batches):
                raise InputError("The model knows no user of these interactions. Give those that it learned from.")
            yield from ((epoch, replace(batch, mask_seen=self.mask_seen)) for batch in batches if len(batch))

    def _train_checkpoint(self) -> None:
        steps_done = self.checkpoints_done * self.settings.steps
        self._previous.copy_(self._descent.average)
        self.model.train(self.settings.dropout)
        # cuDNN's recurrent layers have no gradient while dropout is off.
        with seeded(self.seed, self.checkpoints_done, rank_and_count()[0]), torch.backends.cudnn.flags(enabled=False):
            for step, (epoch, batch) in enumerate(islice(self._batches, self.settings.steps), steps_done + 1):
                self._load(self._descent.weights)
                losses, gradients = self._mean_gradients(batch, epoch, step)
                if step == 1:
                    self._first_losses.copy_(losses)
                self._descent.step(self._combined(losses, *gradients), step)
                if not self._descent.weights.square().sum().isfinite():
                    raise JobError(f"Fine-tuning {self.model.name} diverged in step {step}. Lower grace.learning_rate.")
        self.model.eval()
        self.checkpoints_done += 1

    def _mean_gradients(self, batch: Batch, epoch: int, step: int) -> tuple[Tensor, Tensor]:
        """Projection is not linear, so each loss and gradient is first averaged over all workers."""
        rows = own_share(len(batch))
        share, targets_before = batch.take(rows), batch.take(slice(rows.start)).n_targets
        draws = np.random.default_rng([self.seed, epoch, step]).random(batch.n_targets)[targets_before:]
        if len(share):
            losses, gradients = self._losses.of(share, draws[: share.n_targets], self.settings.slack(step))
        else:
            losses, gradients = self._previous.new_zeros(2), self._previous.new_zeros(2, len(self._previous))
        losses, gradients = sum_over_workers([losses.to(gradients), gradients])
        return losses / batch.n_targets, gradients / batch.n_targets

    def _combined(self, losses: Tensor, accuracy: Tensor, green: Tensor) -> Tensor:
        settings = self.settings
        if settings.combine == "sum" or settings.anchor == "none" or settings.green != "soft":
            return accuracy + green
        if settings.combine == "gradnorm":
            lowest = self._losses.lowest.to(losses)
            return gradnorm(accuracy, green, (losses - lowest) / (self._first_losses - lowest).clamp(min=1e-8))
        return mgda(accuracy, green) if settings.combine == "mgda" else project(accuracy, green, settings.alpha)
