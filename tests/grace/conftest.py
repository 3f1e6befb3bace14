"""Small fine-tunes, and GRACE as the formulas have it: float64, all pairs of items, one list at a time."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from greentilt.grace.finetuner import Finetuner
from greentilt.grace.settings import GraceSettings
from greentilt.models.trained_ids import TrainedIds


@pytest.fixture(autouse=True)
def small_models(one_thread):
    """Every test here computes on one thread."""


@pytest.fixture(scope="session")
def greenness_of():
    """Gives a fixed random greenness for each item of a log."""
    return lambda log: np.random.default_rng(1).random(log.n_items)


@pytest.fixture(scope="session")
def make_finetuner(planted, greenness_of):
    def make(name, log, trained_ids=None, greenness=None, double=False, **settings):
        model = planted.scramble(planted.make_model(name, log), 0.2)
        greenness = greenness_of(log) if greenness is None else greenness
        settings = GraceSettings(**{"steps": 2, "checkpoints": 3, "batch_size": 60} | settings)
        trained_ids = trained_ids or TrainedIds(np.ones(log.n_users, bool), np.ones(log.n_items, bool))
        return Finetuner(model.double() if double else model, log, greenness, settings, 0, True, trained_ids)

    return make


def neural_sort(scores, tau):
    """(items, items) the soft permutation of Grover et al. (2019), Eq. 5."""
    count = len(scores)
    distances = (scores[:, None] - scores[None, :]).abs().sum(1)
    ranks = torch.arange(1, count + 1, dtype=torch.float64)[:, None]
    return torch.softmax(((count + 1 - 2 * ranks) * scores - distances) / tau, 1)


def summed_losses(scores, shown, targets, greenness, noise, settings):
    """Eq. 14 and Eq. 13 of (queries, items) scores, over the items that are `shown`."""
    accuracy = green = 0
    for row, keep, target, draws in zip(scores, shown, targets, noise, strict=True):
        row = row / (row.norm() + 1e-8) if settings.scores == "l2" else row
        permutation = neural_sort((row + settings.noise * draws)[keep], settings.tau)[: settings.top_n]
        hits = permutation @ torch.from_numpy(np.flatnonzero(keep) == target).double()
        accuracy = accuracy - sum(hit / np.log2(rank + 1) for rank, hit in enumerate(hits, 1))
        green = green - (permutation @ torch.from_numpy(greenness[keep])).sum() / settings.top_n
    return accuracy, green


def gradient(loss, parameters):
    parts = torch.autograd.grad(loss, parameters, retain_graph=True, materialize_grads=True)
    return torch.cat([part.flatten() for part in parts])


@pytest.fixture(scope="session")
def textbook():
    """The oracle of the soft ranking and the losses."""
    return SimpleNamespace(neural_sort=neural_sort, summed_losses=summed_losses, gradient=gradient)
