"""How far each footprint may be off, and how much of that it shares with others."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from greentilt.data.intervals import ASSUMED_SHARING, Z_80

WIDEST = 1e6  # keeps an interval that starts at 0 finite in log scale
MAX_CONTRAST = 3.0  # in deviations of the estimates


@dataclass(frozen=True)
class FootprintErrorModel:
    """An item's log kg is off by `own * z[item] + typed * z[type] + common @ z`, for independent standard normals z.

    The two common errors are in the level of all estimates, and in their contrast: heavy items may be less or more
    apart from light ones than estimated. No number of items averages the second out of a saving.
    """

    kg: np.ndarray  # the mean
    types: np.ndarray  # from 0; items without one have the last number, and `typed` 0
    own: np.ndarray
    typed: np.ndarray
    common: np.ndarray  # (2, items)

    @classmethod
    def of(cls, footprints: pd.DataFrame) -> Self:
        kg, width = footprints["kg_expected"].to_numpy(), footprints["kg_high"] / footprints["kg_low"]
        sigma = np.log(width.fillna(1).clip(1, WIDEST).to_numpy()) / (2 * Z_80)
        types, names = footprints["product_type"].where(footprints["product_type"] != "").factorize()
        share, common = (np.asarray(footprints.get(name, assumed)) for name, assumed in ASSUMED_SHARING.items())
        share = np.where(types < 0, 0, share)
        return cls(
            kg,
            np.where(types < 0, len(names), types),
            sigma * np.sqrt(1 - share),
            sigma * np.sqrt(share),
            sigma * common * np.array([np.ones(len(kg)), _contrast(kg, (sigma > 0) & (kg > 0))]),
        )

    def by_type(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.types, values)

    def leverage(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """The derivative of the relative change in kg by each item's log kg."""
        total = before @ self.kg
        return self.kg * (after - before * (after @ self.kg / total)) / total


def _contrast(kg: np.ndarray, estimated: np.ndarray) -> np.ndarray:
    """How many deviations each estimate lies above the mean of all, in log scale."""
    contrast, log_kg = np.zeros(len(kg)), np.log(kg[estimated])
    if len(log_kg) and np.ptp(log_kg) > 0:
        contrast[estimated] = (log_kg - log_kg.mean()) / log_kg.std()
    return contrast.clip(-MAX_CONTRAST, MAX_CONTRAST)
