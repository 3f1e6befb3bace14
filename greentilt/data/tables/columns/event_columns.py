"""Finds the columns that say what a log's rows are: the kind of event, and the status of the order."""

import pandas as pd

from greentilt.data.tables.columns import looks
from greentilt.data.tables.columns.choice import ColumnChoice
from greentilt.data.tables.questions import question

MOST_CODES = 10  # distinct values of a column of events, none of which is a known word


def choose_event_columns(choice: ColumnChoice) -> None:
    """The vaguer a header, the more of its column's values must be known words."""
    others = [at for at in choice.free() if not choice.is_named("category", at)]
    choice.take("event", choice.named("event"), lambda values: 1 < values.nunique() <= MOST_CODES or _any_event(values))
    choice.take("event", choice.named("kind"), _mostly_events)
    choice.take("event", others, _purchases_and_other_events)
    _ask_about_return_codes(choice)
    choice.take("purchase", choice.named("purchase"), looks.like_flags)
    for status in ("void", "standing"):
        choice.take("status", [at for at in choice.named("status") if status in _statuses(choice.values(at))])
    choice.take("status", choice.free(), _void_and_standing)
    choice.take("cancelled", [at for at in choice.named("cancelled") if _marks_rows(choice.values(at))])


def _ask_about_return_codes(choice: ColumnChoice) -> None:
    """A till marks its lines with letters, such as S and R. Unread, its returns would pass for purchases."""
    if choice.is_open("event") and choice.chosen.keys() & {"order_id", "quantity"}:
        for position in choice.named("kind"):
            codes = choice.values(position).value_counts().index
            if "R" in codes[1:] and len(codes) <= MOST_CODES and codes.str.len().max() == 1:
                text = (
                    f"{choice.name}: does 'R' in the column {choice.listed([position])} mark a return? If the column "
                    "holds no kinds of event, write null."
                )
                events = dict.fromkeys(codes, "purchase") | {"R": "return"}
                raise question(text, "columns.interactions.event", choice.headers[position], events=events)


def _any_event(values: pd.Series) -> bool:
    return looks.known_share("events", values) > 0


def _mostly_events(values: pd.Series) -> bool:
    return looks.known_share("events", values) >= looks.MOST and not _void_and_standing(values)


def _purchases_and_other_events(values: pd.Series) -> bool:
    kinds = looks.meanings("events", values) - {None}
    return "purchase" in kinds and len(kinds) > 1 and _mostly_events(values)


def _statuses(values: pd.Series) -> set[str | None]:
    return looks.meanings("statuses", values)


def _void_and_standing(values: pd.Series) -> bool:
    return _statuses(values) >= {"void", "standing"}


def _marks_rows(values: pd.Series) -> bool:
    """A flag or a date, unlike a refunded sum, says that the whole line was undone. So may one below the sample."""
    return values.empty or looks.like_flags(values) or looks.mostly(values, r"\d{1,4}[/.-]\d\d?[/.-]\d{2,4}.*")
