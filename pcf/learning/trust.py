"""How far to trust each measured neighbour.

An item repeats a neighbour's footprint, or is a variant of one (scaled as the library would), or is what
the library says, or follows the process. The odds and widths are fitted on the measured products themselves.
Unlike an average, the mixture's median snaps to a near-duplicate and ignores a neighbour in another unit.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp, softmax

from greentilt.pcf.footprints import Floats
from greentilt.pcf.learning.products import Products, same
from greentilt.pcf.mixture import LogMixture

# Before any measurement, each feature's effect on: the log odds of a repeat, the log of its deviation, and
# the same two for a variant.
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
# The effect on the log odds that the library is right, and on the log of its deviation.
LIBRARY_EFFECTS = {
    "constant": (-1.0, 0.0),
    "log spread": (0.0, 1.0),
    "disagreement": (-0.5, 0.0),
    "error on the neighbours": (-0.5, 0.0),
}
DEFAULT_TRUST = np.concatenate(
    [np.array([*table.values()]).T.ravel() for table in (NEIGHBOUR_EFFECTS, LIBRARY_EFFECTS)]
)
PRIOR_SD = np.concatenate(
    [np.repeat([1.5, 0.3, 1.5, 0.3], len(NEIGHBOUR_EFFECTS)), np.repeat([1.5, 0.3], len(LIBRARY_EFFECTS))]
)
MIN_SD, MAX_SD = 0.05, 4.0
CLOSE_DISTANCE = 0.05
ABSENT = -1e3  # the log odds of a slot that holds no neighbour


class Neighbourhood(NamedTuple):
    """For n items with k neighbours each."""

    features: Floats
    """(n, k, features), in the order of `NEIGHBOUR_EFFECTS`."""
    library_features: Floats
    """(n, features), in the order of `LIBRARY_EFFECTS`."""
    present: NDArray[np.bool_]
    means: Floats
    """Log kg, (n, 2k + 2): k repeats, k variants, the library, the process."""
    process_sd: Floats

    def feature(self, name: str) -> Floats:
        return self.features[..., list(NEIGHBOUR_EFFECTS).index(name)]


def neighbourhood(
    query: Products, measured: Products, log_kg: Floats, rows: NDArray[np.int64], process: tuple[Floats, Floats]
) -> Neighbourhood:
    """`rows` (n, k) are positions in `measured`, or -1."""
    near = measured.take(rows)
    mean, sd = process
    same_type = same(query.product_type, near.product_type)
    library_gap = query.centre[:, None] - near.centre
    # Within a type, the library knows what a twin pack or a larger bottle changes.
    variants = log_kg[rows] + same_type * library_gap
    cosines = _cosines(query.spelling, near.spelling) + _cosines(query.meaning, near.meaning)
    distance = np.where(rows >= 0, np.maximum(1 - cosines / 2, 0), 1.0)
    features = [
        np.ones(rows.shape),
        distance,
        np.log1p(distance / CLOSE_DISTANCE),
        distance - distance.min(axis=1, keepdims=True),
        np.log1p(np.abs(library_gap)),
        _number_gap(query.log_number[:, None], near.log_number),
        same(query.title, near.title),
        _cosines(query.detail, near.detail),
        same(query.brand, near.brand),
        same_type,
        same(query.category, near.category),
        np.log1p(((variants - mean[:, None]) / sd[:, None]) ** 2),
    ]
    library = [np.ones(len(query)), np.log(query.spread), np.log1p(((query.centre - mean) / sd) ** 2)]
    errors = np.log1p(((log_kg[rows] - near.centre) / near.spread) ** 2)
    library.append((errors * (rows >= 0)).sum(axis=1) / np.maximum((rows >= 0).sum(axis=1), 1))
    means = np.column_stack([log_kg[rows], variants, query.centre, mean])
    return Neighbourhood(np.stack(features, axis=-1), np.column_stack(library), rows >= 0, means, sd)


def _cosines(query: np.ndarray, near: np.ndarray) -> Floats:
    return np.einsum("nd,nkd->nk", query, near, dtype=np.float32).astype(float)


def _number_gap(first: Floats, second: Floats) -> Floats:
    """0 for equal numbers, rising to 1; a half where either text has none."""
    return np.nan_to_num(np.minimum(np.sqrt(np.abs(first - second)), 1), nan=0.5)


def _components(trust: Floats, around: Neighbourhood) -> tuple[Floats, Floats]:
    """Log weights and deviations, in the order of `around.means`."""
    of_neighbours, of_library = np.split(trust, [4 * len(NEIGHBOUR_EFFECTS)])
    repeat_odds, repeat_width, odds, width = np.moveaxis(around.features @ of_neighbours.reshape(4, -1).T, 2, 0)
    library_odds, library_width = of_library.reshape(2, -1) @ around.library_features.T
    neighbour_odds = np.where(np.tile(around.present, 2), np.hstack([repeat_odds, odds]), ABSENT)
    log_odds = np.column_stack([neighbour_odds, library_odds, np.zeros(len(odds))])
    sd = MIN_SD + np.exp(np.column_stack([repeat_width, width, library_width]))
    return log_softmax(log_odds, axis=1), np.column_stack([sd, around.process_sd])


def trusted_mixture(trust: Floats, around: Neighbourhood) -> LogMixture:
    log_weight, sd = _components(trust, around)
    return LogMixture(np.exp(log_weight), around.means, np.minimum(sd, MAX_SD))


def negative_log_posterior(trust: Floats, around: Neighbourhood, log_kg: Floats) -> tuple[float, Floats]:
    """Minus the log of likelihood times prior, up to a constant, and its gradient."""
    log_weight, sd = _components(trust, around)
    squared = ((log_kg[:, None] - around.means) / sd) ** 2
    joint = log_weight - squared / 2 - np.log(sd)
    credit = softmax(joint, axis=1)
    slopes = np.exp(log_weight) - credit, credit * (1 - squared) * (1 - MIN_SD / sd)
    k = around.present.shape[1]
    gradient = np.concatenate(
        [np.tensordot(slope[:, start : start + k], around.features, 2) for start in (0, k) for slope in slopes]
        + [slope[:, -2] @ around.library_features for slope in slopes]
    )
    surprise = (trust - DEFAULT_TRUST) / PRIOR_SD
    return float(surprise @ surprise / 2 - logsumexp(joint, axis=1).sum()), gradient + surprise / PRIOR_SD


def fit_trust(around: Neighbourhood, log_kg: Floats) -> Floats:
    """The most probable effects, from measured products that were each hidden from their neighbourhood."""
    fitted = minimize(
        negative_log_posterior,
        DEFAULT_TRUST,
        args=(around, log_kg),
        jac=True,
        method="L-BFGS-B",
        bounds=list(zip(DEFAULT_TRUST - 10 * PRIOR_SD, DEFAULT_TRUST + 10 * PRIOR_SD, strict=True)),
        options={"maxiter": 150, "maxcor": 30},
    )
    return np.asarray(fitted.x)
