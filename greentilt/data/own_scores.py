"""The scores of a user's own recommender, joined with what its shoppers went on to choose."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from greentilt.data.candidates import DEFAULT_POOL, Candidates, Heldout, index_candidates
from greentilt.data.log import Ragged
from greentilt.data.measurable import refuse_unmeasurable
from greentilt.data.stored_candidates import PARTS, HeldoutFacts, heldout_file, user_shards, write_heldout
from greentilt.data.stored_log import DataFacts, write_ids
from greentilt.data.tables.table import Table
from greentilt.errors import InputError
from greentilt.store.locations import Location
from greentilt.store.stage import Stage

ALL_CANDIDATES = "candidates.safetensors"  # a row for each user, and a last one for unknown users


@dataclass(frozen=True)
class ScoresFacts(DataFacts, HeldoutFacts):
    """The one stage is both the run's data and its held-out queries."""


@dataclass(frozen=True)
class PrepareScores(Stage[ScoresFacts]):
    """Store each user's best `pool` candidates, and split the held-out events if the table has not."""

    label = "scores"
    revision = 2

    candidates: pd.DataFrame
    heldout: pd.DataFrame
    pool: int | None
    k: int
    seed: int
    candidates_source: str = field(compare=False)
    heldout_source: str = field(compare=False)

    def build(self, folder: Location) -> ScoresFacts:
        candidates, user_ids, item_ids, events = self.joined()
        unscored = ~self.heldout["user_id"].isin(user_ids)
        without_scores = self.heldout["user_id"][unscored].nunique() / self.heldout["user_id"].nunique()
        for part in PARTS:
            targets = _targets(events[events["split"] == part], len(user_ids))
            for shard in user_shards(len(user_ids)):
                users = np.flatnonzero(np.diff(targets.offsets[shard.start : shard.stop + 1])) + shard.start
                queries = Heldout(users, candidates.take(users), targets.take(users))
                write_heldout(heldout_file(folder, part, shard), queries)
        write_ids(folder, user_ids, item_ids)
        (folder / ALL_CANDIDATES).write_arrays(_with_fallback(candidates, self.k).arrays())
        return ScoresFacts(
            users=len(user_ids),
            items=len(item_ids),
            events={part: int((events["split"] == part).sum()) for part in PARTS},
            dropped={"held-out event of a user without candidates": int(unscored.sum())} if unscored.any() else {},
            without_history=without_scores,
        )

    def joined(self) -> tuple[Candidates, pd.Index, pd.Index, pd.DataFrame]:
        """The candidates, the ids of users and items, and the events of those users as `user`, `item` and `split`."""
        candidates, user_ids, item_ids = index_candidates(self.candidates)
        candidates = candidates.pooled(self.pool)
        events = self.heldout.assign(user=user_ids.get_indexer(self.heldout["user_id"]))
        unscored = events["user"] < 0
        if unscored.all() or not events["item_id"].isin(item_ids).any():
            raise InputError(
                f"{self.heldout_source} shares no {'user' if unscored.all() else 'item'} with "
                f"{self.candidates_source}. Both must spell their ids alike, leading zeros included."
            )
        events = events[~unscored]
        item_ids = item_ids.append(pd.Index(events["item_id"].unique())).unique()
        split = events["split"] if "split" in events else _random_halves(events["user_id"], self.seed)
        events = events.assign(item=item_ids.get_indexer(events["item_id"]), split=split)
        refuse_unmeasurable(candidates, _targets(events, len(user_ids)), self.k, self.candidates_source)
        for part in PARTS:
            if not (split == part).any():
                raise InputError(
                    f"{self.heldout_source} leaves no {part} user with candidates. Give both splits, or give only "
                    "held-out rows, without a split column, for at least two users."
                )
        return candidates, user_ids, item_ids, events


def check_scores(candidates: Table, heldout: Table, pool: int | None, k: int) -> None:
    """Raise the `InputError` with which a sweep would refuse these tables, as when nothing can be measured."""
    PrepareScores(candidates.frame, heldout.frame, pool, k, 0, candidates.source, heldout.source).joined()


def _targets(events: pd.DataFrame, n_users: int) -> Ragged:
    return Ragged.from_pairs(events["user"].to_numpy(), events["item"].to_numpy(), n_users)


def _random_halves(user_ids: pd.Series, seed: int) -> pd.Series:
    """Half of the users for each split, drawn from their sorted ids so that the file's order does not count."""
    users, distinct = user_ids.factorize(sort=True)
    validation = np.random.default_rng(seed).permutation(len(distinct)) < len(distinct) // 2
    return pd.Series(np.where(validation[users], *PARTS), index=user_ids.index)


def _with_fallback(candidates: Candidates, k: int) -> Candidates:
    """Add a row for unknown users: the items that are most often in a user's top k."""
    counts = np.bincount(candidates.head(k).ranked.items)
    common = np.argsort(-counts, kind="stable")[: min(max(DEFAULT_POOL, k), np.count_nonzero(counts))]
    row = Candidates(Ragged(np.array([0, len(common)]), common.astype(np.int32)), counts[common])
    return Candidates.join([candidates, row])
