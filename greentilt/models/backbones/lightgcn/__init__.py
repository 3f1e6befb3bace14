"""LightGCN (He et al., 2020): BPR on embeddings smoothed over the user-item graph."""

from greentilt.models.backbone import Backbone
from greentilt.models.settings import Schedule
from greentilt.registry import register


@register
class LightGCNBackbone(Backbone):
    name = "lightgcn"
    label = "LightGCN"
    recommender = f"{__name__}.model:LightGCN"
    batch_grows_with_log = True
    defaults = Schedule(
        epochs=200,
        patience=8,
        validate_every=4,
        batch_size=16_384,
        learning_rate=0.02,
        l2=0.03,
        averaging=2,
        layers=3,
        recency=0.7,
    )
