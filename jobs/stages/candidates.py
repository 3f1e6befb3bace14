"""The stage that ranks the held-out queries, a shard of users to a Ray task."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from greentilt.data.stored_candidates import PARTS, HeldoutFacts, heldout_file, user_shards, write_heldout
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.placement.tasks import Tasks
from greentilt.serving.scorers import LogScorer
from greentilt.store.locations import Location
from greentilt.store.stage import Stage


@dataclass(frozen=True)
class RankHeldout(Stage[HeldoutFacts]):
    """Store a scorer's candidates for validation and test. Finished shards survive an interruption."""

    label = "candidates-{scorer.name}"

    scorer: LogScorer
    users: int
    per_event: bool  # a query for each held-out event, and not for each user
    cluster: ClusterSettings = field(compare=False)

    def build(self, folder: Location) -> HeldoutFacts:
        work, shards = partial(self._rank_shard, folder), user_shards(self.users)
        counts = Tasks(self.cluster, folder).map(
            f"Ranking with {self.scorer.name}", work, shards, self.scorer.wants_gpu
        )
        queries, without_history = np.sum(counts, axis=0)
        return HeldoutFacts(self.users, float(without_history / queries))

    def _rank_shard(self, folder: Location, users: range) -> tuple[int, int]:
        for part in PARTS:
            if not (file := heldout_file(folder, part, users)).is_file():
                write_heldout(file, *self.scorer.heldout(part, users, self.per_event))
        test = heldout_file(folder, "test", users).read_arrays()
        return len(test["users"]), int(test["cold"][0])
