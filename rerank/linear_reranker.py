"""Re-rankers that are linear in their setting, which the compiled kernel sweeps at a thousand settings at once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import ClassVar, NoReturn

import numpy as np

from greentilt.data.candidates import Candidates, Heldout
from greentilt.data.indicators import Impacts
from greentilt.data.log import Ragged
from greentilt.errors import InputError
from greentilt.evaluation.frontier import FIRST_MEASURE, HIT, NDCG, SUM, Moments
from greentilt.evaluation.metrics import discounts, ideal_dcg
from greentilt.evaluation.purchases import BLOCK_USERS, Hits, PurchaseSums
from greentilt.rerank import crossings, kernel
from greentilt.rerank.grid import place_grid
from greentilt.rerank.reranker import Pool, Reranker
from greentilt.rerank.scaling import scaled_costs
from greentilt.rerank.settings import GRID_SIZE, RerankSettings

SPELLS_PER_TARGET = 32  # the room that a sweep starts with. It is repeated with more if the hits move more often
MAX_INTERPRETED = 100_000  # candidates x k, up to which plain Python is done before the compiled kernel has loaded


class LinearReranker(Reranker):
    """Shows the k candidates with the highest `weight * gain - setting * cost`. Equal values keep their order.

    A subclass overrides `gains`, `item_costs` or `gain_weights`. Its setting is a price on cost, without an upper
    limit. With `max_setting = 1` it is a blend instead, whose gain has the weight `1 - setting`.

    Attributes:
        scales_gains: Whether each query's gains are min-max scaled first.
    """

    max_setting = np.inf
    keeps_categories = True
    setting_name = "price"
    scales_gains: ClassVar[bool] = False

    def gains(self, candidates: Candidates) -> np.ndarray:
        """One finite gain per entry of `candidates.scores`. Within a query, the gains must never rise."""
        return candidates.scores

    def item_costs(self, impacts: Impacts) -> np.ndarray:
        """(items,) the finite costs that the setting multiplies.

        By default they keep their own unit under `min-max` and `z-score`, which would only change that of the price.
        """
        return scaled_costs(impacts, self.scaling) if self.scaling in ("log", "rank") else impacts.cost

    def candidate_costs(
        self, candidates: Candidates, gains: np.ndarray, groups: np.ndarray | None, impacts: Impacts, k: int
    ) -> np.ndarray | None:
        """A cost for each candidate, in place of `item_costs`, for a rule whose costs depend on the query."""
        return None

    def gain_weights(self, settings: np.ndarray) -> np.ndarray:
        """The gain's weight at each setting, never rising. It is 1 for a price, and fades to 0 in a blend."""
        return 1 - settings / self.max_setting

    def select(self, pool: Pool, strength: float, k: int) -> NoReturn:
        """Never called, because the kernel makes the lists of all queries at once."""
        raise NotImplementedError

    def default_grid(self, validation: Heldout, impacts: Impacts, settings: RerankSettings) -> Sequence[float]:
        """`rerank.lambdas` settings, spread evenly along the frontier of the validation queries."""
        count = settings.lambdas if isinstance(settings.lambdas, int) else GRID_SIZE
        return place_grid(self, validation, impacts, settings.k, count)

    def rerank(self, candidates: Candidates, impacts: Impacts, setting: float, k: int) -> Candidates:
        """As `Reranker.rerank`, but the scores of the lists are the rule's values."""
        problem = self._problem(candidates, impacts, k)
        lists = self._lists(problem, setting, is_compiled=len(problem.items) * problem.k > MAX_INTERPRETED)
        return lists if candidates.pinned is None else _level_pins(lists, candidates.head(k).is_pinned)

    def lists_at(self, heldout: Heldout, impacts: Impacts, grid: Sequence[float], k: int) -> Iterator[Ragged]:
        """As `Reranker.lists_at`, with the gains and costs worked out once."""
        problem = self._problem(heldout.candidates, impacts, k)
        return (self._lists(problem, setting, is_compiled=True).ranked for setting in grid)

    def valuation(self, candidates: Candidates, impacts: Impacts, k: int) -> Callable[[np.ndarray], np.ndarray]:
        """As `Reranker.valuation`. The values are those that the kernel ranks on."""
        problem, ranked = self._problem(candidates, impacts, k), candidates.ranked
        gains, costs = problem.gains, problem.costs if problem.has_own_costs else problem.costs[ranked.items]
        if self.scales_gains:
            highest, lowest = (gains[ranked.offsets[ranked.rows + end] - end] / 2 for end in (0, 1))
            gains = np.divide(gains / 2 - lowest, highest - lowest, out=np.zeros(len(gains)), where=highest > lowest)

        def values_at(strengths: np.ndarray) -> np.ndarray:
            weights, prices = (each.repeat(ranked.lengths) for each in (self.gain_weights(strengths), strengths))
            with np.errstate(over="ignore"):
                return weights * gains - prices * costs

        return values_at

    def _lists(self, problem: kernel.Problem, setting: float, is_compiled: bool) -> Candidates:
        weight = self.gain_weights(np.array([setting], np.float64))[0]
        offsets = np.concatenate([[0], np.cumsum(np.minimum(np.diff(problem.offsets), problem.k))])
        items, values = np.empty(offsets[-1], np.int32), np.empty(offsets[-1])
        write_lists = kernel.write_lists
        if is_compiled:
            from greentilt.rerank.compiled import write_lists
        with np.errstate(over="ignore"):
            write_lists(problem, weight, float(setting), offsets, items, values)
        return Candidates(Ragged(offsets, items), values)

    def sweep(self, heldout: Heldout, impacts: Impacts, grid: Sequence[float], k: int) -> Moments:
        """As `Reranker.sweep`, in a time that hardly depends on the number of settings."""
        if (np.diff(grid) < 0).any():
            raise ValueError("The settings of a sweep must ascend.")
        prices = np.array(grid, np.float64)
        weights = self.gain_weights(prices)
        with np.errstate(divide="ignore", over="ignore"):
            steps = crossings.Grid(weights, prices, prices / weights)
        users, targets = heldout.users.astype(np.int64), heldout.targets
        measures = np.array(list(impacts.measures.values()), np.float64)
        blocks = np.unique(users // BLOCK_USERS, return_inverse=True)[1]
        scoring = crossings.Scoring(users, blocks, *_flat(targets), ideal_dcg(targets, k), discounts(k), measures)
        problem = self._problem(heldout.candidates, impacts, k)
        changes, spells = _trace(problem, steps, scoring, SPELLS_PER_TARGET * len(targets.items))
        queries, items, slots, starts, ends = spells.T
        purchases = PurchaseSums.of(Hits(users[queries], items, discounts(k)[slots], starts, ends), impacts, len(grid))
        sums = np.cumsum(changes, axis=1, out=changes).transpose(0, 2, 3, 1).copy()
        sums[:, NDCG] *= sums[:, HIT, SUM, None] > 0  # without a hit, any NDCG that is left is rounding error
        return Moments.of_sums(sums, np.unique(users, return_counts=True)[1], purchases)

    def _problem(self, candidates: Candidates, impacts: Impacts, k: int) -> kernel.Problem:
        """The kernel's input. In a run without footprints every item costs 0."""
        impacts, groups = self.compared(impacts), self.slot_groups(candidates, impacts)
        has_costs = not np.isnan(impacts.catalog_costs).all()
        costs = self.item_costs(impacts) if has_costs else np.zeros(len(impacts.cost))
        movable = candidates.unpinned()
        costs, gains = _read_only(costs, np.float64), _read_only(self.gains(movable), np.float64)
        if not self.is_built_in():  # the kernel checks nothing, and would read outside its arrays
            if costs.shape != impacts.cost.shape or not np.isfinite(costs).all():
                raise InputError(f"`item_costs` of the re-ranker {self.name} must return a finite number per item.")
            is_finite = gains.shape == movable.scores.shape and np.isfinite(gains).all()
            if not is_finite or movable.ranked.positions[1:][gains[1:] > gains[:-1]].any():
                raise InputError(f"`gains` of the re-ranker {self.name} must be finite, and descend within a query.")
        if candidates.pinned is not None:
            padded = np.zeros(len(candidates.scores))
            padded[~candidates.pinned] = gains
            gains = _read_only(_level_pins(replace(candidates, scores=padded), candidates.pinned).scores, np.float64)
        own_costs = self.candidate_costs(candidates, gains, groups, impacts, k) if has_costs else None
        width = int(candidates.ranked.lengths.max(initial=1))
        return kernel.Problem(
            *_flat(candidates.ranked),
            gains=gains,
            scales_gains=self.scales_gains,
            costs=costs if own_costs is None else _read_only(own_costs, np.float64),
            has_own_costs=own_costs is not None,
            groups=_read_only(np.empty(0) if groups is None else groups, np.int64),
            pinned=_read_only(np.empty(0) if candidates.pinned is None else candidates.pinned, np.bool_),
            k=min(int(k), width),
            table=np.empty((kernel.LIGHTEST + 1, width)),
            slots=np.empty(width, np.int64),
        )


def _trace(
    problem: kernel.Problem, grid: crossings.Grid, scoring: crossings.Scoring, room: int
) -> tuple[np.ndarray, np.ndarray]:
    """The moments that `crossings.add_changes` fills in, and the hits' spells. It first tries with `room` for those."""
    from greentilt.rerank.compiled import add_changes

    (n_measures, n_items), n_steps = scoring.measures.shape, len(grid.prices)
    n_metrics = FIRST_MEASURE + n_measures
    scratch = crossings.Scratch(
        is_target=np.zeros(n_items, bool),
        hit_changes=np.zeros(n_steps),
        changes=np.zeros((n_steps, n_metrics)),
        changed=np.zeros(n_steps, bool),
        levels=np.zeros(n_metrics),
        last_spell=np.full(n_items, room, np.int64),
        spells=np.empty((room + 1, 5), np.int32),
        open_spells=np.empty(problem.k, np.int64),
        spell_count=np.zeros(1, np.int64),
    )
    scratch.spells[room] = -1  # the last row is that of a target not yet seen, and takes what does not fit
    changes = np.zeros((scoring.blocks.max(initial=-1) + 1, n_steps, n_metrics, 4))
    add_changes(problem, grid, scoring, scratch, changes)
    (count,) = scratch.spell_count
    return (changes, scratch.spells[:count]) if count <= room else _trace(problem, grid, scoring, 2 * count)


def _level_pins(candidates: Candidates, pinned: np.ndarray) -> Candidates:
    """Give each pinned entry the score of the first other entry of its query, or 0. So it stretches no scale."""
    ranked, rows = candidates.ranked, candidates.ranked.rows[pinned]
    first = (ranked.offsets[:-1] + ranked.where(pinned).lengths)[rows]
    scores = candidates.scores.copy()
    scores[pinned] = np.where(first < ranked.offsets[rows + 1], scores.take(first, mode="clip"), 0)
    return Candidates(ranked, scores, pinned)


def _flat(ragged: Ragged) -> tuple[np.ndarray, np.ndarray]:
    return _read_only(ragged.offsets, np.int64), _read_only(ragged.items, np.int32)


def _read_only(array: np.ndarray, dtype: type) -> np.ndarray:
    """A contiguous view that has the same numba type whatever its source, so that the kernel is compiled only once."""
    view = np.require(array, dtype, ["C", "A"]).view()
    view.flags.writeable = False
    return view
