"""The footprints of a run's items, in the order of their indices."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pcf.catalog import with_median
from rerank.linear import scale_carbon


@dataclass(frozen=True)
class Carbon:
    kg: np.ndarray  # the expected footprint; NaN throughout in a run without any
    scaled: np.ndarray  # min-max over the whole catalog, not only over these items

    @classmethod
    def of(cls, footprints: pd.DataFrame | None, item_ids: np.ndarray) -> Self:
        if footprints is None:
            return cls(np.full(len(item_ids), np.nan), np.zeros(len(item_ids)))
        kg = with_median(footprints, item_ids)["kg_expected"].to_numpy(copy=True)
        return cls(kg, scale_carbon(kg, footprints["kg_expected"].min(), footprints["kg_expected"].max()))
