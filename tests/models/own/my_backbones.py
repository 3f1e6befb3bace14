"""Two backbones as a user would write them."""

from torch import nn

from greentilt.models.backbone import Backbone
from greentilt.models.pairwise import PairwiseRecommender
from greentilt.models.settings import Schedule
from greentilt.registry import register


class Factors(PairwiseRecommender):
    def __init__(self, spec):
        super().__init__(spec)
        self.users = nn.Embedding(spec.log.n_users, spec.backbone.width)
        self.items = nn.Embedding(spec.log.n_items, spec.backbone.width)

    def factors(self, log, queries):
        return self.users(self.indices(queries.users)), self.items.weight


@register
class MF(Backbone):
    name = "mf"
    recommender = Factors
    defaults = Schedule(learning_rate=0.1, l2=0.5)

    width: int = 32


class MeanOfHistory(PairwiseRecommender):
    def __init__(self, spec):
        super().__init__(spec)
        self.net = nn.EmbeddingBag(spec.log.n_items + 1, 32, padding_idx=0)  # `net` need not hold all the weights
        self.items = nn.Embedding(spec.log.n_items, 32)

    def factors(self, log, queries):
        return self.net(self.histories(log, queries)), self.items.weight / 10


@register
class Bag(Backbone):
    name = "bag"
    label = "Bag of items"
    recommender = MeanOfHistory
    sequential = True
    defaults = Schedule(learning_rate=0.1, l2=0.5)
