"""From a file or a DataFrame to the cells of the columns that a schema asks for.

Each format has a reader with two methods. `layouts()` gives every row that could be the header, from the source's
beginning alone. `read(schema)` gives the schema's columns, as `Cells.frame` holds them, and a `Reading`.
"""

import csv
import os
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import pandas as pd
import pyarrow as pa
import python_calamine

from greentilt.data.tables import limits
from greentilt.data.tables.cells import Cells, Layout
from greentilt.data.tables.content import Content
from greentilt.data.tables.delimited import DelimitedReader
from greentilt.data.tables.frames import FrameReader
from greentilt.data.tables.json_rows import JsonReader
from greentilt.data.tables.parquet import ParquetReader
from greentilt.data.tables.schema import Schema
from greentilt.data.tables.settings import ReadSettings
from greentilt.data.tables.text import byte_lengths, clean_text
from greentilt.data.tables.workbook import WorkbookReader
from greentilt.errors import InputError
from greentilt.store.locations import Location

type Source = str | os.PathLike[str] | pd.DataFrame
Reader = FrameReader | ParquetReader | WorkbookReader | JsonReader | DelimitedReader

SAMPLE_ROWS = 10_000
UNREADABLE = OSError, UnicodeError, pa.ArrowException, python_calamine.CalamineError, csv.Error, zipfile.BadZipFile


def source_name(source: Source, role: str) -> str:
    """What messages call a source: its path, or "the ROLE DataFrame"."""
    return f"the {role} DataFrame" if isinstance(source, pd.DataFrame) else os.fspath(source)


def load_cells(source: Source, schema: Schema, settings: ReadSettings, indicators: Mapping[str, str] = {}) -> Cells:
    """The schema's columns in a source, without the rows that are blank in all of them.

    `settings` and `indicators` give the user's own headers, as in `Schema.customised`.
    """
    name = source_name(source, schema.name)
    schema = schema.customised(settings, indicators)
    with open_source(source, name) as reader:
        frame, reading = reader.read(schema)
    blank = frame
    for column, values in frame.items():
        if values.dtype.kind == "O" and (too_long := byte_lengths(values) > limits.MAX_ROW_BYTES).any():
            raise limits.row_too_long(f"{name}, row {too_long.idxmax()}")
        blank = blank[blank[column].isna() if values.dtype.kind in "iufM" else clean_text(blank[column]) == ""]
    if len(blank) == len(frame):
        raise InputError(f"{name} has a header but no rows. Add at least one.")
    reading.skipped["blank row"] = reading.skipped.get("blank row", 0) + len(blank)
    return Cells(name, frame.drop(blank.index) if len(blank) else frame, reading, settings)


def sample_columns(source: Source, schema: Schema) -> tuple[Layout, pd.DataFrame]:
    """The layout that fits a schema best, and the first `SAMPLE_ROWS` cells of every column, by its position."""
    with open_source(source, source_name(source, schema.name)) as reader:
        frame, reading = reader.read(_EveryColumn(**vars(schema)))
    return reading.layout, frame.head(SAMPLE_ROWS).rename(columns=int)


class _EveryColumn(Schema):
    def header_score(self, layout: Layout) -> tuple[bool, int, int]:
        return Schema(**vars(self)).header_score(layout)

    def match(self, headers: Sequence[str]) -> dict[str, int]:
        return {str(position): position for position in range(len(headers))}

    def locate(self, headers: Sequence[str], source: str) -> dict[str, int]:
        return self.match(headers)


@contextmanager
def open_source(source: Source, name: str) -> Iterator[Reader]:
    """The reader for a source. While it is open, the libraries' errors become an `InputError` about `name`."""
    try:
        yield FrameReader(source, name) if isinstance(source, pd.DataFrame) else _file_reader(name)
    except UNREADABLE as error:
        raise InputError(f"{name} cannot be read: {error}. Is it whole, and named for its format?") from error


def _file_reader(name: str) -> Reader:
    location = Location.parse(name)
    if not location.is_file() and not location.is_folder():
        raise InputError(f"{name}: no such file. Check the path.")
    content = Content(location, name)
    if location.is_folder() or content.ending in (".parquet", ".pq"):
        return ParquetReader(location, name)
    if content.ending in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return WorkbookReader(content)
    return JsonReader(content) if content.ending in (".json", ".jsonl", ".ndjson") else DelimitedReader(content)
