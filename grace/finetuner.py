"""Fine-tunes a backbone with GRACE a checkpoint at a time, with exact resumption."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from grace.combine import mgda, project
from grace.losses import Losses, flatten
from grace.settings import GraceSettings
from greentilt_core.backbones.base import Backbone, copy_to_cpu
from greentilt_core.backbones.batches import Batch
from greentilt_core.backbones.seeding import seeded
from greentilt_core.backbones.workers import rank_and_count, sum_over_workers
from greentilt_core.errors import JobError
from greentilt_core.log import Log
from greentilt_core.serving import Known


class Diverged(JobError):
    """The weights or the gradients are no longer finite."""


class Finetuner:
    """In a torch process group, every worker makes the same calls and computes its share of each batch.

    The checkpoints follow from the model, the training events, the settings and the seed. `model` is changed in
    place. To resume, give the original model again and then call `restore`.
    """

    def __init__(
        self,
        model: Backbone,
        log: Log,
        greenness: np.ndarray,
        settings: GraceSettings,
        seed: int,
        mask_seen: bool,
        known: Known,
        device: str | torch.device = "cpu",
    ) -> None:
        self.model = model.to(device).eval()
        self.checkpoints_done = 0
        self._log, self._settings, self._seed, self._mask_seen, self._known = log, settings, seed, mask_seen, known
        self._losses = Losses(self.model, log, greenness, settings, mask_seen, known.items)
        self._weights = flatten(self._losses.parameters)
        self._average = self._weights.clone()
        self._mean, self._square = torch.zeros_like(self._weights), torch.zeros_like(self._weights)
        self._epoch, self._position = 0, 0
        self._batches = self._epoch_batches()

    @property
    def finished(self) -> bool:
        return self.checkpoints_done >= self._settings.checkpoints

    @property
    def setting(self) -> float:
        """The strength of the present checkpoint: the steps taken."""
        return float(self.checkpoints_done * self._settings.steps)

    def advance(self) -> None:
        """On to the next checkpoint, which `model` then is."""
        settings = self._settings
        self.model.train(settings.dropout)
        with seeded(self._seed, self.checkpoints_done, rank_and_count()[0]):
            for step in range(settings.steps):
                self._load(self._weights)
                self._step(self._next_batch(), self.checkpoints_done * settings.steps + step + 1)
        self._load(self._average)
        self.model.eval()
        self.checkpoints_done += 1

    def state(self) -> dict[str, Tensor]:
        """Everything that `restore` needs, ready for safetensors. It is the same on every worker."""
        progress = torch.tensor([self.checkpoints_done, self._epoch, self._position])
        tensors = {name: copy_to_cpu(tensor) for name, tensor in self._tensors().items()}
        return {"progress": progress} | tensors | {f"model/{name}": w for name, w in self.model.weights().items()}

    def restore(self, state: dict[str, Tensor]) -> None:
        self.model.load_weights({name[6:]: state[name] for name in state if name.startswith("model/")})
        for name, tensor in self._tensors().items():
            tensor.copy_(state[name])
        self.checkpoints_done, self._epoch, self._position = state["progress"].tolist()
        self._batches = self._epoch_batches()

    def _tensors(self) -> dict[str, Tensor]:
        return {"weights": self._weights, "average": self._average, "mean": self._mean, "square": self._square}

    @torch.no_grad()
    def _load(self, weights: Tensor) -> None:
        parameters = self._losses.parameters
        for parameter, part in zip(parameters, weights.split([each.numel() for each in parameters]), strict=True):
            parameter.copy_(part.view_as(parameter))

    def _epoch_batches(self) -> list[Batch]:
        rng = np.random.default_rng([self._seed, self._epoch])
        batches = self.model.batches(self._log, self._settings.batch_size, rng)
        return [replace(batch.take(self._known.users[batch.users]), mask_seen=self._mask_seen) for batch in batches]

    def _next_batch(self) -> Batch:
        if self._position == len(self._batches):
            self._epoch, self._position = self._epoch + 1, 0
            self._batches = self._epoch_batches()
        self._position += 1
        return self._batches[self._position - 1]

    def _gradients(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Projection is not linear, so each gradient is first averaged over the whole batch."""
        rank, workers = rank_and_count()
        share = batch.take(slice(len(batch) * rank // workers, len(batch) * (rank + 1) // workers))
        if len(share):
            losses, gradients = self._losses.of(share)
        else:
            losses, gradients = self._weights.new_zeros(2), self._weights.new_zeros(2, len(self._weights))
        losses, gradients = sum_over_workers([losses.to(gradients), gradients])
        return losses / max(batch.n_targets, 1), gradients / max(batch.n_targets, 1)

    def _step(self, batch: Batch, number: int) -> None:
        settings = self._settings
        losses, (rec, green) = self._gradients(batch)
        if settings.combine == "sum" or settings.anchor == "none":
            update = rec + green
        else:
            update = mgda(rec, green) if settings.combine == "mgda" else project(rec, green, settings.alpha)
        if settings.optimizer == "adam":
            self._mean.lerp_(update, 0.1)
            self._square.lerp_(update.square(), 0.001)
            update = self._mean / (1 - 0.9**number) / (self._square / (1 - 0.999**number)).sqrt_().add_(1e-8)
        self._weights.sub_(update, alpha=settings.learning_rate)
        self._average.lerp_(self._weights, 1 - 0.5 ** (1 / settings.averaging) if settings.averaging else 1)
        if not self._weights.square().sum().isfinite():
            raise Diverged(f"Fine-tuning {self.model.name} diverged in step {number}. Lower grace.learning_rate.")
