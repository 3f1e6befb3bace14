"""Reads and validates the tables that users bring: interactions, items, reference, candidates, heldout and ids.

Every reader takes a source, which is a path or a DataFrame, and the `ReadSettings`. Bad input raises an `InputError`
that names the row, the value and the remedy.
"""

import os
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from greentilt.data.intervals import ASSUMED_SHARING
from greentilt.data.tables import schemas
from greentilt.data.tables.cells import Cells
from greentilt.data.tables.formats import Source, load_cells
from greentilt.data.tables.schema import INDICATOR, Schema
from greentilt.data.tables.scores import read_candidates, read_heldout
from greentilt.data.tables.settings import ReadSettings
from greentilt.data.tables.table import Table, table_of, users_and_items
from greentilt.data.tables.times import parse_times
from greentilt.data.tables.values import parse_ids, parse_numbers, parse_text
from greentilt.errors import InputError

DEFAULTS = ReadSettings()
TEXT_COLUMNS = "title", "category", "brand", "detail"


def read_table(
    role: str, source: Source, settings: ReadSettings = DEFAULTS, indicators: Mapping[str, str] = {}
) -> Table:
    """Read any table.

    Args:
        role: Which table it is, a key of `schemas.SCHEMAS`.
        source: A path or a DataFrame.
        settings: The user's own headers, and how to read ambiguous values.
        indicators: For the items, the header of each extra indicator, by its name.

    Returns:
        The table, with the columns that the role's own reader names. A list of ids holds each id once.
    """
    if role == "items":
        return read_items(source, settings, indicators)
    if role in _READERS:
        return _READERS[role](source, settings)
    (column,) = schemas.SCHEMAS[role].required
    cells = load_cells(source, schemas.SCHEMAS[role], settings)
    ids = parse_ids(cells, column)
    cells.count("repeated id, dropped", ids.duplicated())
    return table_of(cells, ids.drop_duplicates().to_frame(column))


def read_ids(source: Source | Collection[str], schema: Schema, settings: ReadSettings = DEFAULTS) -> np.ndarray:
    """The distinct ids of a list or a table, in the order given. `schema` is `schemas.USERS` or `schemas.ALLOWED`."""
    (column,) = schema.required
    table = source if isinstance(source, str | os.PathLike | pd.DataFrame) else pd.DataFrame({column: list(source)})
    return read_table(schema.name, table, settings).frame[column].to_numpy(object)


def read_interactions(source: Source, settings: ReadSettings = DEFAULTS) -> Table:
    """A table of `user_id` and `item_id`, with `timestamp` and `rating` where the source has them."""
    cells = load_cells(source, schemas.INTERACTIONS, settings)
    frame = users_and_items(cells)
    if "timestamp" in cells.frame:
        frame["timestamp"] = parse_times(cells, "timestamp")
    if "rating" in cells.frame:
        frame["rating"] = parse_numbers(cells, "rating")
    return table_of(cells, frame)


def within_catalog(interactions: Table, items: Table) -> Table:
    """The interactions with items that the items table lists. The others are counted."""
    listed = interactions.frame["item_id"].isin(items.frame["item_id"])
    if not listed.any():
        raise InputError(f"{interactions.source} shares no item with {items.source}. Both must spell their ids alike.")
    counts = {} if listed.all() else {"event of an item outside the catalog": int((~listed).sum())}
    frame = interactions.frame[listed].reset_index(drop=True)
    return replace(interactions, frame=frame, counts=interactions.counts | counts)


