"""Reads a log: plain events, reviews, or a shop's order lines."""

from dataclasses import replace

import numpy as np
import pandas as pd

from greentilt.data.tables import schemas
from greentilt.data.tables.cells import Cells
from greentilt.data.tables.columns.choice import ColumnChoice
from greentilt.data.tables.columns.log_columns import CatalogIds, choose_log_columns
from greentilt.data.tables.formats import Source
from greentilt.data.tables.money import parse_prices
from greentilt.data.tables.orders.events import Kind, parse_kinds
from greentilt.data.tables.orders.fees import fee_ids, note_fees
from greentilt.data.tables.orders.guests import parse_shoppers
from greentilt.data.tables.orders.order_fields import NO_ORDER, parse_orders, with_order_fields
from greentilt.data.tables.orders.returns import net_quantities, undone_lines
from greentilt.data.tables.settings import ReadSettings
from greentilt.data.tables.table import Table, table_of
from greentilt.data.tables.text import is_among, is_blank, may_contain, most_common
from greentilt.data.tables.times import parse_times
from greentilt.data.tables.values import parse_ids, parse_numbers, parse_text, parse_with_units, refuse_empty_ids
from greentilt.errors import InputError

DEFAULTS = ReadSettings()
SHOP_COLUMNS = ["order_id", "quantity", "price", "purchase"]
FEE = "fee or adjustment, dropped"
NO_EVENTS = {
    Kind.RETURN: "return or refund, dropped",
    Kind.VOID: "line of a cancelled or refunded order, dropped",
    Kind.REMOVAL: "removal from a cart, dropped",
    Kind.FEE: FEE,
    Kind.IGNORE: "event that read.events ignores, dropped",
}


def read_interactions(
    source: Source, settings: ReadSettings = DEFAULTS, catalog_ids: CatalogIds | None = None
) -> Table:
    """A table of `user_id`, which is "" for a guest, and `item_id`, in the source's order.

    Where the source has them, it also has `timestamp`, `rating`, `order_id` ("" for none), `quantity` (net of
    returns), `price` (of one unit) and `purchase` (false for a weaker signal, such as a view). Returns, what they
    undo, and fees are left out and counted. `catalog_ids` helps to tell which column names the item.
    """
    choice = ColumnChoice(source, schemas.INTERACTIONS, settings)
    choose_log_columns(choice, catalog_ids)
    cells = choice.load(stand_ins={"user_id": "order_id", "item_id": "title"})
    headers = {column: choice.headers[at] for column, at in choice.chosen.items()}
    cells.reading.decided.update(headers=list(choice.headers), columns=headers)
    cells, lines = _lines(cells, choice)
    currency = _add_amounts(cells, lines) or choice.format.currency
    if "rating" in cells.frame:
        lines["rating"] = parse_numbers(cells, "rating")
    if "timestamp" in cells.frame:
        lines["timestamp"] = parse_times(cells, "timestamp")
        lines = _drop(cells, lines, lines["timestamp"].isna(), "placeholder for a time, dropped")
    undone = None
    if "kind" in lines:
        lines, undone = _standing_events(cells, _without_fees(cells, lines))
    if lines.empty:
        causes = ", ".join(f"{cause}: {count:,}" for cause, count in cells.counts.items())
        raise InputError(f"{cells.source}: no purchase or other event is left ({causes}). Export more rows.")
    cells.count("guest's row, kept without a shopper", lines["user_id"] == "")
    described = [column for column in cells.frame if column.partition("+")[0] in schemas.DESCRIPTION]
    product_cells = None
    if any(column.startswith("title") for column in described):
        product_cells = replace(cells, frame=cells.frame.loc[lines.index, described].assign(item_id=lines["item_id"]))
    table = table_of(cells, lines.filter(["user_id", "item_id", "timestamp", "rating", *SHOP_COLUMNS]))
    return replace(table, stated_currency=currency, product_cells=product_cells, undone=undone)


def _drop(cells: Cells, lines: pd.DataFrame, marked: pd.Series, cause: str) -> pd.DataFrame:
    cells.count(cause, marked)
    return lines[~marked] if marked.any() else lines


def _lines(cells: Cells, choice: ColumnChoice) -> tuple[Cells, pd.DataFrame]:
    """The rows that name an item: their cells, and their ids. A log that is more than plain events gets a `kind`."""
    lines = pd.DataFrame(index=cells.frame.index)
    if "order_id" in cells.frame:
        lines["order_id"] = parse_orders(cells)
        cells = with_order_fields(cells, lines["order_id"])
    is_plain = set(cells.frame) <= {"user_id", "device_id", "item_id", "timestamp", "clock", "rating"}
    lines["user_id"] = parse_shoppers(cells, choice.format.guests)
    lines["item_id"] = _item_ids(cells, is_plain)
    precedent = cells.settings.precedent
    if not is_plain or cells.settings.fees or (precedent and precedent.fees):
        lines["kind"] = parse_kinds(cells, choice.format.void_statuses)
        if "order_id" in lines:  # a refund that names no item is of the whole order
            refunded = lines["order_id"][(lines["kind"] == Kind.RETURN) & (lines["item_id"] == "")]
            is_refunded = is_among(lines["order_id"], refunded[refunded != ""]) & (lines["kind"] == Kind.PURCHASE)
            lines["kind"] = lines["kind"].mask(is_refunded, Kind.VOID)
    if "part_of" in cells.frame:
        is_part = ~parse_text(cells, "part_of").isin(["", "0", *NO_ORDER])
        lines = _drop(cells, lines, is_part, "part of another line, dropped")
    lines = _drop(cells, lines, lines["item_id"] == "", "row without an item, dropped")
    if lines.empty:
        raise InputError(f"{cells.source}: no row names an item. Set read.columns.interactions.item_id.")
    return (cells if len(lines) == len(cells.frame) else replace(cells, frame=cells.frame.loc[lines.index])), lines


