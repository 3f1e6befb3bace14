"""Where to place the settings of a sweep. A pilot sweep finds where the lists change.

Settings are searched by their exponent: the log10 of a price, or of a blend's odds, setting / (1 - setting).
"""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from greentilt.data.candidates import Heldout
from greentilt.data.indicators import Impacts
from greentilt.evaluation.frontier import FIRST_MEASURE, NDCG, SUM, Moments

PILOT_QUERIES, PILOT_SETTINGS = 4096, 400
MAX_EXPONENT, MAX_BLEND_EXPONENT = 300, 11
FALLBACK_EXPONENTS = -2, 6  # the range where the pilot's lists never change
NEGLIGIBLE = 1e-4  # the share of the whole saving that is left beyond either end of the grid
EVEN_SHARE = 0.15  # the share of the settings that is spread evenly over the exponents


class Sweepable(Protocol):
    """A re-ranker, alone or under business rules."""

    @property
    def max_setting(self) -> float: ...

    def sweep(self, heldout: Heldout, impacts: Impacts, grid: Sequence[float], k: int) -> Moments: ...


def place_grid(
    reranker: Sweepable, validation: Heldout, impacts: Impacts, k: int, count: int, stride: int = 1
) -> list[float]:
    """Settings at equal distances along the pilot's frontier, so they are dense where a small step moves it far.

    Args:
        reranker: The fitted re-ranker. Its setting is a blend if it has a maximum, and otherwise a price.
        validation: The queries, of which the pilot sweeps a few thousand.
        impacts: The run's items.
        k: The length of a list.
        count: How many settings to place.
        stride: The pilot tries one in so many of its usual settings.

    Returns:
        Short decimals, among them 0 and a blend's maximum.
    """
    pilot, is_blend = validation.thinned(PILOT_QUERIES), np.isfinite(reranker.max_setting)

    def settings_at(exponents: np.ndarray) -> np.ndarray:
        return reranker.max_setting / (1 + 10.0**-exponents) if is_blend else 10.0**exponents

    def shares_fallen(exponents: np.ndarray) -> np.ndarray:
        """(2, exponents) how much of their whole fall NDCG and the cost have made by each exponent."""
        sums = reranker.sweep(pilot, impacts, settings_at(exponents).tolist(), k).sums.sum(axis=0)[:, SUM]
        levels = sums[[NDCG, FIRST_MEASURE + list(impacts.measures).index(impacts.objective)]]
        fallen = levels[:, :1] - np.minimum.accumulate(levels, axis=1)
        return fallen / np.where(fallen[:, -1:] > 1e-12 * levels[:, :1], fallen[:, -1:], np.inf)

    exponents = np.arange(MAX_BLEND_EXPONENT if is_blend else MAX_EXPONENT, -MAX_EXPONENT - 0.25, -0.5 * stride)[::-1]
    lost, saved = shares_fallen(exponents)
    first, last = np.searchsorted(saved, [NEGLIGIBLE, 1 - NEGLIGIBLE])
    if lost[-1]:  # what is bought may go on getting greener after what is shown has stopped
        last = max(last, np.searchsorted(lost, 1 - NEGLIGIBLE))
    low, high = (exponents[first - 1], exponents[last]) if saved[-1] else FALLBACK_EXPONENTS

    exponents = np.linspace(low, high, PILOT_SETTINGS // stride)
    window = np.hanning(len(exponents) // 16)  # smooths the pilot's curve, which has steps that the full one lacks
    lengths = np.hypot(*(np.convolve(steps, window, "same") for steps in np.diff(shares_fallen(exponents))))
    lengths = (1 - EVEN_SHARE) * lengths / (lengths.sum() or 1) + EVEN_SHARE / len(lengths)
    distances = np.concatenate([[0], np.cumsum(lengths)])

    # Each setting is rounded within a cell that reaches halfway to its neighbours, or a little past the end.
    ends = [0.0, float(reranker.max_setting)] if is_blend else [0.0]
    halfway = np.linspace(0, distances[-1], 2 * (count - len(ends)) - 1)[1::2]
    edges = settings_at(np.array([low - 0.3, *np.interp(halfway, distances, exponents), high + 0.3]))
    return [*ends, *map(_shortest_decimal, edges[:-1], edges[1:], strict=True)]


def _shortest_decimal(low: float, high: float) -> float:
    """A number with few digits that is at least `low` and below `high`."""
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    return next((each for each in rounded if low <= each < high), float(low))
