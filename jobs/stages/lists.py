"""The lists that users ship."""

from functools import partial

import numpy as np
import pandas as pd

from greentilt.data.candidates import Candidates, index_candidates
from greentilt.data.catalog import Catalog, count_uncatalogued, impacts_recipe
from greentilt.data.footprints import MEDIAN, with_median
from greentilt.data.indicators import COMBINED_SCORE, Impacts
from greentilt.data.stored_log import read_item_ids
from greentilt.data.tables.read import Table
from greentilt.errors import InputError
from greentilt.evaluation.decision import Curve
from greentilt.jobs.placement.tasks import Tasks, user_shards
from greentilt.progress import logger
from greentilt.rerank.lists import rerank
from greentilt.rerank.rule import Rule
from greentilt.serving.policy import Policy
from greentilt.store.cache import StageCache
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact


def lists_table(lists: Candidates, user_ids: pd.Index, item_ids: pd.Index, impacts: Impacts) -> pd.DataFrame:
    ranked = lists.ranked
    return pd.DataFrame(
        {
            "user_id": user_ids.take(ranked.rows),
            "rank": ranked.positions + 1,
            "item_id": item_ids.take(ranked.items),
            "score": lists.scores.astype(np.float64),
            **{name: values[ranked.items] for name, values in impacts.measures.items() if name != COMBINED_SCORE},
        }
    )


def lists_stage(store: StageCache, tasks: Tasks, data: Artifact, curve: Curve, impacts: Impacts, k: int) -> Artifact:
    policy = curve.policy

    def build(folder: Location) -> dict:
        lists = serve_lists(tasks, policy, impacts, k)
        (folder / "lists.parquet").write_frame(lists)
        first = lists[lists["rank"] == 1]
        return {"users": len(first), "fallback_users": int(first["fallback"].sum())}

    candidates = (curve.ranked.candidates.folder / "manifest.json").read_json()["settings"]
    settings = {"rule": policy.rule, "setting": policy.setting, "k": k, "candidates": candidates}
    return store.stage("lists", settings, {"data": data, "model": curve.ranked.model, **impacts_recipe(impacts)}, build)


def serve_lists(
    tasks: Tasks,
    policy: Policy,
    impacts: Impacts,
    k: int,
    user_ids: np.ndarray | None = None,
    allowed_ids: np.ndarray | None = None,
) -> pd.DataFrame:
    """Lists for `user_ids`, or for every user whom the scorer knows."""
    scorer = policy.scorer
    known, items = scorer.user_ids(), pd.Index(read_item_ids(scorer.folder), dtype="str")
    wanted = known if user_ids is None else pd.Index(user_ids, dtype="str")
    users = known.get_indexer(wanted)
    work = partial(_serve_shard, policy, impacts, k, _allowed_items(items, allowed_ids))
    shards = user_shards(len(users))
    served = tasks.map("Making the lists", work, [users[s.start : s.stop] for s in shards], scorer.model is not None)
    tables = [
        lists_table(lists, wanted[shard.start : shard.stop], items, impacts).assign(fallback=cold[lists.ranked.rows])
        for shard, (lists, cold) in zip(shards, served, strict=True)
    ]
    table = pd.concat(tables, ignore_index=True)
    if fallbacks := sum(int(fallback.sum()) for _, fallback in served):
        logger.info(f"Users without history, given popular items: {fallbacks:,} of {len(users):,}")
    if empty := len(users) - int((table["rank"] == 1).sum()):
        logger.info(f"Users with nothing left to recommend, and so no rows: {empty:,} of {len(users):,}")
    return table


def rerank_table(
    candidates: Table,
    catalog: Catalog,
    rule: Rule,
    setting: float,
    pool: int | None,
    k: int,
    allowed_ids: np.ndarray | None = None,
) -> pd.DataFrame:
    """Lists from a table of scores, in this process."""
    if rule.like_for_like:
        catalog.require_categories()
    scored, user_ids, item_ids = index_candidates(candidates.frame)
    ids = item_ids.to_numpy(object)
    unknown = count_uncatalogued(ids, catalog.items, catalog.source, candidates)
    if catalog.footprints is not None:
        unknown = int((with_median(catalog.footprints, ids)["source"] == MEDIAN).sum())
    if unknown:
        logger.info(f"Items without a footprint, given the catalog median: {unknown:,}")
    if (allowed := _allowed_items(item_ids, allowed_ids)) is not None:
        scored = scored.where(allowed[scored.ranked.items])
    impacts = catalog.impacts(ids)
    return lists_table(rerank(rule, setting, scored.head(pool), impacts, k), user_ids, item_ids, impacts)


def _allowed_items(items: pd.Index, allowed_ids: np.ndarray | None) -> np.ndarray | None:
    allowed = None if allowed_ids is None else items.isin(allowed_ids)
    if allowed is not None and not allowed.any():
        raise InputError(f"No allowed item is among the run's, such as {items[0]!r}. Both must spell their ids alike.")
    return allowed


def _serve_shard(
    policy: Policy, impacts: Impacts, k: int, allowed: np.ndarray | None, users: np.ndarray
) -> tuple[Candidates, np.ndarray]:
    candidates, fallback = policy.scorer.serve(users, allowed)
    return policy.lists(candidates, impacts, k), fallback
