"""From a file or a DataFrame to the cells of the columns that a schema asks for."""

import csv
import io
import itertools
import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import python_calamine

from greentilt_core.errors import InputError
from greentilt_core.storage import Location
from greentilt_core.tables.schemas import Schema

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame

HEADER_WITHIN_ROWS = 50
HEADER_WITHIN_BYTES = 1 << 17
DELIMITERS = ",;\t|"
SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


@dataclass(frozen=True)
class Cells:
    """Columns under our names, not yet parsed. The index is the row number that the user sees."""

    source: str
    frame: pd.DataFrame
    semicolons: bool = False  # such files come from places that write decimal commas

    def refuse(self, column: str, bad: pd.Series, problem: str) -> NoReturn:
        """Raise for the first row that `bad` marks."""
        rows = bad.index[bad.to_numpy()]
        value = str(self.frame.at[rows[0], column])[:80]
        others = f" ({len(rows) - 1:,} more rows like it)" if len(rows) > 1 else ""
        raise InputError(f"{self.source}, row {rows[0]}: {column} is {value!r}{others}. {problem}")


def load_cells(source: Source, schema: Schema) -> Cells:
    if isinstance(source, pd.DataFrame):
        indexed = any(name is not None and name not in source.columns for name in source.index.names)
        return _from_frame(source.reset_index(drop=not indexed), schema, f"the {schema.name} DataFrame")
    name, location = os.fspath(source), Location.parse(source)
    kind = re.sub(r"\.(gz|bz2|zst)$", "", location.name.lower())
    try:
        if not location.is_file() and not location.is_folder():
            raise InputError(f"{name}: no such file. Check the path given for the {schema.name} table.")
        if location.is_folder() or kind.endswith((".parquet", ".pq")):
            table = pq.read_table(location.path, filesystem=location.filesystem)
            return _from_frame(table.to_pandas(ignore_metadata=True, integer_object_nulls=True), schema, name)
        if kind.endswith(SPREADSHEETS):
            return _from_workbook(location.read_bytes(), schema, name)
        data = _as_utf8(location.read_bytes(), name)
        if kind.endswith((".json", ".jsonl", ".ndjson")):
            return _from_json(data, schema, name)
        return _from_delimited(data, schema, name)
    except (OSError, pa.ArrowException, python_calamine.CalamineError, csv.Error) as error:
        raise InputError(f"{name} cannot be read: {error}. Is it whole, and named for its format?") from error


def _as_utf8(data: bytes, name: str) -> bytes:
    match = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if match is None:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8.")
    text = str(match).encode()
    if not text or text.isspace():
        raise InputError(f"{name} is empty. It needs a header row and at least one row of data.")
    return text


