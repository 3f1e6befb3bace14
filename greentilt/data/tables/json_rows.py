"""JSON Lines, or one array of objects. Of JSON Lines, only the wanted fields stay in memory."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from greentilt.data.tables import limits
from greentilt.data.tables.cells import Cells, Layout, Reading, plain_column
from greentilt.data.tables.content import Content
from greentilt.data.tables.schemas import Schema
from greentilt.errors import InputError

Batch = dict[int, Any]  # by row number


class JsonRows:
    def __init__(self, content: Content) -> None:
        self.content, self.name = content, content.name
        self.is_array = content.opening("JSON Lines").lstrip()[:1] == b"["
        self.format = "JSON array" if self.is_array else "JSON Lines"

    def layouts(self) -> list[Layout]:
        return [self._layout(self._keys(next(filter(None, self._batches()), {})))]

    def cells(self, schema: Schema) -> Cells:
        keys: list[str] = []
        parts = []
        for batch in filter(None, self._batches()):
            keys = list(dict.fromkeys(keys + self._keys(batch)))
            limits.check_shape(self.name, max(batch), len(keys))
            rows = pd.Index(list(batch))
            columns = {
                keys[at]: plain_column([record.get(keys[at]) for record in batch.values()], rows, column, self.name)
                for column, at in schema.match(keys).items()
            }
            parts.append(pd.DataFrame(columns, rows))
        positions = schema.locate(keys, self.name)
        whole = pd.concat(parts)
        frame = pd.DataFrame({column: whole[keys[at]] for column, at in positions.items()})
        return Cells(self.name, frame, Reading(self._layout(keys), positions, len(frame)))

    def _layout(self, keys: list[str]) -> Layout:
        return Layout(self.format, keys, encoding=self.content.encoding)

    def _keys(self, batch: Batch) -> list[str]:
        for row, record in batch.items():
            if not isinstance(record, dict):
                raise InputError(f"{self.name}, row {row}: {str(record)[:80]!r} is not a JSON object.")
        return list(dict.fromkeys(itertools.chain.from_iterable(batch.values())))

    def _batches(self) -> Iterator[Batch]:
        blocks = self.content.text(self.format)
        if self.is_array:
            yield dict(enumerate(self._parsed(b"".join(blocks), 1), 1))
            return
        first, rest = 1, b""
        for block in itertools.chain(blocks, [b"\n\n"]):
            *lines, rest = (rest + block).splitlines(keepends=True)
            if max(len(rest), len(lines[0]) if lines else 0) > limits.LONGEST_ROW:  # the others fit in a block
                raise limits.too_long(f"{self.name}, row {first}")
            yield {row: self._parsed(line, row) for row, line in enumerate(lines, first) if not line.isspace()}
            first += len(lines)

    def _parsed(self, text: bytes, row: int) -> Any:
        try:
            return json.loads(text.rstrip().decode())
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{self.name}, row {row + getattr(error, 'lineno', 1) - 1}: not valid JSON "
                f"({getattr(error, 'msg', error)}). Give one object a line, or one array of objects."
            ) from error
