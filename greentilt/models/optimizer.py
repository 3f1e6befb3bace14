"""Adam and a running average of the weights, with their state as plain tensors."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn
from torch.optim.adam import adam

# torch.optim's functional form. Its `Adam` class imports the compiler, which costs each worker about 2 s of CPU.
_adam = partial(adam, fused=True, amsgrad=False, beta1=0.9, beta2=0.999, eps=1e-8, maximize=False)


class AveragedAdam:
    """Adam, which also keeps an exponentially weighted mean of the weights that it visits.

    torch's `AveragedModel` would give other weights, because its moving average has no bias correction.
    """

    def __init__(self, model: nn.Module, learning_rate: float, weight_decay: float) -> None:
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self._adam = partial(_adam, lr=learning_rate, weight_decay=weight_decay)
        self._means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._steps = [torch.zeros((), device=parameter.device) for parameter in self.parameters]
        self._averages = [parameter.detach().clone() for parameter in self.parameters]
        self._average_mass = torch.zeros((), dtype=torch.float64)

    @torch.no_grad()
    def step(self, gradients: list[Tensor]) -> None:
        """Update the weights, given a gradient for each of `parameters`."""
        gradients = [gradient.contiguous() for gradient in gradients]
        self._adam(self.parameters, gradients, self._means, self._squares, [], self._steps)

    @torch.no_grad()
    def update_average(self, decay: float) -> None:
        """Add the present weights to the average. The earlier ones keep `decay` of their mass."""
        self._average_mass.mul_(decay).add_(1)
        for average, parameter in zip(self._averages, self.parameters, strict=True):
            average.lerp_(parameter, 1 / self._average_mass.item())

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Inside, the model has the averaged weights."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        for index, parameter in enumerate(self.parameters):
            parameter.data, self._averages[index] = self._averages[index], parameter.data

    def tensors(self) -> dict[str, Tensor]:
        """The live state by name: copy from it to save, and into it to restore."""
        groups = {"mean": self._means, "square": self._squares, "step": self._steps, "average": self._averages}
        named = {f"{name}.{i}": tensor for name, group in groups.items() for i, tensor in enumerate(group)}
        return named | {"average_mass": self._average_mass}