def _text(cell: Any) -> str:
    """A typed cell as a delimited file would hold it."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, list | tuple | np.ndarray):
        return " > ".join(map(_text, cell))
    if pd.isna(cell):
        return ""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _from_frame(frame: pd.DataFrame, schema: Schema, name: str) -> Cells:
    columns = {}
    for column, position in schema.locate([str(header) for header in frame.columns], name).items():
        values = frame.iloc[:, position]
        if isinstance(values.dtype, pd.CategoricalDtype):
            values = values.astype(object)
        plain = values.dtype.kind in "iufM" or isinstance(values.dtype, pd.StringDtype)
        columns[column] = values.array if plain else pd.array([_text(cell) for cell in values], dtype="str")
    return Cells(name, pd.DataFrame(columns, index=pd.RangeIndex(1, len(frame) + 1)))


def _header_fit(schema: Schema, cells: Sequence[str]) -> tuple[bool, int, int]:
    """Larger for a likelier header. Among equals, `max` keeps the first."""
    found = schema.match(cells).keys()
    complete = found >= set(schema.required)
    return complete, len(found), 0 if complete else sum(map(bool, cells))


def _from_workbook(data: bytes, schema: Schema, name: str) -> Cells:
    book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    sheets = [
        book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False)
        for sheet in book.sheet_names
    ]
    tops = [
        ([_text(cell) for cell in row], number, rows)
        for rows in sheets
        for number, row in enumerate(rows[:HEADER_WITHIN_ROWS], 1)
    ]
    if not tops:
        raise InputError(f"{name} is empty. It needs a header row and at least one row of data.")
    headers, number, rows = max(tops, key=lambda top: _header_fit(schema, top[0]))
    located = schema.locate(headers, name)
    columns = {column: [_text(row[at]) for row in rows[number:]] for column, at in located.items()}
    return Cells(name, pd.DataFrame(columns, index=pd.RangeIndex(number + 1, len(rows) + 1), dtype="str"))


def _from_json(data: bytes, schema: Schema, name: str) -> Cells:
    """JSON Lines, or one array of objects. Numbers stay as written, so long ids keep every digit."""
    decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str).decode
    is_array = data.lstrip()[:1] == b"["
    kept: dict[str, bool] = {}
    records, row = {}, 1
    try:
        for row, entry in enumerate(decode(data.decode()) if is_array else io.BytesIO(data), 1):
            if not is_array and entry.isspace():
                continue
            record = entry if is_array else decode(entry.decode())
            if not isinstance(record, dict):
                raise InputError(f"{name}, row {row}: {str(record)[:80]!r} is not a JSON object.")
            kept.update({key: bool(schema.match([key])) for key in record if key not in kept})
            records[row] = {key: _text(value) for key, value in record.items() if kept[key]}
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, row {row + error.lineno - 1 if is_array else row}: not valid JSON ({error.msg}). "
            "Give one object a line, or one array of objects."
        ) from error
    keys = list(kept)
    columns = {c: [r.get(keys[at], "") for r in records.values()] for c, at in schema.locate(keys, name).items()}
    return Cells(name, pd.DataFrame(columns, index=list(records), dtype="str"))


def _from_delimited(data: bytes, schema: Schema, name: str) -> Cells:
    lines = data[:HEADER_WITHIN_BYTES].splitlines(keepends=True)[:HEADER_WITHIN_ROWS]
    tops = [
        (
            next(csv.reader([line.decode(errors="ignore")], delimiter=delimiter, skipinitialspace=True)),
            at,
            delimiter,
        )
        for (at, line), delimiter in itertools.product(enumerate(lines, 1), DELIMITERS)
    ]
    headers, header_row, delimiter = max(tops, key=lambda top: _header_fit(schema, top[0]))
    located = schema.locate(headers, name)
    body = pa.py_buffer(data).slice(sum(map(len, lines[:header_row])))
    blank_rows: list[pyarrow.csv.InvalidRow] = []
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        (ragged if row.text.strip(f" \t{delimiter}") else blank_rows).append(row)
        return "error" if ragged else "skip"

    names = [str(position) for position in range(len(headers))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body if body.size else b"\n"),
            # Row numbers are known only without threads.
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                include_columns=[names[position] for position in located.values()],
            ),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise
        raise InputError(
            f"{name}, row {header_row + ragged[0].number}: {ragged[0].actual_columns} fields in "
            f"{ragged[0].text[:80]!r}, but the header has {len(headers)}: {', '.join(headers)}. "
            f"Put quotes around values that hold {delimiter!r}, and fill short rows."
        ) from error
    rows = len(table) + len(blank_rows)
    if data.count(b"\n") > header_row + rows - (not data.endswith(b"\n")):
        _refuse_stray_quotes(body.to_pybytes().decode(), delimiter, header_row, name)
    numbers = np.delete(np.arange(1, rows + 1), [row.number - 1 for row in blank_rows]) + header_row
    frame = table.rename_columns(list(located)).to_pandas().set_index(pd.Index(numbers))
    return Cells(name, frame, semicolons=delimiter == ";")


def _refuse_stray_quotes(body: str, delimiter: str, header_row: int, name: str) -> None:
    """Some value spans lines. If a stray quote made it so, it has swallowed the rows below."""
    row = header_row
    try:
        for _ in csv.reader(io.StringIO(body, newline=""), delimiter=delimiter, strict=True):
            row += 1
    except csv.Error as error:
        raise InputError(
            f"{name}, row {row + 1}: a quote is not closed ({error}). "
            'Put the value in quotes and double the quotes inside it ("12"" pan").'
        ) from error
