"""Scores that are no scores: a value far below the rest pads or masks a row, and one far above pins an item.

Distance alone cannot tell them from a heavy tail, since a count or an odds may be any multiple of the next one. So a
sentinel must also be a number that a programmer would choose. Each user's scores are judged by themselves.
"""

import numpy as np

SMALLEST = 99  # so that no probability, rating or usual logit is a sentinel
LARGE = 999  # a percentage or a count is often exactly 100, and seldom exactly this
ABOVE_COUNTS = 1e5  # a count hardly ever has this size and also a round value
NO_FRACTIONS = 2**23  # from here on every float32 is whole
# The ends of float16, int16, int32, uint32, int64, bfloat16, float32 and float64, and 1e4 as bfloat16 holds it.
TYPE_LIMITS = np.array([9984, 2**15, 65504, 2**31, 2**32, 2**63, 3.3895314e38, 3.4e38, 3.4028235e38, 1.797693e308])
NEIGHBOURS = 10  # several pins are ordered by small steps, as in 1000, 999, 998
# How many times the size of the user's other scores a sentinel is, by how unlikely its value is to arise by chance.
RATIO_IF_ROUND, RATIO_IF_COMMON, RATIO_IF_NEARLY_ROUND, RATIO_OF_ANY_PADDING = 20, 45, 500, 1e5


def find_sentinels(scores: np.ndarray, users: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each score is padding, and whether it is a pin. `users` holds a code from 0 for each score."""
    sizes = np.abs(scores)
    marked = ~np.isfinite(scores)
    if ((sizes >= SMALLEST) & ~marked).any():
        marked[_outlying(scores, sizes, users)] = True
    return marked & ~(scores > 0), marked & (scores > 0)


def _outlying(scores: np.ndarray, sizes: np.ndarray, users: np.ndarray) -> np.ndarray:
    """The rows of the finite sentinels. A row that fails joins its user's other scores, which may fail more."""
    is_finite = np.isfinite(scores)
    has_fractions = np.bincount(users, is_finite & (sizes != np.floor(sizes))) > 0
    rest = np.full(len(has_fractions), -np.inf)
    least = np.full(len(rest), np.inf)
    np.fmin.at(least, users, sizes)
    # Most honest scores fail these quick tests. A negative whole number may be padding even if it is a user's least.
    may_hold = (sizes >= SMALLEST) & ((sizes / RATIO_IF_ROUND >= least[users]) | (np.floor(scores) == -sizes))
    rows, joining = np.flatnonzero(is_finite & may_hold), np.flatnonzero(is_finite & ~may_hold)
    while True:
        np.maximum.at(rest, users[joining], sizes[joining])
        holds = sizes[rows] / RATIO_IF_ROUND >= rest[users[rows]]
        owners = users[rows[holds]]
        holds[holds] = _is_sentinel(scores[rows[holds]], rest[owners], has_fractions[owners])
        if holds.all():
            return rows[(scores[rows] < 0) | np.isfinite(rest[owners])]  # a user's only scores pin nothing
        joining, rows = rows[~holds], rows[holds]


def _is_sentinel(scores: np.ndarray, rest: np.ndarray, has_fractions: np.ndarray) -> np.ndarray:
    """`rest` is the size of the largest of each user's other scores, or -inf where there is none so far."""
    size = np.abs(scores)
    ratio, is_whole = size / np.maximum(rest, 1), size == np.floor(size)
    power, unit = 10 ** np.round(np.log10(size)), 10 ** np.floor(np.log10(size))
    is_conventional = _equal(size, power) | (size == power - 1)
    for limit in TYPE_LIMITS:
        is_conventional |= _equal(size, limit) | (size == limit - 1)
    is_round = _equal(size / unit, np.round(size / unit)) | (is_whole & (np.abs(size - power) <= NEIGHBOURS))
    shift = np.where(rest >= 0, rest, size / RATIO_IF_NEARLY_ROUND)
    is_shifted = (np.abs(size - power) / 2 <= shift) & (size >= LARGE)  # as in score - 1e4
    is_nearly_round = is_shifted | (is_whole & has_fractions & (size < NO_FRACTIONS))
    is_no_count = has_fractions | (size >= ABOVE_COUNTS)
    ratio_if_round = np.where(is_no_count, RATIO_IF_ROUND, RATIO_IF_COMMON)
    is_sizeable = has_fractions & (rest >= 1 / SMALLEST)  # almost nothing beside 100 is a softmax in percent
    return (
        ((size >= LARGE) & (is_conventional | (is_round & is_no_count)) & (ratio >= ratio_if_round))
        | (is_round & is_sizeable & (ratio >= RATIO_IF_COMMON))
        | (is_nearly_round & is_no_count & (ratio >= RATIO_IF_NEARLY_ROUND))
        | ((scores < 0) & (rest > 0) & (ratio >= RATIO_OF_ANY_PADDING))
    )


def _equal(values: np.ndarray, others: np.ndarray | float) -> np.ndarray:
    """As far as float32 and its printing keep a number."""
    return np.abs(values - others) <= 2e-7 * values
