"""The stage that sweeps a re-ranker's setting over stored candidates."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from greentilt.data.candidates import Heldout
from greentilt.data.catalog import impacts_recipe
from greentilt.data.indicators import Impacts
from greentilt.evaluation import frontier
from greentilt.jobs.placement.tasks import Tasks
from greentilt.jobs.stages.candidates import PARTS, StoredCandidates, read_heldout
from greentilt.rerank.lists import sweep
from greentilt.rerank.plan import plan
from greentilt.rerank.rule import Rule
from greentilt.rerank.settings import Reranker, RerankSettings
from greentilt.store.cache import StageCache
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact

PLANNING_SHARDS = 24  # about 100,000 users: enough to calibrate on, and to see where the frontier bends


def points_stage(
    store: StageCache,
    tasks: Tasks,
    ranked: StoredCandidates,
    method: Reranker,
    impacts: Impacts,
    settings: RerankSettings,
) -> Artifact:
    """The rule is fitted on validation, and kept in the facts."""
    name, source, shards = ranked.scorer.name, ranked.candidates.folder, ranked.shards

    def build(folder: Location) -> dict:
        sample = [read_heldout(source, "validation", users) for users in shards[:: -(-len(shards) // PLANNING_SHARDS)]]
        rule, grid = plan(method, Heldout.join(sample), impacts, settings)
        work = partial(_sweep, source, rule, grid, impacts, settings.k)
        sums = tasks.map(f"Sweeping {method} for {name}", work, shards)
        tables = [
            frontier.with_pareto(frontier.points(moments, grid, list(impacts.measures)), impacts.objective).assign(
                split=part
            )
            for part, moments in zip(PARTS, map(frontier.Moments.join, zip(*sums, strict=True)), strict=True)
        ]
        (folder / "points.parquet").write_frame(pd.concat(tables, ignore_index=True))
        return {"rule": rule}

    inputs = {"candidates": ranked.candidates, **impacts_recipe(impacts)}
    return store.stage(f"points-{name}-{method}", {"rerank": settings}, inputs, build)


def _sweep(
    folder: Location, rule: Rule, grid: Sequence[float], impacts: Impacts, k: int, users: range
) -> list[frontier.Moments]:
    return [sweep(rule, grid, read_heldout(folder, part, users), impacts, k) for part in PARTS]
