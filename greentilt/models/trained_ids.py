"""A model's best items for each query, and popularity's where the model knows nothing of the user."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from greentilt.data.log import Log, Queries
from greentilt.data.pools import Pools
from greentilt.models.backbone import Backbone

if TYPE_CHECKING:
    from greentilt.models.base import Recommender


@dataclass(frozen=True)
class TrainedIds:
    """The users and items that a model was trained on, as a bool for each. It ranks only these."""

    users: np.ndarray
    items: np.ndarray

    @staticmethod
    def of(backbone: Backbone, trained_on: Log) -> TrainedIds:
        """A backbone that reads no history knows only the users with training events."""
        users = backbone.sequential | (trained_on.train_end > trained_on.offsets[:-1])
        return TrainedIds(users, np.ones(trained_on.n_items, bool))

    def with_newcomers(self, backbone: Backbone, n_users: int) -> TrainedIds:
        """The same for a log that has grown to `n_users`. Only a model without user vectors knows the new ones."""
        users = np.pad(self.users, (0, n_users - len(self.users)), constant_values=backbone.serves_new_users)
        return TrainedIds(users, self.items)

    def cold(self, log: Log, queries: Queries) -> np.ndarray:
        """(queries,) True where the model cannot rank: the user is unknown to it, or has no history."""
        return without_history(log, queries) | ~self.users[queries.users]

    def among(self, allowed: np.ndarray | None) -> np.ndarray | None:
        """(items,) True for those that are both known and `allowed`. None stands for all items."""
        items = self.items if allowed is None else allowed & self.items
        return None if items.all() else items


def without_history(log: Log, queries: Queries) -> np.ndarray:
    """(queries,) True where no event precedes the query."""
    return queries.history_end == log.offsets[queries.users]


def best_items(
    model: Recommender,
    known: TrainedIds,
    log: Log,
    queries: Queries,
    pool: int,
    mask_seen: bool,
    allowed: np.ndarray | None = None,
) -> Pools:
    """As `top_k`, but only among the items in `known`, and with popular items for the queries that are cold."""
    from greentilt.models.popularity import popular_pools
    from greentilt.models.ranking import top_k

    pool = min(pool, log.n_items)
    pools = Pools(np.empty((len(queries), pool), np.int32), np.empty((len(queries), pool), np.float32))
    cold = known.cold(log, queries)
    if len(rows := np.flatnonzero(cold)):
        popular = popular_pools(log, queries.take(rows), pool, mask_seen, allowed)
        pools.items[rows], pools.scores[rows] = popular.items, popular.scores
    if len(rows := np.flatnonzero(~cold)):
        ranked = top_k(model, log, queries.take(rows), pool, mask_seen, known.among(allowed))
        pools.items[rows], pools.scores[rows] = ranked.items, ranked.scores
    return pools
