"""Cells to times that sort in the order things happened."""

import contextlib
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa

from greentilt.data.settings import ReadSettings
from greentilt.data.tables.cells import Cells
from greentilt.data.tables.text import cast_all
from greentilt.data.tables.values import parse_numbers, parse_text

DAY_MONTH_YEAR = r"(^|\s)(\d{1,2})([/.-])(\d{1,2})[/.-](\d{4}|\d{2})\b"
# Unix times from 1973 to 2096. The range does not overlap itself in milli-, micro- or nanoseconds.
EPOCH_SECONDS = 10**8, 4 * 10**9
NANOSECONDS_PER_UNIT = {"seconds": 10**9, "milliseconds": 10**6, "microseconds": 10**3, "nanoseconds": 1}
QUICK_FORMS = "ISO8601", "%Y-%m-%d %I:%M %p", "%Y-%m-%d %I:%M:%S %p"
LONGEST_TIME = 100  # characters


def parse_times(cells: Cells, column: str, settings: ReadSettings) -> pd.Series:
    """UTC datetimes for dates and Unix times; other numbers (positions, spreadsheet days) stay numbers."""
    values = cells.frame[column]
    cells.reading.types[column] = "date"
    if values.dtype.kind == "M":
        times = pd.to_datetime(values, utc=True)
    elif values.dtype.kind in "iuf":
        times = values
    else:
        times = _from_text(cells, column, settings)
    if times.dtype.kind == "f":
        times = times.where(np.isfinite(times))
    if times.isna().any():
        cells.refuse(column, times.isna(), "Give every row a time in one form, such as 2026-04-03 14:05.")
    if times.dtype.kind != "M":
        times, units = dated_if_unix(times)
        cells.reading.types[column] = f"Unix {' and '.join(units)}" if units else "number that gives the order"
        return times
    if "clock" in cells.frame:
        cells.reading.types["clock"] = "unused: the dates have their time of day"
    return _with_clock(cells, times) if "clock" in cells.frame and (times == times.dt.normalize()).all() else times


def _with_clock(cells: Cells, days: pd.Series) -> pd.Series:
    """Dates, with the time of day from a column of its own."""
    text = parse_text(cells, "clock")
    cells.reading.types["clock"] = "time of day"
    clock = pd.to_datetime(
        "1970-01-01 " + text.where(text.str.contains(":") & (text.str.len() <= LONGEST_TIME)),
        format="mixed",
        errors="coerce",
        utc=True,
    )
    if clock.isna().any():
        cells.refuse(
            "clock", clock.isna(), "Write times of day as 14:05, or set read.columns.interactions.clock to null."
        )
    return days + (clock - pd.Timestamp(0, tz="UTC"))


def _from_text(cells: Cells, column: str, settings: ReadSettings) -> pd.Series:
    text = parse_text(cells, column)
    if (whole := cast_all(text, pa.int64())) is not None:  # floats would merge nanoseconds
        return whole
    if cast_all(text, pa.float64()) is not None:
        return parse_numbers(cells, column, settings.decimal)
    for zone in (None, "UTC"):
        if (iso := cast_all(text, pa.timestamp("us", zone))) is not None:
            return pd.to_datetime(iso, utc=True)
    text = text.where(text.str.len() <= LONGEST_TIME, "")
    day_month = text.str.contains(DAY_MONTH_YEAR.replace("(", "(?:"))
    if (~day_month & text.str.fullmatch(r"[+-]?[\d.,\s']+([eE][+-]?\d+)?")).mean() > 0.5 and not (
        text.str.fullmatch(r"\d{4}\.\d{1,2}\.\d{1,2}").any()
    ):
        return parse_numbers(cells, column, settings.decimal)
    if day_month.any():
        day_first = _is_day_first(cells, column, text[day_month], settings)
        cells.reading.types[column] = f"date, {'day' if day_first else 'month'} first"
        text = _with_century(text, r"\d{1,2}[/.-]\d{1,2}[/.-]")
        text = text.str.replace(DAY_MONTH_YEAR, r"\1\5-\4-\2" if day_first else r"\1\5-\2-\4", regex=True)
    text = text.str.removesuffix(" UTC")
    for form in QUICK_FORMS:
        with contextlib.suppress(ValueError):
            if (times := pd.to_datetime(text.where(text.str.contains(r"\d")), format=form, utc=True)).notna().all():
                return times
    # Month names take a slower parser, which would read GMT+2 as two hours behind.
    text = _with_century(text, r"\d{1,2}-[A-Za-z]{3}-")
    text = text.where(text.str.contains(r"\d{4}")).str.replace(r"(?:GMT|UTC)([+-][\d:]+).*", r"\1", regex=True)
    with warnings.catch_warnings(action="ignore"):
        return pd.to_datetime(text, format="mixed", utc=True, errors="coerce")


def _with_century(text: pd.Series, day_and_month: str) -> pd.Series:
    """Two-digit years as 1970 to 2069."""
    if not text.str.contains(rf"{day_and_month}\d\d\b").any():  # replacing is much slower than looking
        return text
    for century, decades in (("19", "[7-9]"), ("20", r"\d")):
        text = text.str.replace(rf"((?:^|\s){day_and_month})({decades}\d)\b", rf"\g<1>{century}\2", regex=True)
    return text


def _is_day_first(cells: Cells, column: str, dates: pd.Series, settings: ReadSettings) -> bool:
    if settings.day_first is not None:
        return settings.day_first
    parts = dates.drop_duplicates().str.extract(DAY_MONTH_YEAR)
    first, mark, second, year = parts[1].astype(int), parts[2], parts[3].astype(int), parts[4]
    if (unclear := (mark == "-") & (year.str.len() == 2)).any():
        cells.refuse(column, unclear, "Which is the year? Write it in full; or, if it is last, set read.day_first.")
    if (first > 12).any() and (second > 12).any():
        cells.refuse(column, second > 12, "Other rows put the day first. Write all dates one way.")
    if (second > 12).any():
        return False
    if not ((first > 12).any() or (mark == ".").all() or (first == second).all()):
        cells.refuse(column, first != second, "Which is the month? Set read.day_first to true or false.")
    return True


def dated_if_unix(numbers: pd.Series) -> tuple[pd.Series, list[str]]:
    """Datetimes and the units that occur, if every number is a Unix time; else the numbers, and no unit."""
    values = numbers.to_numpy(np.float64 if numbers.dtype.kind == "f" or int(numbers.max()) >= 2**63 else np.int64)
    scale, units = np.zeros(len(values), np.int64), []
    for unit, nanoseconds in NANOSECONDS_PER_UNIT.items():
        low, high = (seconds * (10**9 // nanoseconds) for seconds in EPOCH_SECONDS)
        if (within := (values >= low) & (values < high)).any():
            scale[within] = nanoseconds
            units.append(unit)
    if not scale.all():
        return pd.Series(values, index=numbers.index), []
    instants = (values * scale).astype(np.int64, copy=False).view("datetime64[ns]")
    return pd.Series(instants, index=numbers.index).dt.tz_localize("UTC"), units
