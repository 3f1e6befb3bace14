"""The stages that sweep lambda over stored candidates, and choose among the points."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from greentilt_core import frontier
from greentilt_core.choice import choose
from greentilt_core.storage import Location
from jobs.candidates import PARTS, read_heldout
from jobs.carbon import Carbon
from jobs.config import Config
from jobs.store import Facts, RunStore, Stage
from jobs.tasks import Tasks, user_shards
from pcf.catalog import OWN, with_median
from rerank import linear, uncertainty

HEAVIEST_SHOWN = 10


def points_stage(
    store: RunStore,
    tasks: Tasks,
    name: str,
    candidates: Stage,
    carbon: Carbon,
    lambdas: Sequence[float],
    k: int,
) -> Stage:
    def build(folder: Location) -> Facts:
        work = partial(_sweep_shard, candidates.folder, carbon, lambdas, k)
        shards = tasks.map(f"Sweeping lambda for {name}", work, user_shards(candidates.facts["users"]))
        tables = [
            frontier.with_pareto(frontier.points(moments, lambdas)).assign(split=part)
            for part, moments in zip(PARTS, map(frontier.Moments.join, zip(*shards, strict=True)), strict=True)
        ]
        (folder / "points.parquet").write_frame(pd.concat(tables, ignore_index=True))
        return {}

    inputs = {"candidates": candidates, "carbon": pd.DataFrame(vars(carbon))}
    return store.stage(f"points-{name}", {"lambdas": lambdas, "k": k}, inputs, build)


def _sweep_shard(
    folder: Location, carbon: Carbon, lambdas: Sequence[float], k: int, users: range
) -> list[frontier.Moments]:
    return [linear.sweep(read_heldout(folder, part, users), carbon.scaled, carbon.kg, lambdas, k) for part in PARTS]


def choice_stage(
    store: RunStore,
    tasks: Tasks,
    name: str,
    candidates: Stage,
    points: Stage,
    footprints: pd.DataFrame,
    item_ids: np.ndarray,
    config: Config,
) -> Stage:
    """Lambda from validation alone; then, on test, the saving's interval and what it rests on."""

    def build(folder: Location) -> Facts:
        table = (points.folder / "points.parquet").read_frame()
        validation, test = (table[table["split"] == part] for part in PARTS)
        chosen = test.iloc[choose(validation, config.choice)]
        carbon = Carbon.of(footprints, item_ids)
        work = partial(_exposures, candidates.folder, carbon, chosen["setting"], config.rerank.k)
        shards = user_shards(candidates.facts["users"])
        before, after = np.sum(tasks.map(f"Weighing the saving of {name}", work, shards), axis=0)
        sampling_error = chosen["kg_change_se"]
        interval = None
        if np.isfinite(sampling_error):
            interval = uncertainty.change_interval(before, after, shown, sampling_error, config.seed)
        total = before @ carbon.kg or 1
        shares = shown.assign(share_before=before * carbon.kg / total, share_after=after * carbon.kg / total)
        heaviest = shares[shares["share_before"] > 0].nlargest(HEAVIEST_SHOWN, "share_before")
        return {
            "setting": float(chosen["setting"]),
            "kg_change_interval": interval,
            "estimated_share": float(shares["share_before"][shares["source"] != OWN].sum()),
            "heaviest": heaviest.drop(columns="product_type").to_dict("records"),
        }

    shown = with_median(footprints, item_ids)
    inputs = {"candidates": candidates, "points": points, "footprints": footprints, "shown": shown}
    return store.stage(f"choice-{name}", {"choice": config.choice, "seed": config.seed}, inputs, build)


def _exposures(folder: Location, carbon: Carbon, lam: float, k: int, users: range) -> np.ndarray:
    """(2, items) on test, before and after re-ranking."""
    candidates = read_heldout(folder, "test", users).candidates
    lists = (linear.rerank(candidates, carbon.scaled, setting, k).ranked for setting in (0.0, lam))
    return np.array([uncertainty.exposure(ranked, len(carbon.kg)) for ranked in lists])
