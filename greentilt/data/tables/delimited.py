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
from greentilt.data.tables.selection import Selection
from greentilt.data.tables.text import clean_text
from greentilt.errors import InputError

FORMAT = "delimited text"
DELIMITERS = ",", ";", "\t", "||", "|", "::"  # of two that fit equally well, the earlier one wins
STAND_IN = "\x1f"  # for a delimiter of two characters, since the parsers take only one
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

    def sample(self, selection: Selection) -> tuple[Layout, pd.DataFrame]:
        layout, header_end = self._header(selection)
        limits.check_shape(self.name, columns=len(layout.headers))
        data = self.content.beginning(FORMAT, limits.SAMPLE_BYTES)
        is_whole = len(data) < limits.SAMPLE_BYTES
        data = data[: _end_of_table(data)]
        data = data[: header_end + _sample_size(data[header_end:], str(layout.separator), is_whole)]
        positions = {str(position): position for position in range(len(layout.headers))}
        frame, reading = self._cells(data, data.count(b"\n"), layout, header_end, positions)
        return reading.layout, frame

    def read(self, selection: Selection) -> tuple[pd.DataFrame, Reading]:
        layout, header_end = self._header(selection)
        positions = selection.locate(layout.headers, self.name)
        if header_end == limits.MAX_HEADER_BYTES:
            raise InputError(f"{self.name}: the header runs past {header_end >> 10} KiB. Keep fewer columns.")
        return self._cells(*self._whole_text(), layout, header_end, positions)

    def _header(self, selection: Selection) -> tuple[Layout, int]:
        return max(self._first_rows(), key=lambda row: selection.header_score(row[0]))

    def _cells(
        self, data: bytes | bytearray, line_feeds: int, layout: Layout, header_end: int, positions: dict[str, int]
    ) -> tuple[pd.DataFrame, Reading]:
        """The columns at `positions` in the text `data`, which has so many line feeds."""
        separator, body = str(layout.separator), pa.py_buffer(data).slice(header_end)
        if len(separator) > 1:
            body = pa.py_buffer(data[header_end:].replace(separator.encode(), STAND_IN.encode()))
        frame, rows = _parse(body, layout, positions, self.name)
        if len(separator) > 1:  # within quotes it is text
            frame = frame.apply(lambda column: column.str.replace(STAND_IN, separator))
        limits.check_shape(self.name, rows)
        rows_with_line_feed = rows if data.endswith(b"\n") else rows - 1
        if line_feeds - data.count(b"\n", 0, header_end) > rows_with_line_feed:
            _refuse_stray_quotes(body, _one_character(separator), layout.header_row or 0, self.name)
        if b'"' in data and f'{separator} "'.encode() in data:  # Arrow takes a quote after a space for text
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
            if len(delimiter) > 1 and delimiter.encode() not in self.beginning:
                continue
            single = _one_character(delimiter)
            reader = csv.reader(
                (text.replace(delimiter, single) for text in texts), delimiter=single, skipinitialspace=True
            )
            rows = [(cells, ends[reader.line_num - 1]) for cells in itertools.islice(reader, limits.HEADER_WITHIN_ROWS)]
            for number, (cells, end) in enumerate(rows, 1):
                below = [len(others) for others, _ in rows[number:] if others]
                # `a||b` may also be three columns, of which one has no name. The rows below it tell.
                fits = delimiter != "||" or set(below[:-1] or below) <= {len(cells)}
                if len(delimiter) == 1 or (len(cells) > 1 and fits):
                    yield Layout(FORMAT, cells, number, delimiter), end

    def _whole_text(self) -> tuple[bytearray, int]:
        """The text, and its number of line feeds."""
        data, line_feeds = bytearray(), 0
        for block in self.content.text(FORMAT):
            data += block
            line_feeds += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            limits.check_shape(self.name, rows=line_feeds - limits.HEADER_WITHIN_ROWS)
        end = _end_of_table(data)
        line_feeds -= data.count(b"\n", end)
        del data[end:]
        return data, line_feeds


def _one_character(delimiter: str) -> str:
    return delimiter if len(delimiter) == 1 else STAND_IN


def _end_of_table(data: bytes | bytearray) -> int:
    return data.rindex(CODE_FENCE) + 1 if data[-16:].rstrip().endswith(CODE_FENCE) else len(data)


def _sample_size(body: bytes, delimiter: str, is_whole: bool) -> int:
    """The bytes of the first rows. Unless the text `is_whole`, its last row may be cut short, and is left out."""
    single, size = _one_character(delimiter), 0

    def lines() -> Iterator[str]:
        nonlocal size
        for line in io.TextIOWrapper(io.BytesIO(body), "latin-1", newline=""):  # a character for each byte
            size += len(line)
            yield line.replace(delimiter, single)

    ends = [0, *(size for _ in itertools.islice(csv.reader(lines(), delimiter=single), limits.SAMPLE_ROWS))]
    return ends[-2] if 0 < ends[-1] == len(body) and not is_whole else ends[-1]


def _parse(body: pa.Buffer, layout: Layout, positions: dict[str, int], name: str) -> tuple[pd.DataFrame, int]:
    """The wanted columns as text, and the number of rows. That includes blank rows, even those that are left out.

    Arrow runs on one thread, because only then does it give the number of a row with too few or too many fields.
    """
    headers, delimiter, header_row = layout.headers, _one_character(str(layout.separator)), layout.header_row or 0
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
            f"{ragged[0].text[:80].replace(delimiter, str(layout.separator))!r}, but the header has {len(headers)}: "
            f"{', '.join(headers)[:1000]}. "
            f"Put quotes around values that hold {layout.separator!r}, and fill short rows."
        ) from error
    table = table if body.size else table.slice(0, 0)
    blank_rows = blank_rows if body.size else []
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
