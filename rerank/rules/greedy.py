"""Fills the slots of each list from the top, with the most valuable candidate that the caps still admit.

This is plain Python, which `rules.compiled` hands to numba. It allocates nothing.
"""

from typing import NamedTuple

import numpy as np

EMPTY = -1  # a slot without a candidate

Array = np.ndarray


class Problem(NamedTuple):
    """The candidates of all queries. `room` and `taken` are changed during a query, and put back after it."""

    offsets: Array
    groups: Array  # per candidate, the group of slots that it may fill
    quotas: Array  # (candidates, caps) the entries of `room` that a candidate uses up
    room: Array  # per category or brand, how many more of its items a list may hold
    taken: Array  # per candidate, whether the list already shows it


def has_room(problem: Problem, index: int) -> bool:
    """Whether no cap keeps out the candidate at `index`."""
    admitted = True
    for cap in range(problem.quotas.shape[1]):
        admitted &= problem.room[problem.quotas[index, cap]] > 0
    return admitted


def mark(problem: Problem, index: int, is_taken: bool) -> None:
    """Put a candidate into the list, or take it out again."""
    if index != EMPTY:
        problem.taken[index] = is_taken
        for cap in range(problem.quotas.shape[1]):
            problem.room[problem.quotas[index, cap]] += -1 if is_taken else 1


def fill_slots(problem: Problem, values: Array, slot_groups: Array, lists: Array) -> None:
    """Write a candidate's index into each `EMPTY` entry of `lists` that one fits. Of equal values the first wins.

    Args:
        problem: The candidates.
        values: One per candidate.
        slot_groups: (queries, slots) the group whose candidates may fill each slot.
        lists: (queries, slots). The candidates that it already holds stay, and count towards the caps.
    """
    for query in range(len(lists)):
        for slot in range(lists.shape[1]):
            mark(problem, lists[query, slot], True)
        for slot in range(lists.shape[1]):
            if lists[query, slot] != EMPTY:
                continue
            best, top, group = EMPTY, 0.0, slot_groups[query, slot]
            for index in range(problem.offsets[query], problem.offsets[query + 1]):
                is_better = best == EMPTY or values[index] > top
                if (
                    is_better
                    and problem.groups[index] == group
                    and not problem.taken[index]
                    and has_room(problem, index)
                ):
                    best, top = index, values[index]
            lists[query, slot] = best
            mark(problem, best, True)
        for slot in range(lists.shape[1]):
            mark(problem, lists[query, slot], False)
