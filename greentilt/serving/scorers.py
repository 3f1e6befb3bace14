"""Where candidates come from: a backbone, popularity, or the user's own scores."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from greentilt.config.tree import Config
from greentilt.data.candidates import Candidates, Heldout
from greentilt.data.log import Log, Part, Queries, Ragged
from greentilt.data.stored_log import StoredLog, load_log, read_user_ids
from greentilt.models import folder as models
from greentilt.models.trained_ids import best_items, without_history
from greentilt.rerank.settings import BACKBONE_POOL
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact

STRANGER = -1  # the user index of an id that the run has never met


@dataclass(frozen=True)
class BackboneScorer:
    name: str
    folder: Location  # of the log, with its id maps
    model: Location | None  # None for popularity
    pool: int
    mask_seen: bool
    priced: np.ndarray | None = None  # the items' costs: then candidates are the top `pool` at any price on them
    today: StoredLog | None = None  # histories to serve from, in place of the run's

    def user_ids(self) -> pd.Index:
        return read_user_ids(self.folder) if self.today is None else self.today.user_ids

    @property
    def serving_weights(self) -> str:
        refitted = self.model is not None and (self.model / models.REFITTED).is_file()
        return models.REFITTED if refitted else models.VALIDATED

    def heldout(self, part: Part, users: range, per_event: bool) -> tuple[Heldout, int]:
        """The held-out queries of these users, and how many of them had no history to go by."""
        queries = _heldout_queries(self.folder, part, per_event)
        queries = queries.take(np.arange(*np.searchsorted(queries.users, [users.start, users.stop])))
        log = load_log(self.folder).log
        candidates, cold = self._rank(models.VALIDATED, log, queries, self.pool, None)
        return Heldout(queries.users, candidates, queries.targets), int(cold.sum())

    def serve(self, users: np.ndarray, allowed: np.ndarray | None) -> tuple[Candidates, np.ndarray]:
        """Candidates from each user's whole history, and whether they are popularity's in place of the model's."""
        stored = self.today or load_log(self.folder)
        log = stored.log.unsplit()
        known = (users != STRANGER) & (users < log.n_users)
        queries = log.serving(np.where(known, users, 0))
        queries.history_end[~known] = log.offsets[0]
        filtered = stored.filtered.take(np.where(self.mask_seen, users, STRANGER) % len(stored.filtered))
        # Filtered items are removed after ranking, so the pool is widened for them: most for the few who need it.
        widening = np.log2(1 + filtered.lengths // self.pool).astype(int)
        groups = [np.flatnonzero(widening == level) for level in np.unique(widening)]
        parts, cold = [], np.empty(len(users), bool)
        for rows in groups:
            barred = filtered.take(rows)
            pool = self.pool + int(barred.lengths.max())
            candidates, cold[rows] = self._rank(self.serving_weights, log, queries.take(rows), pool, allowed)
            limits = self.pool if self.priced is None else np.where(cold[rows], self.pool, log.n_items)
            parts.append(_first(candidates.without(barred), limits))
        return _in_order(parts, groups), cold

    def _rank(
        self, weights: str, log: Log, queries: Queries, pool: int, allowed: np.ndarray | None
    ) -> tuple[Candidates, np.ndarray]:
        from greentilt.models.popularity import popular_pools
        from greentilt.rerank.folded import contenders

        def popular(these: Queries) -> Candidates:
            return Candidates.from_pools(popular_pools(log, these, min(pool, log.n_items), self.mask_seen, allowed))

        cold = without_history(log, queries)
        if self.model is None or cold.all():
            return popular(queries), cold
        model, trained_on = models.load_model(self.model / weights, self.folder)
        known = models.read_known(self.model, trained_on).with_newcomers(self.name, log.n_users)
        cold = known.cold(log, queries)
        if self.priced is None or cold.all():
            return Candidates.from_pools(best_items(model, known, log, queries, pool, self.mask_seen, allowed)), cold
        groups = [np.flatnonzero(cold), np.flatnonzero(~cold)]
        warm = contenders(model, log, queries.take(groups[1]), self.priced, pool, self.mask_seen, known.among(allowed))
        return _in_order([popular(queries.take(groups[0])), warm], groups), cold


def backbone_scorer(name: str, log: Artifact, model: Artifact | None, config: Config) -> BackboneScorer:
    pool = config.rerank.pool or max(BACKBONE_POOL, config.rerank.k)
    return BackboneScorer(name, log.folder, model.folder if model else None, pool, config.data.mask_seen)


def _first(candidates: Candidates, limits: np.ndarray | int) -> Candidates:
    ranked = candidates.ranked
    return candidates.where(ranked.positions < np.broadcast_to(limits, len(ranked))[ranked.rows])


def _in_order(parts: list[Candidates], rows: list[np.ndarray]) -> Candidates:
    return Candidates.join(parts).take(np.argsort(np.concatenate(rows)))


@lru_cache(maxsize=2)
def _heldout_queries(log_folder: Location, part: Part, per_event: bool) -> Queries:
    return load_log(log_folder).log.heldout(part, per_event)


@dataclass(frozen=True)
class OwnScorer:
    """The stored candidates of each user. Their last row serves strangers."""

    name: str
    folder: Location
    model: None = None

    def user_ids(self) -> pd.Index:
        return read_user_ids(self.folder)

    def serve(self, users: np.ndarray, allowed: np.ndarray | None) -> tuple[Candidates, np.ndarray]:
        stored = _own_candidates(self.folder)
        candidates = stored.take(users % len(stored))
        return candidates if allowed is None else candidates.where(allowed[candidates.ranked.items]), users == STRANGER


Scorer = BackboneScorer | OwnScorer


@lru_cache(maxsize=1)
def _own_candidates(folder: Location) -> Candidates:
    return candidates_from((folder / "candidates.safetensors").read_arrays())


def candidate_arrays(candidates: Candidates) -> dict[str, np.ndarray]:
    return {
        "offsets": candidates.ranked.offsets,
        "items": candidates.ranked.items,
        "scores": candidates.scores,
    }


def candidates_from(arrays: dict[str, np.ndarray]) -> Candidates:
    return Candidates(Ragged(arrays["offsets"], arrays["items"]), arrays["scores"])
