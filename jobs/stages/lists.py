"""A policy's lists, made in Ray tasks: those that users ship, those of the test split, and a faiss index."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from greentilt.data.candidates import Candidates
from greentilt.data.indicators import Impacts
from greentilt.data.log import Ragged
from greentilt.data.stored_candidates import HeldoutFacts, read_heldout, user_shards
from greentilt.evaluation.effects import PairedLists
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.placement.tasks import Tasks
from greentilt.progress import logger
from greentilt.serving import faiss_export
from greentilt.serving.policy import Policy, lists_table, warn_of_short_lists
from greentilt.serving.scorers import BackboneScorer
from greentilt.store.locations import Location
from greentilt.store.ownership import LISTS
from greentilt.store.stage import Artifact, Stage
from greentilt.store.summary import ListCounts


@dataclass(frozen=True)
class MakeLists(Stage[ListCounts]):
    """A list of `k` items for each user."""

    label = "lists"

    policy: Policy
    impacts: Impacts
    k: int
    cluster: ClusterSettings = field(compare=False)

    def build(self, folder: Location) -> ListCounts:
        lists = self.table()
        (folder / LISTS).write_frame(lists)
        first = lists[lists["rank"] == 1]
        return ListCounts(users=len(first), fallback_users=int(first["fallback"].sum()))

    def table(self, user_ids: np.ndarray | None = None) -> pd.DataFrame:
        """The lists of `user_ids`, over whom the policy's rules are indexed. None stands for the scorer's users."""
        scorer, items = self.policy.scorer, pd.Index(self.impacts.item_ids, dtype="str")
        known = scorer.user_ids()
        wanted = known if user_ids is None else pd.Index(user_ids, dtype="str")
        users, shards = known.get_indexer(wanted), [slice(each.start, each.stop) for each in user_shards(len(wanted))]
        tasks = Tasks(self.cluster, scorer.data.folder)
        served = tasks.map(
            "Making the lists", self._serve, [(shard, users[shard]) for shard in shards], scorer.wants_gpu
        )
        tables = [
            lists_table(lists, wanted[shard], items, self.impacts).assign(fallback=fallback[lists.ranked.rows])
            for shard, (lists, fallback) in zip(shards, served, strict=True)
        ]
        table = pd.concat(tables, ignore_index=True)
        if fallbacks := sum(int(fallback.sum()) for _, fallback in served):
            logger.warning(f"Users without history, given popular items: {fallbacks:,} of {len(users):,}")
        if empty := len(users) - int((table["rank"] == 1).sum()):
            logger.warning(f"Users with nothing left to recommend, and so no rows: {empty:,} of {len(users):,}")
        warn_of_short_lists(np.concatenate([lists.ranked.lengths for lists, _ in served]), self.k, self.policy.rules)
        return table

    def _serve(self, shard: tuple[slice, np.ndarray]) -> tuple[Candidates, np.ndarray]:
        """A shard holds its place among the wanted users, and the scorer's index of each, which a stranger lacks."""
        rows, users = shard
        candidates, fallback = self.policy.candidates(users, self.impacts, self.k)
        return self.policy.lists(candidates, self.impacts, self.k, np.arange(rows.start, rows.stop)), fallback


@dataclass(frozen=True)
class Comparison:
    """A policy beside the baseline on the test split. `candidates` are the policy's, and may be the baseline's."""

    baseline: Artifact[HeldoutFacts]
    candidates: Artifact[HeldoutFacts]
    policy: Policy
    impacts: Impacts
    k: int
    cluster: ClusterSettings = field(compare=False)

    def lists(self) -> PairedLists:
        """Each test query's list before and after."""
        label, tasks = f"Comparing the lists of {self.policy.scorer.name}", Tasks(self.cluster, self.baseline.folder)
        users, *lists = zip(*tasks.map(label, self._shard, user_shards(self.baseline.facts.users)), strict=True)
        return PairedLists(np.concatenate(users), *map(Ragged.join, lists))

    def _shard(self, users: range) -> tuple[np.ndarray, Ragged, Ragged, Ragged]:
        before = read_heldout(self.baseline.folder, "test", users)
        own = before if self.candidates == self.baseline else read_heldout(self.candidates.folder, "test", users)
        after = self.policy.lists(own.candidates, self.impacts, self.k, own.users)
        baseline = self.policy.baseline_lists(before.candidates, self.impacts, self.k)
        return before.users, before.targets, baseline.ranked, after.ranked


@dataclass(frozen=True)
class ExportIndex(Stage[None]):
    """User vectors and a faiss index that serve a price on cost."""

    label = "faiss-{scorer.name}"

    scorer: BackboneScorer
    users: int
    cost: np.ndarray
    price: float
    cluster: ClusterSettings = field(compare=False)

    def build(self, folder: Location) -> None:
        work = partial(faiss_export.export_shard, self.scorer, self.cost, self.price, folder)
        label, parquet = f"Exporting the vectors of {self.scorer.name}", pa.BufferOutputStream()
        shards = Tasks(self.cluster, folder).map(label, work, user_shards(self.users), wants_gpu=True)
        pq.write_table(pa.concat_tables(shards), parquet)
        (folder / faiss_export.USERS).write_bytes(parquet.getvalue().to_pybytes())
