"""Measures a changing model against the one that it started as, by the same figures as a re-ranker."""

from dataclasses import dataclass

import numpy as np
import torch

from greentilt.data.indicators import Impacts
from greentilt.data.log import HeldoutPart, Log
from greentilt.evaluation import frontier
from greentilt.evaluation.metrics import user_totals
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
    """

    original: Recommender
    trained_ids: TrainedIds
    log: Log
    split: HeldoutPart
    impacts: Impacts
    k: int
    mask_seen: bool
    per_event: bool

    def __post_init__(self) -> None:
        rank, workers = rank_and_count()
        queries = self.log.heldout(self.split, self.per_event)
        self._queries = queries.take(np.flatnonzero(queries.users % workers == rank))
        self._original_totals = self._totals(self.original)

    def baseline(self) -> dict[str, float]:
        """The original model's point, with setting 0."""
        return self._point(self._original_totals, 0.0)

    def point(self, model: Recommender, setting: float) -> dict[str, float]:
        """A changed model's point. It has no `pareto` entry: see `frontier.with_pareto`."""
        return self._point(self._totals(model), setting)

    def _totals(self, model: Recommender) -> np.ndarray:
        lists = best_items(model, self.trained_ids, self.log, self._queries, self.k, self.mask_seen).items
        return user_totals(lists, self._queries.targets, self._queries.users, self.impacts.measures.values(), self.k)

    def _point(self, totals: np.ndarray, setting: float) -> dict[str, float]:
        queries_per_user = np.unique(self._queries.users, return_counts=True)[1]
        own = frontier.Moments.of_totals(np.stack([self._original_totals, totals], axis=1), queries_per_user)
        parts = own.sums, np.array([own.users, own.queries, own.squared_queries], np.float64)
        sums, counts = sum_over_workers([torch.from_numpy(part).to(self.original.device) for part in parts])
        moments = frontier.Moments(sums.cpu().numpy(), *map(int, counts))
        return frontier.points(moments, [0.0, setting], list(self.impacts.measures)).to_dict("records")[1]
