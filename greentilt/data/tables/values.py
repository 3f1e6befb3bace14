"""Cells to ids, text and numbers."""

import re
import unicodedata
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from greentilt.data.tables.cells import Cells
from greentilt.data.tables.text import clean_text, may_contain, try_cast

NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "-", "\N{EM DASH}", "?", "\\n")
MAX_NUMBER_CHARACTERS = 400
PART_SEPARATORS = {"category": " > ", "option": " / "}
NUMBER_WITH_UNIT = re.compile(
    r"(?P<minus>[-\u2212(]?)(?P<before>[^\d.,+-]*(?:(?<=[^\W\d])\.)?)\s*"
    r"(?P<number>[+-]?[.,]?\d(?:[\d.,\s'\u2019]*\d)?(?:[eE][+-]?\d+)?)(?:[.,]-*)?(?P<after>.*?)\)?"
)
POINT_OR_THOUSANDS = r"[+-]?[1-9]\d{0,2}\.\d{3}"
OFTEN_THREE_DECIMALS = r"(?i)(|[$£]|usd|gbp|kwd|bhd|omr|jod|tnd|(kg|lb|oz|t).*)"  # unlike 1.250 g or 1.250 €


def parse_text(cells: Cells, column: str) -> pd.Series:
    """A column as trimmed text, with "" where a cell or the whole column is absent. Its parts are joined."""
    text, separator = None, PART_SEPARATORS.get(column, " ")
    for name in sorted(name for name in cells.frame if column in (name, name.rpartition("+")[0])):
        cells.reading.types.setdefault(name, "text")
        part = clean_text(cells.frame[name])
        text = part if text is None else (text + separator + part).where((text != "") & (part != ""), text + part)
    return pd.Series("", cells.frame.index, dtype="str") if text is None else text


def parse_ids(cells: Cells, column: str, may_be_empty: bool = False) -> pd.Series:
    """A column as ids, spelt as the user wrote them: `007` is not `7`, and `NA` is an id like any other.

    Ids that lost digits when they were stored as numbers are refused, and so are empty ones unless `may_be_empty`.
    """
    values = cells.frame[column]
    cells.reading.types[column] = "id"
    if values.dtype.kind == "f":
        values = values.astype(f"float{8 * values.dtype.itemsize}")  # NumPy's type, also for a nullable column
        is_rounded = values.abs() >= 2 ** (np.finfo(values.dtype).nmant + 1)
        cells.refuse_any(column, is_rounded, "As a float it has lost digits. Load the column as text.")
        ids = values.astype("float64").astype("str").fillna("").str.removesuffix(".0")
    elif values.dtype.kind in "iu":
        ids = pd.Series(pa.array(values).cast(pa.large_string()), values.index, dtype="str").fillna("")
    else:
        ids = clean_text(values)
    if may_contain(ids, "'"):  # the guard that CSV writers put before a formula, or before digits that are text
        ids = ids.str.replace(r"^'([=+@-]|\d[^\s']*$)", r"\1", regex=True)
    if not may_be_empty:
        refuse_empty_ids(cells, column, ids)
    if may_contain(ids, "+"):
        is_rounded = ids.str.fullmatch(r"\d\.\d+[eE]\+\d\d")
        cells.refuse_any(column, is_rounded, "As a number it has lost digits. Export the column again, as text.")
    went_through_float = r"-?(0|[1-9]\d*)\.0" + ("||nan|NaN|None" if may_be_empty else "")
    if may_contain(ids, ".") and ids.str.endswith(".0").any() and ids.str.fullmatch(f"(?:{went_through_float})").all():
        cells.reading.types[column] = "id, without the .0 that every one ends in"
        return ids.str.removesuffix(".0")
    return ids


def refuse_empty_ids(cells: Cells, column: str, ids: pd.Series) -> None:
    """Raise an `InputError` for the first empty id."""
    cells.refuse_any(column, ids == "", "Give every row an id, or remove the row.")


def without_padding(ids: pd.Series) -> pd.Series:
    """Ids as a spreadsheet would leave them: digits lose their apostrophe and their leading zeros."""
    return ids.str.replace(r"^'?0*(\d+)$", r"\1", regex=True)


def parse_with_units(cells: Cells, column: str, lenient: bool = False) -> tuple[pd.Series, pd.Series]:
    """A column's numbers, as `parse_numbers` gives them, and the unit or currency that each cell writes beside it."""
    units = pd.Series("", cells.frame.index, dtype="str")
    if column not in cells.frame or cells.frame[column].dtype.kind in "iuf":
        return parse_numbers(cells, column), units
    text = clean_text(cells.frame[column])
    if try_cast(text.mask(text == ""), pa.float64()) is not None:
        return parse_numbers(cells, column, lenient), units
    codes, distinct = text.factorize()
    numbers, written = (
        pd.array(part, dtype="str").take(codes) for part in zip(*map(_split_unit, distinct), strict=True)
    )
    units = pd.Series(written, text.index)
    bare = cells.frame[column].mask(text != numbers, pd.Series(numbers, text.index))
    _refuse_doubtful_points(cells, column, clean_text(bare), units.str.fullmatch(OFTEN_THREE_DECIMALS).all())
    return parse_numbers(replace(cells, frame=bare.to_frame(column)), column, lenient), units


