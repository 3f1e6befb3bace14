"""Chooses the columns of a log."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from greentilt.data.tables.columns import looks
from greentilt.data.tables.columns.choice import ColumnChoice
from greentilt.data.tables.columns.event_columns import choose_event_columns
from greentilt.data.tables.columns.looks import MOST, agreement
from greentilt.data.tables.columns.product_columns import choose_attributes
from greentilt.data.tables.columns.time_column import choose_time
from greentilt.data.tables.columns.unnamed_columns import (
    FEWEST_REPEATS,
    ask_about_unnamed_ids,
    ask_about_unnamed_quantity,
    choose_unnamed_order,
    choose_unnamed_price,
)
from greentilt.data.tables.text import is_among
from greentilt.data.tables.values import without_padding
from greentilt.data.tables.vocabulary import header_rank

type CatalogIds = Callable[[], pd.Index]  # every id that the catalog has for its items, without padding

CLEARLY_MORE = 0.25  # of the rows must join, before another column replaces the one that the headers suggest


def choose_log_columns(choice: ColumnChoice, catalog_ids: CatalogIds | None = None) -> None:
    """Fill `choice`. What cannot be told, and matters, raises an `InputError` with the config that settles it."""
    if precedent := choice.settings.precedent:
        choice.follow(precedent.columns)
        if set(choice.headers) == set(precedent.headers):
            kept = {*precedent.columns, *choice.schema.mapped}
            choice.chosen = {column: at for column, at in choice.chosen.items() if column in kept}
            return
    choice.take("user_id", choice.named("user_id"), _has_values)
    choice.take("user_id", choice.named("user_id"))  # the sample may hold only guests
    _choose_user_beside_alias(choice)
    choice.take("device_id" if "user_id" in choice.chosen else "user_id", choice.named("device_id"))
    choice.take("item_id", choice.named("item_id"), _has_values)
    choice.take("order_id", (at for at in choice.named("order_id") if _groups_lines(choice, at)))
    _choose_amounts(choice)
    _choose_among_item_ids(choice, catalog_ids)
    choose_time(choice)
    choose_unnamed_order(choice)
    choose_event_columns(choice)
    _choose_title(choice)
    if "title" in choice.chosen:
        choose_attributes(choice)
    if choice.is_open("user_id"):
        choice.take("user_id", choice.free(), looks.like_emails)
    if choice.is_open("user_id") and "order_id" not in choice.chosen:
        choice.take("user_id", choice.named("session_id"))
    ask_about_unnamed_ids(choice)
    ask_about_unnamed_quantity(choice)
    choose_unnamed_price(choice)
    _tell_totals_from_prices(choice)


def _has_values(values: pd.Series) -> bool:
    return len(values) > 0


def _choose_user_beside_alias(choice: ColumnChoice) -> None:
    """Some exports give each order a new customer_id, and keep the person in a column beside it."""
    if "user_id" in choice.chosen and "user_id" not in choice.settled:
        for position in choice.named("user_id"):
            if "unique" in choice.keys[position]:
                choice.chosen["user_id"] = position


def _groups_lines(choice: ColumnChoice, position: int) -> bool:
    """An order belongs to one shopper. A column that only counts each shopper's events does not."""
    if "user_id" not in choice.chosen:
        return True
    return not agreement(choice.side_by_side(position, choice.chosen["user_id"])) < MOST


def _choose_amounts(choice: ColumnChoice) -> None:
    for column in ("quantity", "returned_quantity", "cancelled_quantity"):
        if column != "quantity" and "quantity" not in choice.chosen:
            break
        plain = (at for at in choice.named(column) if not (choice.values(at).str.contains("[a-zA-Z]").mean() > 0.5))
        choice.take(column, plain)
    choice.take("quantity", choice.named("amount"), _like_counts)
    choice.take("price", choice.named("price"), looks.like_numbers)
    if "price" not in choice.chosen:
        totals = (at for at in choice.named("line_total", "amount") if not _is_of_whole_orders(choice, at))
        choice.take("line_total", totals, looks.like_numbers)
    if choice.chosen.keys() & {"price", "line_total"}:
        choice.take("currency", choice.named("currency"), looks.like_currencies)


def _like_counts(values: pd.Series) -> bool:
    return looks.mostly(values, r"-?\d+", 1) and looks.numbers_of(values).median() <= 3


def _is_of_whole_orders(choice: ColumnChoice, position: int) -> bool:
    """An order's total is repeated on each of its lines, or stands on the first alone."""
    if "order_id" not in choice.chosen:
        return False
    pairs, orders = choice.side_by_side(choice.chosen["order_id"], position), choice.values(choice.chosen["order_id"])
    return agreement(pairs) >= MOST or (pairs[0].is_unique and not orders.is_unique)


