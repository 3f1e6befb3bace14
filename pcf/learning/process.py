"""A Gaussian process on the library's error in log kg: what measured products have in common with an item."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack
from scipy.optimize import minimize

from greentilt.pcf.footprints import Floats
from greentilt.pcf.learning.products import LeftOut, Products, evenly_sampled, same

MAX_FIT_ROWS = 900
MAX_ROWS = 2000  # beyond this a sample sets the trend, and `trust` still sees every row

# Variances before any measurement, in the order of `_kernels`. They add up to about the library's own doubt.
SHARED_VARIANCES = {
    "level": 0.03,
    "slope": 0.003,
    "category": 0.02,
    "category slope": 0.002,
    "brand": 0.02,
    "type": 0.06,
    "meaning": 0.03,
    "doubted meaning": 0.1,
    "meaning in category": 0.02,
    "meaning in brand": 0.02,
    "spelling": 0.03,
    "doubted spelling": 0.3,
    "detail in brand": 0.02,
}
NOISE_VARIANCES = {"noise": 0.02, "doubted noise": 0.1}
DEFAULT_LOG_VARIANCES = np.log([*SHARED_VARIANCES.values(), *NOISE_VARIANCES.values()])
PRIOR_SD = 1.5  # of each log variance
MEANING_REACH, SPELLING_REACH = 0.6, 0.3  # the cosine distance at which a correlation falls to 1/e


def _kernels(first: Products, second: Products, pivot: float) -> Iterator[np.ndarray]:
    """Positive semi-definite matrices, (first, second). A "doubted" one grows with the library's spread."""
    slope = np.outer(first.centre - pivot, second.centre - pivot)
    doubt = np.outer(first.spread, second.spread)
    category, brand = same(first.category, second.category), same(first.brand, second.brand)
    meaning = _closeness(first.meaning, second.meaning, MEANING_REACH)
    spelling = _closeness(first.spelling, second.spelling, SPELLING_REACH)
    yield from (np.ones_like(slope), slope, category, category * slope, brand)
    yield same(first.product_type, second.product_type)
    yield from (meaning, doubt * meaning, category * meaning, brand * meaning, spelling, doubt * spelling)
    yield brand * _closeness(first.detail, second.detail, SPELLING_REACH) if brand.any() else brand


def _closeness(first: np.ndarray, second: np.ndarray, reach: float) -> Floats:
    """Lengths are reset in float64: a cosine rounded above 1 would make the kernel indefinite."""
    first, second = (
        side / np.maximum(np.linalg.norm(side, axis=1, keepdims=True), 1e-12)
        for side in (first.astype(float), second.astype(float))
    )
    return np.exp((first @ second.T - 1) / reach)


def _diagonals(products: Products, pivot: float) -> Floats:
    """Each product's variance under each kernel and noise, (kernels + 2, products)."""
    one, slope, doubt = np.ones(len(products)), (products.centre - pivot) ** 2, products.spread**2
    return np.array([one, slope, one, slope, one, one, one, doubt, one, one, one, doubt, one, one, doubt])


def _own_parts(products: Products, pivot: float) -> Floats:
    """Every kernel among the products, (kernels, n, n). An unknown brand or type is a product's own."""
    parts = np.array([*_kernels(products, products, pivot), *np.zeros((2, len(products), len(products)))])
    each = np.arange(len(products))
    parts[:, each, each] = _diagonals(products, pivot)
    return parts


def _inverse(covariance: Floats) -> tuple[Floats, float]:
    """The inverse and the log determinant."""
    factor, _ = cho_factor(covariance, lower=True)
    lower = np.tril(lapack.dpotri(factor, lower=True)[0])
    return lower + np.tril(lower, -1).T, 2 * float(np.log(factor.diagonal()).sum())


def negative_log_evidence(log_variances: Floats, parts: Floats, residual: Floats) -> tuple[float, Floats]:
    """Minus the log of marginal likelihood times prior, up to a constant, and its gradient."""
    variances = np.exp(log_variances)
    precision, log_determinant = _inverse(np.tensordot(variances, parts, 1))
    weights = precision @ residual
    surprise = (log_variances - DEFAULT_LOG_VARIANCES) / PRIOR_SD
    value = (residual @ weights + log_determinant + surprise @ surprise) / 2
    gradient = variances * np.tensordot(parts, precision - np.outer(weights, weights), 2) / 2
    return float(value), gradient + surprise / PRIOR_SD


def fit_variances(measured: Products, log_kg: Floats) -> Floats:
    """The most probable variance of each kernel and noise."""
    rows = evenly_sampled(len(measured), MAX_FIT_ROWS)
    sample = measured.take(rows)
    fitted = minimize(
        negative_log_evidence,
        DEFAULT_LOG_VARIANCES,
        args=(_own_parts(sample, float(measured.centre.mean())), log_kg[rows] - sample.centre),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-9, 4)] * len(DEFAULT_LOG_VARIANCES),
        options={"maxiter": 40, "ftol": 1e-6},
    )
    return np.exp(fitted.x)


class ResidualProcess:
    """The process, conditioned on measured products."""

    def __init__(self, measured: Products, log_kg: Floats, variances: Floats) -> None:
        self._rows = evenly_sampled(len(measured), MAX_ROWS)
        self._measured = measured.take(self._rows)
        self._variances = variances
        self._pivot = float(measured.centre.mean())
        covariance = self._covariance(self._measured)
        np.fill_diagonal(covariance, variances @ _diagonals(self._measured, self._pivot))
        self._precision, _ = _inverse(covariance)
        self._weights = self._precision @ (log_kg[self._rows] - self._measured.centre)

    def _covariance(self, query: Products) -> Floats:
        total = np.zeros((len(query), len(self._measured)))
        for variance, kernel in zip(self._variances, _kernels(query, self._measured, self._pivot), strict=False):
            total += variance * kernel
        return total

    def predict(self, query: Products, left_out: LeftOut | None = None) -> tuple[Floats, Floats]:
        """The mean and deviation of each query's log kg.

        Leaving a group G out needs no refit: with precision P, the rest's is P - P[:, G] P[G, G]^-1 P[G, :].
        """
        covariance = self._covariance(query)
        influence = covariance @ self._precision
        mean = query.centre + covariance @ self._weights
        variance = self._variances @ _diagonals(query, self._pivot) - (influence * covariance).sum(axis=1)
        if left_out is not None:
            measured_groups = left_out.measured[self._rows]
            for group in np.intersect1d(left_out.query, measured_groups):
                asking, hidden = np.flatnonzero(left_out.query == group), np.flatnonzero(measured_groups == group)
                through = influence[np.ix_(asking, hidden)]
                solved = cho_solve(cho_factor(self._precision[np.ix_(hidden, hidden)]), through.T).T
                mean[asking] -= solved @ self._weights[hidden]
                variance[asking] += (solved * through).sum(axis=1)
        return mean, np.sqrt(np.maximum(variance, 1e-4))
