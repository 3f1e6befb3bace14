"""FDSA (Zhang et al., 2019): one causal transformer over the items, and one over their features."""

import pandas as pd

from greentilt.models.backbones import TransformerBackbone
from greentilt.registry import register


@register
class FDSABackbone(TransformerBackbone):
    name = "fdsa"
    label = "FDSA"
    recommender = f"{__name__}.model:FDSA"
    catalog_columns = "category", "brand", "price"

    def features(self, items: pd.DataFrame) -> pd.DataFrame:
        """Where no item has any of its columns, as in the GRACE paper's data sets, it reads the indicator."""
        read = super().features(items)
        is_blank = (read.isna() | (read == "")).all(axis=None)
        return read.assign(indicator=items["indicator"]) if is_blank and items["indicator"].nunique() > 1 else read
