"""What the errors on measured products, each estimated without itself, say about means and shared errors."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from greentilt.pcf.footprints import Floats
from greentilt.pcf.learning.products import MAX_PRIOR_SD, UNKNOWN, Codes

COEFFICIENT_SD = 0.5  # before any measurement
PRIOR_ROWS = 10  # imagined products that scatter as their intervals say, so that a few lucky real ones prove nothing
MAX_LOG_FACTOR = 2.0
MAX_Z_SCORE = 3.0  # a product in another unit says little about its type
SHARES = np.linspace(0.01, 0.99, 50)


class MeanCorrection:
    """Corrects means that were fitted in log kg. They need not be right in kg, and are often too extreme.

    The factor on a mean is exp(sd^2 * (a + b * log mean)), so a near-duplicate of a measured product stays put.
    a and b maximise a quasi-likelihood with a variance of mean^1.5: a saving is a sum of kg, in which heavy items
    count more, but a few of them must not decide.

    Args:
        expected: The estimated mean of each measured product, in kg.
        sd: The standard deviation of each estimate, in log kg.
        kg: The measured footprints.
    """

    def __init__(self, expected: Floats, sd: Floats, kg: Floats) -> None:
        self._pivot, self._max_sd = np.log(expected).mean(), min(sd.max(), MAX_PRIOR_SD)
        features, ratio, weight = self._features(expected, sd), kg / expected, np.sqrt(expected)
        weight /= weight.mean()
        stated_dispersion = np.expm1(features[:, 0]).mean()
        weight /= (weight**2 @ (ratio - 1) ** 2 + PRIOR_ROWS * stated_dispersion) / (len(kg) + PRIOR_ROWS)

        def loss(coefficients: Floats) -> tuple[float, Floats]:
            shift = features @ coefficients
            value = weight @ (np.exp(shift) - ratio * shift) + coefficients @ coefficients / COEFFICIENT_SD**2 / 2
            return float(value), weight * (np.exp(shift) - ratio) @ features + coefficients / COEFFICIENT_SD**2

        self._coefficients = minimize(loss, np.zeros(2), jac=True, method="L-BFGS-B", bounds=[(-2, 2)] * 2).x

    def _features(self, expected: Floats, sd: Floats) -> Floats:
        variance = np.minimum(sd, self._max_sd) ** 2
        return np.column_stack([variance, variance * (np.log(expected) - self._pivot)])

    def factor(self, expected: Floats, sd: Floats) -> Floats:
        """What to multiply each of these means by."""
        return np.exp(np.clip(self._features(expected, sd) @ self._coefficients, -MAX_LOG_FACTOR, MAX_LOG_FACTOR))


def share_within_types(errors: Floats, types: Codes) -> float:
    """The correlation between the errors of two products of one type.

    The result is a posterior mean over `SHARES` from a flat prior, so it is 0.5 where no two products share a type.
    The likelihood uses the two eigenvalues of a type's correlation matrix, one along its mean and one across it.

    Args:
        errors: Each product's error, on any common scale.
        types: Each product's type. Those that are `UNKNOWN` are left out.
    """
    known = types != UNKNOWN
    scores = _z_scores(np.clip(_z_scores(errors), -MAX_Z_SCORE, MAX_Z_SCORE))[known]
    _, group, count = np.unique(types[known], return_inverse=True, return_counts=True)
    between = np.bincount(group, scores) ** 2 / count
    within = np.bincount(group, scores**2) - between
    along, across = 1 + (count - 1) * SHARES[:, None], 1 - SHARES[:, None]
    deviance = (between / along + within / across + np.log(along) + (count - 1) * np.log(across)).sum(axis=1)
    return float(softmax(-deviance / 2) @ SHARES)


def _z_scores(values: Floats) -> Floats:
    return (values - values.mean()) / (values.std() or 1)
