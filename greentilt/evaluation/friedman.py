"""Mean ranks of methods, with the Friedman test and Nemenyi's critical difference (Demsar, 2006)."""

from typing import NamedTuple

import numpy as np
from scipy import stats

LEVEL = 0.05


class Ranks(NamedTuple):
    """What `mean_ranks` finds."""

    means: np.ndarray  # (methods,) 1 is best, and ties share their ranks
    p_value: float  # of the hypothesis that the methods do not differ
    critical_difference: float  # two means further apart than this differ, at LEVEL


def mean_ranks(scores: np.ndarray) -> Ranks:
    """Rank the methods in each row of `scores`, (comparisons, methods), where higher is better.

    The test is written out because SciPy's refuses two methods.
    """
    comparisons, methods = scores.shape
    ranks = stats.rankdata(-scores, axis=1)
    centred = ranks - (methods + 1) / 2
    statistic = (methods - 1) * np.square(centred.sum(axis=0)).sum() / (np.square(centred).sum() or 1)
    q = stats.studentized_range.ppf(1 - LEVEL, methods, np.inf) / np.sqrt(2)
    difference = q * np.sqrt(methods * (methods + 1) / (6 * comparisons))
    return Ranks(ranks.mean(axis=0), float(stats.chi2.sf(statistic, methods - 1)), float(difference))
