"""Finds the time of a log's events, under any header."""

import re

import pandas as pd

from greentilt.data.tables.cells import Cells, Reading
from greentilt.data.tables.columns.choice import ColumnChoice
from greentilt.data.tables.columns.looks import MOST, mostly
from greentilt.data.tables.times import parse_times
from greentilt.errors import InputError

WITH_MONTH_NAME = r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?[ -].{0,24}\d\d"
DATE = rf"(?i).{{0,12}}(\d{{1,4}}[/.-]\d{{1,2}}[/.-]\d{{2,4}}|\d{{8}}T\d{{4}}|{WITH_MONTH_NAME}).{{0,40}}"
DIGITS_OF_DATE = r"20[0-4]\d[01]\d[0-3]\d|[0-3]?\d[0-3]\d20[0-4]\d"
UNIX_TIME = r"(1\d|20)\d{8}(\d{3}){0,3}(\.\d+)?"  # 2001 to 2036
SPREADSHEET_DAY = r"[3-5]\d{4}([.,]\d+)?"  # 1982 to 2064
TIME_OF_DAY = r"(?i)\d{1,2}:\d\d(:\d\d(\.\d+)?)? ?([ap]m)?"
TIME_HEADER = "timestamp|(?<!up)date$|^date|(?<!life)time$"
ID_HEADER = "(id|key|no|nr|number|nummer|code|phone|sku|ean|isbn)$"
COMPARED_ROWS = 500


def choose_time(choice: ColumnChoice) -> None:
    """Take the finest column that tells when the events happened, and a time of day beside a date."""
    if "timestamp" not in choice.settled and (choice.free() or "clock" in choice.chosen):
        _choose_timestamp(choice)
    if "timestamp" in choice.chosen:
        others = (at for at in choice.free() if not _is_another_time(choice, at) and "duration" not in choice.keys[at])
        if choice.is_open("clock") and choice.free() and _is_daily(_times(choice, choice.chosen["timestamp"])):
            choice.take("clock", others, lambda values: mostly(values, TIME_OF_DAY, 1) and _is_full(choice, values))
    elif choice.is_open("timestamp"):
        similar = [at for at in choice.free() if re.search(TIME_HEADER, choice.keys[at])]
        if similar := [at for at in similar if not choice.is_named("other_time", at)]:  # the order depends on it
            similar = list(dict.fromkeys([*choice.named("timestamp"), *similar]))
            text = f"is the column {choice.listed(similar)} the timestamp? If it is not, write null."
            raise choice.ask("timestamp", text, similar[0])


def _choose_timestamp(choice: ColumnChoice) -> None:
    clock = [choice.chosen["clock"]] if "clock" in choice.chosen and "clock" not in choice.settled else []
    dated = [at for at in [*clock, *choice.free()] if not choice.is_named("other_time", at) and has_dates(choice, at)]
    own = [at for at in dated if not choice.is_named("later_time", at)]
    choice.take("timestamp", [at for at in choice.named("timestamp") if at in dated])
    choice.take("timestamp", choice.named("timestamp"), lambda values: mostly(values, SPREADSHEET_DAY))
    if choice.is_open("timestamp") and (candidates := own or dated):
        first, *others = candidates
        if not all(_same_days(_times(choice, first), _times(choice, other)) for other in others):
            raise choice.ask("timestamp", f"is {choice.listed(candidates)} the time of an event?", first)
        choice.chosen["timestamp"] = first
    if (current := choice.chosen.get("timestamp")) is None:
        return
    for position in own:
        times, finer = _times(choice, current), _times(choice, position)
        if _is_daily(times) and not _is_daily(finer) and _same_days(times, finer):
            choice.chosen["timestamp"] = position
            if clock == [position]:
                del choice.chosen["clock"]
            return


def _is_another_time(choice: ColumnChoice, position: int) -> bool:
    return choice.is_named("other_time", position) or choice.is_named("later_time", position)


def _is_full(choice: ColumnChoice, values: pd.Series) -> bool:
    return len(values) >= len(choice.values(choice.chosen["timestamp"]))


def has_dates(choice: ColumnChoice, position: int) -> bool:
    """Whether a column holds dates, in words, in digits or as Unix times."""
    values = choice.values(position).head(COMPARED_ROWS)
    if not len(values):
        return False
    if mostly(values, f"{DIGITS_OF_DATE}|{UNIX_TIME}"):
        return not re.search(ID_HEADER, choice.keys[position]) and _times(choice, position) is not None
    return mostly(values, DATE) and _times(choice, position) is not None


def _times(choice: ColumnChoice, position: int) -> pd.Series | None:
    """A column's first cells as times, or None if they are no times."""
    frame = choice.values(position).head(COMPARED_ROWS).to_frame("timestamp")
    if frame.empty:
        return None
    for day_first in (choice.settings.day_first, False):  # an open question is left to the reading of the whole column
        settings = choice.settings.model_copy(update={"day_first": day_first})
        try:
            times = parse_times(Cells("", frame, Reading(choice.layout, {}, 0), settings), "timestamp")
        except InputError:
            continue
        if times.dtype.kind != "M":
            times = pd.to_datetime(times.astype("str"), format="%Y%m%d", errors="coerce", utc=True)
        return times.dropna() if times.notna().any() else None
    return None


def _is_daily(times: pd.Series | None) -> bool:
    return times is not None and bool((times == times.dt.normalize()).all())


def _same_days(first: pd.Series | None, second: pd.Series | None) -> bool:
    """Whether two columns tell the same moments. One may be in the shop's time zone and the other in UTC."""
    if first is None or second is None:
        return False
    hours = (second - first).dropna() / pd.Timedelta(hours=1)
    earliest, latest = -14 - 24 * _is_daily(second), 14 + 24 * _is_daily(first)
    if _is_daily(first) and _is_daily(second):
        earliest = latest = 0
    return bool(hours.between(earliest, latest).mean() >= MOST)
