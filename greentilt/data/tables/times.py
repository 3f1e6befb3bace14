"""Cells to times that sort in the order things happened."""

import contextlib
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from greentilt.data.tables.cells import Cells
from greentilt.data.tables.text import try_cast
from greentilt.data.tables.values import parse_numbers, parse_text
from greentilt.data.tables.written_dates import in_english

DAY_MONTH_YEAR = r"(^|\s)(\d{1,2})([/.-])(\d{1,2})[/.-](\d{4}|\d{2})\b"  # or month, day and year
UNIX_SECONDS_RANGE = 10**8, 4 * 10**9  # 1973 to 2096
NANOSECONDS_PER_UNIT = {"seconds": 10**9, "milliseconds": 10**6, "microseconds": 10**3, "nanoseconds": 1}
FAST_FORMATS = "ISO8601", "%Y-%m-%d %I:%M %p", "%Y-%m-%d %I:%M:%S %p"
MAX_TIME_CHARACTERS = 100


def parse_times(cells: Cells, column: str) -> pd.Series:
    """A column as UTC datetimes, if it holds dates or Unix times.

    Other numbers, such as positions or a spreadsheet's days, stay numbers. A row without a time is refused. A
    placeholder among real times, such as -1, becomes NaT.
    """
    times, types = cells.frame[column], cells.reading.types
    types[column] = "date"
    if times.dtype.kind == "M":
        times = pd.to_datetime(times, utc=True)
    elif times.dtype.kind not in "iuf":
        times = _from_text(cells, column)
    if times.dtype.kind in "iuf" and (dates := _with_year_last(times)) is not None:
        times = _from_text(replace(cells, frame=dates.to_frame(column)), column)
    if times.dtype.kind == "f":
        times = times.where(np.isfinite(times))
    cells.refuse_any(column, times.isna(), "Give every row a time in one form, such as 2026-04-03 14:05.")
    if times.dtype.kind != "M":
        times, units = _from_unix_or_placeholders(times)
        types[column] = f"Unix {' and '.join(units)}" if units else "number that gives the order"
    elif "clock" in cells.frame:
        types["clock"] = "unused: the dates have their time of day"
        if (times == times.dt.normalize()).all():
            types["clock"] = "time of day"
            times = times + _times_of_day(cells)
    return times


def _with_year_last(numbers: pd.Series) -> pd.Series | None:
    """Numbers such as 12312025 as the text 12/31/2025, or None. As numbers they would sort by month or by day."""
    if not numbers.head(100).between(1_01_1970, 31_12_2069).all() or not (numbers % 1 == 0).all():
        return None
    digits = numbers.astype(np.int64)
    first, second, year = digits // 10**6, digits // 10**4 % 100, digits % 10**4
    is_date = year.between(1970, 2069) & first.between(1, 31) & second.between(1, 31) & ((first < 13) | (second < 13))
    if not is_date.all():
        return None
    return first.astype("str") + "/" + second.astype("str") + "/" + year.astype("str")


def _from_unix_or_placeholders(numbers: pd.Series) -> tuple[pd.Series, list[str]]:
    """Like `from_unix_times`, but a minority of numbers that are 0 or less stand for unknown times."""
    known = numbers > 0
    if 0.5 < known.mean() < 1:
        times, units = from_unix_times(numbers[known])
        if units:
            return times.reindex(numbers.index), units
    return from_unix_times(numbers)


def _times_of_day(cells: Cells) -> pd.Series:
    """The time since midnight, from the column `clock`."""
    text = parse_text(cells, "clock")
    text = text.where(text.str.contains(":") & (text.str.len() <= MAX_TIME_CHARACTERS))
    clock = pd.to_datetime("1970-01-01 " + text, format="mixed", errors="coerce", utc=True)
    remedy = "Write times of day as 14:05, or set read.columns.interactions.clock to null."
    cells.refuse_any("clock", clock.isna(), remedy)
    return clock - pd.Timestamp(0, tz="UTC")


