"""Dropout from one random byte per element. torch's own spends most of a CPU step drawing its mask."""

import torch
from torch import Tensor, nn


def drop(values: Tensor, layer: nn.Dropout) -> Tensor:
    """`layer(values)`, with the rate rounded to a multiple of 1/256."""
    dropped = min(round(layer.p * 256), 255)
    if not layer.training or dropped == 0:
        return values
    words = torch.empty((values.numel() + 7) // 8, dtype=torch.int64, device=values.device)
    noise = words.random_(-(2**63), None).view(torch.uint8)[: values.numel()].view(values.shape)
    return values * noise.to(values.dtype).ge_(dropped).mul_(256 / (256 - dropped))
