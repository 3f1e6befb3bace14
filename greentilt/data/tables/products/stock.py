"""Whether an item can be bought, from a count, a flag or a shop's words."""

import re

import numpy as np
import pandas as pd

from greentilt.data.tables.cells import Cells
from greentilt.data.tables.columns.choice import ColumnChoice
from greentilt.data.tables.text import map_distinct
from greentilt.data.tables.values import NO_VALUE, parse_text
from greentilt.data.tables.vocabulary import COMPARED_CHARACTERS, header_rank, meaning, words_of

# Only a count's sign matters, so no decimal mark has to be known.
COUNT = re.compile(r"\D{0,20}?(?P<minus>[-\u2212]?)(?P<digits>\d[\d.,\s'\u2019]*)(\D{0,20}|[-e+\d]{1,8})")


def choose_stock(choice: ColumnChoice) -> None:
    """A shop's own verdict wins over a count, which is often 0 for what it sells all the same."""
    named = choice.named("in_stock", "sold_out", "stock_count")
    choice.take("stock", named, lambda values: map_distinct(values, _availability).notna().mean() >= 0.5)
    choice.take("stock", (at for at in named if not len(choice.values(at))))  # it may be filled further down
    if (position := choice.chosen.get("stock")) is not None and choice.is_named("stock_count", position):
        choice.take("stock_tracked", choice.named("stock_tracked"))
        choice.take("backorders", choice.named("backorders"))


def parse_stock(cells: Cells, item_ids: pd.Series) -> pd.Series | None:
    """Whether each row's item is in stock. It is unless all its rows that say anything say no.

    None if the table has no stock, or does not keep it up.
    """
    if "stock" not in cells.frame:
        return None
    text, header = parse_text(cells, "stock"), cells.header("stock")
    cells.reading.types["stock"] = "in stock or not"
    is_negated = header_rank("sold_out", header) is not None
    available = map_distinct(text, lambda cell: _availability(cell, is_negated))
    cells.count("stock not understood, taken as in stock", available.isna() & ~text.str.lower().isin(NO_VALUE))
    is_kept_up = (available == 1).any()
    sells_anyway = _flags(cells, "backorders") == "yes"
    if "stock_tracked" in cells.frame:
        sells_anyway |= _flags(cells, "stock_tracked").isin(["", "no"])
    in_stock = available.mask(sells_anyway, 1).groupby(item_ids).transform("max") != 0
    if not is_kept_up and in_stock.mean() < 0.5:
        cells.count(f"out of stock by {header!r}, which has nothing in stock and is ignored", ~in_stock)
        return None
    return in_stock


def _availability(cell: str, is_negated: bool = False) -> float:
    """1 for in stock, 0 for out of stock, and NaN if the cell does not say. A flag may answer "is it sold out?"."""
    cell = cell[:COMPARED_CHARACTERS].lower()
    words = " ".join(words_of(cell))
    if stated := meaning("stock", words):
        return float(stated == "available")
    if count := COUNT.fullmatch(cell):
        is_negative = count["minus"] or cell.startswith("(") or cell.endswith("-")  # accountants write (5) or 5-
        is_positive = ">" in cell or not (is_negative or set(count["digits"]).isdisjoint("123456789"))
        return float(is_positive != is_negated)
    flag = meaning("flags", words)
    return float((flag == "yes") != is_negated) if flag else np.nan


def _flags(cells: Cells, column: str) -> pd.Series:
    """Each cell as "yes" or "no", or else in its own words."""
    text = parse_text(cells, column).str.lower().str.removesuffix(".0")
    return text.map({cell: meaning("flags", " ".join(words_of(cell))) or cell for cell in text.unique()})
