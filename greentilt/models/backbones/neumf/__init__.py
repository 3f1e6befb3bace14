"""NeuMF (He et al., 2017): a weighted dot product plus a perceptron over the pair."""

from greentilt.models.backbone import Backbone
from greentilt.models.settings import Schedule
from greentilt.registry import register


@register
class NeuMFBackbone(Backbone):
    name = "neumf"
    label = "NeuMF"
    recommender = f"{__name__}.model:NeuMF"
    dot_product = False
    batch_grows_with_log = True
    defaults = Schedule(
        epochs=200,
        patience=12,
        validate_every=6,
        validation_queries=10_000,
        batch_size=8192,
        learning_rate=0.01,
        l2=0.1,
        averaging=3,
        negatives=3,
        recency=0.7,
        recbole={"mlp_hidden_size": [32, 16]},
    )
