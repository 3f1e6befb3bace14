"""The interval of a saving, with the doubt of the footprints that it rests on."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from greentilt_core.intervals import Z_80
from greentilt_core.log import Ragged

DRAWS = 1000
SHARED_VARIANCE = 0.5  # assumed: the part of an estimate's error that its whole product type has in common
WIDEST = 1e6  # keeps an interval that starts at 0 finite in log scale


def exposure(lists: Ragged, n_items: int) -> np.ndarray:
    """(items,) how often each is shown, with every list weighing 1."""
    return np.bincount(lists.items, weights=1 / lists.lengths[lists.rows], minlength=n_items)


def change_interval(
    before: np.ndarray, after: np.ndarray, footprints: pd.DataFrame, sampling_error: float, seed: int
) -> tuple[float, float]:
    """A 95% interval for the relative change in kg between two exposures.

    Each draw gives every item a log-normal footprint with its mean and its 80% interval's width. One draw holds
    for all users, so these errors do not average away as the users' sampling error does.
    """
    shown = (before > 0) | (after > 0)
    footprints, before, after = footprints[shown], before[shown], after[shown]
    kg = footprints["kg_expected"].to_numpy()
    width = footprints["kg_high"] / footprints["kg_low"]
    sigma = np.log(width.fillna(1).clip(1, WIDEST).to_numpy()) / (2 * Z_80)
    types, names = footprints["product_type"].where(footprints["product_type"] != "").factorize()
    shared = np.where(types < 0, 0, SHARED_VARIANCE)
    random = np.random.default_rng(seed)
    changes = np.empty(DRAWS)
    for draw in range(DRAWS):
        common, own = random.standard_normal(len(names) + 1)[types], random.standard_normal(len(kg))
        drawn = kg * np.exp(sigma * (np.sqrt(shared) * common + np.sqrt(1 - shared) * own) - sigma**2 / 2)
        changes[draw] = (after @ drawn) / (before @ drawn) - 1
    # Evenly spaced quantiles, so that measured footprints give the plain normal interval.
    noise = np.array([NormalDist().inv_cdf((draw + 0.5) / DRAWS) for draw in range(DRAWS)])
    low, high = np.quantile(changes + sampling_error * noise, [0.025, 0.975], method="hazen")
    return max(float(low), -1.0), float(high)
