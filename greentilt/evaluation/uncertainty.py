"""The interval of a saving, with the uncertainty of the footprints that it rests on."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import ndtri

from greentilt.data.log import Ragged
from greentilt.evaluation.footprint_errors import FootprintErrorModel

DRAWS = 2000
SWEEP_DRAWS, ITEMS_AT_ONCE = 1000, 256
DRAWN_ITEMS = 1000  # the most uncertain ones; the others are pooled, so a draw's time does not grow with the catalog


def exposure(lists: Ragged, n_items: int) -> np.ndarray:
    """(items,) how often each item is shown. Every list has a weight of 1, which its items share."""
    lengths = lists.lengths
    return np.bincount(lists.items, weights=np.repeat(1 / np.maximum(lengths, 1), lengths), minlength=n_items)


def change_interval(
    before: np.ndarray,
    after: np.ndarray,
    footprints: pd.DataFrame,
    sampling_error: float,
    seed: int,
    rest: ArrayLike = 0,
) -> tuple[float, float]:
    """A 95% interval for the relative change in kg between two exposures.

    Each draw gives every item a log-normal footprint with its mean and its 80% interval's width. One draw holds
    for all users, so these errors do not average away as the users' sampling error does.

    Args:
        before: (items,) the `exposure` of the baseline's lists.
        after: (items,) that of the method's lists.
        footprints: A footprints table, in the same order.
        sampling_error: The standard error of the change over users.
        seed: Fixes the draws.
        rest: For the change in a combined score, its other parts before and after, as so many kg.

    Returns:
        The interval's low and high end. A change of -0.3 is a saving of 30%.
    """
    errors = FootprintErrorModel.of(footprints)
    totals = _draw_totals(np.array([before, after]) * errors.kg, errors, np.random.default_rng(seed))
    totals += rest
    low, high = interval_of_draws(totals[None, :, 1] / totals[:, 0] - 1, np.array([sampling_error]))
    return max(float(low[0]), -1.0), float(high[0])


def interval_of_draws(changes: np.ndarray, sampling_errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ends of the 95% interval of each row of (points, draws) changes, with its (points,) sampling error added."""
    draws = changes.shape[1]
    noise = ndtri((np.arange(draws) + 0.5) / draws)  # evenly spaced, so exact footprints give the normal interval
    ordered, tail = np.sort(changes + sampling_errors[:, None] * noise, axis=1), draws // 40
    return ordered[:, tail - 1 : tail + 1].mean(axis=1), ordered[:, -tail - 1 : draws - tail + 1].mean(axis=1)


def draw_kg_errors(weights: sparse.csr_array, errors: FootprintErrorModel) -> np.ndarray:
    """(rows, draws) how far each row's weighted sum of footprints is from its expected value.

    The (rows, items) weights are those of hits, so few items have any, and each of those is drawn on its own.
    """
    random, totals = np.random.default_rng(0), np.zeros((weights.shape[0], SWEEP_DRAWS))
    deviations = np.vstack([errors.own_sd, errors.type_sd, errors.common_sd]).astype(np.float32)
    by_item = weights.tocsc()
    drawn = np.flatnonzero((np.diff(by_item.indptr) > 0) & deviations.any(axis=0))
    distinct_types, types = np.unique(errors.types[drawn], return_inverse=True)

    def normals(count: int) -> np.ndarray:
        return random.standard_normal((count, SWEEP_DRAWS), np.float32)

    common_z, type_z = normals(2), normals(len(distinct_types))
    for first in range(0, len(drawn), ITEMS_AT_ONCE):
        items, of_types = drawn[first : first + ITEMS_AT_ONCE], types[first : first + ITEMS_AT_ONCE]
        factors = _error_factor(deviations[:, items, None], [normals(len(items)), type_z[of_types], *common_z])
        totals += by_item[:, items] @ (errors.kg[items, None] * (factors - 1))
    return totals


def _draw_totals(kg: np.ndarray, errors: FootprintErrorModel, random: np.random.Generator) -> np.ndarray:
    """(draws, 2) the total kg before and after in each draw, from the (2, items) expected `kg` that is shown.

    The pooled items of a type move together, by their mean response to each shared error. Their own errors are
    two log-normal factors, with the covariance that those errors give the two sums.
    """
    variance = kg.sum(axis=0) ** 2 * np.expm1(errors.type_sd**2 + errors.own_sd**2)
    drawn = np.argsort(-variance, kind="stable")[:DRAWN_ITEMS]
    shared_sds = np.vstack([errors.type_sd, errors.common_sd])
    types, drawn_kg = errors.types[drawn], kg[:, drawn]
    drawn_sds = np.vstack([errors.own_sd[drawn], shared_sds[:, drawn]])
    pooled = kg.copy()
    pooled[:, drawn] = 0
    type_kg = np.array([errors.sum_by_type(side) for side in pooled])
    type_sds = _ratio(np.array([[errors.sum_by_type(side * each) for side in pooled] for each in shared_sds]), type_kg)
    shares = _ratio(pooled, pooled.sum(axis=1, keepdims=True))
    covariance = np.log1p((shares * np.exp(errors.type_sd**2) * np.expm1(errors.own_sd**2)) @ shares.T)
    factors = np.exp(random.multivariate_normal(-covariance.diagonal() / 2, covariance, DRAWS, check_valid="ignore"))
    totals = np.empty((DRAWS, 2))
    for draw, factor in enumerate(factors):
        item_z, type_z, common_z = (random.standard_normal(size) for size in (len(drawn), type_kg.shape[1], 2))
        totals[draw] = drawn_kg @ _error_factor(drawn_sds, [item_z, type_z[types], *common_z])
        totals[draw] += factor * (type_kg * _error_factor(type_sds, [type_z, *common_z])).sum(axis=1)
    return totals


def _error_factor(deviations: np.ndarray, normals: list[np.ndarray]) -> np.ndarray:
    """A log-normal factor with mean 1, from several independent errors."""
    return np.exp(sum(sd * (normal - sd / 2) for sd, normal in zip(deviations, normals, strict=True)))


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Where the whole is 0, so is the part, and so is the result."""
    return part / np.where(whole > 0, whole, 1)
