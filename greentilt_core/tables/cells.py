"""A table's cells, between finding its columns and parsing them."""

from dataclasses import dataclass
from typing import NoReturn

import pandas as pd

from greentilt_core.errors import InputError

HEADER_WITHIN_ROWS = 50


@dataclass(frozen=True)
class Cells:
    """Columns under our names, not yet parsed. The index is the row number that the user sees.

    A column holds text, numbers or times; or, as objects, text mixed with floats.
    """

    source: str
    frame: pd.DataFrame
    semicolons: bool = False  # such files come from places that write decimal commas

    def refuse(self, column: str, bad: pd.Series, problem: str) -> NoReturn:
        """Raise for the first row that `bad` marks."""
        rows = bad.index[bad.to_numpy()]
        value = str(self.frame.at[rows[0], column])[:80]
        others = f" ({len(rows) - 1:,} more rows like it)" if len(rows) > 1 else ""
        raise InputError(f"{self.source}, row {rows[0]}: {column} is {value!r}{others}. {problem}")
