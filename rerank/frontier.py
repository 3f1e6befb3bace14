"""From sums over users to points with standard errors, their Pareto frontier, and the choice among them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rerank.kernel import HIT, KG, NDCG, SQUARE, SUM, WITH_BASE, WITH_QUERIES
from rerank.settings import ChoiceSettings


@dataclass(frozen=True)
class Moments:
    sums: np.ndarray  # (blocks, metric, moment, settings); see `kernel`
    users: int
    queries: int
    squared_queries: int  # the sum over users of (their queries)^2

    @staticmethod
    def join(shards: Sequence["Moments"]) -> "Moments":
        """The moments of consecutive shards of users, as one."""
        counts = np.sum([(shard.users, shard.queries, shard.squared_queries) for shard in shards], axis=0)
        return Moments(np.concatenate([shard.sums for shard in shards]), *map(int, counts))


def points(moments: Moments, settings: Sequence[float]) -> pd.DataFrame:
    """One row per setting: each metric's mean over queries, and its change from the first setting.

    Both are ratios of sums over users, so their standard errors come from the delta method with the user as the
    unit. That pairs each user's two lists, and does not count one user's events as independent.
    """
    sums = moments.sums.sum(axis=0)
    columns: dict[str, object] = {"setting": np.array(settings, np.float64)}
    for metric, level, short in ((NDCG, "ndcg", "ndcg"), (HIT, "hit", "hit"), (KG, "kg_co2e", "kg")):
        total, square = sums[metric, SUM], sums[metric, SQUARE]
        columns[level], columns[f"{level}_se"] = _ratio(
            total, moments.queries, square, sums[metric, WITH_QUERIES], moments.squared_queries, moments.users
        )
        ratio, error = _ratio(total, total[0], square, sums[metric, WITH_BASE], square[0], moments.users)
        columns[f"{short}_change"], columns[f"{short}_change_se"] = ratio - 1, error
    frame = pd.DataFrame(columns).assign(users=moments.users, hits=sums[HIT, SUM].round().astype(np.int64))
    return frame.assign(pareto=on_frontier(frame["ndcg"].to_numpy(), frame["kg_co2e"].to_numpy()))


def _ratio(
    top: np.ndarray,
    bottom: float,
    top_squared: np.ndarray,
    cross: np.ndarray,
    bottom_squared: float,
    users: int,
) -> tuple[np.ndarray, np.ndarray]:
    """sum(x) / sum(y) and its standard error, from the sums of x, y, x * x, x * y and y * y."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = top / (bottom or np.nan)
        residual = np.maximum(top_squared - 2 * ratio * cross + ratio**2 * bottom_squared, 0)
        return ratio, np.sqrt(residual * (users / (users - 1) if users > 1 else np.nan)) / bottom


def on_frontier(ndcg: np.ndarray, kg: np.ndarray) -> np.ndarray:
    """True where no other point is at least as accurate and as light. Of equal points, the first counts."""
    order = np.lexsort((-ndcg, kg))
    best_so_far = np.maximum.accumulate(np.concatenate([[-np.inf], ndcg[order]]))[:-1]
    frontier = np.empty(len(ndcg), bool)
    frontier[order] = ndcg[order] > best_so_far
    return frontier


def choose(validation: pd.DataFrame, settings: ChoiceSettings) -> int:
    """The position of the greenest point that keeps the budget with a margin; 0 is the untouched ranking.

    The search ends at the first setting that fails, so that a lucky point further out is never taken. The error
    is at least the worth of one hit: a few hits that happen not to move are no evidence that none would.
    """
    error = np.fmax(validation["ndcg_change_se"].to_numpy(), 1 / max(validation["hits"].iloc[0], 1))
    keeps = validation["ndcg_change"].to_numpy() - settings.margin * error >= -settings.budget - 1e-12
    keeps[0] = True
    kg = validation["kg_co2e"].to_numpy()[np.logical_and.accumulate(keeps)]
    return int(np.argmax(kg <= kg.min() * (1 + 1e-12)))
