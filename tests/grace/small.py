"""Small fine-tunes."""

import numpy as np

from greentilt.grace.finetuner import Finetuner
from greentilt.grace.settings import GraceSettings
from greentilt.models.trained_ids import TrainedIds
from tests.fixtures.planted import make_model, scramble


def greenness_of(log):
    return np.random.default_rng(1).random(log.n_items)


def make_finetuner(name, log, known=None, greenness=None, double=False, **settings):
    model = scramble(make_model(name, log), 0.2)
    greenness = greenness_of(log) if greenness is None else greenness
    settings = GraceSettings(**{"steps": 2, "checkpoints": 3, "batch_size": 60} | settings)
    return Finetuner(
        model.double() if double else model, log, greenness, settings, 0, True, known or TrainedIds.of(name, log)
    )
