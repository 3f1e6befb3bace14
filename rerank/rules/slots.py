"""The lists of a batch of queries under caps and pins, for any values of their candidates."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from greentilt.data.candidates import Candidates
from greentilt.data.log import Ragged, offsets_of
from greentilt.rerank.rules import greedy
from greentilt.rerank.rules.greedy import EMPTY

MAX_INTERPRETED = 100_000  # candidates x k x passes, up to which plain Python is done before numba has loaded
KEEPS_SLOT, NO_GROUP = -1, -2  # the first is as in `Candidates.groups`, and no candidate is of the second


@dataclass(frozen=True)
class Slots:
    """The slots that the shop's pins leave open. An open list holds an index into the candidates, or `EMPTY`, for each.

    Attributes:
        candidates: Each query's allowed items, best first.
        pins: (k,) the item that is pinned to each slot, or `EMPTY`.
        quotas: (items, caps) the entries of `limits` that each item counts towards.
        limits: The most items that a list may hold of each category or brand.
        passes: How many times the lists will be made, which decides whether the compiled code is worth loading.
    """

    candidates: Candidates
    pins: np.ndarray
    quotas: np.ndarray
    limits: np.ndarray
    passes: int = 1

    @cached_property
    def baseline(self) -> np.ndarray:
        """The open lists in the scorer's own order. The candidates' own pins come first, whatever the caps."""
        candidates, problem = self.candidates, self._problem
        lists = np.full((len(candidates), int((self.pins == EMPTY).sum())), EMPTY, np.int64)
        own_pins = Ragged(problem.offsets, np.arange(len(problem.taken))).where(candidates.is_pinned & ~problem.taken)
        own_pins = own_pins.where(own_pins.positions < lists.shape[1])
        lists[own_pins.rows, own_pins.positions] = own_pins.items
        self._fill(problem, np.zeros(len(problem.taken)), np.zeros_like(lists), lists)
        return lists

    def chooser(self, groups: np.ndarray | None) -> Callable[[np.ndarray], np.ndarray]:
        """From a value for each candidate to the open lists. Each slot keeps the group that it has in the baseline.

        Where the caps leave no candidate for one of the baseline's slots, the list stays the baseline's.
        """
        baseline, problem = self.baseline, self._problem
        if groups is not None:
            problem = problem._replace(groups=groups.astype(np.int64))
        slot_groups = np.append(np.where(self.candidates.is_pinned, KEEPS_SLOT, problem.groups), NO_GROUP)[baseline]
        kept = np.where(slot_groups == KEEPS_SLOT, baseline, EMPTY)

        def best(values: np.ndarray) -> np.ndarray:
            lists = kept.copy()
            self._fill(problem, values, slot_groups, lists)
            is_short = ((lists == EMPTY) & (baseline != EMPTY)).any(axis=1, keepdims=True)
            return np.where(is_short, baseline, lists)

        return best

    def shown(self, lists: np.ndarray, scores: np.ndarray) -> Candidates:
        """Open lists with the shop's pins at their slots, which have no score. A short list closes its gaps."""
        entries = np.full((len(lists), len(self.pins)), EMPTY)
        entries[:, self.pins == EMPTY] = lists
        is_filled = (entries != EMPTY) | (self.pins != EMPTY)
        entries, items = entries[is_filled], np.broadcast_to(self.pins, is_filled.shape)[is_filled].astype(np.int32)
        is_open, listed_scores = entries != EMPTY, np.full(len(entries), np.nan)
        items[is_open], listed_scores[is_open] = (
            self.candidates.ranked.items[entries[is_open]],
            scores[entries[is_open]],
        )
        return Candidates(Ragged(offsets_of(is_filled.sum(axis=1)), items), listed_scores)

    @cached_property
    def _problem(self) -> greedy.Problem:
        ranked, pinned = self.candidates.ranked, self.pins[self.pins != EMPTY]
        return greedy.Problem(
            offsets=ranked.offsets.astype(np.int64),
            groups=np.zeros(len(ranked.items), np.int64),
            quotas=self.quotas[ranked.items],
            room=self.limits - np.bincount(self.quotas[pinned].ravel(), minlength=len(self.limits)),
            taken=np.isin(ranked.items, pinned),
        )

    def _fill(self, problem: greedy.Problem, values: np.ndarray, slot_groups: np.ndarray, lists: np.ndarray) -> None:
        fill_slots = greedy.fill_slots
        if len(values) * lists.shape[1] * self.passes > MAX_INTERPRETED:
            from greentilt.rerank.rules.compiled import fill_slots
        fill_slots(problem, values, slot_groups, lists)