def _from_text(cells: Cells, column: str) -> pd.Series:
    """Numbers or UTC datetimes, missing where a cell holds neither. The fastest parsers are tried first."""
    text = parse_text(cells, column)
    if (integers := try_cast(text, pa.int64())) is not None:  # floats would merge nanoseconds
        return integers
    if try_cast(text, pa.float64()) is not None:
        return parse_numbers(cells, column)
    for zone in (None, "UTC"):
        if (iso := try_cast(text, pa.timestamp("us", zone))) is not None:
            return pd.to_datetime(iso, utc=True)
    text = text.where(text.str.len() <= MAX_TIME_CHARACTERS, "")
    has_year_last = text.str.contains(DAY_MONTH_YEAR.replace("(", "(?:"))  # pandas warns about groups
    is_number = ~has_year_last & text.str.fullmatch(r"[+-]?[\d.,\s']+([eE][+-]?\d+)?")
    if is_number.mean() > 0.5 and not text.str.fullmatch(r"\d{4}\.\d{1,2}\.\d{1,2}").any():  # 2026.04.03 is a date
        return parse_numbers(cells, column)
    if has_year_last.any():
        day_first = _is_day_first(cells, column, text[has_year_last])
        cells.reading.decided["day_first"] = day_first
        cells.reading.types[column] = "date, day first" if day_first else "date, month first"
        text = _with_century(text, r"\d{1,2}[/.-]\d{1,2}[/.-]")
        text = text.str.replace(DAY_MONTH_YEAR, r"\1\5-\4-\2" if day_first else r"\1\5-\2-\4", regex=True)
    text = text.str.removesuffix(" UTC")
    for form in FAST_FORMATS:
        with contextlib.suppress(ValueError):
            times = pd.to_datetime(text.where(text.str.contains(r"\d")), format=form, utc=True)
            if times.notna().all():
                return times
    # Month names take a slower parser, which would read GMT+2 as two hours behind.
    text = _with_century(in_english(text), r"\d{1,2}-[A-Za-z]{3}-")
    text = text.where(text.str.contains(r"\d{4}")).str.replace(r"(?:GMT|UTC)([+-][\d:]+).*", r"\1", regex=True)
    with warnings.catch_warnings(action="ignore"):
        return pd.to_datetime(text, format="mixed", utc=True, errors="coerce")


def _with_century(text: pd.Series, day_and_month: str) -> pd.Series:
    """Two-digit years after the pattern `day_and_month`, written out as 1970 to 2069."""
    if text.str.contains(rf"{day_and_month}\d\d\b").any():  # replacing is much slower than looking
        for century, decades in (("19", "[7-9]"), ("20", r"\d")):
            text = text.str.replace(rf"((?:^|\s){day_and_month})({decades}\d)\b", rf"\g<1>{century}\2", regex=True)
    return text


def _is_day_first(cells: Cells, column: str, dates: pd.Series) -> bool:
    """Whether 03/04/2026 is in April. Dates with points are. Other dates are refused unless some row settles it."""
    if cells.settings.day_first is not None:
        return cells.settings.day_first
    parts = dates.drop_duplicates().str.extract(DAY_MONTH_YEAR)
    first, separator, second, year = parts[1].astype(int), parts[2], parts[3].astype(int), parts[4]
    remedy = "Which is the year? Write it in full; or, if it is last, set read.day_first."
    cells.refuse_any(column, (separator == "-") & (year.str.len() == 2), remedy)
    if (first > 12).any():
        cells.refuse_any(column, second > 12, "Other rows put the day first. Write all dates one way.")
    elif (second > 12).any():
        return False
    elif cells.settings.precedent and cells.settings.precedent.day_first is not None:
        return cells.settings.precedent.day_first
    elif (separator != ".").any():
        cells.refuse_any(column, first != second, "Which is the month? Set read.day_first to true or false.")
    return True


def from_unix_times(numbers: pd.Series) -> tuple[pd.Series, list[str]]:
    """Convert a column in which every number is a Unix time.

    Each number's size gives its unit, since `UNIX_SECONDS_RANGE` in one unit does not overlap that in another.

    Returns:
        UTC datetimes and the names of the units that occur. For any other column, the numbers and an empty list.
    """
    values = numbers.to_numpy(np.float64 if numbers.dtype.kind == "f" or int(numbers.max()) >= 2**63 else np.int64)
    to_nanoseconds, units = np.zeros(len(values), np.int64), []
    for unit, nanoseconds in NANOSECONDS_PER_UNIT.items():
        low, high = (seconds * 10**9 // nanoseconds for seconds in UNIX_SECONDS_RANGE)
        in_unit = (values >= low) & (values < high)
        if in_unit.any():
            to_nanoseconds[in_unit] = nanoseconds
            units.append(unit)
    if not to_nanoseconds.all():
        return pd.Series(values, numbers.index), []
    instants = (values * to_nanoseconds).astype(np.int64, copy=False).view("datetime64[ns]")
    return pd.Series(instants, numbers.index).dt.tz_localize("UTC"), units
