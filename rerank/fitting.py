"""The calibration's weights, from the hits among validation candidates."""

import numpy as np
import pandas as pd

from greentilt.data.candidates import Candidates, Heldout
from greentilt.rerank.calibration import FEATURES, features, standardise
from greentilt.rerank.rule import Calibration

MOST_CANDIDATES = 4_000_000  # far more than five weights need
MOST_MISSES = 20_000  # the hits carry the information, so a weighted draw stands for the misses
PRIOR_PRECISION = np.array([0.1, 4, 4, 4, 4])  # around the default weights, which few hits therefore hardly move
DECISIVE = 2.0  # the log-likelihood by which the logarithm must win


def fit(sample: Heldout) -> Calibration:
    """Scores that are never negative, such as probabilities or counts, are also tried by their logarithm."""
    sample = sample.thinned(max(MOST_CANDIDATES * len(sample.users) // max(len(sample.candidates.scores), 1), 1))
    candidates = sample.candidates
    hits = pd.Index(candidates.ranked.pairs).isin(sample.targets.pairs)
    if not hits.any():
        return Calibration()
    fitted, loss = _fit(candidates, hits, logarithm=False)
    if candidates.scores.min() >= 0:
        other, other_loss = _fit(candidates, hits, logarithm=True)
        return other if other_loss < loss - DECISIVE else fitted
    return fitted


def _fit(candidates: Candidates, hits: np.ndarray, logarithm: bool) -> tuple[Calibration, float]:
    from scipy.optimize import minimize  # slow to import, and every command would wait for it
    from scipy.special import expit

    standard, log_spreads = standardise(candidates, logarithm)
    varied = log_spreads[np.isfinite(log_spreads)]
    typical = round(float(np.quantile(varied, 0.5, method="lower")), 4) if len(varied) else 0.0
    # Misses are drawn more often near the top, where their probabilities are large.
    chance = 1 / (1 + candidates.ranked.positions)
    chance = np.where(hits, 1, np.minimum(chance * MOST_MISSES / chance.sum(), 1))
    rows = np.flatnonzero(np.random.default_rng(0).random(len(hits)) < chance)
    design = np.array([column[rows] for column in features(standard, log_spreads, typical, candidates)])
    hit, weight = hits[rows], 1 / chance[rows]
    prior = np.array([getattr(Calibration(), name) for name in FEATURES])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, pull = weights @ design, PRIOR_PRECISION * (weights - prior)
        total = weight @ (np.logaddexp(0, logits) - hit * logits) + pull @ (weights - prior) / 2
        return total, design @ (weight * (expit(logits) - hit)) + pull

    bounds = [(None, None)] * 2 + [(0, None)] * 3
    best = minimize(loss, prior, jac=True, method="L-BFGS-B", bounds=bounds)
    weights = dict(zip(FEATURES, best.x.round(4).tolist(), strict=True))
    return Calibration(logarithm=logarithm, log_spread=typical, **weights), best.fun
