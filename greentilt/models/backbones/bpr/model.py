"""BPR's vectors, kept in RecBole's class."""

from torch import Tensor

from greentilt.data.log import Log, Queries
from greentilt.models.base import ModelSpec
from greentilt.models.batches import Batch
from greentilt.models.pairwise import PairwiseRecommender
from greentilt.models.recbole.nets import build_net
from greentilt.models.recbole.recommender import RecBoleRecommender


class BPR(PairwiseRecommender, RecBoleRecommender):
    """A score is the dot product of a user's vector and an item's."""

    recbole_name = "BPR"

    def __init__(self, spec: ModelSpec, **net_methods: object) -> None:
        super().__init__(spec)
        self.net = build_net(self.recbole_name, self.hyperparameters, spec.log, None, **net_methods)

    def tables(self) -> tuple[Tensor, Tensor]:
        """The users' and the items' vectors, each with its padding row."""
        return self.net.user_embedding.weight, self.net.item_embedding.weight

    def compared_scores(self, log: Log, batch: Batch) -> Tensor:
        """Read straight from the tables, which spares each step a copy of the item table's gradient."""
        users, items = self.indices(batch.users + 1), self.compared_items(log, batch) + 1
        user_table, item_table = self.tables()
        item_vectors = item_table.index_select(0, items.flatten()).unflatten(0, items.shape)
        return (user_table.index_select(0, users).unsqueeze(1) * item_vectors).sum(2)

    def factors(self, log: Log, queries: Queries) -> tuple[Tensor, Tensor]:
        user_table, item_table = self.tables()
        return user_table.index_select(0, self.indices(queries.users + 1)), item_table[1:]
