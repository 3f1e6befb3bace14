"""Small logs with a known answer, and models on them."""

import numpy as np
import pandas as pd
import torch

from greentilt_core.backbones.registry import build_backbone
from greentilt_core.backbones.settings import TrainSettings
from greentilt_core.log import Log
from greentilt_core.training import Trainer

OWN = ["bpr", "lightgcn", "neumf", "sasrec", "fdsa", "fearec", "grape"]
SMALL = {"size": 16, "window": 8}


def make_log(histories, n_items=None, held_out=1):
    """The last `held_out` events of each long enough history are test, and as many before them validation."""
    lengths = np.array([len(history) for history in histories])
    offsets = np.r_[0, np.cumsum(lengths)]
    items = np.concatenate(histories).astype(np.int32)
    held = held_out * (lengths > 2 * held_out)
    names = [np.array([str(i) for i in range(n)], object) for n in (len(histories), n_items or items.max() + 1)]
    return Log(*names, offsets, items, offsets[1:] - 2 * held, offsets[1:] - held)


def ring_log(n_users=160, n_rings=10, ring=9):
    """Each user walks part of the way round one ring of items, which gives away the next one."""
    rng = np.random.default_rng(0)
    walks = [
        user % n_rings * ring + (rng.integers(ring) + np.arange(rng.integers(6, 9))) % ring for user in range(n_users)
    ]
    return make_log(walks, n_rings * ring)


def random_log(n_users=70, n_items=45, longest=14, seed=0):
    rng = np.random.default_rng(seed)
    return make_log([rng.permutation(n_items)[: rng.integers(5, longest)] for _ in range(n_users)], n_items)


def make_catalog(log):
    items = np.arange(log.n_items)
    return pd.DataFrame(
        {
            "category": [f"Top {item % 2} > Sub {item % 7}" if item % 5 else "" for item in items],
            "brand": [f"Brand {item % 4}" if item % 3 else "" for item in items],
            "price": np.nan,
            "indicator": items % 11 + 0.5,
        }
    )


def make_model(name, log, seed=0, **settings):
    return build_backbone(name, TrainSettings(**SMALL | settings), log, make_catalog(log), seed)


def make_trainer(name, log, seed=0, mask_seen=True, **settings):
    model = make_model(name, log, seed, **settings)
    return Trainer(model, log, TrainSettings(**SMALL | settings), seed, mask_seen=mask_seen)


def fit(trainer):
    while not trainer.finished:
        trainer.run_epoch()
    trainer.model.load_weights(trainer.best_weights())
    return trainer.model


def scramble(model, scale=0.3):
    """Fresh weights are so small that a wrong formula would pass, and their biases are zero."""
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += scale * torch.randn(parameter.shape, generator=generator)
    return model
