"""From sums over users to points with standard errors, and their Pareto frontier."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from greentilt.data.indicators import KG, Impacts
from greentilt.evaluation.purchases import PurchaseSums, purchase_points
from greentilt.store.summary import change_column

NDCG, HIT, FIRST_MEASURE = range(3)
SUM, SQUARE, WITH_BASELINE, WITH_QUERIES = range(4)


@dataclass(frozen=True)
class Moments:
    """Sums over users, from which `points` gives every method's figures and their standard errors.

    The metrics are NDCG, HIT, and from FIRST_MEASURE on, the mean of each measure over a list. With x for a user's
    total of a metric, the moments are the sums of x (SUM), of x * x (SQUARE), of x times x at the first setting
    (WITH_BASELINE), and of x times the user's number of queries (WITH_QUERIES).

    Attributes:
        sums: (blocks, metrics, moments, settings). The kernel keeps a block per `BLOCK_USERS` user indices, so that
            shards which are cut between blocks add up to the same bits.
        users: The number of users.
        queries: The number of queries.
        squared_queries: The sum over users of the square of their number of queries.
        purchases: The sums over hits, which `all_points` needs.
    """

    sums: np.ndarray
    users: int
    queries: int
    squared_queries: int
    purchases: PurchaseSums | None = None

    @staticmethod
    def of_sums(sums: np.ndarray, queries: np.ndarray, purchases: PurchaseSums | None = None) -> Moments:
        """From finished `sums`, and each user's number of queries."""
        return Moments(sums, len(queries), int(queries.sum()), int(queries @ queries), purchases)

    @staticmethod
    def of_totals(totals: np.ndarray, queries: np.ndarray, purchases: PurchaseSums | None = None) -> Moments:
        """As one block, from (metrics, settings, users) sums over each user's queries, and their number per user."""
        sums = np.stack([(totals * factor).sum(axis=2) for factor in (1, totals, totals[:, :1], queries)], axis=1)
        return Moments.of_sums(sums[None], queries, purchases)

    @staticmethod
    def join(shards: Sequence[Moments]) -> Moments:
        """The moments of consecutive shards of users, as one."""
        counts = np.sum([(shard.users, shard.queries, shard.squared_queries) for shard in shards], axis=0)
        users, queries, squared_queries = map(int, counts)
        purchases = [shard.purchases for shard in shards if shard.purchases]
        sums, joined = (
            np.concatenate([shard.sums for shard in shards]),
            PurchaseSums.join(purchases) if purchases else None,
        )
        return Moments(sums, users, queries, squared_queries, joined)


def points(moments: Moments, settings: Sequence[float], measures: Sequence[str] = (KG,)) -> pd.DataFrame:
    """One row per setting: each metric's mean over queries, and its relative change from the first setting.

    Both are ratios of sums over users, so their standard errors come from the delta method with the user as the
    unit. That pairs each user's two lists, and does not count one user's events as independent.

    Args:
        moments: The sums of a sweep.
        settings: The settings that were swept.
        measures: The names of the measures, in the order of `Impacts.measures`.

    Returns:
        The columns `setting`, `users` and `hits`, and for each metric its level, its change, and their `_se`.
    """
    sums = moments.sums.sum(axis=0)
    columns: dict[str, object] = {"setting": np.array(settings, np.float64)}
    for metric, level in enumerate(("ndcg", "hit", *measures)):
        total, square = sums[metric, SUM], sums[metric, SQUARE]
        columns[level], columns[f"{level}_se"] = _ratio(
            total, moments.queries, square, sums[metric, WITH_QUERIES], moments.squared_queries, moments.users
        )
        ratio, error = _ratio(total, total[0], square, sums[metric, WITH_BASELINE], square[0], moments.users)
        change = change_column(level)  # a rise is positive, also from a negative mean
        columns[change], columns[f"{change}_se"] = (ratio - 1) * np.sign(total[0]), np.abs(error)
    return pd.DataFrame(columns).assign(users=moments.users, hits=sums[HIT, SUM].round().astype(np.int64))


def all_points(
    moments: Moments, settings: Sequence[float], impacts: Impacts, with_footprint_errors: bool = True
) -> pd.DataFrame:
    """`points` for every measure of what is shown, followed by the `purchase_points` of what is bought."""
    assert moments.purchases is not None
    on_hits = purchase_points(moments.purchases, moments.users, moments.queries, impacts, with_footprint_errors)
    return points(moments, settings, list(impacts.measures)).join(on_hits)


def with_pareto(curve: pd.DataFrame, objective: str = KG) -> pd.DataFrame:
    """The points of one method on one split, with a column `pareto` that marks those which no other point beats."""
    return curve.assign(pareto=on_frontier(curve["ndcg"].to_numpy(), curve[objective].to_numpy()))


def _ratio(
    top: np.ndarray, bottom: float, top_squared: np.ndarray, cross: np.ndarray, bottom_squared: float, users: int
) -> tuple[np.ndarray, np.ndarray]:
    """sum(x) / sum(y) and its standard error, from the sums of x, y, x * x, x * y and y * y."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = top / (bottom or np.nan)
        residual = np.maximum(top_squared - 2 * ratio * cross + ratio**2 * bottom_squared, 0)
        return ratio, np.sqrt(residual * (users / (users - 1) if users > 1 else np.nan)) / bottom


def on_frontier(ndcg: np.ndarray, kg: np.ndarray) -> np.ndarray:
    """(points,) true where no other point is at least as accurate and as light. Of equal points, the first counts."""
    order = np.lexsort((-ndcg, kg))
    best_so_far = np.maximum.accumulate(np.concatenate([[-np.inf], ndcg[order]]))[:-1]
    frontier = np.empty(len(ndcg), bool)
    frontier[order] = ndcg[order] > best_so_far
    return frontier
