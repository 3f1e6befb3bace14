"""A logistic model that turns a query's own scores into the probabilities of a hit, whatever the scores' unit.

The features that vary within a query never rise as the score falls, and their weights are never negative, so the
probabilities keep the order of the scores.
"""

from dataclasses import replace

import numpy as np
from pydantic import NonNegativeFloat

from greentilt.data.candidates import Candidates, Heldout
from greentilt.settings import Settings

FEATURES = "intercept", "confidence", "softmax", "standard_score", "rank"
LOGIT_SPREAD = 0.7  # a typical query's scores are brought to this standard deviation, a usual one for logits
OTHER_UNIT = np.log(5)  # scores whose log spread is this far from the typical one are in another unit, such as counts
MIN_SHARE = 1e-12  # of the top score, where the logarithm is taken
MAX_LOGIT = 30  # keeps a probability above 0
MAX_CANDIDATES = 4_000_000  # to fit on, which is far more than five weights need
MAX_MISSES = 20_000  # the hits carry the information, so a weighted sample stands for the misses
PRIOR_PRECISION = np.array([0.1, 4, 4, 4, 4])  # holds the weights near their defaults where hits are few
LOGARITHM_MARGIN = 2.0  # the log-likelihood by which the scores' logarithm must fit better than the scores


class Calibration(Settings):
    """The fitted model. With the defaults, which hold where there are no hits to fit on, the rank alone counts.

    Attributes:
        logarithm: Whether the scores are read by their logarithm.
        log_spread: The logarithm of the standard deviation of a typical query's scores.
        intercept: The constant term of the logit.
        confidence: The weight of how far a query's log spread lies above the typical one.
        softmax: The weight of a candidate's log softmax share of its query.
        standard_score: The weight of a candidate's z-score within its query.
        rank: The weight of minus the logarithm of a candidate's rank.
    """

    logarithm: bool = False
    log_spread: float = 0.0
    intercept: float = -3.5
    confidence: float = 0.0
    softmax: NonNegativeFloat = 0.0
    standard_score: NonNegativeFloat = 0.0
    rank: NonNegativeFloat = 0.7


def hit_probabilities(calibration: Calibration, candidates: Candidates) -> np.ndarray:
    """The probability that each candidate is one of its query's targets, in the order of `candidates.scores`."""
    columns = _features(*_standardise(candidates, calibration.logarithm), calibration.log_spread, candidates)
    logits = sum(getattr(calibration, name) * column for name, column in zip(FEATURES, columns, strict=True))
    return 1 / (1 + np.exp(-np.clip(logits, -MAX_LOGIT, MAX_LOGIT)))


def fit_calibration(validation: Heldout) -> Calibration:
    """Fit the model on the hits among validation candidates.

    Scores that are never negative, such as probabilities or counts, are also tried by their logarithm.
    """
    max_queries = MAX_CANDIDATES * len(validation.users) // max(len(validation.candidates.scores), 1)
    sample = validation.thinned(max(max_queries, 1))
    candidates = sample.candidates.unpinned()
    hits = replace(sample, candidates=candidates).hits
    if not hits.any():
        return Calibration()
    on_scores, loss = _fit(candidates, hits, logarithm=False)
    if candidates.scores.min() < 0:
        return on_scores
    on_logarithms, logarithm_loss = _fit(candidates, hits, logarithm=True)
    return on_logarithms if logarithm_loss < loss - LOGARITHM_MARGIN else on_scores


def _fit(candidates: Candidates, hits: np.ndarray, logarithm: bool) -> tuple[Calibration, float]:
    """The model and its penalised loss. Misses are sampled more often near the top, where they matter most."""
    from scipy import optimize, special  # slow to import, and every command would wait for it

    z_scores, log_spreads = _standardise(candidates, logarithm)
    finite = log_spreads[np.isfinite(log_spreads)]
    typical = round(float(np.quantile(finite, 0.5, method="lower")), 4) if len(finite) else 0.0
    chance = 1 / (1 + candidates.ranked.positions)
    chance = np.where(hits, 1, np.minimum(chance * MAX_MISSES / chance.sum(), 1))
    rows = np.flatnonzero(np.random.default_rng(0).random(len(hits)) < chance)
    design = np.array([column[rows] for column in _features(z_scores, log_spreads, typical, candidates)])
    is_hit, row_weights = hits[rows], 1 / chance[rows]
    prior = np.array([getattr(Calibration(), name) for name in FEATURES])

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, prior_gradient = weights @ design, PRIOR_PRECISION * (weights - prior)
        loss = row_weights @ (np.logaddexp(0, logits) - is_hit * logits) + prior_gradient @ (weights - prior) / 2
        return loss, design @ (row_weights * (special.expit(logits) - is_hit)) + prior_gradient

    bounds = [(None, None)] * 2 + [(0, None)] * 3  # the first two features are the same for a whole query
    best = optimize.minimize(loss_and_gradient, prior, jac=True, method="L-BFGS-B", bounds=bounds)
    weights = dict(zip(FEATURES, best.x.round(4).tolist(), strict=True))
    return Calibration(logarithm=logarithm, log_spread=typical, **weights), best.fun


def _standardise(candidates: Candidates, logarithm: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each score's z-score within its query, and the log of each non-empty query's standard deviation, or -inf."""
    starts, lengths = _non_empty_queries(candidates)
    scores = candidates.scores.astype(np.float64)
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        if logarithm:
            scores = np.log(np.fmax(np.maximum(scores, 0) / np.abs(scores[starts]).repeat(lengths), MIN_SHARE))
        scores /= 2  # so that the range of any finite scores is finite
        lowest = scores[starts + lengths - 1]
        span = scores[starts] - lowest
        scores -= lowest.repeat(lengths)
        scores /= np.where(span > 0, span, 1).repeat(lengths)
        scores -= (np.add.reduceat(scores, starts) / lengths).repeat(lengths)
        spread = np.sqrt(np.add.reduceat(scores * scores, starts) / lengths)
        scores /= np.where(span > 0, spread, 1).repeat(lengths)
        return scores, np.log(2 * spread) + np.log(span)


def _features(z_scores: np.ndarray, log_spreads: np.ndarray, typical: float, candidates: Candidates) -> list:
    """A column per name in `FEATURES`, from what `_standardise` returns and the typical log spread."""
    starts, lengths = _non_empty_queries(candidates)
    confidence = np.where(np.abs(log_spreads - typical) < OTHER_UNIT, log_spreads - typical, 0)
    softmax = (z_scores - z_scores[starts].repeat(lengths)) * (LOGIT_SPREAD * np.exp(confidence)).repeat(lengths)
    softmax -= np.log(np.add.reduceat(np.exp(softmax), starts)).repeat(lengths)
    rank = -np.log1p(np.arange(lengths.max(initial=0)))[candidates.ranked.positions]
    return [np.broadcast_to(1.0, len(z_scores)), confidence.repeat(lengths), softmax, z_scores, rank]


def _non_empty_queries(candidates: Candidates) -> tuple[np.ndarray, np.ndarray]:
    """The starts and lengths of the queries that have candidates."""
    lengths = candidates.ranked.lengths
    return candidates.ranked.offsets[:-1][lengths > 0], lengths[lengths > 0]
