"""A table's cells, between finding its columns and parsing them, and the record of how they were understood."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from greentilt.errors import InputError

HEADER_WITHIN_ROWS = 50
NESTED = list, tuple, np.ndarray, dict, set
EXACT_BELOW = 1e16  # a larger float has lost digits, and is not passed off as a whole number


@dataclass(frozen=True)
class Layout:
    """One way to see a source as a table."""

    format: str
    headers: Sequence[str]
    header_row: int | None = None
    separator: str | None = None
    sheet: str | None = None
    encoding: str | None = None


@dataclass(frozen=True)
class Reading:
    """How a source was understood. The parsers fill in `types`."""

    layout: Layout
    positions: dict[str, int]  # of our columns among the headers
    rows: int  # below the header
    skipped: dict[str, int] = field(default_factory=dict)  # rows that hold no data, by cause
    types: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Cells:
    """Columns under our names, not yet parsed. The index is the row number that the user sees.

    A column holds text, numbers or times; or, as objects, text mixed with floats.
    """

    source: str
    frame: pd.DataFrame
    reading: Reading

    def refuse(self, column: str, bad: pd.Series, problem: str) -> NoReturn:
        """Raise for the first row that `bad` marks."""
        rows = bad.index[bad.to_numpy()]
        value = str(self.frame.at[rows[0], column])[:80]
        others = f" ({len(rows) - 1:,} more rows like it)" if len(rows) > 1 else ""
        raise InputError(f"{self.source}, row {rows[0]}: {column} is {value!r}{others}. {problem}")


def plain(cell: Any) -> str | float:
    """A typed cell as text. A fraction stays a number, so that no decimal mark is read into it."""
    if isinstance(cell, str | bytes):
        return cell if isinstance(cell, str) else cell.decode()
    if isinstance(cell, int):
        return str(cell)
    if isinstance(cell, list | tuple | np.ndarray):
        return " > ".join(str(plain(each)) for each in cell)
    if cell is None or pd.isna(cell):
        return ""
    if isinstance(cell, Decimal):
        return f"{cell.to_integral():f}" if cell == cell.to_integral() else float(cell)
    if isinstance(cell, float | np.floating):
        return str(int(cell)) if cell.is_integer() and abs(float(cell)) < EXACT_BELOW else float(cell)
    return str(cell)


def plain_column(cells: Sequence[Any], rows: pd.Index, column: str, source: str) -> pd.Series:
    """Python objects as a column of `Cells`."""
    kinds = set(map(type, cells))
    if column.endswith("_id") and any(issubclass(kind, NESTED) for kind in kinds):
        row, cell = next(pair for pair in zip(rows, cells, strict=True) if isinstance(pair[1], NESTED))
        raise InputError(f"{source}, row {row}: {column} is {str(cell)[:80]!r}. Give each id a row of its own.")
    if kinds != {str}:
        cells = list(map(plain, cells))
    return pd.Series(cells, rows, dtype=object if float in set(map(type, cells)) else "str")
