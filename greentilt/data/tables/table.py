"""A table that has been read, and what all of its readers share."""

from dataclasses import dataclass

import pandas as pd

from greentilt.data.tables.cells import Cells, Reading
from greentilt.data.tables.values import parse_ids


@dataclass(frozen=True)
class Table:
    """A table that has been read and validated."""

    source: str  # what messages call it
    frame: pd.DataFrame
    counts: dict[str, int]  # rows or values set aside, by cause
    reading: Reading

    @property
    def in_dollars(self) -> pd.DataFrame:
        """A table of products as an estimator reads it: with `price` in US dollars."""
        return self.frame.assign(price=self.frame["price_usd"])


def table_of(cells: Cells, frame: pd.DataFrame) -> Table:
    """The table that `frame` was parsed into from `cells`."""
    return Table(cells.source, frame.reset_index(drop=True), cells.counts, cells.reading)


def users_and_items(cells: Cells) -> pd.DataFrame:
    """The two columns of ids."""
    return pd.DataFrame({column: parse_ids(cells, column) for column in ("user_id", "item_id")}, copy=False)
