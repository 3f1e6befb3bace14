"""The kernel's sweep, whose time follows the changes of a list and not the number of settings.

Values are straight lines in the odds, price / keep. A list's members change only when some line crosses that of its
last member, and a hit's rank only when one crosses the hit's. So the sweep jumps to the first setting at which that
may have happened, and there values the contenders exactly as `kernel.rerank` does. Only the changes are added up.
"""

from typing import NamedTuple

import numpy as np

from greentilt.evaluation.frontier import FIRST_MEASURE, HIT, NDCG, SQUARE, SUM, WITH_BASE, WITH_QUERIES
from greentilt.rerank.kernel import (
    COST,
    GAIN,
    PLACE,
    VALUE,
    Array,
    Problem,
    at,
    find_contenders,
    find_slots,
    groups_in,
    mend,
    rank_of,
)

# Two values that are this close, relative to their terms, may round either way; no setting is then jumped over.
ROUNDING, UNDERFLOW, OVERFLOW = 1e-14, 1e-300, 1e300
STRIDE = 32


class Grid(NamedTuple):
    keeps: Array
    prices: Array
    odds: Array  # ascending


class Truth(NamedTuple):
    users: Array  # per query; a user's queries are adjacent
    blocks: Array  # per query; a user's queries share one
    offsets: Array
    targets: Array
    ideal_dcg: Array
    discounts: Array
    measures: Array  # (measures, items)


class Tally(NamedTuple):
    """Scratch, all 0 between users. A change is that from the setting before."""

    wanted: Array  # (items,) the targets of this query
    hit_changes: Array  # (settings,) in the number of this query's hits
    changes: Array  # (settings, metrics) in this user's totals
    changed: Array  # (settings,)
    levels: Array  # (metrics,)


def approach(table: Array, pivot: int, count: int, doubt: float, cost_doubt: float) -> float:
    """The fastest that any contender closes in on the pivot: the share of their gap per unit of price."""
    value, cost, fastest = table[VALUE, pivot], table[COST, pivot], np.int64(0)
    for other in range(count):
        gap, heavier = value - table[VALUE, other], cost - table[COST, other]
        room = abs(gap) - doubt
        speed = ((heavier if gap > 0 else -heavier) + cost_doubt) / (room if room < OVERFLOW else OVERFLOW)
        speed = 0.0 if heavier == 0 else speed if room > 0 else np.inf
        fastest = max(fastest, np.float64(speed).view(np.int64))  # ordered as the floats are, and this vectorises
    return np.int64(fastest).view(np.float64)


def trace(problem: Problem, grid: Grid, truth: Truth, tally: Tally, query: int, size: int) -> bool:
    """Follow one group of slots along the grid. True if it could hold a hit."""
    table, items, levels, odds = problem.table, problem.items, tally.levels, grid.odds
    start, end = problem.offsets[query], problem.offsets[query + 1]
    count, share = find_contenders(problem, start, end, size), 1 / min(end - start, problem.k)
    gain_doubt, cost_doubt, can_hit = 0.0, 0.0, False
    for each in range(count):
        gain_doubt = max(gain_doubt, ROUNDING * abs(table[GAIN, each]))
        cost_doubt = max(cost_doubt, ROUNDING * abs(table[COST, each]))
        can_hit |= tally.wanted[items[at(table[PLACE, each])]]
    for metric in range(len(levels)):
        levels[metric] = 0
    step = 0
    while step < len(odds):
        keep, price = grid.keeps[step], grid.prices[step]
        doubt = keep * gain_doubt + price * cost_doubt + UNDERFLOW
        speed = approach(table, mend(table, size, count, keep, price), count, doubt, cost_doubt)
        if can_hit:
            dcg, hits = 0.0, 0
            for member in range(size):
                if tally.wanted[items[at(table[PLACE, member])]]:
                    dcg += truth.discounts[problem.slots[rank_of(table, member, size)]]
                    hits += 1
                    speed = max(speed, approach(table, member, size, doubt, cost_doubt))
            tally.hit_changes[step] += hits - levels[HIT]
            levels[HIT] = hits
            note(tally, step, NDCG, dcg / truth.ideal_dcg[query])
        for measure in range(len(truth.measures)):
            total = 0.0
            for member in range(size):
                total += truth.measures[measure, at(items[at(np.int64(table[PLACE, member]))])]
            note(tally, step, FIRST_MEASURE + measure, total * share)
        safe_below = odds[step] + 1 / (keep * speed)
        step += 1
        while step + STRIDE < len(odds) and odds[at(step + STRIDE)] < safe_below:
            step += STRIDE
        while step < len(odds) and odds[at(step)] < safe_below:
            step += 1
    return can_hit


def note(tally: Tally, step: int, metric: int, level: float) -> None:
    tally.changes[at(step), metric] += level - tally.levels[metric]
    tally.changed[at(step)] |= level != tally.levels[metric]
    tally.levels[metric] = level


def close_query(tally: Tally) -> None:
    """A query counts as hit while any of its groups holds a target."""
    hits = 0.0
    for step in range(len(tally.hit_changes)):
        if tally.hit_changes[step]:
            before, hits = hits, hits + tally.hit_changes[step]
            tally.changes[step, HIT] += int(hits > 0) - int(before > 0)
            tally.changed[step], tally.hit_changes[step] = True, 0


def close_user(tally: Tally, moments: Array, queries: int) -> None:
    changes, levels = tally.changes, tally.levels
    for metric in range(len(levels)):
        levels[metric] = 0
    for step in range(len(changes)):
        if tally.changed[step]:
            for metric in range(len(levels)):
                change, before = changes[step, metric], levels[metric]
                levels[metric] = before + change
                moments[step, metric, SUM] += change
                moments[step, metric, SQUARE] += change * (before + levels[metric])
                moments[step, metric, WITH_BASE] += change * changes[0, metric]
                moments[step, metric, WITH_QUERIES] += change * queries
                changes[step, metric] = 0 if step else change
            tally.changed[step] = False
    for metric in range(len(levels)):
        changes[0, metric] = 0


def sweep(problem: Problem, grid: Grid, truth: Truth, tally: Tally, moments: Array) -> None:
    """Add to `moments`, (blocks, settings, metric, moment), the change of each sum from the setting before."""
    users, queries = truth.users, 0
    for query in range(len(users)):
        start, end = problem.offsets[query], problem.offsets[query + 1]
        for target in range(truth.offsets[query], truth.offsets[query + 1]):
            tally.wanted[truth.targets[target]] = True
        can_hit = False
        for first in range(groups_in(problem, end - start)):
            size = find_slots(problem, start, end, first)
            if size:
                can_hit |= trace(problem, grid, truth, tally, query, size)
        if can_hit:
            close_query(tally)
        for target in range(truth.offsets[query], truth.offsets[query + 1]):
            tally.wanted[truth.targets[target]] = False
        queries += 1
        if query + 1 == len(users) or users[query + 1] != users[query]:
            close_user(tally, moments[truth.blocks[query]], queries)
            queries = 0
