"""From a query's own scores to the probabilities of a hit, whatever the scores' unit.

It is a logistic model. The features that vary within a query never rise as the score falls, and their weights are never
negative, so the order of the scores is kept.
"""

import numpy as np

from greentilt.data.candidates import Candidates
from greentilt.evaluation.metrics import discounts
from greentilt.rerank.rule import Calibration

FEATURES = (
    "intercept",
    "confidence",
    "softmax",
    "standard_score",
    "rank",
)  # the first two are the same for a whole query
LOGIT_SPREAD = 0.7  # a typical query's scores are brought to this standard deviation, a usual one for logits
FOREIGN = np.log(5)  # a spread this far from the typical one is in another unit, as counts of popularity are
SMALLEST_SHARE = 1e-12  # of the top score, where the logarithm is taken
PIECE = 16_000  # candidates at a time, so that the features stay in the processor's cache
SUREST = 30  # in logits: keeps a probability above 0


def gains(calibration: Calibration, candidates: Candidates) -> np.ndarray:
    """The probability of a hit times NDCG's discount at the original rank: what a candidate earns where it stands.

    The discount makes the top of a list dearer to disturb than its end, and the gains strictly descending.
    """
    discount = discounts(candidates.ranked.lengths.max(initial=0))
    parts = (probabilities(calibration, part) * discount[part.ranked.positions] for part in candidates.pieces(PIECE))
    return np.concatenate([np.empty(0), *parts])


def probabilities(calibration: Calibration, candidates: Candidates) -> np.ndarray:
    columns = features(*standardise(candidates, calibration.logarithm), calibration.log_spread, candidates)
    logits = sum(getattr(calibration, name) * column for name, column in zip(FEATURES, columns, strict=True))
    return 1 / (1 + np.exp(-np.clip(logits, -SUREST, SUREST)))


def standardise(candidates: Candidates, logarithm: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each score's z-score within its query, and per filled query the log of their standard deviation, or -inf."""
    starts, lengths = _filled(candidates)
    scores = candidates.scores.astype(np.float64)
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        if logarithm:
            scores = np.log(np.fmax(np.maximum(scores, 0) / np.abs(scores[starts]).repeat(lengths), SMALLEST_SHARE))
        scores /= 2  # so that the range of any finite scores is finite
        lowest = scores[starts + lengths - 1]
        span = scores[starts] - lowest
        scores -= lowest.repeat(lengths)
        scores /= np.where(span > 0, span, 1).repeat(lengths)
        scores -= (np.add.reduceat(scores, starts) / lengths).repeat(lengths)
        spread = np.sqrt(np.add.reduceat(scores * scores, starts) / lengths)
        scores /= np.where(span > 0, spread, 1).repeat(lengths)
        return scores, np.log(2 * spread) + np.log(span)


def features(standard: np.ndarray, log_spreads: np.ndarray, typical: float, candidates: Candidates) -> list[np.ndarray]:
    """A column per name in `FEATURES`, from what `standardise` returns and the typical log spread."""
    starts, lengths = _filled(candidates)
    confidence = np.where(np.abs(log_spreads - typical) < FOREIGN, log_spreads - typical, 0)
    softmax = (standard - standard[starts].repeat(lengths)) * (LOGIT_SPREAD * np.exp(confidence)).repeat(lengths)
    softmax -= np.log(np.add.reduceat(np.exp(softmax), starts)).repeat(lengths)
    rank = -np.log1p(np.arange(lengths.max(initial=0)))[candidates.ranked.positions]
    return [np.broadcast_to(1.0, len(standard)), confidence.repeat(lengths), softmax, standard, rank]


def _filled(candidates: Candidates) -> tuple[np.ndarray, np.ndarray]:
    """The starts and lengths of the queries that have candidates."""
    lengths = candidates.ranked.lengths
    return candidates.ranked.offsets[:-1][lengths > 0], lengths[lengths > 0]
