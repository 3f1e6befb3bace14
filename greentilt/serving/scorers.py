"""Where candidates come from: a backbone, popularity, or the user's own scores."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import ClassVar, Literal, NoReturn, Self

import numpy as np
import pandas as pd

from greentilt.data.candidates import Candidates, Heldout
from greentilt.data.history_update import updated_log
from greentilt.data.log import HeldoutPart, Log, Queries, Ragged
from greentilt.data.own_scores import ALL_CANDIDATES
from greentilt.data.settings import DataSettings
from greentilt.data.stored_log import StoredLog, heldout_queries, load_log, read_item_ids, read_user_ids
from greentilt.data.tables.table import Table
from greentilt.errors import InputError
from greentilt.models import folder as models
from greentilt.models.backbone import Backbone
from greentilt.models.trained_ids import best_items, without_history
from greentilt.serving.histories import items_of_users
from greentilt.serving.hybrid_scorer import HybridScorer
from greentilt.serving.substitutes.pairs import with_substitute_ids
from greentilt.store.locations import Location
from greentilt.store.row_names import MOST_BOUGHT, OWN_SCORES, POPULAR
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
        most_bought: Whether, without a backbone, a user's own items come before the popular ones.
        allowed: For each item, whether it may be a candidate. None allows all.
    """

    data: Artifact[object]
    backbone: Backbone | None
    model: Artifact[object] | None
    pool: int
    mask_seen: bool
    item_costs: np.ndarray | None = None
    today: StoredLog | None = None
    most_bought: Literal[True] | None = None
    allowed: np.ndarray | None = None

    @property
    def name(self) -> str:
        if self.backbone:
            return self.backbone.name
        return MOST_BOUGHT if self.most_bought else POPULAR

    @property
    def wants_gpu(self) -> bool:
        return self.model is not None

    def user_ids(self) -> pd.Index:
        """The id of each user index."""
        return read_user_ids(self.data.folder) if self.today is None else self.today.user_ids

    def item_ids(self) -> np.ndarray:
        """The id of each item index."""
        return read_item_ids(self.data.folder)

    def with_histories(self, interactions: Table, products: pd.DataFrame | None, settings: DataSettings) -> Self:
        """The same scorer, serving from the run's histories with today's events added.

        Args:
            interactions: Today's events.
            products: What their lines say of their items, which only a scorer that reads titles can use.
            settings: Those that the run's log was made with.
        """
        return replace(self, today=updated_log(self.data.folder, interactions, settings))

    def heldout(self, part: HeldoutPart, users: range, per_event: bool) -> tuple[Heldout, int]:
        """The held-out queries of these users with their candidates, and how many had no history to go by."""
        queries = heldout_queries(self.data.folder, part, users, per_event)
        weights = self.model.folder / models.VALIDATED if self.model else None
        candidates, fallback = self._rank(weights, load_log(self.data.folder).log, queries, self.pool)
        return Heldout(queries.users, candidates, queries.targets), int(fallback.sum())

    def serve(self, users: np.ndarray) -> tuple[Candidates, np.ndarray]:
        """Candidates from each user's whole history.

        Args:
            users: Their indices, or `UNKNOWN_USER`.

        Returns:
            The candidates, and for each user whether they are popularity's in place of the model's.
        """
        stored = self.today or load_log(self.data.folder)
        log, weights = stored.log.unsplit(), models.serving_weights(self.model.folder) if self.model else None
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
            candidates, fallback[rows] = self._rank(weights, log, queries.take(rows), pool)
            candidates = candidates.without(barred)
            limits = np.where(fallback[rows] | (self.item_costs is None), self.pool, log.n_items)
            parts.append(candidates.where(candidates.ranked.positions < limits[candidates.ranked.rows]))
        return _in_order(parts, groups), fallback

    def masked(self, users: np.ndarray) -> Ragged | None:
        """The items that `serve` leaves out for each of these users, or None where nothing is masked."""
        if not self.mask_seen:
            return None
        stored = self.today or load_log(self.data.folder)
        return items_of_users(users, Ragged(stored.log.offsets, stored.log.items), stored.filtered)

    def _rank(self, weights: Location | None, log: Log, queries: Queries, pool: int) -> tuple[Candidates, np.ndarray]:
        from greentilt.models.most_bought import most_bought_pools
        from greentilt.models.popularity import popular_pools
        from greentilt.rerank.folded import contenders

        allowed = self.allowed

        def popular(these: Queries) -> Candidates:
            return Candidates.from_pools(popular_pools(log, these, min(pool, log.n_items), self.mask_seen, allowed))

        cold = without_history(log, queries)
        if self.most_bought:
            return Candidates.from_pools(most_bought_pools(log, queries, min(pool, log.n_items), allowed)), cold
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


def _in_order(parts: list[Candidates], rows: list[np.ndarray]) -> Candidates:
    return Candidates.join(parts).take(np.argsort(np.concatenate(rows)))


@dataclass(frozen=True)
class OwnScorer:
    """The candidates that a `PrepareScores` stage holds. It has the same methods as `BackboneScorer` for serving."""

    wants_gpu: ClassVar[bool] = False

    data: Artifact[object]
    name: str = field(default=OWN_SCORES, init=False)
    model: None = None
    allowed: np.ndarray | None = None
    substitutes: pd.DataFrame | None = None  # `substitute_pairs`, whose items it can list too

    def user_ids(self) -> pd.Index:
        return read_user_ids(self.data.folder)

    def item_ids(self) -> np.ndarray:
        item_ids = read_item_ids(self.data.folder)
        return item_ids if self.substitutes is None else with_substitute_ids(item_ids, self.substitutes)

    def masked(self, users: np.ndarray) -> None:
        """It knows no histories."""

    def with_histories(self, interactions: Table, products: pd.DataFrame | None, settings: DataSettings) -> NoReturn:
        raise InputError("A sweep of your own scores has no model to read histories. Give today's --candidates.")

    def serve(self, users: np.ndarray) -> tuple[Candidates, np.ndarray]:
        stored = _own_candidates(self.data.folder)
        candidates = stored.take(users % len(stored))
        if self.allowed is not None:
            candidates = candidates.where(self.allowed[candidates.ranked.items])
        return candidates, users == UNKNOWN_USER


LogScorer = BackboneScorer | HybridScorer
Scorer = LogScorer | OwnScorer


def log_scorer(
    data: Artifact[object],
    name: str,
    backbone: Backbone | None,
    model: Artifact[object] | None,
    pool: int,
    mask_seen: bool,
) -> LogScorer:
    """The scorer of a backbone with its model, or of the baseline `name`."""
    if backbone and model and not backbone.has_gradients:
        return HybridScorer(data, backbone, model, pool, mask_seen)
    return BackboneScorer(data, backbone, model, pool, mask_seen, most_bought=True if name == MOST_BOUGHT else None)


@lru_cache(maxsize=1)
def _own_candidates(folder: Location) -> Candidates:
    return Candidates.from_arrays((folder / ALL_CANDIDATES).read_arrays())
