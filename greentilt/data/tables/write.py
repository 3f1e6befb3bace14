"""Result tables as CSV or Parquet, by the file's ending."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from greentilt.data.tables.text import may_contain
from greentilt.store.locations import Location

FORMULA_IN_TEXT = r"^([=+@\t\r-])"
# Ids such as -12 or -Ab3 must join the user's tables, and can call nothing in a spreadsheet.
FORMULA_IN_ID = r"^(=|[+@-].*[(|!])"


def write_table(frame: pd.DataFrame, location: Location) -> None:
    """In CSV, text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if location.name.lower().endswith(".parquet"):
        location.write_frame(frame)
        return
    # The bytes are those of `DataFrame.to_csv`, which takes over a second for a large catalog.
    columns = [pa.array(_cells(str(name), values), pa.large_string()) for name, values in frame.items()]
    lines = pc.binary_join_element_wise(*columns, pa.scalar(",", pa.large_string()), null_handling="replace")
    header = ",".join(_quoted(pd.Series(frame.columns, dtype="str"))).encode()
    location.write_bytes(b"\n".join([header, *lines.cast(pa.large_binary()).to_pylist(), b""]))


def _cells(name: str, values: pd.Series) -> pd.Series | pa.Array:
    if values.dtype == np.float64:
        return _numbers(values.to_numpy())
    text = values.astype("str")
    if values.dtype.kind not in "OU":
        return text
    formula = FORMULA_IN_ID if name.endswith("_id") else FORMULA_IN_TEXT
    return _quoted(text.str.replace(formula, r"'\1", regex=True))


def _numbers(values: np.ndarray) -> pd.Series:
    """As Python writes them. Arrow differs in whole numbers, and in where it begins to use an exponent."""
    text = pd.Series(pa.array(values, from_pandas=True).cast(pa.large_string()), dtype="str")
    if (is_whole := values == np.floor(values)).any():
        text = text.mask(is_whole, text + ".0")
    if (is_extreme := (values != 0) & ((abs(values) < 1e-4) | (abs(values) >= 1e9))).any():
        text[is_extreme] = values[is_extreme].astype(str)
    return text


def _quoted(text: pd.Series) -> pd.Series:
    doubled = text.str.replace('"', '""') if may_contain(text, '"') else text
    return text.mask(text.str.contains('[",\r\n]'), '"' + doubled + '"')
