"""The stage that opens the slots of held-out lists to their items' substitutes, a shard of users to a Ray task."""

from dataclasses import dataclass, field, replace
from functools import partial

from greentilt.data.indicators import Impacts
from greentilt.data.log import HeldoutPart, Ragged
from greentilt.data.stored_candidates import (
    PARTS,
    HeldoutFacts,
    heldout_file,
    read_heldout,
    user_shards,
    write_heldout,
)
from greentilt.data.stored_log import heldout_queries, load_log
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.placement.tasks import Tasks
from greentilt.rerank.rules.business_rules import BusinessRules
from greentilt.serving.substitutes.slots import open_to_substitutes
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact, Stage


@dataclass(frozen=True)
class OpenToSubstitutes(Stage[HeldoutFacts]):
    """Store the held-out candidates once more, as `Policy.candidates` gives them to a like-for-like re-ranker."""

    label = "like-for-like-{backbone}"

    backbone: str
    candidates: Artifact[HeldoutFacts]
    substitutes: Ragged
    impacts: Impacts
    rules: BusinessRules
    k: int
    log: Artifact[object] | None  # whose histories are masked
    per_event: bool
    cluster: ClusterSettings = field(compare=False)

    def build(self, folder: Location) -> HeldoutFacts:
        facts, label = self.candidates.facts, f"Adding substitutes for {self.backbone}"
        Tasks(self.cluster, folder).map(label, partial(self._open_shard, folder), user_shards(facts.users))
        return HeldoutFacts(facts.users, facts.without_history)

    def _open_shard(self, folder: Location, users: range) -> None:
        for part in PARTS:
            heldout, masked = read_heldout(self.candidates.folder, part, users), self._masked(part, users)
            opened = open_to_substitutes(heldout.candidates, self.substitutes, self.impacts, self.rules, self.k, masked)
            write_heldout(heldout_file(folder, part, users), replace(heldout, candidates=opened))

    def _masked(self, part: HeldoutPart, users: range) -> Ragged | None:
        if self.log is None:
            return None
        log, queries = load_log(self.log.folder).log, heldout_queries(self.log.folder, part, users, self.per_event)
        return Ragged.from_spans(log.items, log.offsets[queries.users], queries.history_end)
