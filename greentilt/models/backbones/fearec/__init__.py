"""FEARec (Du et al., 2023): attention by autocorrelation within a band of frequencies."""

from greentilt.models.backbones import TransformerBackbone
from greentilt.registry import register


@register
class FEARecBackbone(TransformerBackbone):
    name = "fearec"
    label = "FEARec"
    recommender = f"{__name__}.model:FEARec"
    defaults = TransformerBackbone.defaults.model_copy(update={"window": 12})
