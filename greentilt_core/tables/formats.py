"""From a file or a DataFrame to the cells of the columns that a schema asks for."""

import csv
import io
import json
import os
import re
from collections.abc import Iterable
from typing import Any, TypeAlias
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import python_calamine
from bs4 import UnicodeDammit

from greentilt_core.errors import InputError
from greentilt_core.storage import Location
from greentilt_core.tables.cells import HEADER_WITHIN_ROWS, Cells
from greentilt_core.tables.delimited import read_delimited
from greentilt_core.tables.schemas import Schema, simplified

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame

SPREADSHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
EMPTY = "{} is empty. It needs a header row and at least one row of data."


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
            return _from_parquet(location, schema, name)
        if kind.endswith(SPREADSHEETS):
            return _from_workbook(location.read_bytes(), schema, name)
        text = UnicodeDammit(location.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup
        if not text or text.isspace():
            raise InputError(EMPTY.format(name))
        data = text.encode()
        if kind.endswith((".json", ".jsonl", ".ndjson")):
            return _from_json(data, schema, name)
        return read_delimited(data, schema, name)
    except (OSError, UnicodeError, pa.ArrowException, python_calamine.CalamineError, csv.Error) as error:
        raise InputError(f"{name} cannot be read: {error}. Is it whole, and named for its format?") from error


def _plain(cell: Any) -> str | float:
    """A typed cell as text. A fraction stays a number, so that no decimal mark is read into it."""
    if isinstance(cell, str | bytes):
        return cell if isinstance(cell, str) else cell.decode()
    if isinstance(cell, list | tuple | np.ndarray):
        return " > ".join(str(_plain(each)) for each in cell)
    if pd.isna(cell):
        return ""
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else cell
    return str(cell)


def _column(cells: Iterable[Any]) -> Any:
    plain = [_plain(cell) for cell in cells]
    return np.array(plain, object) if any(isinstance(cell, float) for cell in plain) else pd.array(plain, dtype="str")


def _from_frame(frame: pd.DataFrame, schema: Schema, name: str) -> Cells:
    columns = {}
    for column, position in schema.locate([str(header) for header in frame.columns], name).items():
        values = frame.iloc[:, position]
        ready = values.dtype.kind in "iufM" or isinstance(values.dtype, pd.StringDtype)
        columns[column] = values.array if ready else _column(values.astype(object))
    return Cells(name, pd.DataFrame(columns, index=pd.RangeIndex(1, len(frame) + 1)))


def _from_parquet(location: Location, schema: Schema, name: str) -> Cells:
    """Part by part: Arrow would keep only the first part's columns, and read the folder `id=007` as 7."""
    parts = []
    for path in pyarrow.dataset.dataset(location.path, filesystem=location.filesystem).files:
        part = pq.ParquetFile(path, filesystem=location.filesystem).read()
        for key, value in re.findall("([^/=]+)=([^/]*)/", path.removeprefix(location.path)):
            if key not in part.column_names:
                part = part.append_column(key, pa.repeat(unquote(value), len(part)))
        parts.append(part)
    if not parts:
        raise InputError(EMPTY.format(name))
    table = pa.concat_tables(parts, promote_options="permissive")
    return _from_frame(table.to_pandas(ignore_metadata=True, integer_object_nulls=True), schema, name)


def _from_workbook(data: bytes, schema: Schema, name: str) -> Cells:
    book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    named = [sheet for sheet in book.sheet_names if simplified(sheet) == schema.name]
    sheets = {
        sheet: book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False)
        for sheet in named or book.sheet_names
    }
    tops = [
        ([str(_plain(cell)) for cell in row], number, sheet)
        for sheet, rows in sheets.items()
        for number, row in enumerate(rows[:HEADER_WITHIN_ROWS], 1)
    ]
    if not tops:
        raise InputError(EMPTY.format(name))
    headers, number, sheet = max(tops, key=lambda top: schema.fit(top[0]))
    located = schema.locate(headers, name)
    for other_headers, _, other in tops:
        if other != sheet and schema.fit(other_headers) == schema.fit(headers):
            raise InputError(
                f"{name}: the sheets {sheet!r} and {other!r} could both be the {schema.name} table. "
                f"Put it on one sheet, and name that {schema.name!r}."
            )
    rows = sheets[sheet]
    columns = {column: _column(row[at] for row in rows[number:]) for column, at in located.items()}
    return Cells(name, pd.DataFrame(columns, index=pd.RangeIndex(number + 1, len(rows) + 1)))


def _from_json(data: bytes, schema: Schema, name: str) -> Cells:
    """JSON Lines, or one array of objects."""
    is_array = data.lstrip()[:1] == b"["
    kept: dict[str, bool] = {}
    records, row = {}, 1
    try:
        for row, entry in enumerate(json.loads(data) if is_array else io.BytesIO(data), 1):
            if not is_array and entry.isspace():
                continue
            record = entry if is_array else json.loads(entry)
            if not isinstance(record, dict):
                raise InputError(f"{name}, row {row}: {str(record)[:80]!r} is not a JSON object.")
            kept.update({key: bool(schema.match([key])) for key in record if key not in kept})
            records[row] = {key: value for key, value in record.items() if kept[key]}
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, row {row + error.lineno - 1 if is_array else row}: not valid JSON ({error.msg}). "
            "Give one object a line, or one array of objects."
        ) from error
    keys = list(kept)
    columns = {c: _column(r.get(keys[at]) for r in records.values()) for c, at in schema.locate(keys, name).items()}
    return Cells(name, pd.DataFrame(columns, index=list(records)))
