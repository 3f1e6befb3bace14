"""A table that has been read, and what all of its readers share."""

from dataclasses import dataclass

import pandas as pd

from greentilt.data.tables.cells import Cells, Reading
from greentilt.data.tables.settings import ReadSettings
from greentilt.data.tables.values import parse_ids

DEFAULTS = ReadSettings()
TOKEN_PRICE_USD = 0.015  # a price of about a cent or less is a placeholder, and says nothing of the product


@dataclass(frozen=True)
class Table:
    """A table that has been read and validated.

    Attributes:
        source: What messages call it.
        frame: Its rows.
        counts: The rows or values that were set aside, by cause.
        reading: How the source was understood.
        settings: Those that it was read with.
        stated_currency: The code of the currency of `price`, if the source or the settings state one.
        product_cells: Of a log, what its rows say about their products, such as the title, and the `item_id`.
        undone: Of a log, the purchases that it undoes, which an earlier log may still hold.
    """

    source: str
    frame: pd.DataFrame
    counts: dict[str, int]
    reading: Reading
    settings: ReadSettings = DEFAULTS
    stated_currency: str | None = None
    product_cells: Cells | None = None
    undone: pd.DataFrame | None = None

    @property
    def currency(self) -> str:
        """The code of the currency of `price`. Where none is stated, it is taken to be US dollars."""
        return self.stated_currency or "USD"

    @property
    def in_dollars(self) -> pd.DataFrame:
        """A table of products as an estimator reads it: with `price` in US dollars."""
        return self.frame.assign(price=self.frame["price_usd"].where(self.frame["price_usd"] > TOKEN_PRICE_USD))


def table_of(cells: Cells, frame: pd.DataFrame) -> Table:
    """The table that `frame` was parsed into from `cells`."""
    return Table(cells.source, frame.reset_index(drop=True), cells.counts, cells.reading, cells.settings)


def users_and_items(cells: Cells) -> pd.DataFrame:
    """The two columns of ids."""
    return pd.DataFrame({column: parse_ids(cells, column) for column in ("user_id", "item_id")}, copy=False)
