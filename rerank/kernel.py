"""The top k by `keep * gain - price * cost`, for every re-ranker. Equal values keep the original order.

A list is made of groups of slots: one, or like for like, one per category. A candidate that has as many others of its
group ranked above it and no heavier as the group has slots can never enter, which leaves about
k * (1 + ln(pool / k)) contenders.

This is plain Python, which `rerank.compiled` hands to numba. It allocates nothing.
"""

from typing import NamedTuple

import numpy as np

Array = np.ndarray
at = np.uint64  # an index that numba need not check for a sign
VALUE, GAIN, COST, PLACE, LIGHTEST = range(5)  # the rows of `table`; a place is a position among all candidates


class Problem(NamedTuple):
    offsets: Array
    items: Array
    gains: Array  # per candidate, descending within a query
    relative: bool  # whether to min-max scale each query's gains
    costs: Array  # per item
    categories: Array  # per item; empty unless like for like
    k: int
    table: Array  # scratch: a column per contender, those in the list first
    slots: Array  # scratch: the group's ranks in the list


def find_slots(problem: Problem, start: int, end: int, first: int) -> int:
    """Note the slots of the group that opens at rank `first` of a query, and count them; 0 if none opens there."""
    items, categories, slots = problem.items, problem.categories, problem.slots
    length = min(end - start, problem.k)
    if len(categories) == 0:
        for rank in range(length):
            slots[rank] = rank
        return length
    category, size = categories[items[start + first]], 0
    for rank in range(length):
        if rank == first or (category >= 0 and categories[items[start + rank]] == category):
            slots[size] = rank
            size += 1
    return size if slots[0] == first else 0


def find_contenders(problem: Problem, start: int, end: int, size: int) -> int:
    """Fill the table with the contenders for the slots just found, and count them."""
    items, gains, categories, table = problem.items, problem.gains, problem.categories, problem.table
    first, grouped = start + problem.slots[0], len(categories) > 0
    category = categories[items[first]] if grouped else 0
    lowest = gains[end - 1] / 2  # halved, so that the range of any finite scores is finite
    span = gains[start] / 2 - lowest
    for slot in range(size):
        table[LIGHTEST, slot] = np.inf
    count, bar = 0, np.inf
    for place in range(first, end if category >= 0 else first + 1):
        item, gain = at(items[at(place)]), gains[at(place)]
        cost = problem.costs[item]
        if cost < bar and (not grouped or categories[item] == category):
            if problem.relative:
                gain = (gain / 2 - lowest) / span if span > 0 else 0.0
            table[GAIN, count], table[COST, count], table[PLACE, count] = gain, cost, place
            count += 1
            for slot in range(size):  # an insertion without branches
                held = table[LIGHTEST, slot]
                table[LIGHTEST, slot] = held if held < cost else cost
                cost = cost if held < cost else held
            bar = table[LIGHTEST, size - 1]
    return count


def ahead(table: Array, one: int, other: int) -> bool:
    a, b = at(one), at(other)
    tied = (table[VALUE, a] == table[VALUE, b]) & (table[PLACE, a] < table[PLACE, b])
    return (table[VALUE, a] > table[VALUE, b]) | tied


def mend(table: Array, size: int, count: int, keep: float, price: float) -> int:
    """Value the contenders, and swap them until the first `size` are the best. Returns the worst of those."""
    for each in range(count):
        table[VALUE, each] = keep * table[GAIN, each] - price * table[COST, each]
    while True:
        worst, floor = 0, table[VALUE, 0]
        for inside in range(1, size):
            value = table[VALUE, at(inside)]
            worst, floor = (inside, value) if value < floor else (worst, floor)
        challengers = 0
        for outside in range(size, count):
            challengers += table[VALUE, at(outside)] >= floor
        if challengers == 0:
            return worst
        for inside in range(size):
            if table[VALUE, inside] == floor and ahead(table, worst, inside):
                worst = inside
        best, top = size, table[VALUE, size]
        for outside in range(size + 1, count):
            value = table[VALUE, at(outside)]
            best, top = (outside, value) if value > top else (best, top)
        if challengers > 1:
            for outside in range(size, count):
                if table[VALUE, at(outside)] == top and ahead(table, outside, best):
                    best = outside
        if ahead(table, worst, best):
            return worst
        for row in (VALUE, GAIN, COST, PLACE):
            table[row, worst], table[row, best] = table[row, best], table[row, worst]


def rank_of(table: Array, member: int, size: int) -> int:
    rank = 0
    for other in range(size):
        rank += ahead(table, other, member)
    return rank


def groups_in(problem: Problem, length: int) -> int:
    """How many of a query's first ranks may open a group."""
    return min(length, problem.k if len(problem.categories) else 1)


def rerank(problem: Problem, keep: float, price: float, offsets: Array, items: Array, values: Array) -> None:
    """Write each query's list into `items` and `values`, from its offset on."""
    table = problem.table
    for query in range(len(offsets) - 1):
        start, end = problem.offsets[query], problem.offsets[query + 1]
        for first in range(groups_in(problem, end - start)):
            size = find_slots(problem, start, end, first)
            if size:
                mend(table, size, find_contenders(problem, start, end, size), keep, price)
            for member in range(size):
                slot = offsets[query] + problem.slots[rank_of(table, member, size)]
                items[slot], values[slot] = problem.items[int(table[PLACE, member])], table[VALUE, member]
