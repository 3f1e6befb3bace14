"""The kernel's sweep. Its time depends on how often the lists change, and hardly on the number of settings.

Each candidate's value is a straight line in the odds, price / weight. A list's members change only when some line
crosses that of its last member, and a hit's rank changes only when some line crosses the hit's. So the sweep jumps to
the first setting at which that may have happened, and there selects exactly as `kernel.write_lists` does. It adds up
only the changes of each metric from one setting to the next.
"""

from typing import NamedTuple

import numpy as np

from greentilt.evaluation.frontier import FIRST_MEASURE, HIT, NDCG, SQUARE, SUM, WITH_BASELINE, WITH_QUERIES
from greentilt.rerank import kernel
from greentilt.rerank.kernel import COST, GAIN, INDEX, VALUE, Array, Problem, unsigned

ROUNDING = 1e-14  # two values this close, relative to their terms, may round either way, so no setting is skipped
UNDERFLOW, OVERFLOW = 1e-300, 1e300
QUERY, ITEM, SLOT, START, END = range(5)
STRIDE = 32  # settings skipped at a time, in the search for the next one to visit


class Grid(NamedTuple):
    """The terms of each setting. A step is a position in these arrays."""

    weights: Array
    prices: Array
    odds: Array  # price / weight, ascending


class Scoring(NamedTuple):
    """What the metrics need: each query's user and targets, and each item's measures."""

    users: Array  # per query; a user's queries are adjacent
    blocks: Array  # per query; a user's queries share one
    offsets: Array  # of each query in `targets`
    targets: Array
    ideal_dcg: Array
    discounts: Array
    measures: Array  # (measures, items)


class Scratch(NamedTuple):
    """Room for one user's metrics. A change is the difference from the setting before, and is 0 between users."""

    is_target: Array  # (items,) the targets of this query
    hit_changes: Array  # (settings,) in the number of this query's hits
    changes: Array  # (settings, metrics) in this user's totals
    changed: Array  # (settings,)
    levels: Array  # (metrics,) at the last setting visited
    last_spell: Array  # (items,) the row of `spells` in which each target was last seen
    spells: Array  # (rows, 5) a hit's QUERY, ITEM and SLOT, from the setting at START up to that at END
    open_spells: Array  # (k,) the rows of the hits at the last setting visited
    spell_count: Array  # (1,) which goes on counting when `spells` is full


def closing_speed(table: Array, pivot: int, count: int, value_error: float, cost_error: float) -> float:
    """The highest speed at which any contender closes in on the pivot, as a share of their gap per unit of price.

    The two errors bound the rounding of values and of costs, so the speed is never underestimated. The maximum is
    taken over the floats' bits, which have the same order, because only then does the loop vectorise.
    """
    value, cost, fastest = table[VALUE, pivot], table[COST, pivot], np.int64(0)
    for other in range(count):
        gap, heavier = value - table[VALUE, other], cost - table[COST, other]
        room = abs(gap) - value_error
        speed = ((heavier if gap > 0 else -heavier) + cost_error) / (room if room < OVERFLOW else OVERFLOW)
        speed = speed if room > 0 else np.inf  # rounding alone may swap the two
        speed = 0.0 if heavier == 0 else speed  # equal costs never swap
        fastest = max(fastest, np.float64(speed).view(np.int64))
    return np.int64(fastest).view(np.float64)


def trace_group(problem: Problem, grid: Grid, scoring: Scoring, scratch: Scratch, query: int, size: int) -> bool:
    """Record the metrics of one group of `size` slots along the grid. Returns whether a target contends for it."""
    table, items, levels, odds = problem.table, problem.items, scratch.levels, grid.odds
    start, end = problem.offsets[query], problem.offsets[query + 1]
    count, share = kernel.find_contenders(problem, start, end, size), 1 / min(end - start, problem.k)
    gain_error, cost_error, can_hit = 0.0, 0.0, False
    for each in range(count):
        gain_error = max(gain_error, ROUNDING * abs(table[GAIN, each]))
        cost_error = max(cost_error, ROUNDING * abs(table[COST, each]))
        can_hit |= scratch.is_target[items[unsigned(table[INDEX, each])]]
    for metric in range(len(levels)):
        levels[metric] = 0
    step = 0
    while step < len(odds):
        weight, price = grid.weights[step], grid.prices[step]
        value_error = weight * gain_error + price * cost_error + UNDERFLOW
        last = kernel.select_top_k(table, size, count, weight, price)
        speed = closing_speed(table, last, count, value_error, cost_error)
        hits = 0
        if can_hit:
            dcg = 0.0
            for member in range(size):
                item = items[unsigned(table[INDEX, member])]
                if scratch.is_target[item]:
                    slot = problem.slots[kernel.rank_of(table, member, size)]
                    dcg += scoring.discounts[slot]
                    scratch.open_spells[hits] = open_spell(scratch, query, item, slot, step)
                    hits += 1
                    speed = max(speed, closing_speed(table, member, size, value_error, cost_error))
            scratch.hit_changes[step] += hits - levels[HIT]
            levels[HIT] = hits
            record_level(scratch, step, NDCG, dcg / scoring.ideal_dcg[query])
        for measure in range(len(scoring.measures)):
            total = 0.0
            for member in range(size):
                total += scoring.measures[measure, unsigned(items[unsigned(np.int64(table[INDEX, member]))])]
            record_level(scratch, step, FIRST_MEASURE + measure, total * share)
        safe_below = odds[step] + 1 / (weight * speed)
        step += 1
        while step + STRIDE < len(odds) and odds[unsigned(step + STRIDE)] < safe_below:
            step += STRIDE
        while step < len(odds) and odds[unsigned(step)] < safe_below:
            step += 1
        for hit in range(hits):
            scratch.spells[scratch.open_spells[hit], END] = step
    return can_hit


