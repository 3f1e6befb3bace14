"""The stage that trains a backbone under Ray Train."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd

from greentilt.data.stored_log import DataFacts, load_log
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.placement.train_runner import run_on_workers
from greentilt.models.backbone import Backbone
from greentilt.models.fit import fit, read_history
from greentilt.models.folder import describe_model
from greentilt.models.history import History
from greentilt.models.settings import TrainSettings
from greentilt.store.cache import WORK
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact, Stage


@dataclass(frozen=True)
class TrainModel(Stage[History]):
    """A model's folder. `features` is what `backbone.features` returned; `fit` describes the other fields."""

    label = "model-{backbone.name}"

    backbone: Backbone
    log: Artifact[DataFacts]
    features: pd.DataFrame
    train: TrainSettings
    seed: int
    k: int
    mask_seen: bool
    refit: bool
    cluster: ClusterSettings = field(compare=False)

    @property
    def refits(self) -> bool:
        """A sequential model reads the latest events from the history, and needs no training on them."""
        return self.refit and not self.backbone.sequential

    def recipe(self) -> dict[str, Any]:
        """The key holds the settings as they take effect. The label says all about a plain built-in backbone."""
        recipe = super().recipe()
        schedule = self.backbone.schedule(self.train, self.log.facts.events["training"])
        recipe["settings"] |= {"train": schedule.model_dump(mode="json"), "refit": self.refits}
        if self.backbone.code_version() is None and not self.backbone.model_dump():
            del recipe["settings"]["backbone"]
        return recipe

    def build(self, folder: Location) -> History:
        describe_model(folder, self.backbone, self.train, self.seed, load_log(self.log.folder).log, self.features)
        job = partial(fit, folder, self.log.folder, self.refits, self.k, self.mask_seen)
        run_on_workers(f"Training {self.backbone.name}", folder, self.cluster, job)
        return read_history(folder / WORK).model_copy(update={"workers": self.cluster.train_workers})
