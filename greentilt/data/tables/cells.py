"""A table's cells, between finding its columns and parsing them, and the record of how they were understood."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from greentilt.data.tables.settings import ReadSettings, TableName
from greentilt.errors import InputError

CONTAINER_TYPES = list, tuple, np.ndarray, dict, set
EXACT_BELOW = 1e16  # a larger float has lost digits, and is not passed off as a whole number


@dataclass(frozen=True)
class Layout:
    """One way to see a source as a table."""

    format: str
    headers: Sequence[str]
    header_row: int | None = None  # counted from 1
    separator: str | None = None
    sheet: str | None = None
    encoding: str | None = None


@dataclass(frozen=True)
class Reading:
    """How a source was understood."""

    layout: Layout
    positions: dict[str, int]  # of our columns among the headers
    rows: int  # below the header
    skipped: dict[str, int] = field(default_factory=dict)  # rows that hold no data, by cause
    types: dict[str, str] = field(default_factory=dict)  # what each column was parsed as, filled in by the parsers
    notes: list[str] = field(default_factory=list)  # what was recognised or assumed, as `check` says it
    decided: dict[str, Any] = field(default_factory=dict)  # the fields of a `Precedent`
    table: TableName = "items"  # whose settings apply


@dataclass(frozen=True)
class Cells:
    """A source's columns under our names, not yet parsed.

    Attributes:
        source: The name that messages call the source by.
        frame: Indexed by the row number that the user sees. A column holds text, numbers or times. A column of
            objects holds text mixed with floats.
        reading: How the source has been understood so far.
        settings: How to parse values that could be read in two ways.
        counts: The rows or values that were set aside so far, by cause.
    """

    source: str
    frame: pd.DataFrame
    reading: Reading
    settings: ReadSettings
    counts: dict[str, int] = field(default_factory=dict)

    def header(self, column: str) -> str:
        """The source's own name for one of our columns."""
        return self.reading.layout.headers[self.reading.positions[column]]

    def unit(self, column: str) -> str | None:
        """The unit that the user has set for a column."""
        return self.settings.units.get(self.reading.table, {}).get(column)

    def refuse_any(self, column: str, bad: pd.Series, remedy: str) -> None:
        """If `bad` marks any row, raise an `InputError` that shows the first one's value in `column`."""
        if bad.any():
            rows = bad.index[bad.to_numpy()]
            value = str(self.frame.at[rows[0], column])[:80]
            others = f" ({len(rows) - 1:,} more rows like it)" if len(rows) > 1 else ""
            raise InputError(f"{self.source}, row {rows[0]}: {column} is {value!r}{others}. {remedy}")

    def count(self, cause: str, marked: pd.Series) -> None:
        """Record how many rows `marked` marks, if any."""
        if marked.any():
            self.counts[cause] = self.counts.get(cause, 0) + int(marked.sum())


def plain_cell(cell: Any) -> str | float:
    """A Python object as text. A fraction stays a number, so that no decimal mark is read into it."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, int):
        return str(cell)
    if isinstance(cell, bytes):
        return cell.decode()
    if isinstance(cell, list | tuple | np.ndarray):
        return " > ".join(str(plain_cell(each)) for each in cell)
    if cell is None or pd.isna(cell):
        return ""
    if isinstance(cell, Decimal):
        return f"{cell.to_integral():f}" if cell == cell.to_integral() else float(cell)
    if isinstance(cell, float | np.floating):
        return str(int(cell)) if cell.is_integer() and abs(float(cell)) < EXACT_BELOW else float(cell)
    return str(cell)


def plain_column(cells: Sequence[Any], rows: pd.Index, column: str, source: str) -> pd.Series:
    """Python objects as a column of `Cells`, indexed by `rows`. A cell that holds several ids is refused."""
    kinds = set(map(type, cells))
    if column.endswith("_id") and any(issubclass(kind, CONTAINER_TYPES) for kind in kinds):
        for row, cell in zip(rows, cells, strict=True):
            if isinstance(cell, CONTAINER_TYPES):
                raise InputError(f"{source}, row {row}: {column} is {str(cell)[:80]!r}. Give each id a row of its own.")
    if kinds != {str}:
        cells = list(map(plain_cell, cells))
    return pd.Series(cells, rows, dtype=object if float in set(map(type, cells)) else "str")
