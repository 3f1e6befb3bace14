"""Reads a catalog, and a reference of measured products."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from greentilt.data.tables import schemas
from greentilt.data.tables.cells import Cells
from greentilt.data.tables.columns.choice import ColumnChoice
from greentilt.data.tables.columns.product_columns import choose_product_columns
from greentilt.data.tables.formats import Source
from greentilt.data.tables.products.estimates import parse_estimates
from greentilt.data.tables.products.item_ids import WELL_JOINED, joined_share, other_id_positions, respelt
from greentilt.data.tables.products.margins import choose_margin, parse_margins
from greentilt.data.tables.products.measures import parse_products, refuse_totals, with_prices
from greentilt.data.tables.products.stock import choose_stock, parse_stock
from greentilt.data.tables.products.variants import line_names, picture_rows, with_family_values
from greentilt.data.tables.schema import INDICATOR, header_key
from greentilt.data.tables.settings import ReadSettings
from greentilt.data.tables.table import Table, table_of
from greentilt.data.tables.text import clean_text
from greentilt.data.tables.values import parse_ids, parse_numbers, refuse_empty_ids, without_padding
from greentilt.errors import InputError

DEFAULTS = ReadSettings()
OTHER_ID = "other_id+"


def read_items(
    source: Source,
    settings: ReadSettings = DEFAULTS,
    indicators: Mapping[str, str] = {},
    wanted_ids: pd.Index | None = None,
) -> Table:
    """A table with one row per `item_id`, every column of `schemas.PRODUCT`, and `price_usd`.

    Absent text is "", and an absent number is NaN. A table of our own estimates keeps the columns of
    `schemas.ESTIMATE`. A source with stock gives `in_stock`, and one with margins or costs what `with_margins` needs.

    Args:
        source: A path or a DataFrame.
        settings: The user's own headers and units, and how to read ambiguous values.
        indicators: The source's header for each name. Each becomes the column `indicator:NAME`.
        wanted_ids: The distinct items of a log or of scores. Of the catalog's ids, such as its SKUs and its handles,
            those that they use become the `item_id`, in their spelling.
    """
    choice = _chosen(source, settings, indicators)
    cells = _load(choice, by_values=False)
    frame, currency, keys = _products_and_keys(cells)
    key = _best_key(keys, wanted_ids, choice)
    if wanted_ids is not None and joined_share(keys[key], wanted_ids) < 1 - WELL_JOINED:
        cells = _load(choice, by_values=True)
        frame, currency, keys = _products_and_keys(cells)
        key = _best_key(keys, wanted_ids, choice)
    ids = _with_names_for_missing(cells, key, keys)
    if wanted_ids is not None:
        written, ids = ids, respelt(ids, wanted_ids)
        cells.count("id spelt with other leading zeros than the events have, joined", ids != written)
    frame.insert(0, "item_id", ids)
    if set(cells.frame).issuperset(schemas.INTERVAL_COLUMNS):
        frame = frame.assign(**parse_estimates(cells, frame["kg_co2e"]))
    if (in_stock := parse_stock(cells, ids)) is not None:
        frame["in_stock"] = in_stock
    frame = frame.assign(**parse_margins(cells, currency))
    indicator_columns = [INDICATOR + name for name in indicators]
    for column in indicator_columns:
        frame[column] = _indicator(cells, column)
    repeated = frame["item_id"].duplicated()
    cells.count("repeated item, first kept", repeated)
    if repeated.any():
        for column in ("kg_co2e", *indicator_columns):
            frame[column] = _one_value_per_item(cells, frame, column)
    return with_prices(table_of(cells, frame[~repeated]), currency)


def every_id(source: Source, settings: ReadSettings) -> pd.Index:
    """All that a catalog calls its items by, without leading zeros."""
    keys = _products_and_keys(_load(_chosen(source, settings, {}), by_values=False))[2]
    return pd.Index(without_padding(pd.concat(keys.values())).unique()).drop("", errors="ignore")


def read_reference(source: Source, settings: ReadSettings = DEFAULTS) -> Table:
    """The products that have a title and a measured footprint above zero, with the columns of `schemas.PRODUCT`."""
    choice = ColumnChoice(source, schemas.REFERENCE, settings)
    choose_product_columns(choice)
    cells = choice.load()
    frame, currency = parse_products(cells)
    frame = with_family_values(cells, frame, [])
    usable = (frame["title"] != "") & (frame["kg_co2e"] > 0)
    if not usable.any():
        raise InputError(f"{cells.source}: no row has both a title and a footprint above zero.")
    cells.count("no title or no footprint, dropped", ~usable)
    return with_prices(table_of(cells, frame[usable]), currency)


def _chosen(source: Source, settings: ReadSettings, indicators: Mapping[str, str]) -> ColumnChoice:
    choice = ColumnChoice(source, schemas.ITEMS, settings, indicators)
    choose_stock(choice)  # first, or "in stock" could pass for a title
    choose_product_columns(choice)
    choose_margin(choice)
    return choice


def _load(choice: ColumnChoice, by_values: bool) -> Cells:
    if "item_id" not in choice.schema.mapped:
        choice.chosen |= {f"{OTHER_ID}{at}": at for at in other_id_positions(choice, by_values)}
    cells = choice.load(stand_ins={"item_id": "title"})
    is_picture = picture_rows(replace(cells, frame=cells.frame.filter(regex=r"^(?!other_id)")))
    cells.count("row that only adds a picture, dropped", is_picture)
    if is_picture.all():
        raise InputError(f"{cells.source}: no row describes a product. Export the products with their variants.")
    return replace(cells, frame=cells.frame[~is_picture]) if is_picture.any() else cells


def _products_and_keys(cells: Cells) -> tuple[pd.DataFrame, str | None, dict[str, pd.Series]]:
    """The parsed rows, their currency, and each column that could be their `item_id`, the usual one first."""
    frame, currency = parse_products(cells)
    keys = {"item_id": parse_ids(cells, "item_id", may_be_empty=True)} if "item_id" in cells.frame else {}
    for column in cells.frame.filter(like=OTHER_ID):
        text = clean_text(cells.frame[column])
        keys[column] = text.str.replace(r"^'?(\d+)(\.0)?$", r"\1", regex=True)
    frame = with_family_values(cells, frame, list(keys.values()))
    names = {"title": line_names(cells, frame["title"])}
    return frame, currency, keys | names if "item_id" in keys else names | keys


def _best_key(keys: dict[str, pd.Series], wanted: pd.Index | None, choice: ColumnChoice) -> str:
    usual = next(iter(keys))
    if wanted is None or "item_id" in choice.schema.mapped:
        return usual
    named = keys[usual].mask(keys[usual] == "", keys["title"])
    if (share := joined_share(named, wanted)) >= WELL_JOINED:
        return usual
    shares = {key: joined_share(ids, wanted) for key, ids in keys.items()}
    best = max(shares, key=shares.__getitem__)
    return (
        best if shares[best] * WELL_JOINED > share and (share > 0 or shares[best] >= 0.5 or best != "title") else usual
    )


def _with_names_for_missing(cells: Cells, key: str, keys: dict[str, pd.Series]) -> pd.Series:
    """The ids of the column `key`. A row without one goes by its name, which is numbered if it is taken."""
    ids, positions = keys[key], cells.reading.positions
    if key == "title":
        ids = pd.Series("", ids.index, dtype="str")
        positions.pop("item_id", None)
        cells.reading.notes.append("The titles are the ids")
    else:
        positions["item_id"], cells.reading.types["item_id"] = positions[key], cells.reading.types.get(key, "id")
        if header_key(cells.header("item_id")) == "itemid":  # a table that was made for us, and not a shop's export
            refuse_empty_ids(cells, "item_id", ids)
        cells.count("no id, named by its title", ids == "")
    if (is_missing := ids == "").any():
        names = keys["title"][is_missing]
        names = names.mask(names == "", "row " + names.index.to_series().astype("str"))
        number = names.groupby(names).cumcount() + 1
        ids = ids.mask(is_missing, names.mask(number > 1, names + " #" + number.astype("str")))
    return ids


def _indicator(cells: Cells, column: str) -> pd.Series:
    values = parse_numbers(cells, column)
    cells.refuse_any(column, np.isinf(values), "An indicator is finite. Correct it, or leave it empty.")
    if values.isna().all():
        raise InputError(f"{cells.source}: the column of {column} holds no number. Fill it, or drop the indicator.")
    refuse_totals(cells, column, values)
    return values


def _one_value_per_item(cells: Cells, frame: pd.DataFrame, column: str) -> pd.Series:
    """Each item's value, from whichever of its rows has one. An item with two different values is refused."""
    first = frame.groupby("item_id")[column].transform("first")
    conflicts = frame[column].notna() & (frame[column] != first)
    row = conflicts.idxmax()
    remedy = f"Item {frame.at[row, 'item_id']!r} is listed above with {first[row]:g}. Keep one value."
    cells.refuse_any(column, conflicts, remedy)
    return first
