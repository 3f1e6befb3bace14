"""Cells to ids, text and numbers."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from greentilt.data.tables.cells import Cells
from greentilt.data.tables.text import cast_all, may_hold, tidied

NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "-", "\N{EM DASH}", "?", "\\n")
LONGEST_NUMBER = 400


def _number_pattern(decimal: str, thousands: str) -> str:
    whole = rf"(\d*|[1-9]\d{{0,2}}({re.escape(thousands)}\d{{3}})+)"
    return rf"[+-]?{whole}({re.escape(decimal)}\d*)?(e[+-]?\d+)?"


def parse_text(cells: Cells, column: str) -> pd.Series:
    """Trimmed text; "" where the cell or the whole column is absent."""
    if column not in cells.frame:
        return pd.Series("", index=cells.frame.index, dtype="str")
    cells.reading.types.setdefault(column, "text")
    return tidied(cells.frame[column])


def parse_ids(cells: Cells, column: str) -> pd.Series:
    """Ids as the user wrote them: `007` is not `7`, and `NA` is somebody."""
    values = cells.frame[column]
    cells.reading.types[column] = "id"
    if values.dtype.kind == "f":
        values = values.astype(f"float{8 * values.dtype.itemsize}")
        if (rounded := values.abs() > 2 ** (np.finfo(values.dtype).nmant + 1) - 1).any():
            cells.refuse(column, rounded, "As a float it has lost digits. Load the column as text.")
        ids = values.astype("float64").astype("str").fillna("").str.removesuffix(".0")
    elif values.dtype.kind in "iu":
        ids = pd.Series(pa.array(values).cast(pa.large_string()), values.index, dtype="str").fillna("")
    else:
        ids = parse_text(cells, column)
    if may_hold(ids, "'"):  # the guard that our CSV writer puts before a formula
        ids = ids.str.replace(r"^'([=+@-])", r"\1", regex=True)
    if (missing := ids == "").any():
        cells.refuse(column, missing, "Give every row an id, or remove the row.")
    if may_hold(ids, "+") and (rounded := ids.str.fullmatch(r"\d\.\d+[eE]\+\d\d")).any():
        cells.refuse(column, rounded, "As a number it has lost digits. Export the column again, as text.")
    if ids.iloc[0].endswith(".0") and ids.str.fullmatch(r"-?(0|[1-9]\d*)\.0").all():
        cells.reading.types[column] = "id, without the .0 that every one ends in"
        return ids.str.removesuffix(".0")
    return ids


def parse_numbers(cells: Cells, column: str, decimal: str | None, lenient: bool = False) -> pd.Series:
    """Floats, NaN where absent. One decimal mark holds for the column. `lenient` makes non-numbers NaN."""
    if column not in cells.frame:
        return pd.Series(np.nan, index=cells.frame.index)
    values = cells.frame[column]
    cells.reading.types[column] = "number"
    if values.dtype.kind in "iuf":
        return values.astype("float64")
    if values.dtype == object:
        typed = values.map(lambda cell: isinstance(cell, float))
        written = replace(cells, frame=values.mask(typed, "").astype("str").to_frame())
        return parse_numbers(written, column, decimal, lenient).mask(typed, values.where(typed).astype("float64"))
    text = parse_text(cells, column)
    if decimal != "," and (numbers := cast_all(text.mask(text == ""), pa.float64())) is not None:
        if (numbers > np.floor(numbers)).any():
            cells.reading.types[column] = "number, decimal point"
        return numbers
    codes, distinct = text.factorize()  # ratings and prices repeat
    mark, numbers, bad = _read_written(cells, column, pd.Series(distinct), codes, decimal)
    if not lenient and bad.any():
        problem = "Write a plain number, with one decimal mark in the whole column."
        cells.refuse(column, pd.Series(bad[codes], text.index), problem)
    if distinct.str.contains("[.,]").any():
        cells.reading.types[column] = f"number, decimal {'point' if mark == '.' else 'comma'}"
    return pd.Series(numbers[codes], text.index)


def _read_written(
    cells: Cells, column: str, distinct: pd.Series, codes: np.ndarray, decimal: str | None
) -> tuple[str, np.ndarray, np.ndarray]:
    """The decimal mark that reads most rows, the number in each distinct text, and the texts that hold none."""
    text = distinct.where(distinct.str.len() <= LONGEST_NUMBER, "too long")
    text = text.str.normalize("NFKC").str.lower().str.replace("\N{MINUS SIGN}", "-")
    given = ~text.isin(NO_VALUE)
    text = text.str.replace("[ '\N{RIGHT SINGLE QUOTATION MARK}$€£¥]|usd|eur|gbp", "", regex=True)
    readings = {mark: _read_with(text, mark) for mark in ([decimal] if decimal else [".", ","])}
    rows_read = {mark: int(numbers.notna().to_numpy()[codes].sum()) for mark, numbers in readings.items()}
    if len(readings) == 2 and rows_read["."] == rows_read[","] and text.str.contains(",").any():
        differs = readings["."].notna() & readings[","].notna() & (readings["."] != readings[","])
        if cells.reading.layout.separator == ";":  # such files come from places that write decimal commas
            del rows_read["."]
        elif differs.any():
            problem = "Is that a decimal comma? Set read.decimal to ',' if so, else to '.'."
            cells.refuse(column, pd.Series(differs.to_numpy()[codes], cells.frame.index), problem)
    mark = max(rows_read, key=rows_read.__getitem__)
    return mark, readings[mark].to_numpy(), (given & readings[mark].isna()).to_numpy()


def _read_with(text: pd.Series, decimal: str) -> pd.Series:
    thousands = "," if decimal == "." else "."
    fits = text.str.fullmatch(_number_pattern(decimal, thousands)) & text.str.contains(r"^[^e]*\d")
    plain = text.where(fits).str.replace(thousands, "").str.replace(decimal, ".")
    return plain.astype("float64")
