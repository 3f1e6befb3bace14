"""A Parquet file, or a folder of parts."""

import re
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.parquet as pq

from greentilt.data.tables import limits
from greentilt.data.tables.cells import Layout, Reading
from greentilt.data.tables.content import empty_file
from greentilt.data.tables.frames import cell_frame
from greentilt.data.tables.schema import Schema
from greentilt.store.locations import Location

TEXT_TYPES = pa.string(), pa.large_string(), pa.binary(), pa.large_binary()


class ParquetReader:
    """Reads each part by itself.

    Arrow's dataset reader would keep only the first part's columns, and would read the folder `id=007` as 7.
    """

    def __init__(self, location: Location, name: str) -> None:
        self.location, self.name = location, name
        paths = pyarrow.dataset.dataset(location.path, filesystem=location.filesystem).files
        if not paths:
            raise empty_file(name)
        footers = {path: pq.read_metadata(path, filesystem=location.filesystem) for path in paths}
        limits.check_shape(name, sum(footer.num_rows for footer in footers.values()))
        groups = (footer.row_group(n) for footer in footers.values() for n in range(footer.num_row_groups))
        limits.check_bytes(name, "Parquet", sum(group.total_byte_size for group in groups))
        self.fields = {path: footer.schema.to_arrow_schema() for path, footer in footers.items()}

    def layouts(self) -> list[Layout]:
        headers = []
        for path, fields in self.fields.items():
            headers += [*fields.names, *self._partition_values(path)]
        return [Layout("Parquet", list(dict.fromkeys(headers)))]

    def read(self, schema: Schema) -> tuple[pd.DataFrame, Reading]:
        (layout,) = self.layouts()
        positions = schema.locate(layout.headers, self.name)
        headers = {column: layout.headers[position] for column, position in positions.items()}
        parts = [self._read_part(path, list(set(headers.values()))) for path in self.fields]
        limits.check_bytes(self.name, "Parquet", sum(_expanded_bytes(column) for part in parts for column in part))
        expanded = (pa.table(list(map(_expanded, part.columns)), part.column_names) for part in parts)
        table = pa.concat_tables(expanded, promote_options="permissive")
        frame = table.to_pandas(ignore_metadata=True, integer_object_nulls=True)
        columns = {column: frame[header] for column, header in headers.items()}
        return cell_frame(columns, self.name), Reading(layout, positions, len(frame))

    def _partition_values(self, path: str) -> dict[str, str]:
        """The columns that a part's folders give it, as in `year=2026/part-0.parquet`."""
        return dict(re.findall("([^/=]+)=([^/]*)/", path.removeprefix(self.location.path)))

    def _read_part(self, path: str, headers: list[str]) -> pa.Table:
        """Text stays dictionary-encoded, so that its full size can be checked before it fills the memory."""
        text_columns = [field.name for field in self.fields[path] if field.type in TEXT_TYPES]
        with pq.ParquetFile(path, filesystem=self.location.filesystem, read_dictionary=text_columns) as file:
            part = file.read(headers)
        for key, value in self._partition_values(path).items():
            if key not in part.column_names:
                part = part.append_column(key, pa.repeat(unquote(value), len(part)))
        return part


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
