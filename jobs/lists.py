"""The lists that users ship."""

from functools import partial

import numpy as np
import pandas as pd

from greentilt_core.errors import InputError
from greentilt_core.progress import say
from jobs.carbon import Carbon
from jobs.logs import read_item_ids, read_user_ids
from jobs.scorers import Scorer
from jobs.tasks import Tasks, user_shards
from rerank import linear
from rerank.candidates import Candidates


def lists_table(lists: Candidates, user_ids: pd.Index, item_ids: pd.Index, carbon: Carbon) -> pd.DataFrame:
    ranked = lists.ranked
    return pd.DataFrame(
        {
            "user_id": user_ids.take(ranked.rows),
            "rank": ranked.positions + 1,
            "item_id": item_ids.take(ranked.items),
            "score": lists.scores.astype(np.float64),
            "kg_co2e": carbon.kg[ranked.items],
        }
    )


def serve_lists(
    tasks: Tasks,
    scorer: Scorer,
    footprints: pd.DataFrame | None,
    lam: float | None,
    k: int,
    user_ids: np.ndarray | None = None,
    allowed_ids: np.ndarray | None = None,
) -> pd.DataFrame:
    """Lists for `user_ids`, or for every user of the run. With `lam` None they are the scorer's own."""
    known, item_ids = read_user_ids(scorer.folder), read_item_ids(scorer.folder)
    wanted = known if user_ids is None else pd.Index(user_ids, dtype="str")
    users, items = known.get_indexer(wanted), pd.Index(item_ids, dtype="str")
    allowed = None if allowed_ids is None else items.isin(allowed_ids)
    if allowed is not None and not allowed.any():
        raise InputError(f"No allowed item is among the run's, such as {items[0]!r}. Both must spell their ids alike.")
    carbon = Carbon.of(footprints, item_ids)
    work = partial(_serve_shard, scorer, carbon, lam, k, allowed)
    shards = user_shards(len(users))
    served = tasks.map("Making the lists", work, [users[s.start : s.stop] for s in shards], scorer.model is not None)
    tables = [
        lists_table(lists, wanted[shard.start : shard.stop], items, carbon).assign(fallback=fallback[lists.ranked.rows])
        for shard, (lists, fallback) in zip(shards, served, strict=True)
    ]
    table = pd.concat(tables, ignore_index=True)
    if fallbacks := sum(int(fallback.sum()) for _, fallback in served):
        say(f"Users without history, given popular items: {fallbacks:,} of {len(users):,}")
    if empty := len(users) - int((table["rank"] == 1).sum()):
        say(f"Users with nothing left to recommend, and so no rows: {empty:,} of {len(users):,}")
    return table


def _serve_shard(
    scorer: Scorer, carbon: Carbon, lam: float | None, k: int, allowed: np.ndarray | None, users: np.ndarray
) -> tuple[Candidates, np.ndarray]:
    candidates, fallback = scorer.serve(users, allowed)
    return candidates.head(k) if lam is None else linear.rerank(candidates, carbon.scaled, lam, k), fallback
