"""What exports write once for an order, and leave empty on its later lines."""

from dataclasses import replace

import pandas as pd

from greentilt.data.tables.cells import Cells
from greentilt.data.tables.text import is_blank
from greentilt.data.tables.values import parse_ids

NO_ORDER = "(not set)", "None", "null", "NULL", "nan", "NaN", "\\N"
ORDER_FIELDS = "user_id", "timestamp", "clock", "currency"
ORDER_OR_LINE_FIELDS = "status", "cancelled"


def parse_orders(cells: Cells) -> pd.Series:
    """Each row's order id, or "". A line with no order, customer or time continues the order above it."""
    orders = parse_ids(cells, "order_id", may_be_empty=True)
    orders = orders.mask(orders.isin(NO_ORDER), "")
    continues = orders == ""
    if continues.any() and "timestamp" in cells.frame:
        for _, values in cells.frame.filter(["user_id", "device_id", "timestamp"]).items():
            continues &= is_blank(values)
        orders = orders.mask(continues).ffill().fillna("")
    return orders


def with_order_fields(cells: Cells, orders: pd.Series) -> Cells:
    """The cells with each order's customer, time, currency and status on all of its lines."""
    frame = cells.frame.copy(deep=False)
    for column, values in cells.frame.filter([*ORDER_FIELDS, *ORDER_OR_LINE_FIELDS]).items():
        blank = is_blank(values)
        # A status that some later line has is the line's own, and says nothing of the others.
        if not blank.any() or (column in ORDER_OR_LINE_FIELDS and (~blank & orders.duplicated()).any()):
            continue
        of_order = values.mask(blank).groupby(orders.mask(orders == "")).transform("first")
        filled = blank & of_order.notna()
        if column in ("user_id", "timestamp"):
            cells.count(f"{column} taken from the order's other lines", filled)
        frame[column] = values.mask(filled, of_order)
    return replace(cells, frame=frame)