def _tell_totals_from_prices(choice: ColumnChoice) -> None:
    """A "price" that grows with the quantity of the same item is the line's total."""
    if not choice.chosen.keys() >= {"item_id", "quantity", "price"} or choice.settled & {"price", "line_total"}:
        return
    lines = choice.side_by_side(*(choice.chosen[column] for column in ("item_id", "quantity", "price")))
    quantities, prices = looks.numbers_of(lines[1]), looks.numbers_of(lines[2])
    of_one = prices.where((quantities == 1) & (prices > 0)).groupby(lines[0]).transform("median")
    several = (quantities > 1) & of_one.notna()
    if several.sum() >= 3 and np.isclose(prices / quantities, of_one, rtol=0.2)[several].mean() >= MOST:
        choice.chosen["line_total"] = choice.chosen.pop("price")


def _choose_among_item_ids(choice: ColumnChoice, catalog_ids: CatalogIds | None) -> None:
    """Of several columns that may name the item, take one that numbers no lines and that joins the catalog."""
    if "item_id" in choice.schema.mapped:
        return
    current, others = choice.chosen.get("item_id"), choice.named("item_id")
    if current is None:
        if catalog_ids:
            _choose_by_joining(choice, catalog_ids())
        return
    if not others:
        return
    if "item_id" not in choice.settled and _may_number_lines(choice, current):
        repeating = [at for at in others if not choice.values(at).is_unique]
        if not repeating and "order_id" in choice.chosen:
            text = f"is {choice.listed([current, *others])} the product? No row repeats any of them."
            raise choice.ask("item_id", text, others[0])
        if repeating:
            current, *others = repeating
    joins = {at: _joining(choice, at, catalog_ids() if catalog_ids else None) for at in (current, *others)}
    best = max(joins, key=joins.__getitem__)
    is_better = joins[best] > joins[current] + CLEARLY_MORE * len(choice.sample)
    choice.chosen["item_id"] = best if is_better else current


def _may_number_lines(choice: ColumnChoice, position: int) -> bool:
    """In tables of order items, `item_id` is the line's own key, or its place in the order."""
    values = choice.values(position)
    return (
        choice.keys[position] in ("itemid", "item", "itemno", "itemnumber")
        and len(values) > 1
        and ((values.is_unique and looks.mostly(values, r"\d+", 1)) or _counts_within_orders(choice, position))
    )


def _counts_within_orders(choice: ColumnChoice, position: int) -> bool:
    if "order_id" not in choice.chosen:
        return False
    lines = choice.side_by_side(choice.chosen["order_id"], position)
    return bool((looks.numbers_of(lines[1]) == lines.groupby(0).cumcount() + 1).all())


def _joining(choice: ColumnChoice, position: int, catalog: pd.Index | None) -> int:
    """How many sampled rows name an item of the catalog. Without a catalog, how many name any item."""
    values = choice.values(position)
    return int(is_among(without_padding(values), catalog).sum() if catalog is not None else (values != "0").sum())


def _choose_by_joining(choice: ColumnChoice, catalog: pd.Index) -> None:
    found = {}
    for position in choice.free():
        ids = without_padding(choice.values(position))
        joined = ids[is_among(ids, catalog)]
        if joined.nunique() > 1 and len(joined) >= len(ids) / 2:
            found[position] = joined.nunique()
    rivals = [at for at in sorted(found, key=found.__getitem__, reverse=True) if found[at] > max(found.values()) / 2]
    coded = [at for at in rivals if not looks.like_titles(choice.values(at))] or rivals
    if len(coded) > 1:
        raise choice.ask("item_id", f"is {choice.listed(coded)} the product? Each has the catalog's ids.", coded[0])
    choice.take("item_id", coded)


def _choose_title(choice: ColumnChoice) -> None:
    """A product's title is the same on each of its lines, unlike a review's title or a customer's name."""
    item = choice.chosen.get("item_id")
    named = choice.named("title", "description")
    if item is None:
        choice.take("title", (at for at in named if not _may_name_shopper(choice, at)), looks.like_words)
        return

    def follows_item(position: int, is_expected: bool) -> bool:
        pairs = choice.side_by_side(item, position)
        if pairs[1].nunique() < pairs[0].nunique() / 20 or (pairs[1].nunique() == 1 and pairs[0].nunique() > 1):
            return False
        if pairs[0].duplicated().sum() >= FEWEST_REPEATS:
            return agreement(pairs) >= 0.6
        return is_expected and (agreement(pairs) == 1 or not _follows_shopper(choice, position) >= MOST)

    choice.take("title", (at for at in named if follows_item(at, "rating" not in choice.chosen)), looks.like_words)
    if choice.is_open("title"):
        unnamed = [at for at in choice.free() if not choice.is_named("category", at) and follows_item(at, False)]
        distinct = [at for at in unnamed if agreement(choice.side_by_side(at, item)) >= 0.6]
        choice.take("title", distinct, looks.like_titles)


def _follows_shopper(choice: ColumnChoice, position: int) -> float:
    """The `agreement` of a column on the rows of one shopper."""
    shopper = choice.chosen.get("user_id")
    return np.nan if shopper is None else agreement(choice.side_by_side(shopper, position))


def _may_name_shopper(choice: ColumnChoice, position: int) -> bool:
    """A bare "name" is a product's only if some shopper has several."""
    return header_rank("title", choice.headers[position]) == 1 and not _follows_shopper(choice, position) < MOST
