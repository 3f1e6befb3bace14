"""Steps on one flat vector of weights, and their running average."""

import torch
from torch import Tensor

from greentilt.grace.settings import GraceSettings

_BETAS = 0.9, 0.999


# torch.optim.Adam cannot take these steps. It adds epsilon outside the root, which makes them up to 29% shorter, and
# needs epsilon before it updates the moments that it comes from. Its first use also imports torch's compiler (2 s).
class Descent:
    """Eq. 20, or Adam with steps that depend on neither the scale of the weights nor that of the gradients.

    Plain Adam moves an item that was met once as far as any other, which reshuffles the lists at random.
    `settings.damping` keeps a step proportional to its gradient, unless that is far above the typical one.

    Attributes:
        weights: (parameters,) changed in place by each step.
        average: (parameters,) their running average, with a half-life of `settings.averaging` steps.
    """

    def __init__(self, weights: Tensor, settings: GraceSettings) -> None:
        self.weights, self.average = weights, weights.clone()
        self._mean, self._square = torch.zeros_like(weights), torch.zeros_like(weights)
        self._settings = settings
        scale = weights.square().mean().sqrt().item() if settings.optimizer == "adam" else 1
        self._rate = settings.learning_rate * scale

    def step(self, gradient: Tensor, number: int) -> None:
        """Take the step with this `number`, counted from 1, against a (parameters,) gradient."""
        settings = self._settings
        direction = self._adam(gradient, number) if settings.optimizer == "adam" else gradient
        self.weights -= self._rate * direction
        self.average.lerp_(self.weights, 1 - 0.5 ** (1 / settings.averaging) if settings.averaging else 1)

    def tensors(self) -> dict[str, Tensor]:
        """The live state by name: copy from it to save, and into it to restore."""
        return {"weights": self.weights, "average": self.average, "mean": self._mean, "square": self._square}

    def _adam(self, gradient: Tensor, number: int) -> Tensor:
        tiny = torch.finfo(gradient.dtype).tiny
        self._mean.lerp_(gradient, 1 - _BETAS[0])
        self._square.lerp_(gradient.square(), 1 - _BETAS[1])
        square = self._square / (1 - _BETAS[1] ** number)
        typical = square.sum() / (square.sqrt().sum() + tiny)  # weights that get no gradient do not count
        mean = self._mean / (1 - _BETAS[0] ** number)
        return mean / square.add_((self._settings.damping * typical) ** 2 + tiny).sqrt_()
