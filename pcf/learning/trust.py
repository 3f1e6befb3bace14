"""How far to trust each measured neighbour.

There are four accounts of an item's footprint. It repeats a neighbour's; it is a variant of a neighbour's, scaled as
the library would scale it; it is what the library says; or it is what the Gaussian process says. Unlike an average,
the median of their mixture snaps to a near-duplicate and ignores a neighbour that counts in another unit.

The log odds and the log standard deviation of each account are linear in some features. `trust` is the vector of their
coefficients, which is fitted on the measured products themselves. These tables hold its defaults, by feature:

- `NEIGHBOUR_EFFECTS`: on the log odds and the log standard deviation of a repeat, then on those of a variant.
- `LIBRARY_EFFECTS`: on the log odds and the log standard deviation of the library's account.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from greentilt.pcf.footprints import Floats
from greentilt.pcf.learning.newton import minimise
from greentilt.pcf.learning.products import Measured, Products, same
from greentilt.pcf.mixture import LogMixture

NEIGHBOUR_EFFECTS = {
    "constant": (0.0, -2.5, 2.0, -1.5),
    "distance": (-12.0, 1.0, -11.0, 1.5),
    "log distance": (0.0, 0.0, 0.0, 0.0),
    "behind the nearest": (-2.0, 0.0, -2.0, 0.0),
    "library's gap": (-6.0, 0.0, 0.0, 0.3),
    "number gap": (-1.0, 0.0, -0.5, 0.0),
    "same title": (4.0, -0.7, 1.0, -0.5),
    "same detail": (0.5, 0.0, 0.5, 0.0),
    "same brand": (0.5, 0.0, 0.5, 0.0),
    "same type": (0.5, 0.0, 1.0, 0.0),
    "same category": (0.0, 0.0, 0.0, 0.0),
    "disagreement": (-0.5, 0.0, -0.5, 0.0),
}
LIBRARY_EFFECTS = {
    "constant": (-1.0, 0.0),
    "log sd": (0.0, 1.0),
    "disagreement": (-0.5, 0.0),
    "error on the neighbours": (-0.5, 0.0),
}
DEFAULT_TRUST = np.append(np.transpose([*NEIGHBOUR_EFFECTS.values()]), np.transpose([*LIBRARY_EFFECTS.values()]))
PARAMETER_SD = np.append(  # of each coefficient around its default
    np.repeat([1.5, 0.3, 1.5, 0.3], len(NEIGHBOUR_EFFECTS)), np.repeat([1.5, 0.3], len(LIBRARY_EFFECTS))
)
MIN_SD, MAX_SD = 0.05, 4.0
CLOSE_DISTANCE = 0.05
ABSENT_LOG_ODDS = -1e3  # of a slot that holds no neighbour


class Neighbourhood(NamedTuple):
    """What the accounts of n items rest on, with k neighbours each."""

    rows: np.ndarray  # (n, k) positions among the measured products, or -1 for an empty slot
    features: Floats  # (n, k, features), in the order of NEIGHBOUR_EFFECTS
    library_features: Floats  # (n, features), in the order of LIBRARY_EFFECTS
    means: Floats  # (n, 2k + 2) in log kg: k repeats, k variants, the library and the process
    process_sd: Floats

    def feature(self, name: str) -> Floats:
        """One feature of `NEIGHBOUR_EFFECTS`, (n, k)."""
        return self.features[..., list(NEIGHBOUR_EFFECTS).index(name)]


def neighbourhood(query: Products, measured: Measured, rows: np.ndarray, mean: Floats, sd: Floats) -> Neighbourhood:
    """Compare n items with their neighbours.

    A variant differs from its neighbour only within a type, where the library knows what a larger bottle changes.

    Args:
        query: The items.
        measured: The products that the neighbours are among.
        rows: The neighbours' positions there, (n, k), with -1 for an empty slot.
        mean: The Gaussian process's mean for each item, in log kg.
        sd: Its standard deviation.
    """
    near, present = measured.take(rows), rows >= 0
    same_type = same(query.product_type, near.product_type)
    library_gap = query.prior_mean[:, None] - near.prior_mean
    variants = np.where(same_type, near.log_kg + library_gap, near.log_kg)
    cosines = _cosines(query.spelling, near.spelling) + _cosines(query.meaning, near.meaning)
    distance = np.where(present, np.maximum(1 - cosines / 2, 0), 1)
    features = [
        np.ones(rows.shape),
        distance,
        np.log1p(distance / CLOSE_DISTANCE),
        distance - distance.min(axis=1, keepdims=True),
        np.log1p(abs(library_gap)),
        _number_gap(query.log_number[:, None], near.log_number),
        same(query.title, near.title),
        _cosines(query.detail, near.detail),
        same(query.brand, near.brand),
        same_type,
        same(query.category, near.category),
        _disagreement(variants, mean[:, None], sd[:, None]),
    ]
    errors = np.where(present, _disagreement(near.log_kg, near.prior_mean, near.prior_sd), 0)
    mean_error = errors.sum(axis=1) / np.maximum(present.sum(axis=1), 1)
    library = [np.ones(len(query)), np.log(query.prior_sd), _disagreement(query.prior_mean, mean, sd), mean_error]
    means = np.column_stack([near.log_kg, variants, query.prior_mean, mean])
    return Neighbourhood(rows, np.stack(features, axis=-1), np.column_stack(library), means, sd)


def _disagreement(values: Floats, mean: Floats, sd: Floats) -> Floats:
    return np.log1p(((values - mean) / sd) ** 2)


def _cosines(query: np.ndarray, near: np.ndarray) -> Floats:
    return np.einsum("nd,nkd->nk", query, near, dtype=np.float32).astype(float)


def _number_gap(first: Floats, second: Floats) -> Floats:
    """A distance between two log numbers, from 0 to 1. It is a half where either text has no number."""
    return np.nan_to_num(np.minimum(np.sqrt(abs(first - second)), 1), nan=0.5)


def _components(trust: Floats, around: Neighbourhood) -> tuple[Floats, Floats]:
    """The log weight and the standard deviation of each account, in the order of `around.means`."""
    of_neighbours, of_library = np.split(trust, [4 * len(NEIGHBOUR_EFFECTS)])
    effects = np.tensordot(of_neighbours.reshape(4, -1), around.features, (1, 2))
    repeat_odds, repeat_log_sd, variant_odds, variant_log_sd = effects
    library_odds, library_log_sd = of_library.reshape(2, -1) @ around.library_features.T
    neighbour_odds = np.where(np.tile(around.rows >= 0, 2), np.hstack([repeat_odds, variant_odds]), ABSENT_LOG_ODDS)
    log_odds = np.column_stack([neighbour_odds, library_odds, np.zeros_like(library_odds)])
    sd = MIN_SD + np.exp(np.column_stack([repeat_log_sd, variant_log_sd, library_log_sd]))
    return log_softmax(log_odds, axis=1), np.column_stack([sd, around.process_sd])


def trusted_mixture(trust: Floats, around: Neighbourhood) -> LogMixture:
    """Each item's mixture of its accounts, with components in the order of `around.means`."""
    log_weight, sd = _components(trust, around)
    return LogMixture(np.exp(log_weight), around.means, np.minimum(sd, MAX_SD))


