"""A smoother curve to choose on. Which of a query's candidates was bought is mostly luck, so a model spreads each hit.

The model is a softmax over the query's candidates. It sees their prices and footprints too, because a rule that ranks
on those would otherwise be credited with whatever the scores have missed about them.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from greentilt.data.candidates import Heldout
from greentilt.data.indicators import Impacts
from greentilt.data.log import Ragged
from greentilt.evaluation.metrics import discounts, ideal_dcg
from greentilt.evaluation.softmax_regression import fit_softmax, log_shares
from greentilt.store.row_names import REVENUE, bought, smoothed

KNOT_LOSSES = np.array([0.25, 1, 2, 3.5, 5, 7, 10, 15, 25]) / 100  # of NDCG
MOST_APART = 2.0  # standard errors, beyond which the observed hits refute the expected ones
SMALL_VALUE = 0.1  # of the mean, added before a logarithm


@dataclass(frozen=True)
class ExpectedHits:
    """Queries that have a hit among their candidates, and the hits that each candidate should have had."""

    heldout: Heldout
    impacts: Impacts
    pairs: pd.Index
    expected: np.ndarray

    @classmethod
    def fit(cls, heldout: Heldout, log_chances: np.ndarray, impacts: Impacts) -> Self:
        """`log_chances` are what the scores say of each candidate, up to a constant for each query."""
        ranked, hits = heldout.candidates.ranked, heldout.hits
        depth = _standardised(np.log1p(ranked.positions))
        # A hit in a small order counts for more in NDCG, and such orders hold other goods, from the top of the list.
        smallness = _standardised(1 / heldout.targets.lengths)[ranked.rows]
        features = [log_chances, depth, _standardised(log_chances) ** 2 / 2, smallness * depth]
        for values in (impacts.measures[impacts.objective], impacts.revenue):
            if values is not None:
                sizes = np.maximum(values[ranked.items], 0)
                size = _standardised(np.log(sizes / (sizes.mean() or 1) + SMALL_VALUE))
                features += [size, size * depth, size**2 / 2, size * smallness]
        design = np.array(features)
        weights, _ = fit_softmax(design, ranked, hits, prior=np.eye(len(design))[0])
        expected = np.exp(log_shares(weights @ design, ranked)) * ranked.where(hits).lengths[ranked.rows]
        return cls(heldout, impacts, pd.Index(ranked.pairs), np.append(expected, 0))  # 0 for what is no candidate

    def changes(self, lists_by_setting: Iterable[Ragged], k: int) -> pd.DataFrame:
        """The expected change in NDCG, revenue and the objective per hit. The first lists are the baseline's."""
        impacts, worth, rows = self.impacts, 1 / ideal_dcg(self.heldout.targets, k), []
        for lists in lists_by_setting:
            weights = self.expected[self.pairs.get_indexer(lists.pairs)] * discounts(k)[lists.positions]
            cost = weights @ impacts.measures[impacts.objective][lists.items] / weights.sum()
            revenue = np.nan if impacts.revenue is None else weights @ impacts.revenue[lists.items]
            rows.append({"ndcg": weights @ worth[lists.rows], REVENUE: revenue, bought(impacts.objective): cost})
        levels = pd.DataFrame(rows)
        return (levels - levels.iloc[0]) / levels.iloc[0].abs()


def knots(points: pd.DataFrame, budget: float) -> np.ndarray:
    """The few settings at which to work out the expected hits, up to the first that uses up the NDCG `budget`."""
    losses = np.maximum.accumulate(-points["ndcg_change"].fillna(0).to_numpy())
    wanted = KNOT_LOSSES[: np.searchsorted(KNOT_LOSSES, budget) + 1]
    rows = np.minimum(np.searchsorted(losses, wanted), len(points) - 1)
    return points["setting"].to_numpy()[np.unique([0, rows[0] // 2, *rows])]


def with_smoothed(points: pd.DataFrame, settings: np.ndarray, expected: pd.DataFrame) -> pd.DataFrame:
    """The points with a smoothed change for each column of `expected`, which has a row for each of `settings`.

    It lies halfway between the observed change and the expected one. Where the two are too far apart, or beyond the
    last of `settings`, it is the observed change.
    """
    columns = {}
    for name, changes in expected.items():
        observed = points[f"{name}_change"]
        gap = np.interp(points["setting"], settings, changes, right=np.nan) - observed
        columns[smoothed(str(name))] = (
            observed + gap.where(gap.abs() <= MOST_APART * points[f"{name}_change_se"], 0) / 2
        )
    return points.assign(**columns)


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std() if np.ptp(values) else np.zeros(len(values))
