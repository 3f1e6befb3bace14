"""Tables whose columns have types: DataFrames and Parquet."""

import re
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq

from greentilt_core.storage import Location
from greentilt_core.tables import limits
from greentilt_core.tables.cells import Cells, Layout, Reading, plain_column
from greentilt_core.tables.content import empty
from greentilt_core.tables.schemas import Schema


class Frame:
    def __init__(self, frame: pd.DataFrame, name: str) -> None:
        limits.check_shape(name, *frame.shape)
        indexed = any(level is not None and level not in frame.columns for level in frame.index.names)
        self.frame, self.name = frame.reset_index(drop=not indexed, allow_duplicates=True), name

    def layouts(self) -> list[Layout]:
        return [Layout("DataFrame", [str(header) for header in self.frame.columns])]

    def cells(self, schema: Schema) -> Cells:
        (layout,) = self.layouts()
        positions = schema.locate(layout.headers, self.name)
        columns = {column: self.frame.iloc[:, at] for column, at in positions.items()}
        limits.check_bytes(self.name, "DataFrame", sum(values.nbytes for values in columns.values()))
        return _cells(columns, Reading(layout, positions, len(self.frame)), self.name)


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
        table = pa.concat_tables([self._part(path, wanted) for path in self.folders], promote_options="permissive")
        frame = table.to_pandas(ignore_metadata=True, integer_object_nulls=True)
        columns = {column: frame[layout.headers[at]] for column, at in positions.items()}
        return _cells(columns, Reading(layout, positions, self.rows), self.name)

    def _part(self, path: str, wanted: list[str]) -> pa.Table:
        with pq.ParquetFile(path, filesystem=self.location.filesystem) as file:
            part = file.read(wanted)
        for key, value in self.folders[path].items():
            if key not in part.column_names:
                part = part.append_column(key, pa.repeat(unquote(value), len(part)))
        return part


def _cells(columns: dict[str, pd.Series], reading: Reading, name: str) -> Cells:
    rows = pd.RangeIndex(1, reading.rows + 1)
    frame = {column: _ready(values.set_axis(rows), column, name) for column, values in columns.items()}
    return Cells(name, pd.DataFrame(frame, copy=False), reading)


def _ready(values: pd.Series, column: str, name: str) -> pd.Series:
    if isinstance(values.dtype, pd.SparseDtype):
        values = values.sparse.to_dense()
    if values.dtype.kind in "iufM":
        return values
    if isinstance(values.dtype, pd.CategoricalDtype) and values.cat.categories.dtype == "str":
        return pd.Series(
            values.cat.categories.array.take(values.cat.codes.to_numpy(np.intp), allow_fill=True), values.index
        )
    if isinstance(values.dtype, pd.StringDtype) or values.dtype.kind == "U":
        return values.astype("str")
    return plain_column(values.astype(object).tolist(), values.index, column, name)