def read_items(source: Source, settings: ReadSettings = DEFAULTS, indicators: Mapping[str, str] = {}) -> Table:
    """A table with one row per `item_id`, and every column of `schemas.PRODUCT`.

    Absent text is "", and an absent number is NaN. A table of our own estimates keeps the columns of
    `schemas.ESTIMATE`. `indicators` maps a name to the source's header, and each becomes the column `indicator:NAME`.
    """
    cells = load_cells(source, schemas.ITEMS, settings, indicators)
    frame = _products(cells)
    frame.insert(0, "item_id", parse_ids(cells, "item_id"))
    if set(cells.frame).issuperset(schemas.INTERVAL_COLUMNS):
        for column in schemas.INTERVAL_COLUMNS:
            frame[column] = _footprints(cells, column)
        for column in schemas.ORIGIN_COLUMNS:
            frame[column] = parse_text(cells, column)
        for column, assumed in ASSUMED_SHARING.items():
            frame[column] = parse_numbers(cells, column).fillna(assumed)
            remedy = "It is a share from 0 to 1. Correct it, or leave it empty."
            cells.refuse_any(column, ~frame[column].between(0, 1), remedy)
    indicator_columns = [INDICATOR + name for name in indicators]
    for column in indicator_columns:
        frame[column] = _indicator(cells, column)
    repeated = frame["item_id"].duplicated()
    cells.count("repeated item, first kept", repeated)
    if repeated.any():
        for column in ("kg_co2e", *indicator_columns):
            frame[column] = _one_value_per_item(cells, frame, column)
    return table_of(cells, frame[~repeated])


def read_reference(source: Source, settings: ReadSettings = DEFAULTS) -> Table:
    """The products that have a title and a measured footprint above zero, with the columns of `schemas.PRODUCT`."""
    cells = load_cells(source, schemas.REFERENCE, settings)
    frame = _products(cells)
    usable = (frame["title"] != "") & (frame["kg_co2e"] > 0)
    if not usable.any():
        raise InputError(f"{cells.source}: no row has both a title and a footprint above zero.")
    cells.count("no title or no footprint, dropped", ~usable)
    return table_of(cells, frame[usable])


_READERS = {
    "interactions": read_interactions,
    "reference": read_reference,
    "candidates": read_candidates,
    "heldout": read_heldout,
}


def _products(cells: Cells) -> pd.DataFrame:
    frame = pd.DataFrame({column: parse_text(cells, column) for column in TEXT_COLUMNS})
    for column in ("price", "weight_kg"):  # only hints, so a bad one is set aside and counted
        numbers = parse_numbers(cells, column, lenient=True)
        usable = (numbers > 0) & np.isfinite(numbers)
        cells.count(f"unusable {column}, ignored", ~usable & (parse_text(cells, column) != ""))
        frame[column] = numbers.where(usable)
    frame["price_usd"] = frame["price"]
    kg = _footprints(cells, "kg_co2e")
    _refuse_totals(cells, kg)
    if cells.settings.zero_is_unknown:
        cells.count("zero footprint, taken as unknown", kg == 0)
        kg = kg.where(kg > 0)
    return frame.assign(kg_co2e=kg)


def _footprints(cells: Cells, column: str) -> pd.Series:
    kg = parse_numbers(cells, column)
    remedy = "A footprint is finite and not negative. Correct it, or leave it empty."
    cells.refuse_any(column, (kg < 0) | np.isinf(kg), remedy)
    return kg


def _indicator(cells: Cells, column: str) -> pd.Series:
    values = parse_numbers(cells, column)
    cells.refuse_any(column, np.isinf(values), "An indicator is finite. Correct it, or leave it empty.")
    if values.isna().all():
        raise InputError(f"{cells.source}: the column of {column} holds no number. Fill it, or drop the indicator.")
    _refuse_totals(cells, values)
    return values


def _refuse_totals(cells: Cells, values: pd.Series) -> None:
    """Refuse a row of totals. It would pass for the item with the largest value, and stretch the scale."""
    largest = replace(cells, frame=cells.frame[values.abs() == values.abs().max()])
    for column in ("item_id", "title"):
        is_total = parse_text(largest, column).str.fullmatch(r"(?i)((grand |sub-?)?totals?|sum):?")
        cells.refuse_any(column, is_total, "Remove the row that adds up the others.")


def _one_value_per_item(cells: Cells, frame: pd.DataFrame, column: str) -> pd.Series:
    """Each item's value, from whichever of its rows has one. An item with two different values is refused."""
    first = frame.groupby("item_id")[column].transform("first")
    conflicts = frame[column].notna() & (frame[column] != first)
    row = conflicts.idxmax()
    remedy = f"Item {frame.at[row, 'item_id']!r} is listed above with {first[row]:g}. Keep one value."
    cells.refuse_any(column, conflicts, remedy)
    return first
