"""Sums over the workers of a torch process group. Without one, there is a single worker."""

import torch
import torch.distributed as dist
from torch import Tensor


def rank_and_count() -> tuple[int, int]:
    """This worker's number from 0, and the number of workers."""
    return (dist.get_rank(), dist.get_world_size()) if dist.is_available() and dist.is_initialized() else (0, 1)


def own_share(count: int) -> slice:
    """This worker's part of `count` things."""
    rank, workers = rank_and_count()
    return slice(count * rank // workers, count * (rank + 1) // workers)


def sum_over_workers(tensors: list[Tensor]) -> list[Tensor]:
    """The sums of tensors of one type and device, in a single exchange. Every worker must call this."""
    if rank_and_count()[1] == 1:
        return tensors
    flat = torch.cat([tensor.flatten() for tensor in tensors])
    dist.all_reduce(flat)
    parts = flat.split([tensor.numel() for tensor in tensors])
    return [part.view(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]
