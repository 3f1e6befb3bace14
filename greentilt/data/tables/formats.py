"""From a file or a DataFrame to the cells of the columns that a schema asks for."""

import csv
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol, TypeAlias

import pandas as pd
import pyarrow as pa
import python_calamine

from greentilt.data.tables import limits
from greentilt.data.tables.cells import Cells, Layout
from greentilt.data.tables.content import Content
from greentilt.data.tables.delimited import Delimited
from greentilt.data.tables.frames import Frame
from greentilt.data.tables.json_rows import JsonRows
from greentilt.data.tables.parquet import Parquet
from greentilt.data.tables.schemas import Schema
from greentilt.data.tables.text import byte_lengths
from greentilt.data.tables.workbook import Workbook
from greentilt.errors import InputError
from greentilt.store.locations import Location

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame

SPREADSHEETS = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
UNREADABLE = OSError, UnicodeError, pa.ArrowException, python_calamine.CalamineError, csv.Error, zipfile.BadZipFile


class Format(Protocol):
    def layouts(self) -> list[Layout]:
        """Every row that could be the header, from the source's beginning alone."""

    def cells(self, schema: Schema) -> Cells: ...


def source_name(source: Source, table: str) -> str:
    return f"the {table} DataFrame" if isinstance(source, pd.DataFrame) else os.fspath(source)


def load_layouts(source: Source, name: str) -> list[Layout]:
    with _opened(source, name) as table:
        return table.layouts()


def load_cells(source: Source, schema: Schema) -> Cells:
    with _opened(source, source_name(source, schema.name)) as table:
        cells = table.cells(schema)
    for _, values in cells.frame.items():
        if values.dtype.kind == "O" and (long := byte_lengths(values) > limits.LONGEST_ROW).any():
            raise limits.too_long(f"{cells.source}, row {long.idxmax()}")
    return cells


@contextmanager
def _opened(source: Source, name: str) -> Iterator[Format]:
    try:
        yield Frame(source, name) if isinstance(source, pd.DataFrame) else _file(Location.parse(source), name)
    except UNREADABLE as error:
        raise InputError(f"{name} cannot be read: {error}. Is it whole, and named for its format?") from error


def _file(location: Location, name: str) -> Format:
    if not location.is_file() and not location.is_folder():
        raise InputError(f"{name}: no such file. Check the path.")
    content = Content(location, name)
    if location.is_folder() or content.ending in (".parquet", ".pq"):
        return Parquet(location, name)
    if content.ending in SPREADSHEETS:
        return Workbook(content)
    return JsonRows(content) if content.ending in (".json", ".jsonl", ".ndjson") else Delimited(content)
