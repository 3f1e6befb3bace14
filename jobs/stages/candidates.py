"""The stages that store held-out queries with their candidates, a file per split and shard of users."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from greentilt.config.tree import Config
from greentilt.data.candidates import Candidates, Heldout, index_candidates
from greentilt.data.log import Part, Ragged
from greentilt.data.stored_log import write_ids
from greentilt.data.tables.read import Table
from greentilt.errors import InputError
from greentilt.jobs.placement.tasks import Tasks, user_shards
from greentilt.rerank.settings import BACKBONE_POOL
from greentilt.serving.scorers import BackboneScorer, Scorer, candidate_arrays, candidates_from
from greentilt.store.cache import StageCache
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact

PARTS: tuple[Part, Part] = "validation", "test"


@dataclass(frozen=True)
class StoredCandidates:
    """A scorer, and its stored answers to the held-out queries."""

    scorer: Scorer
    model: Artifact | None
    candidates: Artifact

    @property
    def shards(self) -> list[range]:
        return user_shards(self.candidates.facts["users"])


def _file(folder: Location, part: Part, users: range) -> Location:
    return folder / f"{part}-{users.start:010d}.safetensors"


def _write_heldout(file: Location, heldout: Heldout, cold: int) -> None:
    targets = {"target_offsets": heldout.targets.offsets, "targets": heldout.targets.items}
    file.write_arrays(
        candidate_arrays(heldout.candidates) | targets | {"users": heldout.users, "cold": np.array([cold])}
    )


def read_heldout(folder: Location, part: Part, users: range) -> Heldout:
    arrays = _file(folder, part, users).read_arrays()
    return Heldout(arrays["users"], candidates_from(arrays), Ragged(arrays["target_offsets"], arrays["targets"]))


def backbone_candidates(
    store: StageCache, tasks: Tasks, scorer: BackboneScorer, log: Artifact, model: Artifact | None, per_event: bool
) -> StoredCandidates:
    def build(folder: Location) -> dict:
        work = partial(_rank_shard, scorer, folder, per_event)
        counts = tasks.map(f"Ranking with {scorer.name}", work, user_shards(log.facts.users), model is not None)
        queries, cold = np.sum(counts, axis=0)
        return {"users": log.facts.users, "without_history": float(cold / queries)}

    settings = {"pool": scorer.pool, "mask_seen": scorer.mask_seen, "per_event": per_event}
    priced = {} if scorer.priced is None else {"priced": pd.DataFrame({"cost": scorer.priced})}
    stage = store.stage(f"candidates-{scorer.name}", settings, {"log": log, "model": model, **priced}, build)
    return StoredCandidates(scorer, model, stage)


def _rank_shard(scorer: BackboneScorer, folder: Location, per_event: bool, users: range) -> tuple[int, int]:
    """Returns the number of test queries, and of those without history."""
    for part in PARTS:
        if not _file(folder, part, users).is_file():
            _write_heldout(_file(folder, part, users), *scorer.heldout(part, users, per_event))
    test = _file(folder, "test", users).read_arrays()
    return len(test["users"]), int(test["cold"][0])


def own_candidates(store: StageCache, scores: Table, heldout: Table, config: Config) -> Artifact:
    """The user's scores, joined with what their users went on to choose."""

    def build(folder: Location) -> dict:
        candidates, user_ids, item_ids = index_candidates(scores.frame)
        candidates = candidates.head(config.rerank.pool)
        events = heldout.frame.assign(user=user_ids.get_indexer(heldout.frame["user_id"]))
        unscored = events["user"] < 0
        if unscored.all() or not events["item_id"].isin(item_ids).any():
            raise InputError(
                f"{heldout.source} shares no {'user' if unscored.all() else 'item'} with {scores.source}. "
                "Both must spell their ids alike, leading zeros included."
            )
        without_scores = events["user_id"][unscored].nunique() / events["user_id"].nunique()
        events = events[~unscored]
        split = events["split"] if "split" in events else _halves(events["user_id"], config.seed)
        item_ids = item_ids.append(pd.Index(events["item_id"].unique())).unique()
        for part in PARTS:
            chosen = events[split == part]
            if chosen.empty:
                raise InputError(
                    f"{heldout.source} leaves no {part} user with candidates. Give both splits, or leave out "
                    "the split column and give at least two users."
                )
            items = item_ids.get_indexer(chosen["item_id"])
            targets = Ragged.from_pairs(chosen["user"].to_numpy(), items, len(user_ids))
            for shard in user_shards(len(user_ids)):
                users = np.flatnonzero(np.diff(targets.offsets[shard.start : shard.stop + 1])) + shard.start
                _write_heldout(
                    _file(folder, part, shard), Heldout(users, candidates.take(users), targets.take(users)), 0
                )
        write_ids(folder, user_ids, item_ids)
        (folder / "candidates.safetensors").write_arrays(candidate_arrays(_with_fallback(candidates, config.rerank.k)))
        return {
            "users": len(user_ids),
            "items": len(item_ids),
            "events": {part: int((split == part).sum()) for part in PARTS},
            "dropped": {"held-out event of a user without candidates": int(unscored.sum())} if unscored.any() else {},
            "without_history": without_scores,
        }

    settings = {"pool": config.rerank.pool, "k": config.rerank.k, "seed": config.seed}
    return store.stage("scores", settings, {"candidates": scores.frame, "heldout": heldout.frame}, build)


def _halves(user_ids: pd.Series, seed: int) -> pd.Series:
    """Half of the users for each split, drawn from their sorted ids so that the file's order does not count."""
    users, distinct = user_ids.factorize(sort=True)
    validation = np.random.default_rng(seed).permutation(len(distinct)) < len(distinct) // 2
    return pd.Series(np.where(validation[users], *PARTS), index=user_ids.index)


def _with_fallback(candidates: Candidates, k: int) -> Candidates:
    """One more row, for strangers: the items that are most often in a user's top k."""
    counts = np.bincount(candidates.head(k).ranked.items)
    common = np.argsort(-counts, kind="stable")[: min(max(BACKBONE_POOL, k), np.count_nonzero(counts))]
    row = Candidates(Ragged(np.array([0, len(common)]), common.astype(np.int32)), counts[common])
    return Candidates.join([candidates, row])
