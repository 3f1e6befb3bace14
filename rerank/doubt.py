"""How far each footprint may be off, and how much of that it shares with others."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from greentilt_core.intervals import Z_80

SHARED_VARIANCE = 0.5  # assumed: the part of an estimate's error that its whole product type has in common
WIDEST = 1e6  # keeps an interval that starts at 0 finite in log scale


@dataclass(frozen=True)
class Doubt:
    """An item's log kg is off by `shared * z[type] + own * z[item]`, with every z an independent standard normal."""

    kg: np.ndarray  # the mean
    types: np.ndarray  # from 0; items without one have the last number, and share nothing
    shared: np.ndarray
    own: np.ndarray

    @classmethod
    def of(cls, footprints: pd.DataFrame) -> Self:
        width = footprints["kg_high"] / footprints["kg_low"]
        sigma = np.log(width.fillna(1).clip(1, WIDEST).to_numpy()) / (2 * Z_80)
        types, names = footprints["product_type"].where(footprints["product_type"] != "").factorize()
        share = np.where(types < 0, 0, SHARED_VARIANCE)
        kg = footprints["kg_expected"].to_numpy()
        return cls(kg, np.where(types < 0, len(names), types), sigma * np.sqrt(share), sigma * np.sqrt(1 - share))

    def by_type(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.types, values)

    def leverage(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """The derivative of the relative change in kg by each item's log kg."""
        total = before @ self.kg
        return self.kg * (after - before * (after @ self.kg / total)) / total
