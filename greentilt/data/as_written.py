"""The column `as_written`, by which a file of footprints shows what was edited in it since.

A cell holds a letter, which keeps spreadsheets from reading a number, then the row's `NUMBERS` as float32 in hex
digits, and then its product type.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from greentilt.data.footprints import NUMBERS

AS_WRITTEN = "as_written"
DIGITS = 8 * len(NUMBERS)
SMALLEST_EDIT = 1e-4  # relative; a spreadsheet's general format keeps at least five digits


def with_as_written(footprints: pd.DataFrame) -> pd.DataFrame:
    """The table as it is handed to the user."""
    packed = footprints[NUMBERS].fillna(np.nan).to_numpy().astype("<f4").tobytes().hex().encode()
    digits = pd.Series(pa.array(np.frombuffer(packed, f"S{DIGITS}")).cast(pa.large_string()), footprints.index, "str")
    return footprints.assign(**{AS_WRITTEN: "w" + digits + footprints["product_type"]})


def written_values(cells: pd.Series) -> pd.DataFrame:
    """The `NUMBERS` and the `product_type` that the column holds. A row without a sound cell is all NaN."""
    sound = cells[cells.str.match(f"w[0-9a-f]{{{DIGITS}}}")]
    numbers = np.frombuffer(bytes.fromhex(sound.str.slice(1, 1 + DIGITS).str.cat()), "<f4").reshape(-1, len(NUMBERS))
    table = pd.DataFrame(numbers.astype(float), sound.index, NUMBERS)
    return table.assign(product_type=sound.str.slice(1 + DIGITS)).reindex(cells.index)


def edited_numbers(table: pd.DataFrame, written: pd.DataFrame) -> pd.DataFrame:
    """Which cells differ from those written, other than by rounding.

    One cell that goes from 2.3 to 2 is an edit. It is rounding if most cells of its column or of the table went alike.
    """
    now, then = table.to_numpy(float), written[table.columns].to_numpy(float)
    edited = differ(now, then)
    if edited.any():
        now, magnitude = np.nan_to_num(now), 10 ** np.floor(np.log10(np.where(then > 0, then, 1)))
        to_decimals, to_digits = (10.0**-n for n in range(10)), (magnitude * 10.0**-n for n in range(1, 4))
        for step in (*to_decimals, *to_digits):
            is_round = np.isclose(now / step, np.round(now / step), rtol=1e-12, atol=1e-6)
            rounded = edited & is_round & (abs(now - then) <= step / 2 + 1e-6 * then)
            done, due = rounded.sum(axis=0), differ(np.round(then / step) * step, then).sum(axis=0)
            edited &= ~(rounded & ((done > np.maximum(1, due / 2)) | (done.sum() > max(1, due.sum() / 2))))
    return pd.DataFrame(edited, table.index, table.columns)


def differ(one: ArrayLike, other: ArrayLike, share: float = SMALLEST_EDIT) -> np.ndarray:
    """Where two arrays are more than this share apart, or only one is NaN."""
    return ~np.isclose(one, other, rtol=share, atol=0, equal_nan=True)
