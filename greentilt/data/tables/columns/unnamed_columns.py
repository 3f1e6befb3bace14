"""Tells a log's orders, shoppers, items, quantities and prices by their values, where no header names them."""

import numpy as np

from greentilt.data.tables.columns import looks
from greentilt.data.tables.columns.choice import ColumnChoice
from greentilt.data.tables.columns.looks import agreement
from greentilt.data.tables.questions import question
from greentilt.data.tables.schema import columns_found

ALWAYS = 0.95  # of the rows
FEWEST_REPEATS = 5  # rows, for values alone to tell a column


def choose_unnamed_order(choice: ColumnChoice) -> None:
    """The lines of an order share their time and their shopper, and no other order has both."""
    time, user = choice.chosen.get("timestamp"), choice.chosen.get("user_id")
    if time is None or user is None or "rating" in choice.chosen or not choice.is_open("order_id"):
        return
    for position in _unnamed_ids(choice):
        lines = choice.side_by_side(position, time, user)
        visits = lines[1] + " " + lines[2]
        pairs = lines[[0]].assign(visit=visits).set_axis([0, 1], axis=1)
        is_same = min(agreement(pairs), agreement(pairs.set_axis([1, 0], axis=1))) >= ALWAYS
        if is_same and lines[0].duplicated().sum() >= FEWEST_REPEATS and lines[0].nunique() > lines[2].nunique():
            choice.take("order_id", [position])


def choose_unnamed_price(choice: ColumnChoice) -> None:
    """On order lines, a price is a sum with cents that goes with the item. A run can do without, so none is asked."""
    item = choice.chosen.get("item_id", choice.chosen.get("title"))
    is_open = choice.is_open("price") and "line_total" not in choice.chosen
    if item is None or not is_open or not choice.chosen.keys() & {"order_id", "quantity"}:
        return
    others = choice.named("not_price", "weight_kg", "like_footprint")
    sums = [at for at in choice.free() if at not in others and looks.like_money(choice.values(at))]
    steadiness = {at: np.nan_to_num(agreement(choice.side_by_side(item, at))) for at in sums}
    likely = [at for at in sums if steadiness[at] >= max(looks.MOST, *steadiness.values())]  # a total varies more
    if len(likely) == 1:
        choice.take("price", likely)
        choice.notes.append(
            f"{choice.listed(likely)} is taken for the price by its values (read.columns overrides this)"
        )
    elif sums:
        choice.notes.append(f"No price is used. If it is {choice.listed(sums)}, set read.columns.interactions.price")


def ask_about_unnamed_quantity(choice: ColumnChoice) -> None:
    """Order lines with small whole numbers, a few of them negative, may hold returns that would pass for purchases."""
    if choice.is_open("quantity") and choice.chosen.keys() & {"order_id", "price", "line_total"}:
        for position in choice.free():
            numbers = looks.numbers_of(choice.values(position))
            if (numbers % 1 == 0).all() and 0 < (numbers < 0).mean() < 0.3 and 1 <= numbers.median() <= 12:
                text = f"is the column {choice.headers[position]!r} the quantity? If it is not, write null."
                raise choice.ask("quantity", text, position)


def ask_about_unnamed_ids(choice: ColumnChoice) -> None:
    """Propose columns for a missing user or item. Orders may lack customers, and titles may stand for items."""
    guesses: dict[str, int] = {}
    if choice.is_open("user_id"):
        likely = [at for at in _unnamed_ids(choice) if not choice.is_named("item_id", at)]
        if "order_id" in choice.chosen:
            likely = [at for at in likely if _may_be_shopper(choice, at)]
        if likely:
            guesses["user_id"] = max(likely, key=lambda at: _likeness(choice, at, is_shopper=True))
    if choice.is_open("item_id") and "title" not in choice.chosen:
        likely = [
            at for at in _unnamed_ids(choice) if at not in guesses.values() and not choice.is_named("user_id", at)
        ]
        if likely:
            guesses["item_id"] = max(likely, key=lambda at: _likeness(choice, at, is_shopper=False))
    if guesses:
        text = (
            f"{choice.name}: no column {' or '.join(map(repr, guesses))} for the interactions table. "
            f"{columns_found(choice.headers)} The lines below are a guess from their values."
        )
        raise question(text, "columns.interactions", {column: choice.headers[at] for column, at in guesses.items()})


def _unnamed_ids(choice: ColumnChoice) -> list[int]:
    known = choice.named("other_id", "order_id", "session_id")
    return [at for at in choice.free() if at not in known and looks.like_ids(choice.values(at))]


def _may_be_shopper(choice: ColumnChoice, position: int) -> bool:
    pairs = choice.side_by_side(choice.chosen["order_id"], position)
    return not agreement(pairs) < ALWAYS and pairs[1].nunique() > max(1, pairs[0].nunique() / 100)


def _likeness(choice: ColumnChoice, position: int, is_shopper: bool) -> tuple[bool, bool, int]:
    """A sort key. Both ids come again at other times, but the rows of one time have one shopper and several items."""
    values = choice.values(position)
    if "timestamp" not in choice.chosen:
        return not values.is_unique, True, values.nunique()
    pairs = choice.side_by_side(position, choice.chosen["timestamp"])
    one_at_a_time = agreement(pairs.set_axis([1, 0], axis=1))
    fits = np.isnan(one_at_a_time) or (one_at_a_time >= looks.MOST) == is_shopper
    comes_again = values.nunique() < ALWAYS * len(pairs.drop_duplicates())
    return comes_again, bool(fits), values.nunique()
