"""A Gaussian process on the library's error in log kg: what measured products have in common with an item.

The covariance is a sum of kernels, each with a fitted variance. A "slope" kernel makes the error grow with the
distance of the prior mean from `pivot`, the measured products' average. An "uncertain" kernel grows with the prior's
standard deviation. The default variances add up to about the library's own uncertainty.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from scipy.linalg import lapack

from greentilt.pcf.encoder import Vectors, unit_rows
from greentilt.pcf.footprints import Floats
from greentilt.pcf.learning.newton import minimise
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
JITTER = 1e-4  # a share added to each diagonal, so that kernels rounded to float32 stay positive definite
LOG_VARIANCE_RANGE = (-9.0, 4.0)


def _kernels(first: Products, second: Products, pivot: float) -> Iterator[np.ndarray]:
    """The kernels of `DEFAULT_VARIANCES` without the noises, each of shape (first, second), in float32 or bool."""
    slope = np.multiply.outer(first.prior_mean - pivot, second.prior_mean - pivot, dtype=np.float32)
    uncertainty = np.multiply.outer(first.prior_sd, second.prior_sd, dtype=np.float32)
    category, brand = same(first.category, second.category), same(first.brand, second.brand)
    meaning = _closeness(first.meaning, second.meaning, MEANING_REACH)
    spelling = _closeness(first.spelling, second.spelling, SPELLING_REACH)
    yield from (np.ones_like(slope), slope, category, category * slope, brand)
    yield same(first.product_type, second.product_type)
    yield from (meaning, uncertainty * meaning, category * meaning, brand * meaning, spelling, uncertainty * spelling)
    yield brand * _closeness(first.detail, second.detail, SPELLING_REACH) if brand.any() else brand


def _closeness(first: np.ndarray, second: np.ndarray, reach: float) -> Vectors:
    """A kernel that falls with the cosine distance between two sets of vectors."""
    first, second = (unit_rows(vectors.astype(np.float32)) for vectors in (first, second))  # float16 is not quite unit
    return np.exp((first @ second.T - 1) / reach)


def _diagonals(products: Products, pivot: float) -> Floats:
    """Each product's variance under each kernel and noise, (kernels and noises, products)."""
    diagonals = np.ones((len(DEFAULT_VARIANCES), len(products)))
    diagonals[["slope" in name for name in DEFAULT_VARIANCES]] = (products.prior_mean - pivot) ** 2
    diagonals[["uncertain" in name for name in DEFAULT_VARIANCES]] = products.prior_sd**2
    return diagonals * (1 + JITTER)


def _kernel_matrices(products: Products, pivot: float) -> Vectors:
    """Each kernel and noise among n products, (kernels and noises, n, n).

    A product shares even an unknown brand or type with itself, so the diagonals are set apart.
    """
    n = len(products)
    matrices = np.zeros((len(DEFAULT_VARIANCES), n, n), np.float32)
    for matrix, kernel in zip(matrices, _kernels(products, products, pivot), strict=False):
        matrix[:] = kernel
    matrices[:, range(n), range(n)] = _diagonals(products, pivot)
    return matrices


def _inverse(covariance: np.ndarray) -> tuple[np.ndarray, float]:
    """The inverse and the log determinant of a positive definite matrix, in its own precision."""
    factorise, invert = lapack.get_lapack_funcs(("potrf", "potri"), (covariance,))
    factor, failure = factorise(covariance.T, lower=True)  # the transpose is in LAPACK's order already
    if failure:
        raise np.linalg.LinAlgError("The covariance of the measured products is not positive definite.")
    log_determinant = 2 * float(np.log(factor.diagonal(), dtype=float).sum())
    lower = invert(factor, lower=True, overwrite_c=True)[0]
    inverse = lower.T + lower
    np.fill_diagonal(inverse, lower.diagonal())
    return inverse, log_determinant


