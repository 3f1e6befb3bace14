"""SASRec (Kang and McAuley, 2018): a causal transformer over the history."""

import numpy as np
from torch import Tensor

from greentilt_core.backbones.recbole_models import DatasetStandIn, build_net, hyperparameters, model_class
from greentilt_core.backbones.sequential import Sequential
from greentilt_core.backbones.settings import Schedule
from greentilt_core.backbones.transformer import Packing, embed, encode
from greentilt_core.log import Log, Ragged


class SASRec(Sequential):
    name = "sasrec"

    def __init__(self, schedule: Schedule, log: Log) -> None:
        super().__init__(schedule)
        self.net = build_net(model_class(self.name), hyperparameters(self.name, schedule), DatasetStandIn(log))

    def states(self, histories: Ragged, wanted: np.ndarray) -> Tensor:
        packing = Packing(histories, wanted, self.device)
        return encode(self.net.trm_encoder, embed(self.net, self.item_vectors(packing.tokens), packing), packing)
