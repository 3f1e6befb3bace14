"""DataFrames, whose columns have types."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from greentilt.data.tables import limits, nesting
from greentilt.data.tables.cells import Layout, Reading, plain_column
from greentilt.data.tables.selection import Selection

RECORDS_LOOKED_AT = 100  # to see whether a frame is nested


class FrameReader:
    """Reads a DataFrame. Named levels of its index count as columns."""

    def __init__(self, frame: pd.DataFrame, name: str) -> None:
        limits.check_shape(name, *frame.shape)
        has_named_index = any(level is not None and level not in frame for level in frame.index.names)
        self.frame, self.name = frame.reset_index(drop=not has_named_index, allow_duplicates=True), name

    def layouts(self) -> list[Layout]:
        fields = self._fields(RECORDS_LOOKED_AT)
        spellings = nesting.all_headers(fields) if any(fields.values()) else [list(map(str, self.frame))]
        return [Layout("DataFrame", headers) for headers in spellings]

    def sample(self, selection: Selection) -> tuple[Layout, pd.DataFrame]:
        rows = sample_rows(lambda rows: sum(_expanded_bytes(values) for _, values in self.frame.head(rows).items()))
        head = FrameReader(self.frame.head(rows), self.name)
        view = head._view(selection)
        columns, _ = head._columns(view, {str(at): at for at in range(len(view.headers))}, None)
        return Layout("DataFrame", view.headers), cell_frame(columns, self.name)

    def read(self, selection: Selection) -> tuple[pd.DataFrame, Reading]:
        view = self._view(selection)
        positions = selection.locate(view.headers, self.name)
        columns, empty = self._columns(view, positions, self.name)
        limits.check_bytes(self.name, "DataFrame", sum(map(_expanded_bytes, columns.values())))
        frame, skipped = cell_frame(columns, self.name), {nesting.EMPTY_LIST: empty} if empty else {}
        return frame, Reading(Layout("DataFrame", view.headers), positions, len(frame) + empty, skipped)

    def _view(self, selection: Selection) -> nesting.View:
        view, is_complete = nesting.choose_view(fields := self._fields(RECORDS_LOOKED_AT), selection)
        if any(fields.values()) and not (view.is_flat and is_complete):
            view, _ = nesting.choose_view(self._fields(len(self.frame)), selection)
        headers = list(map(str, self.frame))  # unlike the keys of a record, they may repeat
        return nesting.View(headers, [nesting.Field((header,)) for header in headers]) if view.is_flat else view

    def _fields(self, rows: int) -> nesting.Fields:
        fields: nesting.Fields = {}
        for header, values in self.frame.head(rows).items():
            may_nest = values.dtype == object or isinstance(values.dtype, pd.ArrowDtype)
            cells = values.tolist() if may_nest else []
            fields |= nesting.fields_of_objects([{header: cell} for cell in cells or [None]])
        return fields

    def _columns(
        self, view: nesting.View, positions: dict[str, int], source: str | None
    ) -> tuple[dict[str, pd.Series], int]:
        if view.is_flat:
            return {column: self.frame.iloc[:, position] for column, position in positions.items()}, 0

        def values_of(field: nesting.Field) -> nesting.Values:
            values = self.frame.iloc[:, list(map(str, self.frame)).index(field.path[0])]
            is_nested = len(field.path) > 1 or field.rows
            return nesting.values_of_objects(values.tolist(), field) if is_nested else (values, None)

        return view.columns(positions, values_of, source)


def sample_rows(size_of: Callable[[int], int]) -> int:
    """How many rows a sample may have, given the bytes that a number of first rows take."""
    rows = limits.SAMPLE_ROWS
    while rows > 1 and size_of(rows) > 4 * limits.SAMPLE_BYTES:
        rows //= 2
    return rows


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
