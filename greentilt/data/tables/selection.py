"""What a format's reader is asked for, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import pandas as pd

from greentilt.data.tables.cells import Layout, Reading
from greentilt.data.tables.schema import Schema, columns_found, header_key
from greentilt.errors import InputError

EXTRA = "column:"  # begins our name for a column that is asked for by its header


@dataclass(frozen=True)
class Selection:
    """A schema's columns, and any others that the caller wants to see. Its methods are those of `Schema`.

    Attributes:
        schema: Names the table's columns.
        extra: The headers of the other columns. Each is read as `EXTRA + header`.
        partitions: Columns that the names of folders supply, so that a file need not hold them.
    """

    schema: Schema
    extra: Sequence[str] = ()
    partitions: Sequence[str] = ()

    def header_score(self, layout: Layout) -> tuple[bool, int, int]:
        return self.schema.header_score(replace(layout, headers=self.with_partitions(layout.headers)))

    def match(self, headers: Sequence[str]) -> dict[str, int]:
        return self._within(headers, self.schema.match(self.with_partitions(headers)) | self._extra(headers))

    def locate(self, headers: Sequence[str], source: str) -> dict[str, int]:
        found = self.schema.locate(self.with_partitions(headers), source) | self._extra(headers)
        for header in self.extra:
            if EXTRA + header not in found:
                raise InputError(
                    f"{source}: no column {header!r}. {columns_found(headers)} Correct read.rows.{self.schema.name}."
                )
        return self._within(headers, found)

    def with_partitions(self, headers: Sequence[str]) -> list[str]:
        """A file's headers, followed by those that only its folders supply."""
        return [*headers, *(name for name in self.partitions if name not in headers)]

    def _extra(self, headers: Sequence[str]) -> dict[str, int]:
        headers, found = self.with_partitions(headers), {}
        for header in self.extra:
            alike = [position for position, each in enumerate(headers) if header_key(each) == header_key(header)]
            if alike:
                found[EXTRA + header] = headers.index(header) if header in headers else alike[0]
        return found

    @staticmethod
    def _within(headers: Sequence[str], found: dict[str, int]) -> dict[str, int]:
        return {column: position for column, position in found.items() if position < len(headers)}


class Reader(Protocol):
    """An open source in one format."""

    def layouts(self) -> list[Layout]:
        """Every way to see the source as a table, from its beginning alone."""

    def sample(self, selection: Selection) -> tuple[Layout, pd.DataFrame]:
        """The layout that fits best, and the cells at the source's beginning. Each column's name is its position."""

    def read(self, selection: Selection) -> tuple[pd.DataFrame, Reading]:
        """The selected columns, as `Cells.frame` holds them, and how they were found."""
