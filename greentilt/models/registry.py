"""Backbones by name."""

import numpy as np
import pandas as pd

from greentilt_core.backbones.adapter import Adapter
from greentilt_core.backbones.base import Backbone
from greentilt_core.backbones.bpr import BPR
from greentilt_core.backbones.fdsa import FDSA
from greentilt_core.backbones.fearec import FEARec
from greentilt_core.backbones.grape import GRAPE
from greentilt_core.backbones.lightgcn import LightGCN
from greentilt_core.backbones.names import check_backbone, is_sequential
from greentilt_core.backbones.neumf import NeuMF
from greentilt_core.backbones.sasrec import SASRec
from greentilt_core.backbones.seeding import seeded
from greentilt_core.backbones.settings import Schedule, TrainSettings, resolve
from greentilt_core.errors import InputError
from greentilt_core.log import Log


def build_backbone(name: str, settings: TrainSettings, log: Log, catalog: pd.DataFrame, seed: int) -> Backbone:
    """An untrained model. `catalog` has a row per item of the log, with the backbone's `catalog_columns`."""
    name = check_backbone(name)
    lengths = log.train_end - log.offsets[:-1]
    if np.max(lengths, initial=0) < 1 + is_sequential(name):
        need = "a user with two training events" if is_sequential(name) else "a training event"
        raise InputError(f"{name} needs at least {need}. Give it more interactions, or use 'popular'.")
    schedule = resolve(name, settings, int(lengths.sum()))
    with seeded(seed):
        return _build(name, schedule, log, catalog).eval()


def _build(name: str, schedule: Schedule, log: Log, catalog: pd.DataFrame) -> Backbone:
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
