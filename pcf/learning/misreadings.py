"""Tells misread items among the measured from sound ones, and passes each misreading on to its look-alikes.

The error of a sound estimate is normal. In one catalog all such errors may be shifted, grow with the estimate, or be
wider than stated, and the further they do the more evidence it takes. A misread item was taken for another kind of
product, so its error can be almost anything. Misreadings are rare in a fair sample and common among suspects: the
heaviest measured items, of an unknown number, which the user picked because they carry most carbon.
"""

import numpy as np
from scipy.special import logsumexp, softmax

from greentilt.data.footprints import format_kg
from greentilt.data.intervals import ASSUMED_SHARING
from greentilt.pcf.footprints import Floats, quote
from greentilt.pcf.learning.products import Measured, Products, groups_of, same, sample_rows
from greentilt.pcf.mixture import LogMixture
from greentilt.pcf.prior import Belief

MAX_FIT_ROWS = 200  # beside the possible suspects
SHIFTS, SHIFT_SD = np.linspace(-8, 8, 65), 0.5  # in log kg: the values that are tried, and the prior
SLOPES, SLOPE_SD = np.linspace(-1, 0.25, 6), 0.2
EXTRA_SDS, MEAN_EXTRA_SD = np.array([0, 0.4, 0.7, 1, 1.4, 2, 3, 4.5]), 0.5
MISREADING_SD, HARMLESS_ERROR = 4.0, 1.2
MISREAD_SHARES = (0.005, 0.8)  # of a fair sample, and of suspects
MAX_SUSPECTS = 50

# The title similarities at which an item is as likely as not to share a measured item's reading.
EVEN_WITHIN_TYPE, EVEN_ACROSS_TYPES = 0.18, 0.75
LOG_ODDS_PER_SIMILARITY = 35.0
USUAL_LOG_PRICE_GAP = 1.5
LOOKALIKE_SD, LOOKALIKE_SD_PER_DISTANCE = 0.1, 1.0
MIN_SHARE = 0.02


def misreading_probability(measured: Measured) -> Floats:
    """The probability that each measured item was misread, under the likeliest shift, slope and extra width."""
    error, size = measured.log_kg - measured.prior_mean, measured.prior_mean - measured.prior_mean.mean()
    heaviest_first = np.argsort(-measured.log_expected, kind="stable")
    candidates, rest = np.split(heaviest_first, [MAX_SUSPECTS])
    rows = np.r_[candidates, rest[sample_rows(len(rest), MAX_FIT_ROWS)]]
    # Items of one type repeat each other's errors, so they count as fewer.
    _, group, count = np.unique(groups_of(measured.product_type[rows]), return_inverse=True, return_counts=True)
    weight = 1 / (1 + (count[group] - 1) * ASSUMED_SHARING["type_share"])

    shift, slope, extra_sd = (axis.reshape(-1, 1) for axis in np.meshgrid(SHIFTS, SLOPES, EXTRA_SDS))
    log_prior = -((shift / SHIFT_SD) ** 2 + (slope / SLOPE_SD) ** 2) / 2 - extra_sd / MEAN_EXTRA_SD
    densities = _densities(error[rows] - shift - slope * size[rows], np.hypot(measured.prior_sd[rows], extra_sd))
    in_sample, as_suspect = (
        weight * np.log((1 - share) * densities[0] + share * densities[1]) for share in MISREAD_SHARES
    )
    # Column k is for k suspects, whose prior falls as 1 / (k + 1).
    gain = np.cumulative_sum((as_suspect - in_sample)[:, : len(candidates)], axis=1, include_initial=True)
    gain -= np.log1p(np.arange(len(candidates) + 1))
    log_posterior = log_prior + in_sample.sum(axis=1, keepdims=True) + gain
    best = logsumexp(log_posterior, axis=1).argmax()

    is_suspect = np.zeros(len(measured))
    is_suspect[candidates] = 1 - np.cumsum(softmax(log_posterior[best]))[:-1]
    sound, misread = _densities(error - shift[best] - slope[best] * size, np.hypot(measured.prior_sd, extra_sd[best]))
    if_sampled, if_suspect = (share * misread / (share * misread + (1 - share) * sound) for share in MISREAD_SHARES)
    return if_sampled + is_suspect * (if_suspect - if_sampled)


def _densities(error: Floats, sd: Floats) -> tuple[Floats, Floats]:
    """The densities of an error if the item is sound, and if it is misread, up to one factor.

    The second is a wide normal with a hole in the middle, since a misreading that changes little is none.
    """
    wide = np.hypot(sd, MISREADING_SD)
    hole = np.exp(-((error / HARMLESS_ERROR) ** 2) / 2)
    mass = 1 - HARMLESS_ERROR / np.hypot(wide, HARMLESS_ERROR)
    return np.exp(-((error / sd) ** 2) / 2) / sd, np.exp(-((error / wide) ** 2) / 2) * (1 - hole) / (wide * mass)


class Lookalikes:
    """Gives the items that look like a misread one its error. A sound measurement that is closer protects them."""

    def __init__(self, measured: Measured, is_misread: np.ndarray) -> None:
        self._misread = measured.take(is_misread)
        self._sound = measured.take(~is_misread & np.isin(measured.product_type, self._misread.product_type))

    def update(self, belief: Belief, query: Products) -> Belief:
        """The belief about the items `query`, with one more component: the error of the closest misread item."""
        misread = self._misread
        if not len(misread):
            return belief
        log_odds, similarity = _log_odds_of_same_reading(query, misread)
        rivals = np.column_stack([_log_odds_of_same_reading(query, self._sound)[0], np.zeros(len(query))])
        share = softmax(np.hstack([log_odds, rivals]), axis=1)[:, : len(misread)].sum(axis=1)
        share = np.where(share < MIN_SHARE, 0, np.minimum(share, 1))
        closest = log_odds.argmax(axis=1)
        error = (misread.log_kg - misread.prior_mean)[closest]
        sd = LOOKALIKE_SD + LOOKALIKE_SD_PER_DISTANCE * (1 - similarity[np.arange(len(query)), closest])
        source, evidence = list(belief.source), list(belief.evidence)
        for item in np.flatnonzero(share):
            row = closest[item]
            if share[item] >= 0.5:
                source[item] = "learnt"
            evidence[item] += (
                f"; {share[item]:.0%} misread like {quote(misread.title_text[row])}, which was estimated at "
                f"{format_kg(np.exp(misread.prior_mean[row]))} and measured at {format_kg(np.exp(misread.log_kg[row]))}"
            )
        mixture = belief.mixture.blend(LogMixture.single(query.prior_mean + error, sd), share)
        return belief._replace(mixture=mixture, source=source, evidence=evidence)


def _log_odds_of_same_reading(query: Products, measured: Products) -> tuple[Floats, Floats]:
    """The log odds that two items are alike and were read alike, and their titles' similarity, (query, measured)."""
    similarity = (query.spelling @ measured.spelling.T + query.meaning @ measured.meaning.T).astype(float) / 2
    even = np.where(same(query.product_type, measured.product_type), EVEN_WITHIN_TYPE, EVEN_ACROSS_TYPES)
    # An item with a very different estimate or price has not met the same mistake.
    gap = query.prior_mean[:, None] - measured.prior_mean
    price_gap = np.fmax(abs(query.log_price[:, None] - measured.log_price) - USUAL_LOG_PRICE_GAP, 0)
    return LOG_ODDS_PER_SIMILARITY * (similarity - even) - gap**2 - price_gap**2, similarity
