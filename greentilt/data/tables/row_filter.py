"""The setting `read.rows`, which reads only the rows that have given values."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from greentilt.data.tables.cells import Cells, plain_cell
from greentilt.data.tables.selection import EXTRA
from greentilt.data.tables.text import clean_text
from greentilt.errors import InputError

VALUES_SHOWN = 10


def chosen_rows(cells: Cells, wanted: Mapping[str, str], role: str) -> Cells:
    """The rows that have the `wanted` value under each of its headers. The others are counted."""
    for header, value in wanted.items():
        codes, values = distinct_values(cells.frame[EXTRA + header])
        is_truth = value.lower() in ("true", "false")  # each format spells these in its own case
        matches = pd.Series(
            (values.str.lower() == value.lower() if is_truth else values == value.strip()).to_numpy()[codes]
        )
        if not matches.any():
            raise InputError(
                f"{cells.source}: no row has {value!r} in the column {header!r}. "
                f"Set read.rows.{role} to one of its values: {listed(values)}."
            )
        cells.count(f"row whose {header} is not {value!r}, not read", ~matches)
        cells.reading.types[EXTRA + header] = f"only {value!r} is read"
        cells = replace(cells, frame=cells.frame[matches.to_numpy()].drop(columns=EXTRA + header))
    return cells


def distinct_values(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """For each cell, its position among the column's values, and those values as a text file would spell them."""
    codes, values = column.factorize(use_na_sentinel=False)
    if values.dtype != "str":
        values = pd.Index([str(plain_cell(each)) for each in values], dtype="str")
    merged, texts = clean_text(pd.Series(values)).factorize()
    return merged[codes], pd.Series(texts)


def listed(values: pd.Series) -> str:
    """The first of some values, for a message."""
    shown = ", ".join(repr(each[:40]) for each in values[:VALUES_SHOWN])
    return shown if len(values) <= VALUES_SHOWN else f"{shown} and {len(values) - VALUES_SHOWN:,} more"
