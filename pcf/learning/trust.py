"""How far to trust each measured neighbour.

An item is a variant of one of its neighbours and has nearly that footprint, or it is what the library says,
or it follows the process. The odds are fitted on the measured products themselves. Unlike an average, the mixture's median
snaps to a near-duplicate and ignores a neighbour that was reported in another unit.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp, softmax

from pcf.footprints import Floats
from pcf.learning.products import Products, same
from pcf.mixture import LogMixture

# Before any measurement: (effect on the log odds of being a variant, effect on the log of its deviation).
DEFAULT_EFFECTS = {
    "neighbour": (2.0, -1.8),
    "spelling distance": (-9.0, 1.5),
    "meaning distance": (-4.0, 0.5),
    "same title": (2.0, -0.7),
    "same detail": (0.5, 0.0),
    "same brand": (0.5, 0.0),
    "same type": (1.0, 0.0),
    "same category": (0.0, 0.0),
    "disagreement": (-0.5, 0.0),
    "library": (-1.5, 0.0),
    "library's log spread": (0.0, 1.0),
    "library's disagreement": (-0.5, 0.0),
}
DEFAULT_TRUST = np.array([*DEFAULT_EFFECTS.values()]).T.ravel()
PRIOR_SD = np.repeat([1.0, 0.4], len(DEFAULT_EFFECTS))
MIN_SD, MAX_SD = 0.05, 4.0
ABSENT = -1e3  # the log odds of a slot that holds no neighbour


class Neighbourhood(NamedTuple):
    """For n items with k slots each: the neighbours, then the library."""

    features: Floats
    """(n, k, features), in the order of `DEFAULT_EFFECTS`."""
    log_kg: Floats
    """(n, k): what each neighbour implies for the item."""
    present: NDArray[np.bool_]
    process_mean: Floats
    process_sd: Floats

    def feature(self, name: str) -> Floats:
        return self.features[..., list(DEFAULT_EFFECTS).index(name)]


def neighbourhood(
    query: Products, measured: Products, log_kg: Floats, rows: NDArray[np.int64], process: tuple[Floats, Floats]
) -> Neighbourhood:
    """`rows` (n, k) are positions in `measured`, or -1."""
    near = measured.take(rows)
    mean, sd = process
    same_type = same(query.product_type, near.product_type)
    # Within a type, the library knows what a twin pack or a larger bottle changes.
    implied = log_kg[rows] + same_type * (query.centre[:, None] - near.centre)
    features = [
        np.ones(rows.shape),
        1 - np.einsum("nd,nkd->nk", query.spelling, near.spelling),
        1 - np.einsum("nd,nkd->nk", query.meaning, near.meaning),
        same(query.title, near.title),
        np.einsum("nd,nkd->nk", query.detail.astype(np.float32), near.detail.astype(np.float32)),
        same(query.brand, near.brand),
        same_type,
        same(query.category, near.category),
        np.log1p(((implied - mean[:, None]) / sd[:, None]) ** 2),
    ]
    library = [np.ones(len(query)), np.log(query.spread), np.log1p(((query.centre - mean) / sd) ** 2)]
    slots = np.zeros((len(query), rows.shape[1] + 1, len(DEFAULT_EFFECTS)))
    slots[:, :-1, : len(features)] = np.stack(features, axis=-1)
    slots[:, -1, len(features) :] = np.column_stack(library)
    present = np.column_stack([rows >= 0, np.ones(len(query), bool)])
    return Neighbourhood(slots, np.column_stack([implied, query.centre]), present, mean, sd)


def _components(trust: Floats, around: Neighbourhood) -> tuple[Floats, Floats, Floats]:
    """Log weights, means and deviations, (n, 1 + k). The process comes first."""
    odds, width = trust.reshape(2, -1)
    log_odds = np.where(around.present, around.features @ odds, ABSENT)
    return (
        log_softmax(np.column_stack([np.zeros(len(log_odds)), log_odds]), axis=1),
        np.column_stack([around.process_mean, around.log_kg]),
        np.column_stack([around.process_sd, MIN_SD + np.exp(around.features @ width)]),
    )


def trusted_mixture(trust: Floats, around: Neighbourhood) -> LogMixture:
    log_weight, mean, sd = _components(trust, around)
    return LogMixture(np.exp(log_weight), mean, np.minimum(sd, MAX_SD))


def negative_log_posterior(trust: Floats, around: Neighbourhood, log_kg: Floats) -> tuple[float, Floats]:
    """Minus the log of likelihood times prior, up to a constant, and its gradient."""
    log_weight, mean, sd = _components(trust, around)
    squared = ((log_kg[:, None] - mean) / sd) ** 2
    joint = log_weight - squared / 2 - np.log(sd)
    credit = softmax(joint, axis=1)
    by_odds, by_width = np.exp(log_weight) - credit, credit * (1 - squared) * (1 - MIN_SD / sd)
    gradient = np.concatenate([np.tensordot(by[:, 1:], around.features, 2) for by in (by_odds, by_width)])
    surprise = (trust - DEFAULT_TRUST) / PRIOR_SD
    return float(surprise @ surprise / 2 - logsumexp(joint, axis=1).sum()), gradient + surprise / PRIOR_SD


def fit_trust(around: Neighbourhood, log_kg: Floats) -> Floats:
    """The most probable effects, from measured products that were each hidden from their neighbourhood."""
    bounds = [(-20, 20)] * len(DEFAULT_EFFECTS) + [(-4, 4)] * len(DEFAULT_EFFECTS)
    fitted = minimize(
        negative_log_posterior, DEFAULT_TRUST, args=(around, log_kg), jac=True, method="L-BFGS-B", bounds=bounds
    )
    return np.asarray(fitted.x)
