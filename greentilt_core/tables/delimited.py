"""Delimited text: finding the header and the delimiter, and noticing rows that quotes have swallowed."""

import csv
import io
import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from greentilt_core.errors import InputError
from greentilt_core.tables.cells import HEADER_WITHIN_ROWS, Cells
from greentilt_core.tables.schemas import Schema

HEADER_WITHIN_BYTES = 1 << 16
DELIMITERS = ",;\t|"
LONGEST_VALUE = 1 << 24


def _first_rows(data: bytes) -> Iterator[tuple[list[str], int, int, str]]:
    """Under each delimiter: a row's cells, its number, the byte at which it ends, and the delimiter."""
    lines = data[:HEADER_WITHIN_BYTES].splitlines(keepends=True)
    ends = list(itertools.accumulate(map(len, lines)))
    for delimiter in DELIMITERS:
        reader = csv.reader(
            (line.decode(errors="ignore") for line in lines), delimiter=delimiter, skipinitialspace=True
        )
        for number, cells in enumerate(itertools.islice(reader, HEADER_WITHIN_ROWS), 1):
            yield cells, number, ends[reader.line_num - 1], delimiter


def read_delimited(data: bytes, schema: Schema, name: str) -> Cells:
    """`data` is UTF-8."""
    headers, header_row, header_end, delimiter = max(_first_rows(data), key=lambda row: schema.fit(row[0]))
    located = schema.locate(headers, name)
    body = pa.py_buffer(data).slice(header_end)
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
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=LONGEST_VALUE),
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
    if data.count(b"\n", header_end) > rows - (not data.endswith(b"\n")):
        _refuse_stray_quotes(data[header_end:].decode(), delimiter, header_row, name)
    numbers = np.delete(np.arange(1, rows + 1), [row.number - 1 for row in blank_rows]) + header_row
    frame = table.rename_columns(list(located)).to_pandas().set_index(pd.Index(numbers))
    if f'{delimiter} "'.encode() in data:  # Arrow takes a quote after a space for text
        frame = frame.apply(lambda column: column.str.replace(r'^ +"(.*)" *$', r"\1", regex=True))
    # Exports that were joined end to end repeat their header.
    is_header = [frame[column].str.strip(" \ufeff") == headers[at].strip() for column, at in located.items()]
    return Cells(name, frame[~np.logical_and.reduce(is_header)], semicolons=delimiter == ";")


def _refuse_stray_quotes(body: str, delimiter: str, header_row: int, name: str) -> None:
    """Some value spans lines. If a stray quote made it so, it has swallowed the rows below."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_VALUE))
    row = header_row + 1
    try:
        for values in csv.reader(io.StringIO(body, newline=""), delimiter=delimiter, strict=True):
            # Commas are common in prose, so only tabs show that the lines within a value are rows.
            if delimiter == "\t" and any("\t" in value.partition("\n")[2] for value in values):
                raise csv.Error("a value holds other rows")
            row += 1
    except csv.Error as error:
        raise InputError(
            f"{name}, row {row}: a quote is not closed ({error}). "
            'Put the value in quotes and double the quotes inside it ("12"" pan").'
        ) from error
