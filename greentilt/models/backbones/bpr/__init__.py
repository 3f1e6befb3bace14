"""Matrix factorisation with Bayesian personalised ranking (Rendle et al., 2009)."""

from greentilt.models.backbone import Backbone
from greentilt.models.settings import Schedule
from greentilt.registry import register


@register
class BPRBackbone(Backbone):
    name = "bpr"
    label = "BPR"
    recommender = f"{__name__}.model:BPR"
    batch_grows_with_log = True
    defaults = Schedule(
        epochs=80, patience=20, validate_every=10, batch_size=8192, learning_rate=0.03, l2=0.5, averaging=12, recency=1
    )
