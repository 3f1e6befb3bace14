"""The interval of a saving, with the uncertainty of the footprints that it rests on."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from greentilt.data.log import Ragged
from greentilt.evaluation.footprint_errors import FootprintErrorModel

DRAWS = 2000
DRAWN_ITEMS = 1000  # the most uncertain ones; the others are pooled, so a draw's time does not grow with the catalog


def exposure(lists: Ragged, n_items: int) -> np.ndarray:
    """(items,) how often each item is shown. Every list has a weight of 1, which its items share."""
    lengths = lists.lengths
    return np.bincount(lists.items, weights=np.repeat(1 / np.maximum(lengths, 1), lengths), minlength=n_items)


def change_interval(
    before: np.ndarray, after: np.ndarray, footprints: pd.DataFrame, sampling_error: float, seed: int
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

    Returns:
        The interval's low and high end. A change of -0.3 is a saving of 30%.
    """
    errors = FootprintErrorModel.of(footprints)
    totals = _draw_totals(np.array([before, after]) * errors.kg, errors, np.random.default_rng(seed))
    noise = ndtri((np.arange(DRAWS) + 0.5) / DRAWS)  # evenly spaced, so exact footprints give the normal interval
    changes = totals[:, 1] / totals[:, 0] - 1 + sampling_error * noise
    low, high = np.quantile(changes, [0.025, 0.975], method="hazen")
    return max(float(low), -1.0), float(high)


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
