"""Refuses scores on which no trade-off can be measured."""

import numpy as np
import pandas as pd

from greentilt.data.candidates import Candidates
from greentilt.data.log import Ragged
from greentilt.errors import InputError

NEARLY_ALL = 0.9  # of the users
MIN_USERS = 30  # for the normal approximation; fewer are not tested
MIN_USERS_FOR_CHANCE = 100  # with fewer, an unlucky sample of a weak model would too often be refused
CLEAR_SIGNAL = 3.1  # standard errors above chance, which random scores reach once in 1,000 times
WEAK_SIGNAL, MARGIN = 0.25, 2.0  # in a user's standard deviations (an AUC near 0.57), and in standard errors


def refuse_unmeasurable(candidates: Candidates, targets: Ragged, k: int, source: str) -> None:
    """Raise an `InputError` about the scores in `source`. Each row of `targets` holds one user's held-out items."""
    tested = np.flatnonzero(targets.lengths)
    candidates, targets = candidates.take(tested), targets.take(tested)
    ranked = candidates.unpinned().ranked
    is_hit = pd.Index(ranked.pairs).isin(targets.pairs)
    hits = np.bincount(ranked.rows[is_hit], minlength=len(ranked))
    if (hits == ranked.lengths).mean() >= NEARLY_ALL:
        raise _error(
            source,
            "nearly every candidate is a held-out item, so any list is all hits",
            "Score each user's best 100 items of the whole catalog, not the held-out pairs.",
        )
    if (most := candidates.ranked.lengths.max()) <= k:
        raise _error(
            source,
            f"no user has more than {most} candidates, so a list of {k} has nothing to swap in",
            "Give about 100 candidates a user, or lower rerank.k. If rerank.pool is set, raise it.",
        )
    if len(tested) >= MIN_USERS and not hits.any():
        raise _error(
            source,
            "no user's held-out item is among their candidates",
            "Give scores from before the held-out events, which do not mask those items.",
        )
    _refuse_chance(_standard_scores(ranked, is_hit, hits), source)


def _standard_scores(ranked: Ragged, is_hit: np.ndarray, hits: np.ndarray) -> np.ndarray:
    """How far above chance each user's hits stand, with a mean of 0 and a variance of 1 if the order is random.

    A hit counts by minus the logarithm of its rank, since a recommender's hits crowd at the very top.
    """
    weights = -np.log1p(np.arange(ranked.lengths.max()))
    observed = np.bincount(ranked.rows[is_hit], weights[ranked.positions[is_hit]], len(ranked))
    telling = (hits > 0) & (hits < ranked.lengths)
    size, hits = ranked.lengths[telling], hits[telling]
    mean = np.cumsum(weights)[size - 1] / size
    variance = np.cumsum(weights**2)[size - 1] / size - mean**2
    return (observed[telling] - hits * mean) / np.sqrt(hits * variance * (size - hits) / (size - 1))


def _refuse_chance(standard_scores: np.ndarray, source: str) -> None:
    """Lack of evidence is not enough. The sample must be large enough to rule out even a weak signal."""
    if len(standard_scores) < MIN_USERS:
        return
    signal, error = standard_scores.mean(), len(standard_scores) ** -0.5
    if signal < -CLEAR_SIGNAL * error:
        raise _error(
            source,
            "the scores rank held-out items worse than chance",
            "Check that read.better_scores says which way they run, and that held-out items were not masked.",
        )
    is_large = len(standard_scores) >= MIN_USERS_FOR_CHANCE
    if is_large and signal < CLEAR_SIGNAL * error and signal + MARGIN * error < WEAK_SIGNAL:
        raise _error(
            source,
            f"the scores rank the held-out items of {len(standard_scores):,} users no better than chance",
            "Check that the score column is the model's, and that both tables number users and items alike.",
        )


def _error(source: str, cause: str, remedy: str) -> InputError:
    return InputError(f"{source}: {cause}. Nothing can be measured. {remedy}")
