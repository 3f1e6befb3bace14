"""What the readers of JSON and XML share: a stream of records, of which only the wanted fields stay in memory."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from greentilt.data.tables import limits, nesting
from greentilt.data.tables.cells import Layout, Reading, plain_column
from greentilt.data.tables.content import Content
from greentilt.data.tables.selection import Selection

type Batch = dict[int, dict[str, Any]]  # records by their row number


class RecordReader(ABC):
    """Reads records whose keys are the headers. A key may first appear in any row."""

    format: str

    def __init__(self, content: Content) -> None:
        self.content, self.name = content, content.name

    @abstractmethod
    def batches(self) -> Iterator[Batch]:
        """The records of each block of the content. A batch may be empty."""

    def layouts(self) -> list[Layout]:
        return [self._layout(headers) for headers in nesting.all_headers(_fields(self._first_records()))]

    def sample(self, selection: Selection) -> tuple[Layout, pd.DataFrame]:
        batch = self._first_records()
        view, _ = nesting.choose_view(_fields(batch), selection)
        limits.check_shape(self.name, columns=len(view.headers))
        frame, _ = self._cells(batch, view, {str(at): at for at in range(len(view.headers))}, 0, is_sample=True)
        return self._layout(view.headers), frame

    def read(self, selection: Selection) -> tuple[pd.DataFrame, Reading]:
        batches: Iterator[Batch] = filter(None, self.batches())
        first = next(batches, {})
        batches = itertools.chain([first], batches)
        view, is_complete = nesting.choose_view(fields := _fields(first), selection)
        if not (view.is_flat and is_complete):  # a nested field may first appear anywhere, so all are found first
            for batch in batches:
                fields |= {field: nested or fields.get(field, False) for field, nested in _fields(batch).items()}
                limits.check_shape(self.name, columns=len(fields))
            view, _ = nesting.choose_view(fields, selection)
            batches = filter(None, self.batches())
        return self._read_flat(batches, selection) if view.is_flat else self._read_nested(batches, view, selection)

    def _read_flat(self, batches: Iterator[Batch], selection: Selection) -> tuple[pd.DataFrame, Reading]:
        keys: list[str] = []
        parts = []
        for batch in batches:
            keys = list(dict.fromkeys(itertools.chain(keys, *batch.values())))
            limits.check_shape(self.name, rows=max(batch, default=0), columns=len(keys))
            part = pd.DataFrame(index=list(batch))
            for column, position in selection.match(keys).items():
                key = keys[position]
                part[key] = plain_column([record.get(key) for record in batch.values()], part.index, column, self.name)
            parts.append(part)
        positions = selection.locate(keys, self.name)
        by_key = pd.concat(parts)
        frame = pd.DataFrame({column: by_key[keys[position]] for column, position in positions.items()})
        return frame, Reading(self._layout(keys), positions, len(frame))

    def _read_nested(
        self, batches: Iterator[Batch], view: nesting.View, selection: Selection
    ) -> tuple[pd.DataFrame, Reading]:
        positions, parts, rows, empty = selection.locate(view.headers, self.name), [], 0, 0
        for batch in batches:
            part, without_rows = self._cells(batch, view, positions, rows)
            parts.append(part)
            rows, empty = rows + len(part), empty + without_rows
            limits.check_shape(self.name, rows)
        reading = Reading(self._layout(view.headers), positions, rows + empty, {nesting.EMPTY_LIST: empty})
        return pd.concat(parts), reading

    def _cells(
        self, batch: Batch, view: nesting.View, positions: Mapping[str, int], rows_before: int, is_sample: bool = False
    ) -> tuple[pd.DataFrame, int]:
        """A batch's cells, and the number of its records that give no row."""

        def values_of(field: nesting.Field) -> nesting.Values:
            return nesting.values_of_objects([record.get(field.path[0]) for record in batch.values()], field)

        columns, empty = view.columns(positions, values_of, None if is_sample else self.name)
        rows = pd.Index(list(batch))
        if view.leader:
            rows = pd.RangeIndex(max(map(len, columns.values()))) + rows_before + 1
        cells = {column: plain_column(values.tolist(), rows, column, self.name) for column, values in columns.items()}
        return pd.DataFrame(cells), empty

    def _first_records(self) -> Batch:
        records: Batch = {}
        for batch in self.batches():
            records |= batch
            if len(records) >= limits.SAMPLE_ROWS or (records and self.content.unpacked >= limits.SAMPLE_BYTES):
                break
        return dict(itertools.islice(records.items(), limits.SAMPLE_ROWS))

    def _layout(self, headers: list[str]) -> Layout:
        return Layout(self.format, headers, encoding=self.content.encoding)


def _fields(batch: Batch) -> nesting.Fields:
    return nesting.fields_of_objects(list(batch.values()))
