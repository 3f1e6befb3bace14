"""How likely an item's price and weight are under each product type.

A measure's logarithm is normal below the type's typical value, so that a figure far too low rules the type out: no
laptop costs two dollars. Above it the tail is heavy, because luxury goods, cartons and shipping weights are common,
and must not turn a light item into a heavy one. The widths are assumed, not fitted.
"""

import numpy as np
import pandas as pd

from greentilt.data.intervals import Z_80
from greentilt.pcf.encoder import Vectors
from greentilt.pcf.footprints import Floats

SHOP_SD = 0.75  # in log units, between shops; a type's own spread comes on top
PIECES_SD = 0.35  # per log of the pieces in a type's unit, since a shop may sell them singly
UPPER_TAIL_DEGREES = 3  # of Student's t
MAX_COST = {"price": 16.0, "weight_kg": 10.0}  # the log odds against a wrong figure; weights are often placeholders
TYPICAL_COLUMN = {"price": "price_usd", "weight_kg": "mass_kg"}


class MeasureLikelihood:
    """Log likelihoods of the columns `price` and `weight_kg`. They are 0 for a typical or an unknown figure."""

    def __init__(self, types: pd.DataFrame) -> None:
        self._typical_log = {
            column: np.log(types[typical].to_numpy(np.float32)) for column, typical in TYPICAL_COLUMN.items()
        }
        variance = SHOP_SD**2 + (np.log(types["spread"]) / Z_80) ** 2 + (PIECES_SD * np.log(types["pieces"])) ** 2
        self._sd = np.sqrt(variance.to_numpy(np.float32))

    def of_all_types(self, items: pd.DataFrame) -> Vectors:
        """The log likelihood under the typical unit of every type, (items, types)."""
        total = np.zeros((len(items), len(self._sd)), np.float32)
        for column, typical_log in self._typical_log.items():
            known, logs = _known_logs(items[column])
            total[known] -= _cost((logs - typical_log) / self._sd, MAX_COST[column])
        return total

    def change_by_size(self, items: pd.DataFrame, rows: np.ndarray, factor: Floats) -> Floats:
        """What the log likelihood of the types `rows`, (items, candidates), gains if each is `factor` typical units."""
        change = np.zeros(rows.shape)
        for column, typical_log in self._typical_log.items():
            known, logs = _known_logs(items[column])
            gap, sd, limit = logs - typical_log[rows[known]], self._sd[rows[known]], MAX_COST[column]
            change[known] += _cost(gap / sd, limit) - _cost((gap - np.log(factor[known])) / sd, limit)
        return change


def _known_logs(column: pd.Series) -> tuple[np.ndarray, Vectors]:
    """Which values are known, and their logarithms in the shape (known, 1)."""
    values = column.to_numpy(float)
    known = np.isfinite(values) & (values > 0)
    return known, np.log(values[known]).astype(np.float32)[:, None]


def _cost(z: np.ndarray, limit: float) -> np.ndarray:
    """The negative log density of a standardised gap, relative to that at 0."""
    square = z * z
    above = (UPPER_TAIL_DEGREES + 1) / 2 * np.log1p(square / UPPER_TAIL_DEGREES)
    return np.minimum(np.where(z < 0, square / 2, above), limit)