def _split_unit(cell: str) -> tuple[str, str]:
    match = (
        NUMBER_WITH_UNIT.fullmatch(unicodedata.normalize("NFKC", cell)) if len(cell) <= MAX_NUMBER_CHARACTERS else None
    )
    if match is None:
        return cell, ""
    unit = f"{match['before'].strip()} {match['after'].removesuffix('-').strip()}".strip()
    is_negative = match["minus"] or match["after"].endswith("-")  # accountants write (5) or 5-
    return ("-" if is_negative else "") + match["number"], unit


def _refuse_doubtful_points(cells: Cells, column: str, text: pd.Series, points_are_usual: bool) -> None:
    """Ask about a column such as `1.250` and `850`, if it comes from a place where a point may part thousands."""
    if cells.settings.decimal or (points_are_usual and cells.reading.layout.separator != ";"):
        return
    marked = text[text.str.contains(r"\d[.,]\d")]
    is_doubtful = marked.str.fullmatch(POINT_OR_THOUSANDS)
    if is_doubtful.all():
        remedy = "Does the point part thousands? Set read.decimal to ',' if so, else to '.'."
        cells.refuse_any(column, is_doubtful, remedy)


def parse_numbers(cells: Cells, column: str, lenient: bool = False) -> pd.Series:
    """A column as floats, with NaN where a cell or the whole column is absent.

    One decimal mark holds for the whole column. Text that is no number is refused, or becomes NaN if `lenient`.
    """
    if column not in cells.frame:
        return pd.Series(np.nan, cells.frame.index)
    values = cells.frame[column]
    cells.reading.types[column] = "number"
    if values.dtype.kind in "iuf":
        return values.astype("float64")
    if values.dtype == object:
        is_float = values.map(lambda cell: isinstance(cell, float))
        only_text = replace(cells, frame=values.mask(is_float, "").astype("str").to_frame())
        return parse_numbers(only_text, column, lenient).mask(is_float, values.where(is_float).astype("float64"))
    text = clean_text(values)
    _refuse_doubtful_points(cells, column, text, points_are_usual=True)
    if cells.settings.decimal != "," and (numbers := try_cast(text.mask(text == ""), pa.float64())) is not None:
        if (numbers > np.floor(numbers)).any():
            cells.reading.types[column] = "number, decimal point"
        return numbers
    return _parse_formatted_numbers(cells, column, text, lenient)


def _parse_formatted_numbers(cells: Cells, column: str, text: pd.Series, lenient: bool) -> pd.Series:
    """Numbers with currency signs, thousands separators or decimal commas. The mark that reads most rows wins."""
    codes, distinct = text.factorize()  # ratings and prices repeat
    bare = distinct.where(distinct.str.len() <= MAX_NUMBER_CHARACTERS, "too long")
    bare = bare.str.normalize("NFKC").str.lower().str.replace("\N{MINUS SIGN}", "-")
    is_given = ~bare.isin(NO_VALUE)[codes]
    bare = bare.str.replace("[ '\N{RIGHT SINGLE QUOTATION MARK}$€£¥]|usd|eur|gbp", "", regex=True)
    marks = [cells.settings.decimal] if cells.settings.decimal else [".", ","]
    by_mark = pd.DataFrame({mark: _read_with_mark(bare, mark)[codes] for mark in marks}, text.index)
    rows_read = by_mark.count()
    mark = rows_read.idxmax()
    if not cells.settings.decimal and rows_read["."] == rows_read[","] and bare.str.contains(",").any():
        if cells.reading.layout.separator == ";":  # such files come from places that write decimal commas
            mark = ","
        else:
            both = by_mark.dropna()
            remedy = "Is that a decimal comma? Set read.decimal to ',' if so, else to '.'."
            cells.refuse_any(column, both["."] != both[","], remedy)
    if not lenient:
        remedy = "Write a plain number, with one decimal mark in the whole column."
        cells.refuse_any(column, by_mark[mark].isna() & is_given, remedy)
    if distinct.str.contains("[.,]").any():
        cells.reading.types[column] = "number, decimal point" if mark == "." else "number, decimal comma"
    return by_mark[mark]


def _read_with_mark(text: pd.Index, decimal: str) -> pd.Index:
    """The number in each text if `decimal` is the decimal mark and the other one parts the thousands, else NaN."""
    thousands = "," if decimal == "." else "."
    lakhs = r"[1-9]\d?(,\d\d)+,\d{3}" if decimal == "." else ""  # India writes 1,24,500
    pattern = rf"[+-]?(\d*|[1-9]\d{{0,2}}([{thousands}]\d{{3}})+|{lakhs})([{decimal}]\d*)?(e[+-]?\d+)?"
    is_number = text.str.fullmatch(pattern) & text.str.contains(r"^[^e]*\d")
    return text.where(is_number).str.replace(thousands, "").str.replace(decimal, ".").astype("float64")
