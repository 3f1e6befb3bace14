"""Ways to combine the accuracy gradient and the green gradient into one update. All are (parameters,) tensors."""

import torch
from torch import Tensor

_EPSILON = 1e-8
_ASYMMETRY = 1.5  # the exponent that GradNorm calls alpha


def project(accuracy: Tensor, green: Tensor, alpha: float) -> Tensor:
    """Eq. 18-19: `accuracy`, plus the part of `green` that is orthogonal to it, at most `alpha` times as long."""
    orthogonal = green - green @ accuracy / (accuracy @ accuracy + _EPSILON) * accuracy
    return accuracy + (alpha * accuracy.norm() / (orthogonal.norm() + _EPSILON)).clamp(max=1) * orthogonal


def mgda(accuracy: Tensor, green: Tensor) -> Tensor:
    """The shortest vector between the two (Sener and Koltun, 2018). It goes against neither of them."""
    difference = green - accuracy
    share = (green @ difference / (difference @ difference).clamp(min=torch.finfo(accuracy.dtype).tiny)).clamp(0, 1)
    return torch.lerp(green, accuracy, share)


def gradnorm(accuracy: Tensor, green: Tensor, remaining: Tensor) -> Tensor:
    """GradNorm (Chen et al., 2018), with the weights that solve its balance exactly in place of learned ones.

    `remaining` (2,) is the share of each loss that is still left. The weights add up to 2, and make each
    gradient's length proportional to a power of that share, so the loss that lags gets more.
    """
    weights = remaining.clamp(min=_EPSILON) ** _ASYMMETRY / (torch.stack([accuracy.norm(), green.norm()]) + _EPSILON)
    weights = 2 * weights / weights.sum()
    return weights[0] * accuracy + weights[1] * green
