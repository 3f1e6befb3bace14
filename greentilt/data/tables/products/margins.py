"""What a shop earns on a unit, in money: a stated margin, or the price less the cost."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from greentilt.data.tables.cells import Cells
from greentilt.data.tables.columns import looks
from greentilt.data.tables.columns.choice import ColumnChoice
from greentilt.data.tables.money import parse_prices
from greentilt.data.tables.table import Table
from greentilt.data.tables.values import parse_with_units
from greentilt.data.tables.vocabulary import header_rank
from greentilt.errors import InputError

MONEY, SHARE, PERCENT = "money", "share", "percent"
MEANINGS = {MONEY: "money for each unit sold", SHARE: "a share of the price", PERCENT: "a percentage of the price"}
# The margin as it is written goes by one of these names, until the prices are known.
UNSTATED, RELATIVE = "margin:?", "margin:relative"
WITHOUT_UNIT = "margin that may be money or a share, ignored until read.units.items.margin is set"
STRAY = 0.02  # the share of the rows that may be mistyped
TELLING = 0.05  # the share of the rows from which a pattern counts as evidence
DEAR = 10  # a typical price at which margins that all stay below 1 are no money


def choose_margin(choice: ColumnChoice) -> None:
    """A margin, or else a cost."""
    choice.take("margin", choice.named("margin"), looks.like_numbers)
    if "margin" not in choice.chosen:
        choice.take("cost", choice.named("cost"), looks.like_numbers)


def parse_margins(cells: Cells, currency: str | None) -> dict[str, pd.Series]:
    """At most one column, for `with_margins`. `currency` is that of the prices, if they state one."""
    if "margin" in cells.frame:
        numbers, signs = parse_with_units(cells, "margin", lenient=True)
        numbers, header, unit = numbers.where(np.isfinite(numbers)), cells.header("margin"), cells.unit("margin")
        if unit not in (None, *MEANINGS):
            raise InputError(
                f"read.units.items.margin: {unit!r} is no unit of a margin. Write money, share or percent."
            )
        if unit is None and (signs == "%").any():
            unit = PERCENT
        if unit in (SHARE, PERCENT):
            return {f"margin:{unit}": numbers}
        if unit is None and ("%" in header or header_rank("relative_margin", header) is not None):
            return {RELATIVE: numbers}
        has_sign = (signs != "").any() or re.search("[$€£¥₹]", header)
        is_money = unit or has_sign or header_rank("money_margin", header) is not None
        return {f"margin:{MONEY}" if is_money else UNSTATED: _amounts(cells, "margin", currency)}
    if "cost" in cells.frame:
        costs = _amounts(cells, "cost", currency)
        return {"cost": costs.where(costs > 0)}  # shops export 0 for a cost that nobody has entered
    return {}


def with_margins(items: Table) -> Table:
    """The catalog with a `margin` in money, if it has one. It needs the prices, which a log may have supplied."""
    frame, notes = items.frame, items.reading.notes
    if "cost" in frame:
        notes.append("An item's margin is its price less its cost")
        return replace(items, frame=frame.drop(columns="cost").assign(margin=frame["price"] - frame["cost"]))
    for column in frame.filter(like="margin:"):
        written, frame, prices = frame[column], frame.drop(columns=column), frame["price"]
        unit: str | None = column.removeprefix("margin:")
        if column == RELATIVE:
            unit = SHARE if written.max() <= 1 else PERCENT
        elif column == UNSTATED:
            unit = _evident_unit(written.dropna(), prices[written.notna()])
        if unit is None:
            return replace(items, frame=frame, counts=items.counts | {WITHOUT_UNIT: int(written.count())})
        notes.append(f"The margin is {MEANINGS[unit]} (read.units.items.margin: {unit})")
        factors = {MONEY: 1, SHARE: prices, PERCENT: prices / 100}
        return replace(items, frame=frame.assign(margin=written * factors[unit]))
    return items


def _amounts(cells: Cells, column: str, currency: str | None) -> pd.Series:
    """Sums of money in the currency of the prices, which they are taken to share unless they state another."""
    settings = cells.settings.model_copy(update={"currency": currency})
    amounts, own = parse_prices(replace(cells, frame=cells.frame[[column]], settings=settings), column)
    is_foreign = amounts.notna() & (currency not in (None, own))
    cells.count(f"{column} in {own} beside prices in {currency}, ignored", is_foreign)
    return amounts.where(np.isfinite(amounts) & ~is_foreign)


def _evident_unit(margins: pd.Series, prices: pd.Series) -> str | None:
    """What bare numbers must be, given that no margin exceeds its price. None if they could be two things."""
    is_small = margins.max() <= 1
    if prices.isna().all():
        return None if is_small else MONEY
    if (margins > prices).sum() > STRAY * prices.count():
        return SHARE if is_small else PERCENT if (margins > 100).mean() <= STRAY else None
    # A percentage would not shrink to stay below the price of the cheap items.
    if (margins > 100).mean() > STRAY or (prices < margins.median()).sum() > TELLING * prices.count():
        return MONEY
    return SHARE if is_small and prices.median() >= DEAR else None
