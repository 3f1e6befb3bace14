"""What each row of a log is: a purchase, a weaker signal, or something that undoes or is no event."""

from collections.abc import Callable, Sequence
from enum import IntEnum

import numpy as np
import pandas as pd

from greentilt.data.tables.cells import Cells
from greentilt.data.tables.questions import question
from greentilt.data.tables.values import NO_VALUE, parse_text
from greentilt.data.tables.vocabulary import meaning, words_of

FALSE = "0", "0.0", "false", "no", "n", "f", "nein", "non", "nat", "0000-00-00", "0000-00-00 00:00:00"


class Kind(IntEnum):
    """A `RETURN` undoes an earlier purchase. A `VOID` line is of an order that was itself undone."""

    PURCHASE = 0
    VIEW = 1
    RETURN = 2
    VOID = 3
    REMOVAL = 4
    FEE = 5
    IGNORE = 6


def parse_kinds(cells: Cells, void_statuses: Sequence[str]) -> pd.Series:
    """Each row's `Kind`. Without a column that says otherwise, it is a purchase."""
    kinds = np.full(len(cells.frame), Kind.PURCHASE, np.int8)
    if "event" in cells.frame:
        kinds = _event_kinds(cells)
    if "purchase" in cells.frame:
        kinds[(kinds == Kind.PURCHASE) & ~_by_value(cells, "purchase", _is_set)] = Kind.VIEW

    def is_void(status: str) -> bool:
        if status in cells.settings.events:
            return cells.settings.events[status] != "purchase"
        return status.lower() in void_statuses or meaning("statuses", " ".join(words_of(status))) == "void"

    for column, test in (("status", is_void), ("cancelled", _is_set)):
        if column in cells.frame:
            kinds[(kinds == Kind.PURCHASE) & _by_value(cells, column, test)] = Kind.VOID
    return pd.Series(kinds, cells.frame.index)


def _is_set(value: str) -> bool:
    return value.lower() not in (*NO_VALUE, *FALSE)


def _by_value(cells: Cells, column: str, test: Callable[[str], bool]) -> np.ndarray:
    codes, distinct = parse_text(cells, column).factorize()
    return np.array([test(value) for value in distinct], bool)[codes]


def _event_kinds(cells: Cells) -> np.ndarray:
    codes, distinct = parse_text(cells, "event").factorize()
    names = {
        value: cells.settings.events.get(value) or meaning("events", " ".join(words_of(value))) for value in distinct
    }
    unknown = [value for value, name in names.items() if name is None and value]
    precedent = cells.settings.precedent
    if precedent and precedent.purchases:  # a day may pass without one
        names |= dict.fromkeys(names.keys() & precedent.purchases, "purchase")
    elif "purchase" not in names.values():
        if names.get("", "absent") is None and "view" not in names.values():  # only the returns are marked
            names[""] = "purchase"
        elif unknown and (len(unknown) < len(names) - 1 or len(unknown) < 10):
            text = (
                f"{cells.source}: which value of the column {cells.header('event')!r} is a purchase? Each is one of "
                "purchase, view, return and ignore. If the column holds no kinds of event, set "
                "read.columns.interactions.event to null."
            )
            raise question(text, "events", dict.fromkeys(unknown[:20], "view") | {unknown[-1]: "purchase"})
    cells.reading.decided["purchases"] = [value for value, name in names.items() if name == "purchase"]
    kinds = {value: Kind[(name or "view").upper()] for value, name in names.items()}
    for kind in sorted(set(kinds.values())):
        values = [repr(value[:30]) for value in kinds if kinds[value] == kind]
        cells.reading.notes.append(f"Events taken as {kind.name.lower()}: {', '.join(values[:10])}")
    return np.array(list(kinds.values()), np.int8)[codes]