def negative_log_evidence(log_variances: Floats, matrices: Vectors, residual: Floats) -> tuple[float, Floats, Floats]:
    """Minus the log of marginal likelihood times prior, up to a constant, with its gradient and curvature.

    The curvature is the average information of Gilmour, Thompson and Cullis (1995), which needs no matrix product.

    Args:
        log_variances: The point, with one entry for each of `DEFAULT_VARIANCES`.
        matrices: The kernels and noises among n products, (kernels and noises, n, n).
        residual: Their measured log kg minus their prior mean, (n,).
    """
    variances = np.exp(log_variances)
    precision, log_determinant = _inverse(np.tensordot(variances.astype(np.float32), matrices, 1))
    weights = precision @ residual
    z_scores = (log_variances - DEFAULT_LOG_VARIANCES) / PARAMETER_SD
    value = (residual @ weights + log_determinant + z_scores @ z_scores) / 2
    traces = variances * np.tensordot(matrices, precision, 2)
    explained = variances[:, None] * (matrices @ weights.astype(np.float32))
    gradient = (traces - explained @ weights) / 2 + z_scores / PARAMETER_SD
    return float(value), gradient, explained @ precision @ explained.T / 2 + np.eye(len(variances)) / PARAMETER_SD**2


def fit_variances(measured: Measured) -> Floats:
    """The most probable value of each of `DEFAULT_VARIANCES`, given a sample of the measured products."""
    sample = measured.take(sample_rows(len(measured), MAX_FIT_ROWS))
    matrices, residual = _kernel_matrices(sample, measured.prior_mean.mean()), sample.log_kg - sample.prior_mean
    # The evidence has several peaks. A start in which the kernels, not the noise, explain the errors finds the best.
    stated = np.exp(DEFAULT_LOG_VARIANCES) @ matrices.diagonal(axis1=1, axis2=2).mean(axis=1)
    is_kernel = np.array(["noise" not in name for name in DEFAULT_VARIANCES])
    start = DEFAULT_LOG_VARIANCES + is_kernel * np.log(np.clip((residual**2).mean() / stated, 1, 100))
    objective = partial(negative_log_evidence, matrices=matrices, residual=residual)
    return np.exp(minimise(objective, start, *LOG_VARIANCE_RANGE, max_step=2))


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
        total = np.zeros((len(query), len(self._measured)), np.float32)
        kernels = _kernels(query, self._measured, self._pivot)
        for variance, kernel in zip(self._variances.astype(np.float32), kernels, strict=False):
            total += variance * kernel
        return total.astype(float)

    def predict(self, query: Products, left_out: LeftOut | None = None) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of each query's log kg, without the products that `left_out` hides."""
        return next(self.predict_each(query, [left_out]))

    def predict_each(self, query: Products, cases: Sequence[LeftOut | None]) -> Iterator[tuple[Floats, Floats]]:
        """As `predict`, for several ways of hiding products, which share most of the work."""
        covariance = self._covariance(query)
        influence = covariance @ self._precision
        mean = query.prior_mean + covariance @ self._weights
        variance = self._variances @ _diagonals(query, self._pivot) - np.vecdot(influence, covariance)
        for left_out in cases:
            shift, added_variance = (0.0, 0.0) if left_out is None else self._hide(influence, left_out)
            yield mean - shift, np.sqrt(np.maximum(variance + added_variance, 1e-4))

    def _hide(self, influence: Floats, left_out: LeftOut) -> tuple[Floats, Floats]:
        """What the hidden products add to each query's mean, and what they take from its variance.

        Leaving a group G out needs no refit: with precision P, the rest's is P - P[:, G] P[G, G]^-1 P[G, :].
        """
        is_hidden = left_out.query[:, None] == left_out.measured[self._rows]
        hidden_influence = influence * is_hidden
        solved = hidden_influence / self._precision.diagonal()  # right for a group of one
        for group in np.unique(left_out.query[is_hidden.sum(axis=1) > 1]):
            queries = np.flatnonzero(left_out.query == group)[:, None]
            hidden = np.flatnonzero(is_hidden[queries[0, 0]])
            block = self._precision[hidden[:, None], hidden]
            solved[queries, hidden] = np.linalg.solve(block, influence[queries, hidden].T).T
        return solved @ self._weights, np.vecdot(solved, hidden_influence)
