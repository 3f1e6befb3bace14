"""The lambda rule of the re-ranking paper: one list per query, or the metrics of many lambdas."""

from collections.abc import Sequence

import numpy as np

from greentilt_core.frontier import Moments
from greentilt_core.log import Ragged
from greentilt_core.metrics import discounts, ideal_dcg
from rerank import kernel
from rerank.candidates import Candidates, Heldout

# Sums are kept per block of user indices, so that shards cut between blocks add up to the same bits.
BLOCK_USERS = 512


def scale_carbon(kg: np.ndarray, lightest: float, heaviest: float) -> np.ndarray:
    """Min-max scaling by the catalog's range; all 0 where there is none."""
    return (kg - lightest) / (heaviest - lightest) if heaviest > lightest else np.zeros(len(kg))


def rerank(candidates: Candidates, carbon: np.ndarray, lam: float, k: int) -> Candidates:
    """Each query's top k by Eq. 1, scored by it. `carbon` is the scaled footprint of every item."""
    ranked = candidates.ranked
    k = min(k, max(int(ranked.lengths.max(initial=0)), 1))
    offsets, items, values = kernel.rerank(ranked.offsets, ranked.items, candidates.scores, carbon, float(lam), k)
    return Candidates(Ragged(offsets, items), values)


def sweep(heldout: Heldout, carbon: np.ndarray, kg: np.ndarray, lambdas: Sequence[float], k: int) -> Moments:
    """The sums behind NDCG@k, hit@k and mean kg at each lambda. Changes are measured from the first."""
    if not len(heldout.users):
        return Moments(np.zeros((0, 3, 4, len(lambdas))), 0, 0, 0)
    ranked, targets = heldout.candidates.ranked, heldout.targets
    blocks = np.concatenate([[0], np.cumsum(np.diff(heldout.users // BLOCK_USERS) > 0)])
    sums = kernel.sweep(
        *(ranked.offsets, ranked.items, heldout.candidates.scores),
        *(targets.offsets, targets.items, ideal_dcg(targets, k), heldout.users.astype(np.int64), blocks),
        *(carbon, kg, np.array(lambdas, np.float64), discounts(k)),
    )
    queries = np.diff(np.flatnonzero(np.diff(heldout.users, prepend=-1, append=-1)))
    return Moments(sums, len(queries), int(queries.sum()), int(queries @ queries))
