"""A Gaussian process on the library's error in log kg: what measured products have in common with an item.

The covariance is a sum of kernels, each with a fitted variance. A "slope" kernel makes the error grow with the
distance of the prior mean from `pivot`, the measured products' average. An "uncertain" kernel grows with the prior's
standard deviation. The default variances add up to about the library's own uncertainty.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack
from scipy.optimize import minimize

from greentilt.pcf.footprints import Floats
from greentilt.pcf.learning.products import LeftOut, Measured, Products, same, sample_rows

MAX_FIT_ROWS = 900
MAX_ROWS = 2000  # beyond this a sample sets the trend, and `trust` still sees every row
DEFAULT_VARIANCES = {  # in the order of `_kernels`, followed by two kinds of noise
    "level": 0.03,
    "slope": 0.003,
    "category": 0.02,
    "category slope": 0.002,
    "brand": 0.02,
    "type": 0.06,
    "meaning": 0.03,
    "uncertain meaning": 0.1,
    "meaning in category": 0.02,
    "meaning in brand": 0.02,
    "spelling": 0.03,
    "uncertain spelling": 0.3,
    "detail in brand": 0.02,
    "noise": 0.02,
    "uncertain noise": 0.1,
}
DEFAULT_LOG_VARIANCES = np.log(list(DEFAULT_VARIANCES.values()))
PARAMETER_SD = 1.5  # of each log variance around its default
MEANING_REACH, SPELLING_REACH = 0.6, 0.3  # the cosine distance at which a correlation falls to 1/e


def _kernels(first: Products, second: Products, pivot: float) -> Iterator[np.ndarray]:
    """The kernels of `DEFAULT_VARIANCES` without the noises, each of shape (first, second)."""
    slope = np.outer(first.prior_mean - pivot, second.prior_mean - pivot)
    uncertainty = np.outer(first.prior_sd, second.prior_sd)
    category, brand = same(first.category, second.category), same(first.brand, second.brand)
    meaning = _closeness(first.meaning, second.meaning, MEANING_REACH)
    spelling = _closeness(first.spelling, second.spelling, SPELLING_REACH)
    yield from (np.ones_like(slope), slope, category, category * slope, brand)
    yield same(first.product_type, second.product_type)
    yield from (meaning, uncertainty * meaning, category * meaning, brand * meaning, spelling, uncertainty * spelling)
    yield brand * _closeness(first.detail, second.detail, SPELLING_REACH) if brand.any() else brand


def _closeness(first: np.ndarray, second: np.ndarray, reach: float) -> Floats:
    """A kernel that falls with the cosine distance between two sets of vectors."""
    return np.exp((_exact_unit_rows(first) @ _exact_unit_rows(second).T - 1) / reach)


def _exact_unit_rows(vectors: np.ndarray) -> Floats:
    """Rows of length 1 in float64. A cosine that was rounded to above 1 would make a kernel indefinite."""
    vectors = vectors.astype(float)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def _diagonals(products: Products, pivot: float) -> Floats:
    """Each product's variance under each kernel and noise, (kernels and noises, products)."""
    diagonals = np.ones((len(DEFAULT_VARIANCES), len(products)))
    diagonals[["slope" in name for name in DEFAULT_VARIANCES]] = (products.prior_mean - pivot) ** 2
    diagonals[["uncertain" in name for name in DEFAULT_VARIANCES]] = products.prior_sd**2
    return diagonals


def _kernel_matrices(products: Products, pivot: float) -> Floats:
    """Each kernel and noise among n products, (kernels and noises, n, n).

    A product shares even an unknown brand or type with itself, so the diagonals are set apart.
    """
    n = len(products)
    matrices = np.array([*_kernels(products, products, pivot), *np.zeros((2, n, n))])
    matrices[:, range(n), range(n)] = _diagonals(products, pivot)
    return matrices


def _inverse(covariance: Floats) -> tuple[Floats, float]:
    """The inverse and the log determinant of a positive definite matrix."""
    factor, _ = cho_factor(covariance, lower=True)
    lower = np.tril(lapack.dpotri(factor, lower=True)[0])
    return lower + np.tril(lower, -1).T, 2 * float(np.log(factor.diagonal()).sum())


def negative_log_evidence(log_variances: Floats, matrices: Floats, residual: Floats) -> tuple[float, Floats]:
    """Minus the log of marginal likelihood times prior, up to a constant, and its gradient.

    Args:
        log_variances: The point, with one entry for each of `DEFAULT_VARIANCES`.
        matrices: The kernels and noises among n products, (kernels and noises, n, n).
        residual: Their measured log kg minus their prior mean, (n,).
    """
    variances = np.exp(log_variances)
    precision, log_determinant = _inverse(np.tensordot(variances, matrices, 1))
    weights = precision @ residual
    z_scores = (log_variances - DEFAULT_LOG_VARIANCES) / PARAMETER_SD
    value = (residual @ weights + log_determinant + z_scores @ z_scores) / 2
    gradient = variances * np.tensordot(matrices, precision - np.outer(weights, weights), 2) / 2
    return float(value), gradient + z_scores / PARAMETER_SD


def fit_variances(measured: Measured) -> Floats:
    """The most probable value of each of `DEFAULT_VARIANCES`, given a sample of the measured products."""
    sample = measured.take(sample_rows(len(measured), MAX_FIT_ROWS))
    fitted = minimize(
        negative_log_evidence,
        DEFAULT_LOG_VARIANCES,
        args=(_kernel_matrices(sample, measured.prior_mean.mean()), sample.log_kg - sample.prior_mean),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-9, 4)] * len(DEFAULT_LOG_VARIANCES),
        options={"maxiter": 40, "ftol": 1e-6},
    )
    return np.exp(fitted.x)


class ResidualProcess:
    """The process with the variances of `fit_variances`, conditioned on at most `MAX_ROWS` measured products."""

    def __init__(self, measured: Measured, variances: Floats) -> None:
        self._rows = sample_rows(len(measured), MAX_ROWS)
        self._measured = measured.take(self._rows)
        self._variances = variances
        self._pivot = measured.prior_mean.mean()
        covariance = self._covariance(self._measured)
        np.fill_diagonal(covariance, variances @ _diagonals(self._measured, self._pivot))
        self._precision, _ = _inverse(covariance)
        self._weights = self._precision @ (self._measured.log_kg - self._measured.prior_mean)

    def _covariance(self, query: Products) -> Floats:
        total = np.zeros((len(query), len(self._measured)))
        for variance, kernel in zip(self._variances, _kernels(query, self._measured, self._pivot), strict=False):
            total += variance * kernel
        return total

    def predict(self, query: Products, left_out: LeftOut | None = None) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of each query's log kg, without the products that `left_out` hides.

        Leaving a group G out needs no refit: with precision P, the rest's is P - P[:, G] P[G, G]^-1 P[G, :].
        """
        covariance = self._covariance(query)
        influence = covariance @ self._precision
        mean = query.prior_mean + covariance @ self._weights
        variance = self._variances @ _diagonals(query, self._pivot) - (influence * covariance).sum(axis=1)
        if left_out is not None:
            measured_groups = left_out.measured[self._rows]
            for group in np.intersect1d(left_out.query, measured_groups):
                queries, hidden = left_out.query == group, measured_groups == group
                hidden_influence = influence[np.ix_(queries, hidden)]
                solved = cho_solve(cho_factor(self._precision[np.ix_(hidden, hidden)]), hidden_influence.T).T
                mean[queries] -= solved @ self._weights[hidden]
                variance[queries] += (solved * hidden_influence).sum(axis=1)
        return mean, np.sqrt(np.maximum(variance, 1e-4))
