"""JSON Lines, or one array of objects. Of JSON Lines, only the wanted fields stay in memory."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from greentilt.data.tables import limits
from greentilt.data.tables.cells import Layout, Reading, plain_column
from greentilt.data.tables.content import Content
from greentilt.data.tables.schema import Schema
from greentilt.errors import InputError


class JsonReader:
    """Reads records whose keys are the headers. A key may first appear in any row."""

    def __init__(self, content: Content) -> None:
        self.content, self.name = content, content.name
        self.is_array = content.beginning("JSON Lines").lstrip().startswith(b"[")
        self.format = "JSON array" if self.is_array else "JSON Lines"

    def layouts(self) -> list[Layout]:
        first_batch = next(filter(None, self._batches()), {})
        return [Layout(self.format, self._with_keys([], first_batch))]

    def read(self, schema: Schema) -> tuple[pd.DataFrame, Reading]:
        keys: list[str] = []
        parts = []
        for batch in filter(None, self._batches()):
            keys = self._with_keys(keys, batch)
            limits.check_shape(self.name, rows=max(batch), columns=len(keys))
            part = pd.DataFrame(index=list(batch))
            for column, position in schema.match(keys).items():
                key = keys[position]
                part[key] = plain_column([record.get(key) for record in batch.values()], part.index, column, self.name)
            parts.append(part)
        positions = schema.locate(keys, self.name)
        by_key = pd.concat(parts)
        frame = pd.DataFrame({column: by_key[keys[position]] for column, position in positions.items()})
        return frame, Reading(Layout(self.format, keys, encoding=self.content.encoding), positions, len(frame))

    def _with_keys(self, keys: list[str], batch: dict[int, Any]) -> list[str]:
        """`keys`, followed by the new ones in a batch."""
        for row, record in batch.items():
            if not isinstance(record, dict):
                raise InputError(f"{self.name}, row {row}: {str(record)[:80]!r} is not a JSON object.")
        return list(dict.fromkeys(itertools.chain(keys, *batch.values())))

    def _batches(self) -> Iterator[dict[int, Any]]:
        """The records of each block, by row number. A batch may be empty."""
        blocks = self.content.text(self.format)
        if self.is_array:
            yield dict(enumerate(self._parse(b"".join(blocks), 1), 1))
            return
        first_row, rest = 1, b""
        for block in itertools.chain(blocks, [b"\n\n"]):  # the added lines push out the last one
            *lines, rest = (rest + block).splitlines(keepends=True)
            if max(len(rest), len(lines[0]) if lines else 0) > limits.MAX_ROW_BYTES:  # the others fit in a block
                raise limits.row_too_long(f"{self.name}, row {first_row}")
            yield {row: self._parse(line, row) for row, line in enumerate(lines, first_row) if not line.isspace()}
            first_row += len(lines)

    def _parse(self, text: bytes, row: int) -> Any:
        try:
            return json.loads(text.rstrip().decode())
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{self.name}, row {row + getattr(error, 'lineno', 1) - 1}: not valid JSON "
                f"({getattr(error, 'msg', error)}). Give one object a line, or one array of objects."
            ) from error
