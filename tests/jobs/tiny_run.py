"""A small shop with a trained backbone, made without Ray, for the tests of fine-tuning and tuning."""

from dataclasses import dataclass, replace
from functools import cache
from tempfile import TemporaryDirectory

import pandas as pd

from greentilt import Config
from greentilt.data.indicators import Impacts
from greentilt.data.stored_log import PrepareLog, load_log
from greentilt.demo.shop import generate
from greentilt.jobs.stages.finetune_job import FinetuneJob
from greentilt.jobs.stages.training import fit
from greentilt.models import folder as models
from greentilt.models.checkpointing import Worker
from greentilt.store.cache import StageCache
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact

CONFIG = Config(
    train={"epochs": 10, "size": 16},
    grace={"steps": 3, "checkpoints": 4, "batch_size": 128, "learning_rate": 0.2, "first_slack": 0.3, "averaging": 0},
    choice={"budget": 0.15},
)


@dataclass(frozen=True)
class TinyRun:
    log: Artifact
    model: Artifact
    impacts: Impacts

    def arguments(self, folder, overrides=None):
        """Those of the stages."""
        config = CONFIG.with_overrides(overrides or {})
        return StageCache(Location.parse(folder)), "bpr", self.log, self.model, self.impacts, config

    def job(self, overrides=None):
        return FinetuneJob(self.model.folder, self.log.folder, self.impacts, CONFIG.with_overrides(overrides or {}))

    def retrained(self, config):
        return replace(self, model=_trained(self.log, config))


@cache
def _scratch():
    return TemporaryDirectory()


def _trained(log, config):
    def build(folder):
        events = load_log(log.folder).log
        features = pd.DataFrame(index=range(events.n_items))
        models.describe_model(folder, "bpr", config.train, config.seed, events, features)
        fit(folder, log.folder, True, config, Worker(folder / "work"))
        return {}

    return StageCache(Location.parse(_scratch().name)).stage("model", {"train": config.train}, {"log": log}, build)


@cache
def tiny_run():
    interactions, items = generate(shoppers=1000)
    log = StageCache(Location.parse(_scratch().name)).get(PrepareLog(interactions, CONFIG.data))
    rows = pd.Index(items["item_id"]).get_indexer(load_log(log.folder).log.item_ids)
    return TinyRun(log, _trained(log, CONFIG), Impacts.of(items, rows=rows))


def finetuned(job, folder, control=False):
    """Fine-tune in this process. Returns the model's folder."""
    folder = Location.parse(folder)
    models.copy_description(job.original, folder)
    job.finetune(folder, folder / "control.parquet" if control else None, Worker(folder / "work"))
    return folder
