"""Returns cancel the purchases that they undo."""

import numpy as np
import pandas as pd

from greentilt.data.tables.orders.events import Kind
from greentilt.data.tables.text import is_among

ROUNDING = 1e-9  # of quantities that are weights


def net_quantities(lines: pd.DataFrame) -> pd.Series:
    """What is left of each purchase's quantity after the returns. Other rows keep theirs.

    A return that names an order with its item undoes that order's lines. Any other undoes the same shopper's latest
    earlier lines of the item. A void line can undo only its own order.

    Args:
        lines: `kind`, `user_id`, `item_id` and `quantity`, which is positive or NaN, with `order_id` and `timestamp`
            if the log has them. A purchase without a quantity is of one piece, and a return without one undoes a line.
    """
    is_purchase = lines["kind"] == Kind.PURCHASE
    net = lines["quantity"].fillna(1.0)
    undoes = lines["kind"].isin([Kind.RETURN, Kind.VOID])
    if not undoes.any():
        return net
    lines = lines[(is_purchase | undoes) & is_among(lines["item_id"], lines["item_id"][undoes])]
    lines = lines.assign(undoes=undoes)
    # At one time, as when times are whole days, the purchase came before its return.
    lines = lines.sort_values(["timestamp", "undoes"], kind="stable") if "timestamp" in lines else lines
    if "order_id" in lines:
        in_orders = _undone_groups(lines[lines["order_id"] != ""], ["order_id", "user_id", "item_id"])
        _cancel(in_orders.sort_values("undoes", kind="stable"), net)
        lines = lines.drop(in_orders.index[in_orders["undoes"]])
    lines = lines[(lines["user_id"] != "") & (lines["kind"] != Kind.VOID)]
    _cancel(_undone_groups(lines, ["user_id", "item_id"]), net)
    return net


def undone_lines(lines: pd.DataFrame) -> pd.DataFrame | None:
    """The lines that may undo a purchase in an earlier log. None if there are none, or no times to match them by.

    Args:
        lines: As for `net_quantities`, with its result as their `quantity`.

    Returns:
        `user_id`, `item_id`, `timestamp` and `is_return` of the known shoppers' purchases that are undone, and of their
        returns of items that the lines do not show them buying.
    """
    is_purchase, is_return = lines["kind"] == Kind.PURCHASE, lines["kind"] == Kind.RETURN
    is_undone = (is_purchase & (lines["quantity"] == 0)) | (lines["kind"] == Kind.VOID)
    if "timestamp" not in lines or not (is_undone | is_return).any():
        return None
    related = is_among(lines["item_id"], lines["item_id"][is_return])
    was_bought = is_purchase[related].groupby([lines["user_id"][related], lines["item_id"][related]]).transform("any")
    is_return &= ~was_bought.reindex(lines.index, fill_value=False)
    undone = lines[["user_id", "item_id", "timestamp"]].assign(is_return=is_return)
    return undone[(is_undone | is_return) & (lines["user_id"] != "")]


def _undone_groups(lines: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """The lines of the groups that have both a purchase and a return, with their `group` number."""
    groups = lines.groupby(keys, sort=False).ngroup().to_numpy(np.int64)
    returns, sizes = np.bincount(groups, lines["undoes"]), np.bincount(groups)
    return lines.assign(group=groups)[((returns > 0) & (returns < sizes))[groups]]


def _cancel(lines: pd.DataFrame, net: pd.Series) -> None:
    """Take each return from the top of its group's stack of earlier purchases. `net` is changed in place."""
    left = net[lines.index].tolist()
    stacks: dict[int, list[int]] = {}
    for row, (group, undoes, quantity) in enumerate(lines[["group", "undoes", "quantity"]].itertuples(index=False)):
        stack = stacks.setdefault(group, [])
        if not undoes:
            if left[row] > 0:
                stack.append(row)
            continue
        returned = left[stack[-1]] if stack and np.isnan(quantity) else quantity
        while stack and returned > ROUNDING:
            taken = min(returned, left[stack[-1]])
            returned -= taken
            left[stack[-1]] -= taken
            if left[stack[-1]] <= ROUNDING:
                left[stack.pop()] = 0.0
    net.loc[lines.index] = np.array(left, np.float64)
