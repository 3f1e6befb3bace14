"""SASRec's states, from the weights of RecBole's class."""

import numpy as np
from torch import Tensor

from greentilt.data.log import Ragged
from greentilt.models.base import ModelSpec
from greentilt.models.recbole.nets import build_net
from greentilt.models.recbole.recommender import RecBoleRecommender
from greentilt.models.sequential import Sequential
from greentilt.models.transformer import Packing, embed, encode


class SASRec(Sequential, RecBoleRecommender):
    """Each history passes through the transformer once, and gives a state for each of its prefixes."""

    recbole_name = "SASRec"

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.net = build_net(self.recbole_name, self.hyperparameters, spec.log)

    def states(self, histories: Ragged, wanted: np.ndarray) -> Tensor:
        packing = Packing(histories, wanted, self.device)
        return encode(self.net.trm_encoder, embed(self.net, self.item_vectors(packing.tokens), packing), packing)
