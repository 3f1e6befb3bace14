"""What the errors on measured products, each estimated without itself, say about means and shared errors."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from greentilt.pcf.footprints import Floats
from greentilt.pcf.learning.products import MAX_SPREAD, UNKNOWN, Codes

TILT_SD = 0.5  # before any measurement
PRIOR_ROWS = 10  # that scatter as their intervals say, so that a few lucky ones prove nothing
MAX_LOG_FACTOR = 2.0
MAX_SCORE = 3.0  # in deviations; a product in another unit says little about its type
SHARES = np.linspace(0.01, 0.99, 50)


class MeanCorrection:
    """A mean that is fitted in log kg need not be right in kg, and its extremes are usually too extreme.

    The factor on a mean is exp(spread^2 * (a + b * log mean)), so a near-duplicate of a measured product stays put.
    a and b maximise a quasi-likelihood with a variance of mean^1.5: a saving is a sum of kg, in which heavy items
    count more, but a few of them must not decide.
    """

    def __init__(self, expected: Floats, spread: Floats, kg: Floats) -> None:
        self._pivot = np.log(expected).mean()
        features, ratio, weight = self._features(expected, spread), kg / expected, np.sqrt(expected)
        weight /= weight.mean()
        stated = np.expm1(features[:, 0]).mean()
        weight /= (weight**2 @ (ratio - 1) ** 2 + PRIOR_ROWS * stated) / (len(kg) + PRIOR_ROWS)

        def loss(tilt: Floats) -> tuple[float, Floats]:
            shift = features @ tilt
            value = weight @ (np.exp(shift) - ratio * shift) + tilt @ tilt / TILT_SD**2 / 2
            return float(value), weight * (np.exp(shift) - ratio) @ features + tilt / TILT_SD**2

        self._tilt = minimize(loss, np.zeros(2), jac=True, method="L-BFGS-B", bounds=[(-2, 2)] * 2).x

    def _features(self, expected: Floats, spread: Floats) -> Floats:
        variance = np.minimum(spread, MAX_SPREAD) ** 2
        return np.column_stack([variance, variance * (np.log(expected) - self._pivot)])

    def factor(self, expected: Floats, spread: Floats) -> Floats:
        return np.exp(np.clip(self._features(expected, spread) @ self._tilt, -MAX_LOG_FACTOR, MAX_LOG_FACTOR))


def share_within_types(errors: Floats, types: Codes) -> float:
    """The correlation of two errors of one type: its posterior mean, from a flat prior. Without pairs that is 0.5."""
    scores = _standard(np.clip(_standard(errors), -MAX_SCORE, MAX_SCORE))[types != UNKNOWN]
    _, group, count = np.unique(types[types != UNKNOWN], return_inverse=True, return_counts=True)
    between = np.bincount(group, scores) ** 2 / count
    within = np.bincount(group, scores**2) - between
    # The eigenvalues of a type's correlation matrix: along its mean, and across it.
    along, across = 1 + (count - 1) * SHARES[:, None], 1 - SHARES[:, None]
    deviance = (between / along + within / across + np.log(along) + (count - 1) * np.log(across)).sum(axis=1)
    return float(softmax(-deviance / 2) @ SHARES)


def _standard(values: Floats) -> Floats:
    return (values - values.mean()) / (values.std() or 1)
