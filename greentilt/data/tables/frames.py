"""DataFrames, whose columns have types."""

import numpy as np
import pandas as pd

from greentilt.data.tables import limits
from greentilt.data.tables.cells import Layout, Reading, plain_column
from greentilt.data.tables.schema import Schema


class FrameReader:
    """Reads a DataFrame. Named levels of its index count as columns."""

    def __init__(self, frame: pd.DataFrame, name: str) -> None:
        limits.check_shape(name, *frame.shape)
        has_named_index = any(level is not None and level not in frame for level in frame.index.names)
        self.frame, self.name = frame.reset_index(drop=not has_named_index, allow_duplicates=True), name

    def layouts(self) -> list[Layout]:
        return [Layout("DataFrame", list(map(str, self.frame)))]

    def read(self, schema: Schema) -> tuple[pd.DataFrame, Reading]:
        (layout,) = self.layouts()
        positions = schema.locate(layout.headers, self.name)
        columns = {column: self.frame.iloc[:, position] for column, position in positions.items()}
        limits.check_bytes(self.name, "DataFrame", sum(map(_expanded_bytes, columns.values())))
        return cell_frame(columns, self.name), Reading(layout, positions, len(self.frame))


def _expanded_bytes(values: pd.Series) -> int:
    """The size once each row has its own copy. Categories and Python strings may share one long value."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return int(values.value_counts(sort=False).to_numpy() @ [len(str(each)) for each in values.cat.categories])
    if values.dtype == object:
        return sum(len(cell) for cell in values.to_numpy() if isinstance(cell, str))
    return values.nbytes


def cell_frame(columns: dict[str, pd.Series], name: str) -> pd.DataFrame:
    """Typed columns of the source `name` as `Cells.frame` holds them, with rows numbered from 1."""
    converted = {column: _cell_column(values, column, name) for column, values in columns.items()}
    return pd.DataFrame(converted, copy=False)


def _cell_column(values: pd.Series, column: str, name: str) -> pd.Series:
    values = values.set_axis(pd.RangeIndex(1, len(values) + 1))
    if isinstance(values.dtype, pd.SparseDtype):
        values = values.sparse.to_dense()
    if values.dtype.kind in "iufM":  # numbers and times
        return values
    if isinstance(values.dtype, pd.CategoricalDtype) and values.cat.categories.dtype == "str":
        texts = values.cat.categories.array.take(values.cat.codes.to_numpy(np.intp), allow_fill=True)
        return pd.Series(texts, values.index)
    if isinstance(values.dtype, pd.StringDtype) or values.dtype.kind == "U":
        return values.astype("str")
    return plain_column(values.astype(object).tolist(), values.index, column, name)
