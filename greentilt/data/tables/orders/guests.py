"""Tells shoppers from guests, whose orders belong to nobody."""

from collections.abc import Sequence

import pandas as pd

from greentilt.data.tables.cells import Cells
from greentilt.data.tables.values import parse_ids

NOBODY = "", "(not set)", "(none)", "\\N", "0.0.0.0"
NO_VALUE = "None", "null", "NULL", "nan", "NaN", "undefined"
GUEST_WORDS = "guest", "anonymous", "unknown", "gast", "invité", "invitado", "walk-in", "n/a"
# Each of these may also be somebody's id.
PLACEHOLDERS = ["0", "-1", "-", "NA", "none", *NO_VALUE]
PLACEHOLDERS += [spelling for word in GUEST_WORDS for spelling in (word, word.capitalize(), word.upper())]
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
        suspects = users[users.isin([*NOBODY, *PLACEHOLDERS])].value_counts()
        certain = [*NOBODY, *format_guests, *(NO_VALUE if "device_id" in cells.frame else ())]
        guests = tuple(
            each for each in suspects.index if each in certain or _is_placeholder(each, suspects, users, cells)
        )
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


def _is_placeholder(suspect: str, suspects: pd.Series, users: pd.Series, cells: Cells) -> bool:
    """Whether an id such as 0 holds more of the log than a shopper would."""
    rows, on_orders = suspects[suspect], "order_id" in cells.frame
    if on_orders and (suspect == "None" or suspect.lower() in GUEST_WORDS):
        return True
    if not on_orders and rows < SMALLEST_SHARE * len(users):
        return False
    others = users.value_counts().drop(suspects.index)
    if others.empty:
        return on_orders and len(suspects) == 1
    if on_orders and suspect == "0" and not others.index.isin(["1", "2"]).any():
        return True  # the shoppers are not numbered from 0
    # A shopper who is taken for a guest loses one history. Guests who are taken for a shopper distort every list.
    stands_out = on_orders or rows > others.max() or rows >= LARGE_SHARE * len(users)
    return bool(stands_out and rows >= TIMES_THE_MEDIAN * others.median())
