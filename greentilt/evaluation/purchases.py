"""Carbon and revenue, counted on the same events as accuracy: the hits, each weighed by NDCG's discount at its rank."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from greentilt.data.indicators import KG, Impacts
from greentilt.data.intervals import Z_95
from greentilt.evaluation.footprint_errors import FootprintErrorModel
from greentilt.evaluation.uncertainty import draw_kg_errors, interval_of_draws
from greentilt.store.row_names import KG_PER_REVENUE, REVENUE, bought

WEIGHT, PRICE, FOOTPRINT, OBJECTIVE = range(4)  # what is summed over a user's hits
BLOCK_USERS = 512
WEIGHT_UNIT = 2.0**-24  # sums of its multiples are exact, in whatever order they are added


class Hits(NamedTuple):
    """Hit n has the weight `weights[n]` from the setting at `starts[n]` up to, but without, that at `ends[n]`."""

    users: np.ndarray
    items: np.ndarray
    weights: np.ndarray
    starts: np.ndarray
    ends: np.ndarray


@dataclass(frozen=True)
class PurchaseSums:
    """Sums over users along a sweep, where x holds a user's weighted sums of 1, price, footprint and objective.

    Attributes:
        totals: (settings, 4) of x.
        products: (settings, 4, 8) of x times x at the same setting, and then times x at the first setting.
        item_steps: (settings, items) how the weight of each item's hits differs from that at the setting before.
        first_block: That of the first user, among the blocks of `BLOCK_USERS` user indices. See `_sum_of_blocks`.
    """

    totals: np.ndarray
    products: np.ndarray
    item_steps: sparse.csr_array
    first_block: int = 0

    @staticmethod
    def of(hits: Hits, impacts: Impacts, settings: int) -> PurchaseSums:
        """From the hits of a sweep over so many settings."""
        n_items, leaves = len(impacts.kg), hits.ends < settings
        users, items = (np.append(column, column[leaves]) for column in (hits.users, hits.items))
        steps, weights = np.append(hits.starts, hits.ends[leaves]), np.append(hits.weights, -hits.weights[leaves])
        item_steps = sparse.csr_array(
            (np.round(weights / WEIGHT_UNIT) * WEIGHT_UNIT, (steps, items)), (settings, n_items)
        )
        item_steps.eliminate_zeros()

        # A user's x is a step function of the setting, so each sum changes only at the user's own steps.
        keys, rows = np.unique(users.astype(np.int64) * settings + steps, return_inverse=True)
        changes = np.array([np.bincount(rows, weights * each[items], len(keys)) for each in _summed(impacts)], float)
        users, steps = np.divmod(keys, settings)
        first = np.searchsorted(users, users)
        after = pd.DataFrame(changes.T).groupby(first, sort=False).cumsum().to_numpy().T
        before, baseline = after - changes, changes[:, first] * (steps[first] == 0)
        blocks = np.unique(users // BLOCK_USERS) if len(users) else np.zeros(1, np.int64)
        cells = np.searchsorted(blocks, users // BLOCK_USERS) * settings + steps

        def along_settings(values: np.ndarray) -> np.ndarray:
            by_block = np.bincount(cells, values, len(blocks) * settings).reshape(len(blocks), settings)
            return _sum_of_blocks(blocks, np.cumsum(by_block, axis=1, dtype=np.float64))

        products = np.empty((settings, 4, 8))
        for one, other in np.ndindex(4, 4):
            if other < one:
                products[:, one, other] = products[:, other, one]
            else:
                products[:, one, other] = along_settings(after[one] * after[other] - before[one] * before[other])
            products[:, one, 4 + other] = along_settings(changes[one] * baseline[other])
        totals = np.column_stack([along_settings(each) for each in changes])
        return PurchaseSums(totals, products, item_steps, int(blocks[0]))

    @staticmethod
    def join(shards: Sequence[PurchaseSums]) -> PurchaseSums:
        """The sums of consecutive shards of users, as one."""
        shards = [each for each in shards if each.item_steps.nnz] or shards[:1]
        blocks = np.array([each.first_block for each in shards])
        totals = _sum_of_blocks(blocks, np.array([each.totals for each in shards]))
        products = _sum_of_blocks(blocks, np.array([each.products for each in shards]))
        item_steps = sum((each.item_steps for each in shards[1:]), shards[0].item_steps)
        return PurchaseSums(totals, products, item_steps, int(blocks[0]))


def _sum_of_blocks(blocks: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Add up a row for each ascending block, pair by pair. Shards of any power of two blocks so give the same bits."""
    while len(values) > 1:
        starts = np.flatnonzero(np.diff(blocks // 2, prepend=-1))
        blocks, values = blocks[starts] // 2, np.add.reduceat(values, starts)
    return values[0]


def _summed(impacts: Impacts) -> list[np.ndarray]:
    """Each item's 1, price, footprint and objective. What a run lacks is 0, and so its figures are undefined."""
    prices = np.zeros(len(impacts.kg)) if impacts.revenue is None else impacts.revenue
    return [np.ones(len(prices)), prices, *map(np.nan_to_num, (impacts.kg, impacts.measures[impacts.objective]))]


def purchase_points(
    sums: PurchaseSums, users: int, queries: int, impacts: Impacts, with_footprint_errors: bool = True
) -> pd.DataFrame:
    """A row per setting: the mean footprint of a hit, the revenue of a list, and the kg per unit of revenue.

    Each has its `_change` from the first setting, with that change's `_se` over users and its 95% interval from `_low`
    to `_high`. An objective other than carbon gets its mean over hits as well.
    """
    ratios: dict[str, tuple[int, int | None]]
    ratios = {bought(KG): (FOOTPRINT, WEIGHT), REVENUE: (PRICE, None), KG_PER_REVENUE: (FOOTPRINT, PRICE)}
    if impacts.objective != KG:
        ratios[bought(impacts.objective)] = OBJECTIVE, WEIGHT
    kg_errors = None
    if with_footprint_errors and impacts.uncertainty is not None:
        kg_errors = np.cumsum(draw_kg_errors(sums.item_steps, FootprintErrorModel.of(impacts.uncertainty)), axis=0)
    has_hits = np.cumsum(sums.item_steps.sum(axis=1)) > 0  # without any, the totals are rounding errors
    sums = replace(sums, totals=sums.totals * has_hits[:, None])
    known = {FOOTPRINT: not np.isnan(impacts.kg).all(), PRICE: impacts.revenue is not None, OBJECTIVE: True}
    slopes = {FOOTPRINT: 1.0, OBJECTIVE: impacts.objective_per_kg}
    columns: dict[str, np.ndarray] = {}
    for name, (top, bottom) in ratios.items():
        with np.errstate(divide="ignore", invalid="ignore"):
            divisor = np.full(len(sums.totals), queries) if bottom is None else sums.totals[:, bottom]
            divisor = np.where(known[top] & (divisor > 0), divisor, np.nan)
            level = sums.totals[:, top] / divisor
            ratio = level / (level[0] or np.nan)
            change = (ratio - 1) * np.sign(level[0])  # a rise is positive, also from a negative margin
            error = _standard_error(sums, top, bottom, ratio, divisor, users)
            low, high = change - Z_95 * error, change + Z_95 * error
            if kg_errors is not None and slopes.get(top) and np.isfinite(change[0]):
                draws = (sums.totals[:, top, None] + slopes[top] * kg_errors) / divisor[:, None]
                low, high = interval_of_draws(draws / draws[0] - 1, error)
        ends = {"": change, "_se": error, "_low": np.maximum(low, np.minimum(change, -1)), "_high": high}
        columns |= {name: level} | {f"{name}_change{suffix}": values for suffix, values in ends.items()}
    return pd.DataFrame(columns)


def _standard_error(
    sums: PurchaseSums, top: int, bottom: int | None, ratio: np.ndarray, divisor: np.ndarray, users: int
) -> np.ndarray:
    """Of the `ratio` of each setting's `top / bottom` to the first one's, by the delta method with users paired."""
    now, first = np.zeros((2, len(ratio), 4))  # its gradient by x at the setting, and by x at the first setting
    now[:, top], first[:, top] = divisor[0] / divisor / sums.totals[0, top], -ratio / sums.totals[0, top]
    if bottom is not None:
        now[:, bottom], first[:, bottom] = -ratio / divisor, ratio / divisor[0]
    variance = np.einsum("si,sij,sj->s", now, sums.products, np.hstack([now, 2 * first]))
    variance += np.einsum("si,ij,sj->s", first, sums.products[0, :, :4], first)
    variance[0] *= 0  # the baseline against itself
    return np.sqrt(np.maximum(variance, 0) * (users / (users - 1) if users > 1 else np.nan))
