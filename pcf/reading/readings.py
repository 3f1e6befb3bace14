"""What the reader says of each item. It is stored per item, so it rests on nothing but the item's own texts."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

CANDIDATES = 7  # the likeliest types; a last candidate stands for all the others
NO_TYPE = -1


class Readings(NamedTuple):
    """Arrays of shape (items, `CANDIDATES` + 1): what each item would be if it were of each of these types."""

    type: np.ndarray  # the type's row, or `NO_TYPE` for the last candidate
    log_probability: np.ndarray
    log_kg: np.ndarray
    log_mass: np.ndarray
    log_price: np.ndarray  # in US dollars
    log_units: np.ndarray  # how many of the type's typical units the title's count and contents make
    named_share: np.ndarray  # of the title's words, that name the type
    family: np.ndarray  # (items, 1) a number that the variants of one product share

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(values[rows] for values in self))

    def to_frame(self) -> pd.DataFrame:
        """One row per item."""
        named = self._asdict().items()
        return pd.DataFrame(
            {f"{name} {slot}": column for name, values in named for slot, column in enumerate(values.T)}
        )

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        return cls(*(np.ascontiguousarray(frame.filter(regex=f"^{name} ")) for name in cls._fields))