def _item_ids(cells: Cells, is_plain: bool) -> pd.Series:
    """Each row's item, or "". A line without a SKU goes by its title, as its row in the catalog does."""
    if "item_id" not in cells.frame:
        cells.reading.notes.append("No item column: the titles are the ids")
        return parse_text(cells, "title")
    items = parse_ids(cells, "item_id", may_be_empty=True)
    if is_plain:
        refuse_empty_ids(cells, "item_id", items)
        return items.mask(items == "(not set)", "") if may_contain(items, "(") else items
    items = items.mask(items.isin(NO_ORDER), "")
    if (is_missing := items == "").any():
        titles = parse_text(cells, "title")
        items = items.mask(is_missing & ~titles.isin(NO_ORDER), titles)
    return items


def _add_amounts(cells: Cells, lines: pd.DataFrame) -> str | None:
    """Add `quantity` and `price`, where the source has them, and mark negative lines as returns. Gives the currency."""
    if "kind" not in lines:
        return None
    quantity, _ = parse_with_units(cells, "quantity", lenient="event" in cells.frame)
    cells.refuse_any("quantity", np.isinf(quantity), "A quantity is finite. Correct it.")
    column = "price" if "price" in cells.frame else "line_total"
    money, currency = parse_prices(cells, column)
    money = money.where(np.isfinite(money))
    if column in cells.frame:
        cells.count(f"unusable {column}, ignored", money.isna() & ~is_blank(cells.frame[column]))
    is_negative = (quantity < 0) | (money < 0)
    lines["kind"] = lines["kind"].mask(is_negative & lines["kind"].isin([Kind.PURCHASE, Kind.VOID]), Kind.RETURN)
    # Goods that are weighed, and views, may have a quantity of 0.
    is_unstated = (quantity == 0) & ((lines["kind"] != Kind.PURCHASE) | ((column == "line_total") & (money > 0)))
    quantity = quantity.abs().mask(is_unstated)
    if column in cells.frame:
        lines["price"] = money.abs() / (quantity.where(quantity > 0).fillna(1) if column == "line_total" else 1)
    for undone in ("returned_quantity", "cancelled_quantity"):
        if undone in cells.frame:
            left = (quantity - parse_numbers(cells, undone).abs().fillna(0)).clip(lower=0)
            lines["kind"] = lines["kind"].mask((left == 0) & (quantity > 0), Kind.VOID)
            quantity = left
    lines["quantity"] = quantity
    return currency


def _without_fees(cells: Cells, lines: pd.DataFrame) -> pd.DataFrame:
    if "price" in lines and "order_id" in lines and "user_id" in cells.frame and lines["price"].median() > 0:
        # Stock that was found or written off is booked as an order of nobody's, for nothing.
        is_free = (lines["user_id"] == "") & (lines["price"] == 0) & (lines["kind"] != Kind.VIEW)
        paid = lines["order_id"][(lines["user_id"] == "") & (lines["price"] > 0)]
        lines = _drop(cells, lines, is_free & ~is_among(lines["order_id"], paid), "stock adjustment, dropped")
    titles = most_common(parse_text(cells, "title").loc[lines.index], lines["item_id"])
    fees = fee_ids(titles, cells.settings, cells.frame.columns)
    note_fees(cells.reading, titles[fees])
    cells.reading.decided["fees"] = fees
    return _drop(cells, lines, lines["item_id"].isin(fees), FEE)


def _standing_events(cells: Cells, lines: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The purchases that were not undone with the weaker signals, and the `undone_lines`."""
    is_purchase = lines["kind"] == Kind.PURCHASE
    lines = _drop(cells, lines, is_purchase & (lines["quantity"] == 0), "line with a quantity of 0, dropped")
    lines = lines.assign(quantity=net_quantities(lines))
    undone = undone_lines(lines)
    for kind, cause in NO_EVENTS.items():
        lines = _drop(cells, lines, lines["kind"] == kind, cause)
    lines = _drop(cells, lines, lines["quantity"] == 0, "purchase that was returned, dropped")
    if "event" in cells.frame or "purchase" in cells.frame:
        lines = lines.assign(purchase=lines["kind"] == Kind.PURCHASE)
    return lines if "quantity" in cells.frame else lines.drop(columns="quantity"), undone
