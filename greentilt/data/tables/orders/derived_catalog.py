"""The catalog that order lines imply."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from greentilt.data.tables.cells import Cells
from greentilt.data.tables.products.measures import parse_products, with_prices
from greentilt.data.tables.table import Table, table_of
from greentilt.data.tables.text import clean_text, most_common
from greentilt.data.tables.values import parse_text
from greentilt.errors import InputError

PRICES = "price", "line_total"
KEPT_TYPES = "item_id", *PRICES  # the other columns are parsed again


def derived_catalog(log: Table, indicators: Mapping[str, str] = {}) -> Table:
    """The items of a log, each with its usual title and attributes and its median price."""
    if log.product_cells is None or indicators:
        lacking = "titles" if log.product_cells is None else "indicators"
        raise InputError(
            f"No items table was given, and {log.source} has no {lacking} to make one from. Pass --items, set `items` "
            "in the config, or name the log's column of titles with read.columns.interactions.title."
        )
    lines, items = log.product_cells.frame, log.product_cells.frame["item_id"]
    _refuse_varying_footprints(log.product_cells)
    first_rows = items.drop_duplicates()
    usual = {
        column: most_common(clean_text(values) if values.dtype == "str" else values, items).set_axis(first_rows.index)
        for column, values in lines.drop(columns="item_id").items()
    }
    positions = {column: at for column, at in log.reading.positions.items() if column in (*lines, *PRICES)}
    reading = replace(log.reading, positions=positions, rows=len(first_rows), skipped={}, notes=[])
    reading = replace(reading, types={column: kind for column, kind in reading.types.items() if column in KEPT_TYPES})
    reading.notes.append("Made from the order lines: each item's usual title and median price")
    frame = pd.DataFrame(usual)
    cells = Cells(f"the items of {log.source}", frame, reading, log.product_cells.settings)
    products, _ = parse_products(cells)
    products.insert(0, "item_id", first_rows)
    return with_log_prices(table_of(cells, products), log)


def _refuse_varying_footprints(lines: Cells) -> None:
    if "kg_co2e" in lines.frame:
        written, items = parse_text(lines, "kg_co2e"), lines.frame["item_id"]
        remedy = "The item has another footprint on other lines. Give that of one piece, or pass an items table."
        lines.refuse_any("kg_co2e", (written != "") & (written != items.map(most_common(written, items))), remedy)


def with_log_prices(items: Table, log: Table) -> Table:
    """The catalog with the median price that was paid for each item, if the log has prices."""
    if "price" not in log.frame:
        return items
    paid = log.frame["price"].where(log.frame["price"] > 0).groupby(log.frame["item_id"]).median()
    priced = items.frame.assign(price=items.frame["item_id"].map(paid).astype("float64"))
    return with_prices(replace(items, frame=priced), log.stated_currency)
