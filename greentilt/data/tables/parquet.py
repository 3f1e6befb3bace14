"""A Parquet file, or a folder of parts."""

from collections.abc import Iterable, Sequence
from functools import partial

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from greentilt.data.tables import limits, nesting
from greentilt.data.tables.cells import Layout, Reading
from greentilt.data.tables.frames import cell_frame, sample_rows
from greentilt.data.tables.parts import Part
from greentilt.data.tables.selection import Selection

TEXT_TYPES = pa.string(), pa.large_string(), pa.binary(), pa.large_binary()


class ParquetReader:
    """Reads each part by itself.

    Arrow's dataset reader would keep only the first part's columns, and would read the folder `id=007` as 7.
    """

    def __init__(self, parts: Sequence[Part], name: str) -> None:
        self.name = name
        self.parts = [
            (part, pq.read_metadata(part.location.path, filesystem=part.location.filesystem)) for part in parts
        ]
        limits.check_shape(name, sum(footer.num_rows for _, footer in self.parts))
        groups = (footer.row_group(n) for _, footer in self.parts for n in range(footer.num_row_groups))
        limits.check_bytes(name, "Parquet", sum(group.total_byte_size for group in groups))
        self.fields: nesting.Fields = {}
        for part, footer in self.parts:
            self.fields |= nesting.fields_of_types(footer.schema.to_arrow_schema())
            self.fields |= {nesting.Field((key,)): False for key in part.partitions}

    def layouts(self) -> list[Layout]:
        return [Layout("Parquet", headers) for headers in nesting.all_headers(self.fields)]

    def sample(self, selection: Selection) -> tuple[Layout, pd.DataFrame]:
        view, _ = nesting.choose_view(self.fields, selection)
        limits.check_shape(self.name, columns=len(view.headers))
        names, wanted, tables = list({field.path[0] for field in view.fields}), limits.SAMPLE_ROWS, []
        for part, footer in self.parts:
            table = _read_part(part, footer, names, wanted)
            rows = sample_rows(partial(_bytes_of_head, table))
            tables.append(table.slice(0, rows))
            wanted -= len(table)
            if not wanted or sum(_bytes_of_head(each, len(each)) for each in tables) > limits.SAMPLE_BYTES:
                break
        table = _joined(tables)
        for name in set(names) - set(table.column_names):  # only later parts have it
            table = table.append_column(name, pa.nulls(len(table)))
        positions = {str(at): at for at in range(len(view.headers))}
        columns, _ = view.columns(positions, partial(nesting.values_of_arrow, table), None)
        return Layout("Parquet", view.headers), cell_frame(columns, self.name)

    def read(self, selection: Selection) -> tuple[pd.DataFrame, Reading]:
        view, _ = nesting.choose_view(self.fields, selection)
        positions = selection.locate(view.headers, self.name)
        names = list({view.fields[position].path[0] for position in positions.values()})
        tables = [_read_part(part, footer, names) for part, footer in self.parts]
        limits.check_bytes(self.name, "Parquet", sum(_expanded_bytes(column) for table in tables for column in table))
        columns, empty = view.columns(positions, partial(nesting.values_of_arrow, _joined(tables)), self.name)
        frame, skipped = cell_frame(columns, self.name), {nesting.EMPTY_LIST: empty} if empty else {}
        limits.check_shape(self.name, len(frame))
        return frame, Reading(Layout("Parquet", view.headers), positions, len(frame) + empty, skipped)


def _read_part(part: Part, footer: pq.FileMetaData, names: list[str], rows: int | None = None) -> pa.Table:
    """The columns `names`, in all rows or the first ones.

    Text stays dictionary-encoded, so that its full size can be checked before it fills the memory.
    """
    text_columns = [field.name for field in footer.schema.to_arrow_schema() if field.type in TEXT_TYPES]
    streaming = {} if rows is None else {"pre_buffer": False, "buffer_size": limits.MIB}
    location = part.location
    with pq.ParquetFile(
        location.path, filesystem=location.filesystem, read_dictionary=text_columns, **streaming
    ) as file:
        if rows is None or not footer.num_rows:
            table = file.read(names)
        else:
            table = pa.table(next(file.iter_batches(rows, columns=names)))
    for key, value in part.partitions.items():
        if key not in table.column_names:
            table = table.append_column(key, pa.repeat(pa.scalar(value, pa.string()), len(table)))
    return table


def _joined(tables: Iterable[pa.Table]) -> pa.Table:
    expanded = (pa.table(list(map(_expanded, table.columns)), table.column_names) for table in tables)
    return pa.concat_tables(expanded, promote_options="permissive")


def _bytes_of_head(table: pa.Table, rows: int) -> int:
    return sum(map(_expanded_bytes, table.slice(0, rows)))


def _expanded_bytes(column: pa.ChunkedArray) -> int:
    if not (pa.types.is_dictionary(column.type) and column.type.value_type in TEXT_TYPES):
        return column.nbytes
    return sum(pc.binary_length(chunk.dictionary).take(chunk.indices).sum().as_py() or 0 for chunk in column.chunks)


def _expanded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column without dictionary encoding."""
    if not pa.types.is_dictionary(column.type):
        return column
    kind = pa.large_string() if column.type.value_type in TEXT_TYPES else column.type.value_type
    return pa.chunked_array([chunk.dictionary.cast(kind).take(chunk.indices) for chunk in column.chunks], kind)
