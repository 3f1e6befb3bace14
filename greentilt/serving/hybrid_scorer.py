"""Candidates from the hybrid recommender, which reads a shop's whole activity and not only its log."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pandas as pd

from greentilt.data.activity import Activity
from greentilt.data.candidates import Candidates, Heldout
from greentilt.data.history_update import UpdatedHistories, updated_histories
from greentilt.data.log import HeldoutPart, Ragged
from greentilt.data.settings import DataSettings
from greentilt.data.stored_log import heldout_queries, load_activity, load_log, read_item_ids, read_user_ids
from greentilt.data.tables.table import Table
from greentilt.models.backbone import Backbone
from greentilt.models.folder import VALIDATED, serving_weights
from greentilt.serving.histories import items_of_users
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact

if TYPE_CHECKING:
    from greentilt.models.backbones.hybrid.model import Hybrid


@dataclass(frozen=True)
class HybridScorer:
    """It has the methods of `BackboneScorer`.

    Attributes:
        data: The log's stage.
        backbone: Gives its name.
        model: The stage of `FitHybrid`.
        pool: The candidates per query.
        mask_seen: Whether what a user has bought is left out.
        today: Histories to serve from, in place of the run's.
        extended: The model with the items that only today's histories hold, if there are any.
        allowed: For each item, whether it may be a candidate. None allows all.
    """

    wants_gpu: ClassVar[bool] = False

    data: Artifact[object]
    backbone: Backbone
    model: Artifact[object]
    pool: int
    mask_seen: bool
    today: UpdatedHistories | None = None
    extended: Hybrid | None = None
    allowed: np.ndarray | None = None

    @property
    def name(self) -> str:
        return self.backbone.name

    def user_ids(self) -> pd.Index:
        return read_user_ids(self.data.folder) if self.today is None else self.today.user_ids

    def item_ids(self) -> np.ndarray:
        """The log's items, and then those that no known shopper has bought."""
        return read_item_ids(self.model.folder)

    def heldout(self, part: HeldoutPart, users: range, per_event: bool) -> tuple[Heldout, int]:
        """What sells lately is taken as it was before each query's first target."""
        from greentilt.models.backbones.hybrid.model import histories_of, load_hybrid

        queries, activity = heldout_queries(self.data.folder, part, users, per_event), load_activity(self.data.folder)
        places, starts = _places_of_log(self.data.folder), activity.offsets[queries.users]
        first_targets = places[queries.history_end]
        ends = (activity.train_end if part == "validation" else activity.validation_end)[queries.users]
        # A query within a part knows the part's earlier purchases too.
        ends = np.maximum(ends, np.where(queries.history_end > 0, places[queries.history_end - 1] + 1, 0))
        histories = histories_of(activity, (starts, ends), activity.days[first_targets], None, self.mask_seen)
        candidates = load_hybrid(self.model.folder / VALIDATED).rank(histories, self.pool, self.allowed)
        return Heldout(queries.users, candidates, queries.targets), int((starts == ends).sum())

    def serve(self, users: np.ndarray) -> tuple[Candidates, np.ndarray]:
        from greentilt.models.backbones.hybrid.model import histories_of, load_hybrid

        hybrid = self.extended or load_hybrid(serving_weights(self.model.folder))
        activity, filtered = self._histories()
        known = users >= 0
        starts, ends = (np.where(known, activity.offsets[users + step], 0) for step in (0, 1))
        now = np.full(len(users), np.inf)  # after all the sales that it knows
        barred = filtered.take(np.where(known, users, len(filtered) - 1)) if self.mask_seen else None
        histories = histories_of(activity, (starts, ends), now, barred, self.mask_seen)
        return hybrid.rank(histories, self.pool, self.allowed), starts == ends

    def masked(self, users: np.ndarray) -> Ragged | None:
        if not self.mask_seen:
            return None
        activity, filtered = self._histories()
        return items_of_users(users, Ragged(activity.offsets, activity.items).where(activity.purchased), filtered)

    def with_histories(self, interactions: Table, products: pd.DataFrame | None, settings: DataSettings) -> Self:
        """An item that the run has never met is read by its title in `products`."""
        from greentilt.models.backbones.hybrid.model import load_hybrid
        from greentilt.models.backbones.hybrid.titles import TitleIndex, texts_of

        item_ids, extended = self.item_ids(), None
        if products is not None and len(new := products[~products["item_id"].isin(item_ids)]):
            index = TitleIndex.read(self.model.folder, len(item_ids))
            vectors = index.vectors(texts_of(new))
            understood = np.diff(vectors.indptr) > 0
            extended = load_hybrid(serving_weights(self.model.folder)).with_new_items(index, vectors[understood])
            item_ids = np.append(item_ids, new["item_id"][understood])
        today = updated_histories(self.data.folder, item_ids, interactions, settings)
        return replace(self, today=today, extended=extended)

    def _histories(self) -> tuple[Activity, Ragged]:
        if self.today is None:
            return load_activity(self.data.folder), load_log(self.data.folder).filtered
        return self.today.activity, self.today.filtered


@lru_cache(maxsize=1)
def _places_of_log(log_folder: Location) -> np.ndarray:
    """Where each event of the log lies in the activity, whose first purchases they are."""
    return np.flatnonzero(load_activity(log_folder).purchased)
