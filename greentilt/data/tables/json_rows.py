"""JSON Lines, or one array of objects."""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from greentilt.data.tables import limits
from greentilt.data.tables.content import Content
from greentilt.data.tables.records import Batch, RecordReader
from greentilt.errors import InputError

BEFORE_AN_ENTRY = re.compile(r"\s*[\[,]\s*")


class JsonReader(RecordReader):
    """Reads JSON Lines as a stream, and an array whole."""

    def __init__(self, content: Content) -> None:
        super().__init__(content)
        self.is_array = content.beginning("JSON Lines").lstrip().startswith(b"[")
        self.format = "JSON array" if self.is_array else "JSON Lines"

    def batches(self) -> Iterator[Batch]:
        blocks = self.content.text(self.format)
        if self.is_array:
            yield self._objects(dict(enumerate(self._parse(b"".join(blocks), 1), 1)))
            return
        first_row, rest = 1, b""
        for block in itertools.chain(blocks, [b"\n\n"]):  # the added lines push out the last one
            *lines, rest = (rest + block).splitlines(keepends=True)
            if max(len(rest), len(lines[0]) if lines else 0) > limits.MAX_ROW_BYTES:  # the others fit in a block
                raise limits.row_too_long(f"{self.name}, row {first_row}")
            numbered = ((row, line) for row, line in enumerate(lines, first_row) if not line.isspace())
            for batch in itertools.batched(numbered, limits.SAMPLE_ROWS, strict=False):
                yield self._objects({row: self._parse(line, row) for row, line in batch})
            first_row += len(lines)

    def _first_records(self) -> Batch:
        """Of an array, the entries that lie within its beginning. A faulty one is left for `batches` to name."""
        if not self.is_array:
            return super()._first_records()
        text = self.content.beginning(self.format, limits.SAMPLE_BYTES).decode(errors="ignore")
        entries: dict[int, Any] = {}
        decoder, end = json.JSONDecoder(), 0
        while len(entries) < limits.SAMPLE_ROWS and (gap := BEFORE_AN_ENTRY.match(text, end)):
            try:
                entries[len(entries) + 1], end = decoder.raw_decode(text, gap.end())
            except ValueError, RecursionError:
                break
        return self._objects(entries) or super()._first_records()

    def _objects(self, entries: dict[int, Any]) -> Batch:
        for row, entry in entries.items():
            if not isinstance(entry, dict):
                raise InputError(f"{self.name}, row {row}: {str(entry)[:80]!r} is not a JSON object.")
        return entries

    def _parse(self, text: bytes, row: int) -> Any:
        try:
            return json.loads(text.rstrip().decode())
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{self.name}, row {row + getattr(error, 'lineno', 1) - 1}: not valid JSON "
                f"({getattr(error, 'msg', error)}). Give one object a line, or one array of objects."
            ) from error
