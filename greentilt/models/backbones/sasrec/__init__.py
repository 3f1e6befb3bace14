"""SASRec (Kang and McAuley, 2018): a causal transformer over the history."""

from greentilt.models.backbones import TransformerBackbone
from greentilt.registry import register


@register
class SASRecBackbone(TransformerBackbone):
    name = "sasrec"
    label = "SASRec"
    recommender = f"{__name__}.model:SASRec"
    defaults = TransformerBackbone.defaults.model_copy(update={"sampled_softmax": 4096, "l2": 8.0, "averaging": 1.5})
