"""Measures a changing model against the one that it started as, by the same figures as a re-ranker."""

import numpy as np
import pandas as pd
import torch

from greentilt.data.indicators import Impacts
from greentilt.data.log import Log, Part
from greentilt.evaluation import frontier
from greentilt.evaluation.metrics import user_totals
from greentilt.models.base import Recommender
from greentilt.models.trained_ids import TrainedIds, best_items
from greentilt.models.workers import rank_and_count, sum_over_workers


class ModelEvaluator:
    """In a torch process group, every worker makes the same calls, ranks its share of users and gets the same rows."""

    def __init__(
        self, original: Recommender, known: TrainedIds, log: Log, part: Part, impacts: Impacts, k: int, mask_seen: bool
    ) -> None:
        rank, workers = rank_and_count()
        queries = log.heldout(part, original.sequential)
        self._queries = queries.take(np.flatnonzero(queries.users % workers == rank))
        self._counts = np.unique(self._queries.users, return_counts=True)[1]
        self._known, self._log, self._impacts, self._k, self._mask_seen = known, log, impacts, k, mask_seen
        self._device = original.device
        self._original = self._totals(original)

    def untouched(self) -> pd.DataFrame:
        """The original model's row of points, with setting 0."""
        return self._row(self._original, 0.0)

    def point(self, model: Recommender, setting: float) -> pd.DataFrame:
        """One row of points. Only all the rows together tell which are on the frontier: see `frontier.with_pareto`."""
        return self._row(self._totals(model), setting)

    def _totals(self, model: Recommender) -> np.ndarray:
        lists = best_items(model, self._known, self._log, self._queries, self._k, self._mask_seen).items
        return user_totals(lists, self._queries.targets, self._queries.users, self._impacts.measures.values(), self._k)

    def _row(self, totals: np.ndarray, setting: float) -> pd.DataFrame:
        own = frontier.Moments.of_totals(np.stack([self._original, totals], axis=1), self._counts)
        parts = own.sums, np.array([own.users, own.queries, own.squared_queries], np.float64)
        sums, counts = (each.cpu() for each in sum_over_workers([torch.from_numpy(p).to(self._device) for p in parts]))
        moments = frontier.Moments(sums.numpy(), *map(int, counts))
        return frontier.points(moments, [0.0, setting], list(self._impacts.measures))[1:].reset_index(drop=True)
