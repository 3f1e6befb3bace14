"""Tells postage, fees, discounts, gift vouchers and bookkeeping entries from products, by their titles."""

import re

import pandas as pd

from greentilt.data.tables.cells import Reading
from greentilt.data.tables.settings import ReadSettings
from greentilt.data.tables.vocabulary import meaning, words_of

MOST_WORDS = 6
FEW_WORDS = 3
DETAILS = re.compile(r" - |[(:]| (?:to|via|nach) ", re.IGNORECASE)  # "Shipping (DHL)", "Postage to France"
FEE_WORDS = {"always", "fee"}


def fee_ids(titles: pd.Series, settings: ReadSettings, log_columns: pd.Index) -> list[str]:
    """The ids of the items that are no products, which `read.fees` may give instead.

    Args:
        titles: Each item's title, indexed by its id.
        settings: The user's own list.
        log_columns: Those of the log. Only on order lines is "Manual" or "Samples" likely to be bookkeeping, and
            nobody reviews a fee.
    """
    if settings.fees is not None:
        return list(titles.index.intersection(settings.fees))
    on_orders = log_columns.isin(["order_id", "quantity", "price", "line_total"]).any()
    if "rating" in log_columns and not on_orders:
        return []
    digits = titles.index.str.count(r"\d").to_series(index=titles.index)
    # POST among 85123A and 71053. A day's few ids cannot tell what is odd.
    has_odd_id = (digits < digits.median() / 2) & (settings.precedent is None)
    short = titles[(titles != "") & (titles.str.len() <= 60)]
    found = {*(settings.precedent.fees if settings.precedent else ())}
    if on_orders:
        no_goods = short.index[short.isin([title for title in short.unique() if _sells_no_goods(title)])]
        if settings.precedent or len(no_goods) <= len(titles) / 2:  # or else they are what the shop sells
            found.update(no_goods)
    heads = FEE_WORDS | ({"adjustment"} if on_orders else set())
    short = short[short.isin([title for title in short.unique() if heads.intersection(_kinds(title))])]
    found.update(item for item, title in short.items() if _is_fee(title, on_orders, has_odd_id[item]))
    return list(titles.index[titles.index.isin(found)])


def _sells_no_goods(title: str) -> bool:
    """A voucher has no footprint, and would be the greenest item of all."""
    return meaning("no_goods", " ".join(words_of(title))) is not None


def _is_fee(title: str, on_orders: bool, has_odd_id: bool) -> bool:
    """Whether a title that has a fee's word is a fee's. "Postage stamp paper" and "JBL Charge" are not."""
    kinds = _kinds(title)
    if None not in kinds and len(kinds) <= MOST_WORDS:
        return True
    if not on_orders:
        return False
    if (len(kinds) == 2 and kinds[-1] == "always") or (
        has_odd_id and len(kinds) <= FEW_WORDS and kinds[-1] in FEE_WORDS
    ):
        return True
    first = _kinds(DETAILS.split(title)[0])
    return None not in first and bool(FEE_WORDS.intersection(first))


def _kinds(title: str) -> list[str | None]:
    return [meaning("fees", word) for word in words_of(title)]


def note_fees(reading: Reading, titles: pd.Series) -> None:
    """Say which items were taken for fees, so that a wrong guess can be seen and overruled."""
    if len(titles):
        listed = ", ".join(f"{item} ({title})" if title != item else item for item, title in titles.head(20).items())
        reading.notes.append(f"Fees, not products: {listed} (read.fees overrides this)")
