"""GRAPE (Jing et al., "Bites of Tomorrow"), reimplemented from a description of it."""

from greentilt.models.backbones import TransformerBackbone
from greentilt.registry import register


@register
class GRAPEBackbone(TransformerBackbone):
    name = "grape"
    label = "GRAPE"
    recommender = f"{__name__}.model:GRAPE"
    catalog_columns = ("indicator",)
