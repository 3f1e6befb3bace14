"""Tells shoppers from guests, whose orders belong to nobody."""

from collections.abc import Sequence

import pandas as pd

from greentilt.data.tables.cells import Cells
from greentilt.data.tables.values import parse_ids
from greentilt.data.tables.vocabulary import meaning, words_of

NOBODY = "", "(not set)", "(none)", "\\N", "0.0.0.0"
NO_VALUE = "None", "null", "NULL", "nan", "NaN", "undefined"
PLACEHOLDERS = "-1", "-", "NA", "none", *NO_VALUE  # each may also be somebody's id, as may the vocabulary's guests
BUSIEST = 100  # ids that are looked up in the vocabulary
SMALLEST_SHARE = 0.01  # of the log
LARGE_SHARE = 0.1
TIMES_THE_MEDIAN = 3  # of the other shoppers' rows


def parse_shoppers(cells: Cells, format_guests: Sequence[str]) -> pd.Series:
    """Each row's `user_id`, or "" for a guest. A device's id stands for a visitor who has not signed in."""
    if "user_id" not in cells.frame:
        cells.reading.notes.append("No customer column: every order is a guest's")
        return pd.Series("", cells.frame.index, dtype="str")
    users = parse_ids(cells, "user_id", may_be_empty=True)
    guests = cells.settings.guests
    if guests is None:
        guests = _guests(users, cells, format_guests)
        if named := [each for each in guests if each]:
            cells.reading.decided["guests"] = named
            cells.reading.notes.append(f"Not a shopper: {', '.join(map(repr, named))} (read.guests overrides this)")
    else:
        guests = (*guests, *NOBODY)
    if guests:
        users = users.mask(users.isin(guests), "")
    if "device_id" in cells.frame:
        devices = parse_ids(cells, "device_id", may_be_empty=True)
        users = users.mask((users == "") & ~devices.isin([*NOBODY, *NO_VALUE]), devices)
    return users


def _guests(users: pd.Series, cells: Cells, format_guests: Sequence[str]) -> tuple[str, ...]:
    """The ids among `users` that are nobody's."""
    rows, on_orders, precedent = users.value_counts(), "order_id" in cells.frame, cells.settings.precedent
    kinds = {each: meaning("guests", " ".join(words_of(each))) for each in rows.index[:BUSIEST]}
    certain = [*NOBODY, *format_guests, *(NO_VALUE if "device_id" in cells.frame else ())]
    if on_orders:
        certain += ["None", *(each for each, kind in kinds.items() if kind == "word")]
    if precedent:  # in a few rows, no id stands out for the right reason
        return tuple(rows.index[rows.index.isin([*certain, *precedent.guests])])
    is_suspect = rows.index.isin([*certain, *PLACEHOLDERS, *filter(kinds.get, kinds)])
    suspects, others = rows[is_suspect], rows[~is_suspect]
    return tuple(each for each in suspects.index if each in certain or _stands_out(each, suspects, others, on_orders))


def _stands_out(suspect: str, suspects: pd.Series, others: pd.Series, on_orders: bool) -> bool:
    """Whether an id such as 0 holds more of the log than a shopper would. The series count each id's rows."""
    rows, total = suspects[suspect], suspects.sum() + others.sum()
    if not on_orders and rows < SMALLEST_SHARE * total:
        return False
    if others.empty:
        return on_orders and len(suspects) == 1
    if on_orders and suspect == "0" and not others.index.isin(["1", "2"]).any():
        return True  # the shoppers are not numbered from 0
    # A shopper who is taken for a guest loses one history. Guests who are taken for a shopper distort every list.
    is_large = (on_orders and not suspect.startswith("9")) or rows > others.max() or rows >= LARGE_SHARE * total
    return bool(is_large and rows >= TIMES_THE_MEDIAN * others.median())
