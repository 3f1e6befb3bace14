"""A Parquet file, or a folder of parts."""

import re
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.parquet as pq

from greentilt.data.tables import limits
from greentilt.data.tables.cells import Cells, Layout, Reading
from greentilt.data.tables.content import empty
from greentilt.data.tables.frames import typed_cells
from greentilt.data.tables.schemas import Schema
from greentilt.store.locations import Location

TEXT_TYPES = pa.string(), pa.large_string(), pa.binary(), pa.large_binary()


class Parquet:
    """Part by part: Arrow would keep only the first part's columns, and read the folder `id=007` as 7."""

    def __init__(self, location: Location, name: str) -> None:
        self.location, self.name = location, name
        self.folders = {
            path: dict(re.findall("([^/=]+)=([^/]*)/", path.removeprefix(location.path)))
            for path in pyarrow.dataset.dataset(location.path, filesystem=location.filesystem).files
        }
        if not self.folders:
            raise empty(name)
        self.footers = {path: pq.read_metadata(path, filesystem=location.filesystem) for path in self.folders}
        self.rows = sum(footer.num_rows for footer in self.footers.values())
        groups = [footer.row_group(n) for footer in self.footers.values() for n in range(footer.num_row_groups)]
        limits.check_shape(name, rows=self.rows)
        limits.check_bytes(name, "Parquet", sum(group.total_byte_size for group in groups))

    def layouts(self) -> list[Layout]:
        names = ([*footer.schema.to_arrow_schema().names, *self.folders[path]] for path, footer in self.footers.items())
        return [Layout("Parquet", list(dict.fromkeys(header for part in names for header in part)))]

    def cells(self, schema: Schema) -> Cells:
        (layout,) = self.layouts()
        positions = schema.locate(layout.headers, self.name)
        wanted = list({layout.headers[at] for at in positions.values()})
        parts = [self._part(path, wanted) for path in self.folders]
        limits.check_bytes(self.name, "Parquet", sum(_spelt_out_bytes(column) for part in parts for column in part))
        table = pa.concat_tables(map(_spelt_out, parts), promote_options="permissive")
        frame = table.to_pandas(ignore_metadata=True, integer_object_nulls=True)
        columns = {column: frame[layout.headers[at]] for column, at in positions.items()}
        return typed_cells(columns, Reading(layout, positions, self.rows), self.name)

    def _part(self, path: str, wanted: list[str]) -> pa.Table:
        """Text stays as Parquet stores it, each value once, until its full size is known."""
        text = [field.name for field in self.footers[path].schema.to_arrow_schema() if field.type in TEXT_TYPES]
        with pq.ParquetFile(path, filesystem=self.location.filesystem, read_dictionary=text) as file:
            part = file.read(wanted)
        for key, value in self.folders[path].items():
            if key not in part.column_names:
                part = part.append_column(key, pa.repeat(unquote(value), len(part)))
        return part


def _spelt_out_bytes(column: pa.ChunkedArray) -> int:
    if not (pa.types.is_dictionary(column.type) and column.type.value_type in TEXT_TYPES):
        return column.nbytes
    return sum(pc.binary_length(chunk.dictionary).take(chunk.indices).sum().as_py() or 0 for chunk in column.chunks)


def _spelt_out(part: pa.Table) -> pa.Table:
    def values(column: pa.ChunkedArray) -> pa.ChunkedArray:
        if not pa.types.is_dictionary(column.type):
            return column
        kind = pa.large_string() if column.type.value_type in TEXT_TYPES else column.type.value_type
        return pa.chunked_array([chunk.dictionary.cast(kind).take(chunk.indices) for chunk in column.chunks], kind)

    return pa.table(list(map(values, part.columns)), part.column_names)
