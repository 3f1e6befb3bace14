"""Ways to make one update of the accuracy gradient and the green gradient, both flat."""

import torch
from torch import Tensor

_EPSILON = 1e-8


def project(rec: Tensor, green: Tensor, alpha: float) -> Tensor:
    """Eq. 18-19: `rec`, plus the part of `green` that is orthogonal to it, at most `alpha` times as long."""
    orthogonal = green - green @ rec / (rec @ rec + _EPSILON) * rec
    return rec + (alpha * rec.norm() / (orthogonal.norm() + _EPSILON)).clamp(max=1) * orthogonal


def mgda(rec: Tensor, green: Tensor) -> Tensor:
    """The shortest vector between the two (Sener and Koltun, 2018): it goes against neither."""
    difference = green - rec
    share = (green @ difference / (difference @ difference).clamp(min=torch.finfo(rec.dtype).tiny)).clamp(0, 1)
    return torch.lerp(green, rec, share)
