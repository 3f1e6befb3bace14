"""How far each footprint may be off, and how much of its error it shares with other items."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from greentilt.data.intervals import ASSUMED_SHARING, Z_80

MAX_WIDTH = 1e6  # of kg_high / kg_low, which keeps an interval that starts at 0 finite in log scale
MAX_CONTRAST = 3.0  # in standard deviations of the estimates' log kg


@dataclass(frozen=True)
class FootprintErrorModel:
    """An item's log kg is off by `own_sd * z[item] + type_sd * z[type] + common_sd @ z`, for independent normals z.

    The two common errors are in the level of all estimates, and in their contrast: heavy and light items may be closer
    together or further apart than estimated. No number of items averages the second out of a saving.

    Attributes:
        kg: (items,) the expected footprints.
        types: (items,) a number per product type, from 0. Items without one share the last number.
        own_sd: (items,) the standard deviation of each item's own error.
        type_sd: (items,) that of the error it shares with its type, which is 0 for an item without a type.
        common_sd: (2, items) each item's signed response to the two common errors.
    """

    kg: np.ndarray
    types: np.ndarray
    own_sd: np.ndarray
    type_sd: np.ndarray
    common_sd: np.ndarray

    @classmethod
    def of(cls, footprints: pd.DataFrame) -> Self:
        """From a footprints table, whose `kg_low` and `kg_high` are the ends of an 80% interval."""
        kg, sigma = footprints["kg_expected"].to_numpy(), log_deviations(footprints)
        types, names = footprints["product_type"].where(footprints["product_type"] != "").factorize()
        sharing = {name: np.asarray(footprints.get(name, assumed)) for name, assumed in ASSUMED_SHARING.items()}
        type_share = np.where(types < 0, 0, sharing["type_share"])
        responses = np.array([np.ones(len(kg)), _contrast(kg, (sigma > 0) & (kg > 0))])
        own_sd, type_sd = sigma * np.sqrt(1 - type_share), sigma * np.sqrt(type_share)
        common_sd = sigma * sharing["catalog_doubt"] * responses
        return cls(kg, np.where(types < 0, len(names), types), own_sd, type_sd, common_sd)

    def sum_by_type(self, values: np.ndarray) -> np.ndarray:
        """(types,) the sums of (items,) values."""
        return np.bincount(self.types, values)


def log_deviations(footprints: pd.DataFrame) -> np.ndarray:
    """The standard deviation of each item's log kg."""
    width = footprints["kg_high"] / footprints["kg_low"]
    return np.log(width.fillna(1).clip(1, MAX_WIDTH).to_numpy()) / (2 * Z_80)


def _contrast(kg: np.ndarray, estimated: np.ndarray) -> np.ndarray:
    """How many standard deviations each estimate lies above the mean of all estimates, in log scale."""
    contrast, log_kg = np.zeros(len(kg)), np.log(kg[estimated])
    if len(log_kg) and np.ptp(log_kg) > 0:
        contrast[estimated] = (log_kg - log_kg.mean()) / log_kg.std()
    return contrast.clip(-MAX_CONTRAST, MAX_CONTRAST)
