"""From validation queries to a method's rule, and the settings at which to sweep it."""

import numpy as np

from greentilt.data.candidates import Heldout
from greentilt.data.indicators import Impacts
from greentilt.evaluation import frontier
from greentilt.rerank.fitting import fit
from greentilt.rerank.lists import sweep
from greentilt.rerank.rule import Rule
from greentilt.rerank.settings import BLENDS, Reranker, RerankSettings

PILOT_QUERIES, PILOT_SETTINGS = 4096, 400
# Strengths are searched as decades: of a price, or of a blend's odds setting / (1 - setting).
LOWEST, HIGHEST, HIGHEST_BLEND = -300, 300, 11
UNINFORMED = -2, 6  # where the pilot's lists never change
NEGLIGIBLE = 1e-4  # of the whole saving, left beyond either end
EVEN = 0.15  # the share of the settings that is spread evenly over the decades


def plan(method: Reranker, sample: Heldout, impacts: Impacts, settings: RerankSettings) -> tuple[Rule, list[float]]:
    """The grid ascends from 0."""
    rule = Rule.of(method, settings, fit(sample) if method == "utility" else None)
    if np.isnan(impacts.catalog_costs).all():
        return rule, [0.0]
    grid = settings.grid(method)
    if isinstance(grid, int):
        grid = _place(rule, sample.thinned(PILOT_QUERIES), impacts, settings.k, grid)
    return rule, grid


def _place(rule: Rule, pilot: Heldout, impacts: Impacts, k: int, count: int) -> list[float]:
    """Settings at equal distances along the pilot's frontier, and so dense where a small step moves it far."""
    blend = rule.method in BLENDS

    def settings_at(decades: np.ndarray) -> np.ndarray:
        return 1 / (1 + 10.0**-decades) if blend else 10.0**decades

    def progress(decades: np.ndarray) -> np.ndarray:
        """(2, decades) the share of their whole fall that NDCG and the cost have behind them."""
        sums = sweep(rule, settings_at(decades).tolist(), pilot, impacts, k).sums.sum(axis=0)[:, frontier.SUM]
        levels = sums[[frontier.NDCG, frontier.FIRST_MEASURE + list(impacts.measures).index(impacts.objective)]]
        fallen = levels[:, :1] - np.minimum.accumulate(levels, axis=1)
        return fallen / np.where(fallen[:, -1:] > 1e-12 * levels[:, :1], fallen[:, -1:], np.inf)

    decades = np.arange(LOWEST, (HIGHEST_BLEND if blend else HIGHEST) + 0.25, 0.5)
    saved = progress(decades)[1]
    first, last = np.searchsorted(saved, [NEGLIGIBLE, 1 - NEGLIGIBLE])
    low, high = (decades[first - 1], decades[last]) if saved[-1] else UNINFORMED
    decades = np.linspace(low, high, PILOT_SETTINGS)
    # Smoothed, since the pilot's curve is a staircase where the full one is not.
    window = np.hanning(PILOT_SETTINGS // 16)
    lengths = np.hypot(*(np.convolve(each, window, "same") for each in np.diff(progress(decades))))
    lengths = (1 - EVEN) * lengths / (lengths.sum() or 1) + EVEN / len(lengths)
    along = np.concatenate([[0], np.cumsum(lengths)])
    inner = count - 1 - blend
    edges = settings_at(np.interp(np.linspace(0, along[-1], 2 * inner - 1), along, decades))
    # A cell around each setting; the outer two reach past the ends.
    edges = np.concatenate([settings_at(np.array([low - 0.3])), edges[1::2], settings_at(np.array([high + 0.3]))])
    placed = map(_shortest_between, edges[:-1], edges[1:])
    return sorted({0.0, *placed, *([1.0] if blend else [])})


def _shortest_between(low: float, high: float) -> float:
    """A decimal of few digits from `low` up to, but without, `high`."""
    rounded = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    return next((each for each in rounded if low <= each < high), float(low))
