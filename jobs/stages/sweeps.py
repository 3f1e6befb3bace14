"""The stage that sweeps a re-ranker's setting over stored candidates, a shard of users to a Ray task."""

import math
from dataclasses import dataclass, field
from functools import partial

import pandas as pd
from pydantic import JsonValue

from greentilt.data.candidates import Heldout
from greentilt.data.indicators import Impacts
from greentilt.data.stored_candidates import PARTS, HeldoutFacts, read_heldout, user_shards
from greentilt.evaluation import frontier
from greentilt.evaluation.choice import ChoiceSettings
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.placement.tasks import Tasks
from greentilt.rerank.pilot import Pilot
from greentilt.rerank.reranker import Reranker
from greentilt.rerank.rules.business_rules import BusinessRules
from greentilt.rerank.rules.sweep import RuledSweep
from greentilt.rerank.settings import RerankSettings
from greentilt.store.locations import Location
from greentilt.store.ownership import POINTS
from greentilt.store.stage import Artifact, Stage

FITTING_SHARDS = 24  # about 100,000 users: enough to fit a re-ranker on, and to see where the frontier bends


@dataclass(frozen=True)
class Sweep(Stage[dict[str, JsonValue]]):
    """Fit a re-ranker on validation, and store its points on both splits. The facts are the fitted re-ranker."""

    label = "points-{backbone}-{reranker.name}"
    revision = 2

    backbone: str
    candidates: Artifact[HeldoutFacts]
    reranker: Reranker
    impacts: Impacts
    settings: RerankSettings
    choice: ChoiceSettings | None  # only for a re-ranker that is tuned to it, so that no other is swept again
    rules: BusinessRules
    cluster: ClusterSettings = field(compare=False)

    def build(self, folder: Location) -> dict[str, JsonValue]:
        shards = user_shards(self.candidates.facts.users)
        sampled = shards[:: math.ceil(len(shards) / FITTING_SHARDS)]
        validation = Heldout.join([read_heldout(self.candidates.folder, "validation", users) for users in sampled])
        pilot = Pilot(validation, len(sampled) == len(shards), self.impacts, self.settings.k, self.rules)
        reranker = pilot.fitted(self.reranker, self.choice)
        ruled = RuledSweep(reranker, self.rules)
        grid = ruled.grid(validation, self.impacts, self.settings)
        work = partial(self._sweep_shard, ruled, grid)
        sums = Tasks(self.cluster, folder).map(f"Sweeping {reranker.name} for {self.backbone}", work, shards)
        tables = []
        for part, moments in zip(PARTS, zip(*sums, strict=True), strict=True):
            points = frontier.all_points(frontier.Moments.join(moments), grid, self.impacts)
            if part == "validation" and reranker.is_tuned:
                points = pilot.smoothed(reranker, points)
            tables.append(frontier.with_pareto(points, self.impacts.objective).assign(split=part))
        (folder / POINTS).write_frame(pd.concat(tables, ignore_index=True))
        return reranker.stored()

    def _sweep_shard(self, ruled: RuledSweep, grid: list[float], users: range) -> list[frontier.Moments]:
        shards = (read_heldout(self.candidates.folder, part, users) for part in PARTS)
        return [ruled.sweep(heldout, self.impacts, grid, self.settings.k) for heldout in shards]
