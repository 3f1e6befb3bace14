"""SASRec (Kang and McAuley, 2018): a causal transformer over the history."""

import numpy as np
from torch import Tensor

from greentilt.data.log import Log, Ragged
from greentilt.models.recbole_models import DatasetStandIn, build_net, hyperparameters, model_class
from greentilt.models.sequential import Sequential
from greentilt.models.settings import Schedule
from greentilt.models.transformer import Packing, embed, encode


class SASRec(Sequential):
    name = "sasrec"

    def __init__(self, schedule: Schedule, log: Log) -> None:
        super().__init__(schedule)
        self.net = build_net(model_class(self.name), hyperparameters(self.name, schedule), DatasetStandIn(log))

    def states(self, histories: Ragged, wanted: np.ndarray) -> Tensor:
        packing = Packing(histories, wanted, self.device)
        return encode(self.net.trm_encoder, embed(self.net, self.item_vectors(packing.tokens), packing), packing)
