"""The scores of a user's own recommender, joined with what its shoppers went on to choose."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from greentilt.data.candidates import DEFAULT_POOL, Candidates, Heldout, index_candidates
from greentilt.data.log import Ragged
from greentilt.data.stored_candidates import PARTS, HeldoutFacts, heldout_file, user_shards, write_heldout
from greentilt.data.stored_log import DataFacts, write_ids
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

    candidates: pd.DataFrame
    heldout: pd.DataFrame
    pool: int | None
    k: int
    seed: int
    candidates_source: str = field(compare=False)
    heldout_source: str = field(compare=False)

    def build(self, folder: Location) -> ScoresFacts:
        candidates, user_ids, item_ids = index_candidates(self.candidates)
        candidates = candidates.head(self.pool)
        events = self.heldout.assign(user=user_ids.get_indexer(self.heldout["user_id"]))
        unscored = events["user"] < 0
        if unscored.all() or not events["item_id"].isin(item_ids).any():
            raise InputError(
                f"{self.heldout_source} shares no {'user' if unscored.all() else 'item'} with "
                f"{self.candidates_source}. Both must spell their ids alike, leading zeros included."
            )
        without_scores = events["user_id"][unscored].nunique() / events["user_id"].nunique()
        events = events[~unscored]
        split = events["split"] if "split" in events else _random_halves(events["user_id"], self.seed)
        item_ids = item_ids.append(pd.Index(events["item_id"].unique())).unique()
        for part in PARTS:
            chosen = events[split == part]
            if chosen.empty:
                raise InputError(
                    f"{self.heldout_source} leaves no {part} user with candidates. Give both splits, or leave out "
                    "the split column and give at least two users."
                )
            items = item_ids.get_indexer(chosen["item_id"])
            targets = Ragged.from_pairs(chosen["user"].to_numpy(), items, len(user_ids))
            for shard in user_shards(len(user_ids)):
                users = np.flatnonzero(np.diff(targets.offsets[shard.start : shard.stop + 1])) + shard.start
                queries = Heldout(users, candidates.take(users), targets.take(users))
                write_heldout(heldout_file(folder, part, shard), queries)
        write_ids(folder, user_ids, item_ids)
        (folder / ALL_CANDIDATES).write_arrays(_with_fallback(candidates, self.k).arrays())
        return ScoresFacts(
            users=len(user_ids),
            items=len(item_ids),
            events={part: int((split == part).sum()) for part in PARTS},
            dropped={"held-out event of a user without candidates": int(unscored.sum())} if unscored.any() else {},
            without_history=without_scores,
        )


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
