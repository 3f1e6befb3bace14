"""The interval of a saving, with the doubt of the footprints that it rests on."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from greentilt.data.log import Ragged
from greentilt.evaluation.footprint_errors import FootprintErrorModel

DRAWS = 2000
DRAWN_ITEMS = 1000  # the most doubtful; the others are pooled, so that a draw's cost does not grow with the catalog


def exposure(lists: Ragged, n_items: int) -> np.ndarray:
    """(items,) how often each is shown, with every list weighing 1."""
    lengths = lists.lengths
    return np.bincount(lists.items, weights=np.repeat(1 / np.maximum(lengths, 1), lengths), minlength=n_items)


def change_interval(
    before: np.ndarray, after: np.ndarray, footprints: pd.DataFrame, sampling_error: float, seed: int
) -> tuple[float, float]:
    """A 95% interval for the relative change in kg between two exposures.

    Each draw gives every item a log-normal footprint with its mean and its 80% interval's width. One draw holds
    for all users, so these errors do not average away as the users' sampling error does.
    """
    doubt = FootprintErrorModel.of(footprints)
    totals = _draw_totals(np.array([before, after]) * doubt.kg, doubt, np.random.default_rng(seed))
    # Evenly spaced quantiles, so that measured footprints give the plain normal interval.
    noise = ndtri((np.arange(DRAWS) + 0.5) / DRAWS)
    changes = totals[:, 1] / totals[:, 0] - 1 + sampling_error * noise
    low, high = np.quantile(changes, [0.025, 0.975], method="hazen")
    return max(float(low), -1.0), float(high)


def _draw_totals(kg: np.ndarray, doubt: FootprintErrorModel, random: np.random.Generator) -> np.ndarray:
    """(draws, 2) sums of `kg` (2, items), the expected kg shown before and after.

    The pooled items of a type move together, by their mean response to each shared error. Their own errors are
    two log-normal factors, with the covariance that those errors give the two sums.
    """
    variance = kg.sum(axis=0) ** 2 * np.expm1(doubt.typed**2 + doubt.own**2)
    drawn = np.argsort(-variance, kind="stable")[:DRAWN_ITEMS]
    shared = np.vstack([doubt.typed, doubt.common])
    types, drawn_kg, drawn_errors = doubt.types[drawn], kg[:, drawn], np.vstack([doubt.own[drawn], shared[:, drawn]])
    pooled = kg.copy()
    pooled[:, drawn] = 0
    type_kg = np.array([doubt.by_type(side) for side in pooled])
    type_errors = _ratio(np.array([[doubt.by_type(side * each) for side in pooled] for each in shared]), type_kg)
    shares = _ratio(pooled, pooled.sum(axis=1, keepdims=True))
    covariance = np.log1p((shares * np.exp(doubt.typed**2) * np.expm1(doubt.own**2)) @ shares.T)
    factors = np.exp(random.multivariate_normal(-covariance.diagonal() / 2, covariance, DRAWS, check_valid="ignore"))
    totals = np.empty((DRAWS, 2))
    for draw, factor in enumerate(factors):
        of_items, of_types, common = (random.standard_normal(size) for size in (len(drawn), type_kg.shape[1], 2))
        totals[draw] = drawn_kg @ _off_by(drawn_errors, [of_items, of_types[types], *common])
        totals[draw] += factor * (type_kg * _off_by(type_errors, [of_types, *common])).sum(axis=1)
    return totals


def _off_by(deviations: np.ndarray, normals: list[np.ndarray]) -> np.ndarray:
    """A log-normal factor with mean 1, from several independent errors."""
    return np.exp(sum(sd * (normal - sd / 2) for sd, normal in zip(deviations, normals, strict=True)))


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, 1)
