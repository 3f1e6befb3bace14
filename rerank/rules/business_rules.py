"""The rules as arrays over a run's items and users, and the lists that obey them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from greentilt.data.candidates import Candidates
from greentilt.data.indicators import Impacts
from greentilt.rerank.reranker import Reranker
from greentilt.rerank.rules.greedy import EMPTY
from greentilt.rerank.rules.slots import Slots


@dataclass(frozen=True)
class Caps:
    """How many items of one category or brand a list may hold.

    Attributes:
        quotas: (items, caps) the entries of `limits` that each item counts towards.
        limits: One for each category or brand.
    """

    quotas: np.ndarray
    limits: np.ndarray

    @staticmethod
    def of(caps: Sequence[tuple[np.ndarray, int]], n_items: int) -> Caps:
        """From each cap's numbering of the items, with -1 for one that it does not bind, and its limit."""
        quotas, limits = np.zeros((n_items, len(caps)), np.int64), [np.iinfo(np.int64).max]
        for cap, (numbers, most) in enumerate(caps):
            quotas[:, cap] = np.where(numbers < 0, 0, len(limits) + numbers)
            limits += [most] * (numbers.max(initial=-1) + 1)
        return Caps(quotas, np.array(limits, np.int64))


@dataclass(frozen=True)
class BusinessRules:
    """Each part is None where there is no such rule.

    Attributes:
        allowed: For each item, whether it may be shown. It is applied to the candidates before a pool is cut.
        pins: The item that every list shows at each slot, or `EMPTY`. It may end before the list does.
        caps: Pinned items count towards them, but are always shown.
        strengths: For each user, a factor on the setting. At 0 the list is the baseline's.
    """

    allowed: np.ndarray | None = None
    pins: np.ndarray | None = None
    caps: Caps | None = None
    strengths: np.ndarray | None = None

    @property
    def shape_lists(self) -> bool:
        """Whether they do more than leave items out. If not, a re-ranker's own faster code makes the lists."""
        return any(part is not None for part in (self.pins, self.caps, self.strengths))

    def lists(
        self,
        reranker: Reranker | None,
        candidates: Candidates,
        impacts: Impacts,
        settings: Sequence[float],
        k: int,
        users: np.ndarray | None = None,
    ) -> Iterator[Candidates]:
        """Each query's list, at one setting after another.

        Args:
            reranker: None gives the baseline's lists.
            candidates: Each query's allowed items, best first.
            impacts: Of the items that `candidates` and the rules index.
            settings: The re-ranker's, before each user's factor.
            k: The length of a list.
            users: Each query's index into `strengths`. None gives all the usual strength.
        """
        if not self.shape_lists:
            for setting in settings:
                yield reranker.rerank(candidates, impacts, setting, k) if reranker else candidates.head(k)
            return
        slots = self.slots(candidates, len(impacts.item_ids), k, len(settings))
        if reranker is None:
            yield from repeat(slots.shown(slots.baseline, candidates.scores), len(settings))
            return
        factors = np.ones(len(candidates)) if self.strengths is None or users is None else self.strengths[users]
        values_at, best = (
            reranker.valuation(candidates, impacts, k),
            slots.chooser(reranker.slot_groups(candidates, impacts)),
        )
        for setting in settings:
            strengths = np.minimum(setting * factors, reranker.max_setting)
            values = values_at(strengths)
            yield slots.shown(np.where(strengths[:, None] > 0, best(values), slots.baseline), values)

    def slots(self, candidates: Candidates, n_items: int, k: int, passes: int = 1) -> Slots:
        """The k slots of these queries' lists."""
        pins, caps = np.full(k, EMPTY), self.caps or Caps.of([], n_items)
        if self.pins is not None:
            pins[: len(self.pins)] = self.pins[:k]
        return Slots(candidates, pins, caps.quotas, caps.limits, passes)


NO_RULES = BusinessRules()
