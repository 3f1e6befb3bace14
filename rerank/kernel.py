"""The top k by `weight * gain - price * cost`, for every linear re-ranker. Equal values keep the original order.

The slots of a list form one group, or several, such as one for each kind of product. A pinned candidate is a group of
its own. A candidate can never enter a group of n slots if n others are ranked above it and are no heavier. The
remaining candidates are the contenders. There are about k * (1 + ln(pool / k)) of them.

This is plain Python, which `rerank.compiled` hands to numba. It allocates nothing.
"""

from typing import NamedTuple

import numpy as np

Array = np.ndarray
unsigned = np.uint64  # numba need not check such an index for a negative sign
VALUE, GAIN, COST, INDEX, LIGHTEST = range(5)


class Problem(NamedTuple):
    """The candidates of all queries, and scratch space for one group of slots.

    The rows of `table` hold each contender's VALUE, GAIN and COST, and its INDEX in `items`. The row LIGHTEST holds
    the lowest costs met so far, ascending.
    """

    offsets: Array
    items: Array
    gains: Array  # per candidate, descending within a query
    scales_gains: bool  # whether to min-max scale each query's gains
    costs: Array  # per item, or per candidate
    has_own_costs: bool  # whether each candidate has a cost of its own
    groups: Array  # per candidate; empty where all slots are one group
    pinned: Array  # per candidate; empty unless any is
    k: int
    table: Array  # scratch: a column per contender, those in the list first
    slots: Array  # scratch: the group's ranks in the list


def is_pinned(problem: Problem, index: int) -> bool:
    """Whether the candidate at `index` keeps its slot. Those that do are the first of their query."""
    return len(problem.pinned) > 0 and problem.pinned[index]


def find_slots(problem: Problem, start: int, end: int, first: int) -> int:
    """Write the ranks of the group that starts at rank `first` into `slots`, and count them. 0 if none starts there."""
    groups, slots = problem.groups, problem.slots
    length = min(end - start, problem.k)
    if len(groups) == 0 and len(problem.pinned) == 0:
        for rank in range(length):
            slots[rank] = rank
        return length
    if is_pinned(problem, start + first):
        slots[0] = first
        return 1
    grouped = len(groups) > 0
    group, size = groups[start + first] if grouped else 0, 0
    for rank in range(length):
        is_alike = not grouped or (group >= 0 and groups[start + rank] == group)
        if rank == first or (is_alike and not is_pinned(problem, start + rank)):
            slots[size] = rank
            size += 1
    return size if slots[0] == first else 0


def find_contenders(problem: Problem, start: int, end: int, size: int) -> int:
    """Fill the table with the contenders for the `size` slots just found, and count them.

    A pinned item, or one of group -1, is the only contender for its slot.
    """
    items, gains, groups, table = problem.items, problem.gains, problem.groups, problem.table
    first, grouped = start + problem.slots[0], len(groups) > 0
    group = groups[first] if grouped else 0
    lowest = gains[end - 1] / 2  # halved, so that the range of any finite scores is finite
    span = gains[start] / 2 - lowest
    for slot in range(size):
        table[LIGHTEST, slot] = np.inf
    count, cost_limit = 0, np.inf
    for index in range(first, end if group >= 0 and not is_pinned(problem, first) else first + 1):
        at = unsigned(index)
        gain, cost = gains[at], problem.costs[at if problem.has_own_costs else unsigned(items[at])]
        if cost < cost_limit and (not grouped or groups[at] == group):
            if problem.scales_gains:
                gain = (gain / 2 - lowest) / span if span > 0 else 0.0
            table[GAIN, count], table[COST, count], table[INDEX, count] = gain, cost, index
            count += 1
            for slot in range(size):  # inserts the cost in order, without branches
                held = table[LIGHTEST, slot]
                table[LIGHTEST, slot] = held if held < cost else cost
                cost = cost if held < cost else held
            cost_limit = table[LIGHTEST, size - 1]
    return count


def ranks_above(table: Array, one: int, other: int) -> bool:
    """Whether one contender beats another: by its value, or on a tie by its original rank."""
    a, b = unsigned(one), unsigned(other)
    tied = (table[VALUE, a] == table[VALUE, b]) & (table[INDEX, a] < table[INDEX, b])
    return (table[VALUE, a] > table[VALUE, b]) | tied


def select_top_k(table: Array, size: int, count: int, weight: float, price: float) -> int:
    """Value the `count` contenders, and swap them until the first `size` are the best. Returns the worst of those."""
    for each in range(count):
        table[VALUE, each] = weight * table[GAIN, each] - price * table[COST, each]
    while True:
        worst, floor = 0, table[VALUE, 0]
        for inside in range(1, size):
            value = table[VALUE, unsigned(inside)]
            worst, floor = (inside, value) if value < floor else (worst, floor)
        challengers = 0
        for outside in range(size, count):
            challengers += table[VALUE, unsigned(outside)] >= floor
        if challengers == 0:
            return worst
        for inside in range(size):
            if table[VALUE, inside] == floor and ranks_above(table, worst, inside):
                worst = inside
        best, top = size, table[VALUE, size]
        for outside in range(size + 1, count):
            value = table[VALUE, unsigned(outside)]
            best, top = (outside, value) if value > top else (best, top)
        if challengers > 1:
            for outside in range(size, count):
                if table[VALUE, unsigned(outside)] == top and ranks_above(table, outside, best):
                    best = outside
        if ranks_above(table, worst, best):
            return worst
        for row in (VALUE, GAIN, COST, INDEX):
            table[row, worst], table[row, best] = table[row, best], table[row, worst]


def rank_of(table: Array, member: int, size: int) -> int:
    """The rank of a selected contender within its group, from 0."""
    rank = 0
    for other in range(size):
        rank += ranks_above(table, other, member)
    return rank


def max_groups(problem: Problem, length: int) -> int:
    """The most groups that the list of a query with `length` candidates can have."""
    return min(length, problem.k if len(problem.groups) or len(problem.pinned) else 1)


def write_lists(problem: Problem, weight: float, price: float, offsets: Array, items: Array, values: Array) -> None:
    """Write each query's list into `items` and `values`, starting at its entry in `offsets`."""
    table = problem.table
    for query in range(len(offsets) - 1):
        start, end = problem.offsets[query], problem.offsets[query + 1]
        for first in range(max_groups(problem, end - start)):
            size = find_slots(problem, start, end, first)
            if size:
                select_top_k(table, size, find_contenders(problem, start, end, size), weight, price)
            for member in range(size):
                slot = offsets[query] + problem.slots[rank_of(table, member, size)]
                items[slot], values[slot] = problem.items[int(table[INDEX, member])], table[VALUE, member]
