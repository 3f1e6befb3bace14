"""The stage that builds the hybrid recommender, from shards of users in Ray tasks."""

from dataclasses import dataclass, field

import pandas as pd

from greentilt.data.stored_log import LogFacts, load_activity
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.placement.tasks import Tasks
from greentilt.models.backbone import Backbone
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact, Stage


@dataclass(frozen=True)
class FitHybrid(Stage[None]):
    """A hybrid's folder. `activity_hash` is the log's, and `fit_hybrid` describes the other fields."""

    label = "model-{backbone.name}"

    backbone: Backbone
    log: Artifact[LogFacts]
    activity_hash: str
    catalog: pd.DataFrame
    mask_seen: bool
    refit: bool
    seed: int
    cluster: ClusterSettings = field(compare=False)

    def build(self, folder: Location) -> None:
        from greentilt.models.backbones.hybrid.fit import fit_hybrid  # numba and SciPy are slow to import

        description = {"backbone": self.backbone.name, "seed": self.seed, "train": {}, "activity": self.activity_hash}
        (folder / "model.json").write_json(description)
        activity, tasks = load_activity(self.log.folder), Tasks(self.cluster, folder)
        fit_hybrid(folder, activity, self.log.facts.users, self.catalog, self.mask_seen, self.refit, self.seed, tasks)
