"""Delimited text: finding the header and the delimiter, and noticing rows that quotes have swallowed."""

import csv
import io
import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from greentilt.data.tables import limits
from greentilt.data.tables.cells import Layout, Reading
from greentilt.data.tables.content import Content
from greentilt.data.tables.schema import Schema
from greentilt.data.tables.text import clean_text
from greentilt.errors import InputError

FORMAT = "delimited text"
DELIMITERS = ",;\t|"
CODE_FENCE = b"\n```"  # ends a table that was copied from a chat


class DelimitedReader:
    """Reads CSV and its relatives, with any of `DELIMITERS`."""

    def __init__(self, content: Content) -> None:
        self.content, self.name = content, content.name
        self.beginning = content.beginning(FORMAT)
        if b"\0" in self.beginning[:64].splitlines()[0]:
            raise InputError(
                f"{self.name} is not text. Unpack it if it is an archive, end its name in .xlsx or .parquet if it "
                "is one of those, or save it as CSV in UTF-8."
            )
        csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_ROW_BYTES))

    def layouts(self) -> list[Layout]:
        return [layout for layout, _ in self._first_rows()]

    def read(self, schema: Schema) -> tuple[pd.DataFrame, Reading]:
        layout, header_end = max(self._first_rows(), key=lambda row: schema.header_score(row[0]))
        positions = schema.locate(layout.headers, self.name)
        if header_end == limits.MAX_HEADER_BYTES:
            raise InputError(f"{self.name}: the header runs past {header_end >> 10} KiB. Keep fewer columns.")
        data, line_feeds = self._whole_text()
        body = pa.py_buffer(data).slice(header_end)
        frame, rows = _parse(body, layout, positions, self.name)
        limits.check_shape(self.name, rows)
        rows_with_line_feed = rows if data.endswith(b"\n") else rows - 1
        if line_feeds - data.count(b"\n", 0, header_end) > rows_with_line_feed:
            _refuse_stray_quotes(body, str(layout.separator), layout.header_row or 0, self.name)
        if b'"' in data and f'{layout.separator} "'.encode() in data:  # Arrow takes a quote after a space for text
            frame = frame.apply(lambda column: column.str.replace(r'^ +"(.*)" *$', r"\1", regex=True))
        repeats = frame  # exports that were joined end to end repeat their header
        for column, position in positions.items():
            repeats = repeats[clean_text(repeats[column]) == layout.headers[position].strip()]
        skipped = {"blank row": rows - len(frame), "repeated header": len(repeats)}
        reading = Reading(replace(layout, encoding=self.content.encoding), positions, rows, skipped)
        return frame.drop(repeats.index) if len(repeats) else frame, reading

    def _first_rows(self) -> Iterator[tuple[Layout, int]]:
        """Each of the first rows under each delimiter, and the byte at which it ends."""
        lines = self.beginning.splitlines(keepends=True)
        ends = list(itertools.accumulate(map(len, lines)))
        texts = [line.decode(errors="ignore") for line in lines]
        for delimiter in DELIMITERS:
            reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True)
            for number, cells in enumerate(itertools.islice(reader, limits.HEADER_WITHIN_ROWS), 1):
                yield Layout(FORMAT, cells, number, delimiter), ends[reader.line_num - 1]

    def _whole_text(self) -> tuple[bytearray, int]:
        """The text, and its number of line feeds."""
        data, line_feeds = bytearray(), 0
        for block in self.content.text(FORMAT):
            data += block
            line_feeds += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            limits.check_shape(self.name, rows=line_feeds - limits.HEADER_WITHIN_ROWS)
        if data[-16:].rstrip().endswith(CODE_FENCE):
            end = data.rindex(CODE_FENCE)
            line_feeds -= data.count(b"\n", end + 1)
            del data[end + 1 :]
        return data, line_feeds


def _parse(body: pa.Buffer, layout: Layout, positions: dict[str, int], name: str) -> tuple[pd.DataFrame, int]:
    """The wanted columns as text, and the number of rows. That includes blank rows, even those that are left out.

    Arrow runs on one thread, because only then does it give the number of a row with too few or too many fields.
    """
    headers, delimiter, header_row = layout.headers, layout.separator, layout.header_row or 0
    blank_rows: list[int] = []
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f" \t{delimiter}"):
            ragged.append(row)
            return "error"
        blank_rows.append(row.number - 1)
        return "skip"

    names = [str(position) for position in range(len(headers))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body if body.size else b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=limits.MAX_ROW_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=on_ragged
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.large_string()),
                include_columns=[names[position] for position in positions.values()],
            ),
        )
    except pa.ArrowInvalid as error:
        if "straddl" in str(error):  # Arrow's word for a row that fits no block
            raise limits.row_too_long(name) from error
        if not ragged:
            raise
        raise InputError(
            f"{name}, row {header_row + ragged[0].number}: {ragged[0].actual_columns} fields in "
            f"{ragged[0].text[:80]!r}, but the header has {len(headers)}: {', '.join(headers)[:1000]}. "
            f"Put quotes around values that hold {delimiter!r}, and fill short rows."
        ) from error
    rows = len(table) + len(blank_rows)
    numbers = pd.RangeIndex(header_row + 1, header_row + rows + 1).delete(blank_rows)
    return table.rename_columns(list(positions)).to_pandas().set_axis(numbers), rows


def _refuse_stray_quotes(body: pa.Buffer, delimiter: str, header_row: int, name: str) -> None:
    """Check a table in which a value spans several lines, since an unclosed quote may have swallowed other rows.

    Commas are common in prose, so only tabs show that the lines within a value are really rows.
    """
    row = header_row + 1
    lines = io.TextIOWrapper(pa.BufferReader(body), "utf-8", newline="")
    try:
        for values in csv.reader(lines, delimiter=delimiter, strict=True):
            if delimiter == "\t" and any("\t" in value.partition("\n")[2] for value in values):
                raise csv.Error("a value holds other rows")
            row += 1
    except csv.Error as error:
        raise InputError(
            f"{name}, row {row}: a quote is not closed ({error}). "
            'Put the value in quotes and double the quotes inside it ("12"" pan").'
        ) from error