def negative_log_posterior(trust: Floats, around: Neighbourhood, log_kg: Floats) -> tuple[float, Floats, Floats]:
    """Minus the log of likelihood times prior, up to a constant, with its gradient and curvature.

    `log_kg` holds the true values. The curvature is the sum of the outer products of each item's gradient.
    """
    log_weight, sd = _components(trust, around)
    squared = ((log_kg[:, None] - around.means) / sd) ** 2
    joint = log_weight - squared / 2 - np.log(sd)
    peak = joint.max(axis=1, keepdims=True)
    responsibility = np.exp(joint - peak)
    total = responsibility.sum(axis=1, keepdims=True)
    responsibility /= total
    by_log_odds = np.exp(log_weight) - responsibility
    by_log_sd = responsibility * (1 - squared) * (1 - MIN_SD / sd)
    k = around.rows.shape[1]
    by_neighbour = by_log_odds[:, :k], by_log_sd[:, :k], by_log_odds[:, k:-2], by_log_sd[:, k:-2]
    of_neighbours = (np.stack(by_neighbour, axis=1) @ around.features).reshape(len(log_kg), 4 * len(NEIGHBOUR_EFFECTS))
    of_library = [slope[:, [-2]] * around.library_features for slope in (by_log_odds, by_log_sd)]
    gradients = np.hstack([of_neighbours, *of_library])
    z_scores = (trust - DEFAULT_TRUST) / PARAMETER_SD
    value = z_scores @ z_scores / 2 - (peak + np.log(total)).sum()
    curvature = gradients.T @ gradients + np.diag(PARAMETER_SD**-2)
    return float(value), gradients.sum(axis=0) + z_scores / PARAMETER_SD, curvature


def fit_trust(around: Neighbourhood, log_kg: Floats) -> Floats:
    """The most probable coefficients, from the true `log_kg` of products that were hidden from their neighbourhoods."""
    objective, reach = partial(negative_log_posterior, around=around, log_kg=log_kg), 10 * PARAMETER_SD
    return minimise(objective, DEFAULT_TRUST, DEFAULT_TRUST - reach, DEFAULT_TRUST + reach, max_step=2)
