"""Cells to ids, text and numbers."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from greentilt_core.tables.cells import Cells

NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "-", "\N{EM DASH}", "?", "\\n")


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"(\d*|[1-9]\d{{0,2}}({re.escape(thousands)}\d{{3}})+)"
    return rf"[+-]?{whole}({re.escape(decimal)}\d*)?(e[+-]?\d+)?"


def parse_text(cells: Cells, column: str) -> pd.Series:
    """Trimmed text; "" where the cell or the whole column is absent."""
    if column not in cells.frame:
        return pd.Series("", index=cells.frame.index, dtype="str")
    return cells.frame[column].astype("str").fillna("").str.strip()


def parse_ids(cells: Cells, column: str) -> pd.Series:
    """Ids as the user wrote them: `007` is not `7`, and `NA` is somebody."""
    values = cells.frame[column]
    if values.dtype.kind == "f":
        values = values.astype(f"float{8 * values.dtype.itemsize}")
        if (rounded := values.abs() > 2 ** (np.finfo(values.dtype).nmant + 1) - 1).any():
            cells.refuse(column, rounded, "As a float it has lost digits. Load the column as text.")
        ids = values.astype("float64").astype("str").fillna("").str.removesuffix(".0")
    else:
        ids = parse_text(cells, column)
    if ids.str.startswith("'").any():  # the guard that our CSV writer puts before a formula
        ids = ids.str.replace(r"^'([=+@-])", r"\1", regex=True)
    if (missing := ids == "").any():
        cells.refuse(column, missing, "Give every row an id, or remove the row.")
    return ids


def parse_numbers(cells: Cells, column: str, decimal: str | None, lenient: bool = False) -> pd.Series:
    """Floats, NaN where absent. One decimal mark holds for the column. `lenient` makes non-numbers NaN."""
    if column not in cells.frame:
        return pd.Series(np.nan, index=cells.frame.index)
    values = cells.frame[column]
    if values.dtype.kind in "iuf":
        return values.astype("float64")
    if values.dtype == object:
        typed = values.map(lambda cell: isinstance(cell, float))
        written = replace(cells, frame=values.mask(typed, "").astype("str").to_frame())
        return parse_numbers(written, column, decimal, lenient).mask(typed, values.where(typed).astype("float64"))
    text = parse_text(cells, column)
    if decimal != ",":
        try:
            return pd.Series(pa.array(text).cast(pa.float64()).to_numpy(), index=text.index)
        except pa.ArrowInvalid:
            pass
    text = text.str.normalize("NFKC").str.lower().str.replace("\N{MINUS SIGN}", "-")
    text = text[~text.isin(NO_VALUE)]
    text = text.str.replace("[ '\N{RIGHT SINGLE QUOTATION MARK}$€£¥]|usd|eur|gbp", "", regex=True)
    readings = {mark: _read_with(text, mark) for mark in ([decimal] if decimal else [".", ","])}
    if len(readings) == 2 and readings["."].count() == readings[","].count():
        differs = readings["."].notna() & readings[","].notna() & (readings["."] != readings[","])
        if text.str.contains(",").any() and cells.semicolons:
            del readings["."]
        elif text.str.contains(",").any() and differs.any():
            cells.refuse(column, differs, "Is that a decimal comma? Set read.decimal to ',' if so, else to '.'.")
    numbers = max(readings.values(), key=pd.Series.count)
    if not lenient and numbers.isna().any():
        cells.refuse(column, numbers.isna(), "Write a plain number, with one decimal mark in the whole column.")
    return numbers.reindex(values.index)


def _read_with(text: pd.Series, decimal: str) -> pd.Series:
    thousands = "," if decimal == "." else "."
    fits = text.str.fullmatch(_number_pattern(decimal, thousands)) & text.str.contains(r"^[^e]*\d")
    plain = text.where(fits).str.replace(thousands, "").str.replace(decimal, ".")
    return plain.astype("float64")
