"""Measures a changing model against the one that it started as, by the same figures as a re-ranker."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse

from greentilt.data.candidates import Candidates
from greentilt.data.indicators import Impacts
from greentilt.data.log import HeldoutPart, Log, Ragged
from greentilt.evaluation import frontier
from greentilt.evaluation.metrics import moments_of_lists
from greentilt.evaluation.purchases import PurchaseSums
from greentilt.models.base import Recommender
from greentilt.models.trained_ids import TrainedIds, best_items
from greentilt.models.workers import rank_and_count, sum_over_workers


@dataclass(eq=False)
class ModelEvaluator:
    """In a torch process group, every worker makes the same calls, ranks its share of users and gets the same rows.

    Attributes:
        original: The baseline, which is measured at once and may be changed afterwards.
        trained_ids: The users and items that it was trained on.
        log: The split interactions.
        split: Whose held-out events to measure on.
        impacts: What is reported of a list.
        k: The length of a list.
        mask_seen: Whether a list leaves out the user's earlier items.
        per_event: Whether there is a query for each held-out event, or one for each user.
        allowed: For each item, whether a list may show it. None allows all.
    """

    original: Recommender
    trained_ids: TrainedIds
    log: Log
    split: HeldoutPart
    impacts: Impacts
    k: int
    mask_seen: bool
    per_event: bool
    allowed: np.ndarray | None = None

    def __post_init__(self) -> None:
        rank, workers = rank_and_count()
        queries = self.log.heldout(self.split, self.per_event)
        self._queries = queries.take(np.flatnonzero(queries.users % workers == rank))
        self._original_lists = self._lists(self.original)

    def baseline(self) -> dict[str, float]:
        """The original model's point, with setting 0."""
        return self._point(self._original_lists, 0.0)

    def point(self, model: Recommender, setting: float) -> dict[str, float]:
        """A changed model's point. It has no `pareto` entry: see `frontier.with_pareto`."""
        return self._point(self._lists(model), setting)

    def _lists(self, model: Recommender) -> Ragged:
        best = best_items(model, self.trained_ids, self.log, self._queries, self.k, self.mask_seen, self.allowed)
        return Candidates.from_pools(best).ranked

    def _point(self, lists: Ragged, setting: float) -> dict[str, float]:
        queries = self._queries
        own = moments_of_lists([self._original_lists, lists], queries.targets, queries.users, self.impacts, self.k)
        assert own.purchases is not None
        counts = np.array([own.users, own.queries, own.squared_queries], np.float64)
        parts = own.sums, counts, own.purchases.totals, own.purchases.products, own.purchases.item_steps.toarray()
        summed = sum_over_workers([torch.from_numpy(part).to(self.original.device) for part in parts])
        sums, counts, totals, products, item_steps = (part.cpu().numpy() for part in summed)
        users, n_queries, squared_queries = map(int, counts)
        purchases = PurchaseSums(totals, products, sparse.csr_array(item_steps))
        moments = frontier.Moments(sums, users, n_queries, squared_queries, purchases)
        return frontier.all_points(moments, [0.0, setting], self.impacts).to_dict("records")[1]
