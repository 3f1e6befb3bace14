"""GRACE as the formulas have it: float64, all pairs of items, one list at a time."""

import numpy as np
import torch


def neural_sort(scores, tau):
    """(items, items) the soft permutation of Grover et al. (2019), Eq. 5."""
    count = len(scores)
    distances = (scores[:, None] - scores[None, :]).abs().sum(1)
    ranks = torch.arange(1, count + 1, dtype=torch.float64)[:, None]
    return torch.softmax(((count + 1 - 2 * ranks) * scores - distances) / tau, 1)


def summed_losses(scores, shown, targets, greenness, noise, settings):
    """Eq. 14 and Eq. 13 of (queries, items) scores, over the items that are `shown`."""
    rec = green = 0
    for row, keep, target, draws in zip(scores, shown, targets, noise, strict=True):
        row = row / (row.norm() + 1e-8) if settings.scores == "l2" else row
        permutation = neural_sort((row + settings.noise * draws)[keep], settings.tau)[: settings.top_n]
        hits = permutation @ torch.from_numpy(np.flatnonzero(keep) == target).double()
        rec = rec - sum(hit / np.log2(rank + 1) for rank, hit in enumerate(hits, 1))
        green = green - (permutation @ torch.from_numpy(greenness[keep])).sum() / settings.top_n
    return rec, green


def gradient(loss, parameters):
    parts = torch.autograd.grad(loss, parameters, retain_graph=True, materialize_grads=True)
    return torch.cat([part.flatten() for part in parts])
