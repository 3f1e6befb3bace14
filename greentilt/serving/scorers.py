"""Where candidates come from: a backbone, popularity, or the user's own scores."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pandas as pd

from greentilt.data.candidates import Candidates, Heldout
from greentilt.data.log import HeldoutPart, Log, Queries
from greentilt.data.own_scores import ALL_CANDIDATES
from greentilt.data.stored_log import StoredLog, load_log, read_user_ids
from greentilt.models import folder as models
from greentilt.models.backbone import Backbone
from greentilt.models.trained_ids import best_items, without_history
from greentilt.store.locations import Location
from greentilt.store.row_names import OWN_SCORES, POPULAR
from greentilt.store.stage import Artifact

UNKNOWN_USER = -1  # the index of an id that the run has never met


@dataclass(frozen=True)
class BackboneScorer:
    """Ranks the items of a log.

    Attributes:
        data: The log's stage.
        backbone: None for popularity.
        model: The stage with the backbone's weights.
        pool: The candidates per query.
        mask_seen: Whether a user's earlier items are left out.
        item_costs: If given, the candidates are all items that are in the top `pool` at some price on these costs.
        today: Histories to serve from, in place of the run's.
    """

    data: Artifact[object]
    backbone: Backbone | None
    model: Artifact[object] | None
    pool: int
    mask_seen: bool
    item_costs: np.ndarray | None = None
    today: StoredLog | None = None

    @property
    def name(self) -> str:
        return self.backbone.name if self.backbone else POPULAR

    def user_ids(self) -> pd.Index:
        """The id of each user index."""
        return read_user_ids(self.data.folder) if self.today is None else self.today.user_ids

    def heldout(self, part: HeldoutPart, users: range, per_event: bool) -> tuple[Heldout, int]:
        """The held-out queries of these users with their candidates, and how many had no history to go by."""
        queries = _heldout_queries(self.data.folder, part, per_event)
        queries = queries.take(np.arange(*np.searchsorted(queries.users, [users.start, users.stop])))
        weights = self.model.folder / models.VALIDATED if self.model else None
        candidates, fallback = self._rank(weights, load_log(self.data.folder).log, queries, self.pool, None)
        return Heldout(queries.users, candidates, queries.targets), int(fallback.sum())

    def serve(self, users: np.ndarray, allowed: np.ndarray | None) -> tuple[Candidates, np.ndarray]:
        """Candidates from each user's whole history.

        Args:
            users: Their indices, or `UNKNOWN_USER`.
            allowed: For each item, whether it may be recommended. None allows all.

        Returns:
            The candidates, and for each user whether they are popularity's in place of the model's.
        """
        stored = self.today or load_log(self.data.folder)
        log, weights = stored.log.unsplit(), serving_weights(self.model.folder) if self.model else None
        in_log = (users != UNKNOWN_USER) & (users < log.n_users)
        queries = log.serving_queries(np.where(in_log, users, 0))
        queries.history_end[~in_log] = log.offsets[0]
        filtered = stored.filtered.take(np.where(self.mask_seen, users, UNKNOWN_USER) % len(stored.filtered))
        # Filtered items are removed after ranking, so the pool is widened for them. Users who need much go apart.
        widening = np.log2(1 + filtered.lengths // self.pool).astype(int)
        groups = [np.flatnonzero(widening == level) for level in np.unique(widening)]
        parts, fallback = [], np.empty(len(users), bool)
        for rows in groups:
            barred = filtered.take(rows)
            pool = self.pool + int(barred.lengths.max())
            candidates, fallback[rows] = self._rank(weights, log, queries.take(rows), pool, allowed)
            candidates = candidates.without(barred)
            limits = np.where(fallback[rows] | (self.item_costs is None), self.pool, log.n_items)
            parts.append(candidates.where(candidates.ranked.positions < limits[candidates.ranked.rows]))
        return _in_order(parts, groups), fallback

    def _rank(
        self, weights: Location | None, log: Log, queries: Queries, pool: int, allowed: np.ndarray | None
    ) -> tuple[Candidates, np.ndarray]:
        from greentilt.models.popularity import popular_pools
        from greentilt.rerank.folded import contenders

        def popular(these: Queries) -> Candidates:
            return Candidates.from_pools(popular_pools(log, these, min(pool, log.n_items), self.mask_seen, allowed))

        cold = without_history(log, queries)
        if weights is None or cold.all():
            return popular(queries), cold
        model, trained_on = models.load_model(weights, self.data.folder)
        known = models.read_trained_ids(weights.parent, trained_on).with_newcomers(model.backbone, log.n_users)
        cold = known.cold(log, queries)
        if self.item_costs is None or cold.all():
            return Candidates.from_pools(best_items(model, known, log, queries, pool, self.mask_seen, allowed)), cold
        groups = [np.flatnonzero(cold), np.flatnonzero(~cold)]
        cold_queries, warm_queries = map(queries.take, groups)
        warm = contenders(model, log, warm_queries, self.item_costs, pool, self.mask_seen, known.among(allowed))
        return _in_order([popular(cold_queries), warm], groups), cold


def serving_weights(model_folder: Location) -> Location:
    """The weights that make the lists: those trained on all events, where there are any."""
    refitted = model_folder / models.REFITTED
    return refitted if refitted.is_file() else model_folder / models.VALIDATED


def _in_order(parts: list[Candidates], rows: list[np.ndarray]) -> Candidates:
    return Candidates.join(parts).take(np.argsort(np.concatenate(rows)))


@lru_cache(maxsize=2)
def _heldout_queries(log_folder: Location, part: HeldoutPart, per_event: bool) -> Queries:
    return load_log(log_folder).log.heldout(part, per_event)


@dataclass(frozen=True)
class OwnScorer:
    """The candidates that a `PrepareScores` stage holds. It has the same methods as `BackboneScorer` for serving."""

    data: Artifact[object]
    name: str = field(default=OWN_SCORES, init=False)
    model: None = None

    def user_ids(self) -> pd.Index:
        return read_user_ids(self.data.folder)

    def serve(self, users: np.ndarray, allowed: np.ndarray | None) -> tuple[Candidates, np.ndarray]:
        stored = _own_candidates(self.data.folder)
        candidates = stored.take(users % len(stored))
        if allowed is not None:
            candidates = candidates.where(allowed[candidates.ranked.items])
        return candidates, users == UNKNOWN_USER


Scorer = BackboneScorer | OwnScorer


@lru_cache(maxsize=1)
def _own_candidates(folder: Location) -> Candidates:
    return Candidates.from_arrays((folder / ALL_CANDIDATES).read_arrays())
