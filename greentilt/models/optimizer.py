"""Adam and a running average of the weights, with their state as plain tensors."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.optim.adam import adam


class AveragedAdam:
    """Calls torch's fused kernel directly: `torch.optim.Adam` spends over a second importing the compiler."""

    def __init__(self, model: nn.Module, learning_rate: float, weight_decay: float) -> None:
        self.parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self._learning_rate, self._weight_decay = learning_rate, weight_decay
        self._means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self._steps = [torch.zeros((), device=parameter.device) for parameter in self.parameters]
        self._averages = [parameter.detach().clone() for parameter in self.parameters]
        self._average_mass = torch.zeros((), dtype=torch.float64)

    @torch.no_grad()
    def step(self, gradients: list[Tensor]) -> None:
        adam(
            list(self.parameters),
            [gradient.contiguous() for gradient in gradients],
            self._means,
            self._squares,
            [],
            self._steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self._learning_rate,
            weight_decay=self._weight_decay,
            eps=1e-8,
            maximize=False,
        )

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