def open_spell(scratch: Scratch, query: int, item: int, slot: int, step: int) -> int:
    """The row of `spells` for a hit in this slot from this setting on. It is its last one, if the hit has not moved."""
    spells, row = scratch.spells, scratch.last_spell[item]
    is_same_hit = spells[row, QUERY] == query and spells[row, ITEM] == item
    if is_same_hit and spells[row, SLOT] == slot and spells[row, END] == step:
        return row
    row = min(scratch.spell_count[0], len(spells) - 1)
    scratch.spell_count[0] += 1
    scratch.last_spell[item] = row
    spells[row, QUERY], spells[row, ITEM], spells[row, SLOT], spells[row, START] = query, item, slot, step
    spells[row, END] = -1
    return row


def record_level(scratch: Scratch, step: int, metric: int, level: float) -> None:
    """Add the change of a group's metric since the last setting visited to the user's changes."""
    scratch.changes[unsigned(step), metric] += level - scratch.levels[metric]
    scratch.changed[unsigned(step)] |= level != scratch.levels[metric]
    scratch.levels[metric] = level


def finish_query(scratch: Scratch) -> None:
    """Turn the changes in a query's number of hits into changes of hit@k, which is 1 while there is any."""
    hits = 0.0
    for step in range(len(scratch.hit_changes)):
        if scratch.hit_changes[step]:
            before, hits = hits, hits + scratch.hit_changes[step]
            scratch.changes[step, HIT] += int(hits > 0) - int(before > 0)
            scratch.changed[step], scratch.hit_changes[step] = True, 0


def finish_user(scratch: Scratch, moments: Array, queries: int) -> None:
    """Add a user's changes to the `moments` of their block, and clear the scratch space for the next user."""
    changes, levels = scratch.changes, scratch.levels
    for metric in range(len(levels)):
        levels[metric] = 0
    for step in range(len(changes)):
        if scratch.changed[step]:
            for metric in range(len(levels)):
                change, before = changes[step, metric], levels[metric]
                levels[metric] = before + change
                moments[step, metric, SUM] += change
                moments[step, metric, SQUARE] += change * (before + levels[metric])
                moments[step, metric, WITH_BASELINE] += change * changes[0, metric]
                moments[step, metric, WITH_QUERIES] += change * queries
                changes[step, metric] = 0 if step else change  # later steps still need the baseline
            scratch.changed[step] = False
    for metric in range(len(levels)):
        changes[0, metric] = 0


def add_changes(problem: Problem, grid: Grid, scoring: Scoring, scratch: Scratch, moments: Array) -> None:
    """Add to `moments`, (blocks, settings, metric, moment), the change of each sum from the setting before."""
    users, queries = scoring.users, 0
    for query in range(len(users)):
        start, end = problem.offsets[query], problem.offsets[query + 1]
        for target in range(scoring.offsets[query], scoring.offsets[query + 1]):
            scratch.is_target[scoring.targets[target]] = True
        can_hit = False
        for first in range(kernel.max_groups(problem, end - start)):
            size = kernel.find_slots(problem, start, end, first)
            if size:
                can_hit |= trace_group(problem, grid, scoring, scratch, query, size)
        if can_hit:
            finish_query(scratch)
        for target in range(scoring.offsets[query], scoring.offsets[query + 1]):
            scratch.is_target[scoring.targets[target]] = False
        queries += 1
        if query + 1 == len(users) or users[query + 1] != users[query]:
            finish_user(scratch, moments[scoring.blocks[query]], queries)
            queries = 0
