"""Ranked candidates, as they pass from a backbone or a user's file to a re-ranker."""

from dataclasses import dataclass

import numpy as np

NO_ITEM = -1


@dataclass(frozen=True)
class Pools:
    """The candidates of each query in one row, best score first. A short row ends in `NO_ITEM`, whose score is 0."""

    items: np.ndarray  # (queries, pool) int32
    scores: np.ndarray  # (queries, pool) float32 or float64, all finite

    def __len__(self) -> int:
        return len(self.items)

    def take(self, rows: np.ndarray | slice) -> Pools:
        """The pools of these queries."""
        return Pools(self.items[rows], self.scores[rows])
