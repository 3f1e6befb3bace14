"""Any rule's lists at one setting, or its metrics at many."""

from collections.abc import Sequence

import numpy as np

from greentilt.data.candidates import Candidates, Heldout
from greentilt.data.indicators import Impacts
from greentilt.data.log import Ragged
from greentilt.evaluation.frontier import FIRST_MEASURE, HIT, NDCG, SUM, Moments
from greentilt.evaluation.metrics import discounts, ideal_dcg
from greentilt.rerank import calibration, kernel
from greentilt.rerank.costs import item_costs
from greentilt.rerank.crossings import Grid, Tally, Truth
from greentilt.rerank.rule import Calibration, Rule
from greentilt.rerank.settings import BLENDS

# Sums are kept per block of user indices, so that shards cut between blocks add up to the same bits.
BLOCK_USERS = 512
INTERPRETED = 100_000  # candidates x k, up to which loading the compiled kernel takes longer than doing without


def rerank(rule: Rule, setting: float, candidates: Candidates, impacts: Impacts, k: int) -> Candidates:
    """Each query's top k, scored by the rule."""
    problem, grid = _problem(rule, candidates, impacts, k), _grid(rule, [setting])
    offsets = np.concatenate([[0], np.cumsum(np.minimum(candidates.ranked.lengths, problem.k))])
    items, values = np.empty(offsets[-1], np.int32), np.empty(offsets[-1])
    run = kernel.rerank
    if len(problem.items) * problem.k > INTERPRETED:
        from greentilt.rerank.compiled import rerank as run
    with np.errstate(over="ignore"):
        run(problem, grid.keeps[0], grid.prices[0], offsets, items, values)
    return Candidates(Ragged(offsets, items), values)


def sweep(rule: Rule, settings: Sequence[float], heldout: Heldout, impacts: Impacts, k: int) -> Moments:
    """The sums behind NDCG@k, hit@k and the mean of each measure, at ascending settings."""
    from greentilt.rerank import compiled

    if (np.diff(settings) < 0).any():
        raise ValueError("The settings of a sweep must ascend.")
    users, targets = heldout.users.astype(np.int64), heldout.targets
    measures = np.array(list(impacts.measures.values()), np.float64)
    blocks = np.unique(users // BLOCK_USERS, return_inverse=True)[1]
    steps, metrics = len(settings), FIRST_MEASURE + len(measures)
    changes = np.zeros((blocks.max(initial=-1) + 1, steps, metrics, 4))
    compiled.sweep(
        _problem(rule, heldout.candidates, impacts, k),
        _grid(rule, settings),
        Truth(users, blocks, *_flat(targets), ideal_dcg(targets, k), discounts(k), measures),
        Tally(
            wanted=np.zeros(measures.shape[1], bool),
            hit_changes=np.zeros(steps),
            changes=np.zeros((steps, metrics)),
            changed=np.zeros(steps, bool),
            levels=np.zeros(metrics),
        ),
        changes,
    )
    sums = np.cumsum(changes, axis=1, out=changes).transpose(0, 2, 3, 1).copy()
    sums[:, NDCG] *= sums[:, HIT, SUM, None] > 0  # without a hit, all that is left is rounding
    queries = np.unique(users, return_counts=True)[1]
    return Moments(sums, len(queries), int(queries.sum()), int(queries @ queries))


def _problem(rule: Rule, candidates: Candidates, impacts: Impacts, k: int) -> kernel.Problem:
    width = max(int(candidates.ranked.lengths.max(initial=0)), 1)
    gains = candidates.scores
    if rule.method == "utility":
        gains = calibration.gains(rule.calibration or Calibration(), candidates)
    return kernel.Problem(
        *_flat(candidates.ranked),
        gains=_plain(gains, np.float64),
        relative=rule.method == "linear",
        costs=_plain(item_costs(rule, impacts), np.float64),
        categories=_plain(impacts.categories if rule.like_for_like else np.empty(0), np.int64),
        k=min(int(k), width),
        table=np.empty((kernel.LIGHTEST + 1, width)),
        slots=np.empty(width, np.int64),
    )


def _grid(rule: Rule, settings: Sequence[float]) -> Grid:
    prices = np.array(settings, np.float64)
    keeps = 1 - prices if rule.method in BLENDS else np.full(len(prices), rule.gamma if rule.method == "fhfrs" else 1.0)
    with np.errstate(divide="ignore", over="ignore"):
        return Grid(keeps, prices, prices / keeps)


def _flat(ragged: Ragged) -> tuple[np.ndarray, np.ndarray]:
    return _plain(ragged.offsets, np.int64), _plain(ragged.items, np.int32)


def _plain(array: np.ndarray, dtype: type) -> np.ndarray:
    """Of one type whatever its source, so that the kernel is compiled once."""
    view = np.require(array, dtype, ["C", "A"]).view()
    view.flags.writeable = False
    return view
