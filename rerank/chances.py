"""How likely a candidate is to be bought, beside the best one of its query, whatever the scores' unit.

Both weights are never negative, so the chances keep the order of the scores.
"""

from dataclasses import replace

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from greentilt.data.candidates import Candidates, Heldout
from greentilt.evaluation.softmax_regression import fit_softmax
from greentilt.settings import Settings

MOST_QUERIES = 5_000  # with a hit, to fit on, which is far more than two weights need
TYPICAL_RANGE = 3.0  # of a query's log chances, to which its range of scores is brought
OTHER_UNIT = 5.0  # a range this many times the typical one is in another unit, such as counts among logits
MIN_SHARE = 1e-12  # of the top score, where the logarithm is taken
PRIOR = np.array([0.5, 0.35])


class ChanceModel(Settings):
    """The fitted model. With the defaults, which hold where there are no hits to fit on, the rank alone counts.

    Attributes:
        logarithm: Whether the scores are read by their logarithm.
        score_range: From the best score to the last, in a typical query.
        score: The weight of a candidate's gap to the best score.
        rank: The weight of minus the logarithm of its rank.
    """

    logarithm: bool = False
    score_range: PositiveFloat = 1.0
    score: NonNegativeFloat = 0.0
    rank: NonNegativeFloat = 0.7

    def log_chances(self, candidates: Candidates) -> np.ndarray:
        """For each candidate, the logarithm of its chance over that of its query's first."""
        gaps, depths = _features(candidates, self.logarithm, self.score_range)
        return self.score * gaps + self.rank * depths  # a matrix product's rounding would depend on the batch


def fit_chances(validation: Heldout) -> ChanceModel:
    """Fit the model on validation hits. Scores that are never negative are also tried by their logarithm."""
    movable = replace(validation, candidates=validation.candidates.unpinned())
    sample = movable.with_hits().thinned(MOST_QUERIES)
    candidates, fits = sample.candidates, []
    if not len(candidates):
        return ChanceModel()
    for logarithm in (False, True) if candidates.scores.min() >= 0 else (False,):
        ranges = -_gaps(candidates, logarithm)[candidates.ranked.offsets[1:] - 1]
        typical = float(np.median(ranges[ranges > 0])) if ranges.any() else 1.0
        features = _features(candidates, logarithm, typical)
        (score, rank), loss = fit_softmax(features, candidates.ranked, sample.hits, PRIOR, lowest=0)
        fitted = ChanceModel(logarithm=logarithm, score_range=typical, score=round(score, 4), rank=round(rank, 4))
        fits.append((loss, fitted))
    return min(fits, key=lambda fit: fit[0])[1]


def _gaps(candidates: Candidates, logarithm: bool) -> np.ndarray:
    """Each score less the best of its query."""
    ranked, scores = candidates.ranked, candidates.scores.astype(np.float64)
    best = scores[ranked.offsets[:-1].repeat(ranked.lengths)]
    if not logarithm:
        return scores / 2 - best / 2  # halved, so that the range of any finite scores is finite
    shares = np.divide(np.maximum(scores, 0), best, out=np.ones(len(scores)), where=best > 0)
    return np.log(np.maximum(shares, MIN_SHARE))


def _features(candidates: Candidates, logarithm: bool, typical_range: float) -> np.ndarray:
    ranked, gaps = candidates.ranked, _gaps(candidates, logarithm)
    ranges = -gaps[(ranked.offsets[1:] - 1).repeat(ranked.lengths)]
    units = np.where(ranges / OTHER_UNIT > typical_range, ranges, typical_range)
    return np.array([TYPICAL_RANGE * (gaps / units), -np.log1p(ranked.positions)])
