"""From a file or a DataFrame to the cells of the columns that a schema asks for.

Each format has a `Reader`.
"""

import csv
import os
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import pandas as pd
import pyarrow as pa
import python_calamine

from greentilt.data.tables import limits
from greentilt.data.tables.cells import Cells, Layout
from greentilt.data.tables.content import Content, empty_file
from greentilt.data.tables.delimited import DelimitedReader
from greentilt.data.tables.folder import FolderReader
from greentilt.data.tables.frames import FrameReader
from greentilt.data.tables.json_rows import JsonReader
from greentilt.data.tables.parquet import ParquetReader
from greentilt.data.tables.parts import Part, parts_of
from greentilt.data.tables.row_filter import chosen_rows
from greentilt.data.tables.schema import Schema
from greentilt.data.tables.selection import EXTRA, Reader, Selection
from greentilt.data.tables.settings import ReadSettings
from greentilt.data.tables.text import byte_lengths, clean_text
from greentilt.data.tables.workbook import WorkbookReader
from greentilt.data.tables.xml_feed import XmlReader
from greentilt.errors import InputError
from greentilt.store.locations import Location

type Source = str | os.PathLike[str] | pd.DataFrame

READERS: dict[str, Callable[[Content], Reader]] = {  # by the name's ending; any other is delimited text
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), WorkbookReader),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), JsonReader),
    **dict.fromkeys((".xml", ".rss", ".atom"), XmlReader),
}
PARQUET_ENDINGS = ".parquet", ".pq"
UNREADABLE = OSError, UnicodeError, pa.ArrowException, python_calamine.CalamineError, csv.Error, zipfile.BadZipFile


def source_name(source: Source, role: str) -> str:
    """What messages call a source: its path, or "the ROLE DataFrame"."""
    return f"the {role} DataFrame" if isinstance(source, pd.DataFrame) else os.fspath(source)


def load_cells(
    source: Source,
    schema: Schema,
    settings: ReadSettings,
    indicators: Mapping[str, str] = {},
    extra: Sequence[str] = (),
) -> Cells:
    """The schema's columns in a source, without the rows that are blank in all of them or that `read.rows` omits.

    `settings` and `indicators` give the user's own headers, as in `Schema.customised`. The columns with the
    headers `extra` are read too, as in `Selection`.
    """
    name = source_name(source, schema.name)
    schema = schema.customised(settings, indicators)
    wanted_rows = settings.rows.get(schema.name, {})
    with open_source(source, name) as reader:
        frame, reading = reader.read(Selection(schema, [*extra, *wanted_rows]))
    blank = frame
    for column, values in frame.items():
        if values.dtype.kind == "O" and (too_long := byte_lengths(values) > limits.MAX_ROW_BYTES).any():
            raise limits.row_too_long(f"{name}, row {too_long.idxmax()}")
        if not str(column).startswith(EXTRA):
            blank = blank[blank[column].isna() if values.dtype.kind in "iufM" else clean_text(blank[column]) == ""]
    if len(blank) == len(frame):
        raise InputError(f"{name} has a header but no rows. Add at least one.")
    reading.skipped["blank row"] = reading.skipped.get("blank row", 0) + len(blank)
    cells = Cells(name, frame.drop(blank.index) if len(blank) else frame, reading, settings)
    return chosen_rows(cells, wanted_rows, schema.name)


def sample_columns(source: Source, schema: Schema) -> tuple[Layout, pd.DataFrame]:
    """The layout that fits a schema best, and the first cells of every column, by its position.

    Only the source's beginning is read: `limits.SAMPLE_ROWS` rows, or fewer where they are long.
    """
    with open_source(source, source_name(source, schema.name)) as reader:
        layout, frame = reader.sample(Selection(schema))
    return layout, frame.head(limits.SAMPLE_ROWS).rename(columns=int)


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
    if location.is_folder():
        return _folder_reader(parts_of(location, name), name)
    content = Content(location, name)
    return ParquetReader([Part(location, {})], name) if content.ending in PARQUET_ENDINGS else _reader_of(content)


def _reader_of(content: Content) -> Reader:
    return READERS.get(content.ending, DelimitedReader)(content)


def _folder_reader(parts: list[Part], name: str) -> Reader:
    if not parts:
        raise empty_file(name)
    first = parts[0].location
    with first.filesystem.open_input_file(first.path) as file:
        if file.read(4) == b"PAR1":  # Hive and Athena give their parts no ending
            return ParquetReader(parts, name)
    by_ending = {Content(part.location, name).ending: part.location.name for part in parts}
    if len({READERS.get(ending) for ending in by_ending}) > 1 or by_ending.keys() & PARQUET_ENDINGS:
        raise InputError(
            f"{name} holds files of several formats, or damaged ones: {', '.join(list(by_ending.values())[:5])}. "
            "Name one file, or keep only the parts of one table in the folder."
        )
    return FolderReader(parts, name, _reader_of)
