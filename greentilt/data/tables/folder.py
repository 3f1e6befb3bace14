"""A folder of parts in a text format."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import pandas as pd

from greentilt.data.tables import limits
from greentilt.data.tables.cells import Layout, Reading
from greentilt.data.tables.content import Content, EmptyFileError, empty_file
from greentilt.data.tables.parts import Part
from greentilt.data.tables.selection import Reader, Selection
from greentilt.errors import InputError


class FolderReader:
    """Reads each part by itself. Rows are numbered through all parts."""

    def __init__(self, parts: Sequence[Part], name: str, reader_of: Callable[[Content], Reader]) -> None:
        self.parts, self.name, self.reader_of = parts, name, reader_of
        self.partitions = list(dict.fromkeys(key for part in parts for key in part.partitions))

    def layouts(self) -> list[Layout]:
        _, _, reader = next(self._readers())
        return [
            replace(each, headers=list(dict.fromkeys([*each.headers, *self.partitions]))) for each in reader.layouts()
        ]

    def sample(self, selection: Selection) -> tuple[Layout, pd.DataFrame]:
        """Of the first part that has rows."""
        selection = replace(selection, partitions=self.partitions)
        for part, _, reader in self._readers():
            layout, frame = reader.sample(selection)
            headers = selection.with_partitions(layout.headers)
            for position in range(len(layout.headers), len(headers)):
                frame[str(position)] = _partition_column(part, headers[position], frame.index)
            if len(frame):
                break
        return replace(layout, headers=headers), frame

    def read(self, selection: Selection) -> tuple[pd.DataFrame, Reading]:
        of_part, frames = replace(selection, partitions=self.partitions), []
        header_of: dict[str, str] = {}
        layouts: list[Layout] = []
        skipped: Counter[str] = Counter()
        rows = unpacked = 0
        for part, content, reader in self._readers():
            frame, reading = reader.read(of_part)
            headers = of_part.with_partitions(reading.layout.headers)
            layouts.append(replace(reading.layout, headers=headers))
            # Only JSON and XML leave out what is empty. Text with other headers is another table.
            is_alike = not reading.layout.separator or set(headers) == set(layouts[0].headers)
            for column, position in selection.match(headers).items():
                is_alike &= frame.empty or header_of.setdefault(column, headers[position]) == headers[position]
                if column not in frame:
                    frame[column] = _partition_column(part, headers[position], frame.index)
            if not is_alike:
                raise InputError(
                    f"{content.name} has other columns than the files before it. "
                    "Name one file, or keep only the parts of one table in the folder."
                )
            frames.append(frame)
            skipped.update(reading.skipped)
            rows, unpacked = rows + reading.rows, unpacked + content.unpacked
            limits.check_shape(self.name, rows)
            limits.check_bytes(self.name, reading.layout.format, unpacked)
        headers = list(dict.fromkeys(header for layout in layouts for header in layout.headers))
        positions = {column: headers.index(header) for column, header in header_of.items()}
        frame = pd.concat([each for each in frames if len(each)] or frames, ignore_index=True)
        frame.index += 1
        return frame, Reading(replace(layouts[0], headers=headers), positions, rows, dict(skipped))

    def _readers(self) -> Iterator[tuple[Part, Content, Reader]]:
        """Those of the parts that hold anything. A cluster writes a file for an empty partition too."""
        is_empty = True
        for part in self.parts:
            content = Content(part.location, str(part.location))
            try:
                reader = self.reader_of(content)
            except EmptyFileError:
                continue
            is_empty = False
            yield part, content, reader
        if is_empty:
            raise empty_file(self.name)


def _partition_column(part: Part, header: str, rows: pd.Index) -> pd.Series:
    return pd.Series(part.partitions.get(header) or "", rows, dtype="str")
