"""Backbones by name."""

import numpy as np
import pandas as pd

from greentilt.data.log import Log
from greentilt.errors import InputError
from greentilt.models.backbones.adapter import Adapter
from greentilt.models.backbones.bpr import BPR
from greentilt.models.backbones.fdsa import FDSA
from greentilt.models.backbones.fearec import FEARec
from greentilt.models.backbones.grape import GRAPE
from greentilt.models.backbones.lightgcn import LightGCN
from greentilt.models.backbones.neumf import NeuMF
from greentilt.models.backbones.sasrec import SASRec
from greentilt.models.base import Recommender
from greentilt.models.names import check_backbone, is_sequential
from greentilt.models.seeding import seeded
from greentilt.models.settings import Schedule, TrainSettings, resolve


def build_backbone(name: str, settings: TrainSettings, log: Log, catalog: pd.DataFrame, seed: int) -> Recommender:
    """An untrained model. `catalog` has a row per item of the log, with the backbone's `catalog_columns`."""
    name = check_backbone(name)
    lengths = log.train_end - log.offsets[:-1]
    if np.max(lengths, initial=0) < 1 + is_sequential(name):
        need = "a user with two training events" if is_sequential(name) else "a training event"
        raise InputError(f"{name} needs at least {need}. Give it more interactions, or use 'popular'.")
    schedule = resolve(name, settings, int(lengths.sum()))
    with seeded(seed):
        return _build(name, schedule, log, catalog).eval()


def _build(name: str, schedule: Schedule, log: Log, catalog: pd.DataFrame) -> Recommender:
    match name:
        case "bpr":
            return BPR(schedule, log)
        case "lightgcn":
            return LightGCN(schedule, log)
        case "neumf":
            return NeuMF(schedule, log)
        case "sasrec":
            return SASRec(schedule, log)
        case "fdsa":
            return FDSA(schedule, log, catalog)
        case "fearec":
            return FEARec(schedule, log)
        case "grape":
            return GRAPE(schedule, catalog)
        case "popular":
            raise InputError("popular has no weights to train or tune. Choose another backbone.")
    return Adapter(name, schedule, log)
