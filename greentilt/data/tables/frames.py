"""DataFrames, whose columns have types."""

import numpy as np
import pandas as pd

from greentilt.data.tables import limits
from greentilt.data.tables.cells import Cells, Layout, Reading, plain_column
from greentilt.data.tables.schemas import Schema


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
        limits.check_bytes(self.name, "DataFrame", sum(map(_bytes_as_text, columns.values())))
        return typed_cells(columns, Reading(layout, positions, len(self.frame)), self.name)


def _bytes_as_text(values: pd.Series) -> int:
    """Categories and Python strings may share one long value between all rows."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return int(values.value_counts(sort=False).to_numpy() @ [len(str(each)) for each in values.cat.categories])
    return (
        sum(len(cell) for cell in values.to_numpy() if isinstance(cell, str))
        if values.dtype == object
        else values.nbytes
    )


def typed_cells(columns: dict[str, pd.Series], reading: Reading, name: str) -> Cells:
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
