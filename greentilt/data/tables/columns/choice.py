"""The state of choosing a source's columns, and what all choosers share."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import pandas as pd

from greentilt.data.tables.cells import Cells
from greentilt.data.tables.columns.shop_formats import shop_format
from greentilt.data.tables.formats import Source, load_cells, sample_columns, source_name
from greentilt.data.tables.questions import question
from greentilt.data.tables.schema import PART, Schema, header_key
from greentilt.data.tables.settings import ReadSettings
from greentilt.data.tables.text import clean_text
from greentilt.data.tables.values import NO_VALUE
from greentilt.data.tables.vocabulary import header_rank
from greentilt.errors import InputError

type ValueTest = Callable[[pd.Series], bool]


class ColumnChoice:
    """Starts from the user's own headers, those of a known format, and the schema's aliases, in that order.

    Attributes:
        sample: The first cells of every column, by position.
        chosen: The position of each of our columns so far.
        settled: The columns that the user or the format has named or ruled out.
        notes: What was assumed, as `check` says it.
    """

    def __init__(
        self, source: Source, schema: Schema, settings: ReadSettings, indicators: Mapping[str, str] = {}
    ) -> None:
        self.source, self.settings, self.indicators = source, settings, indicators
        self.name, self.schema = source_name(source, schema.name), schema.customised(settings, indicators)
        self.notes: list[str] = []
        self._values: dict[int, pd.Series] = {}
        self.layout, self.sample = sample_columns(source, self.schema)
        self.headers = self.layout.headers
        self.keys = list(map(header_key, self.headers))
        self.format = shop_format(schema.name, self.headers)
        if self.format.refusal and "item_id" not in self.schema.mapped:
            raise InputError(f"{self.name} is an export of {self.format.name}. {self.format.refusal}")
        self.settled = set(self.schema.mapped)
        aliased = self.schema.match(self.headers)
        self.chosen = {column: at for column, at in aliased.items() if column in self.settled}
        self._apply_format()
        for column, position in aliased.items():
            if column not in self.settled and position not in self._unshared():
                self.chosen[column] = position

    def _unshared(self) -> set[int]:
        return {position for column, position in self.chosen.items() if PART not in column}

    def _apply_format(self) -> None:
        for column, headers in self.format.columns.items():
            present = [self.keys.index(key) for key in map(header_key, headers) if key in self.keys]
            present = [position for position in present if position not in self._unshared()]
            if column in self.settled or (headers and not present):
                continue
            self.settled.add(column)
            if len(present) > 1:
                present.sort(key=lambda position: -len(self.values(position)))
            if present:
                self.chosen[column] = present[0]

    def follow(self, headers: Mapping[str, str]) -> None:
        """Give our columns those of these headers that the source has, unless the user has said otherwise."""
        for column, header in headers.items():
            if header in self.headers and column not in self.schema.mapped:
                position = self.headers.index(header)
                self.chosen = {
                    other: at for other, at in self.chosen.items() if at != position or other in self.schema.mapped
                } | {column: position}
                self.settled.add(column)

    def values(self, position: int) -> pd.Series:
        """The sampled cells of a column that hold something, as text."""
        if position not in self._values:
            cells = self.sample[position]
            text = clean_text(cells).str.removesuffix(".0") if cells.dtype.kind == "f" else clean_text(cells)
            is_empty = text.str.lower().isin([*NO_VALUE, "(not set)", "nat", self.headers[position].strip().lower()])
            self._values[position] = text[~is_empty]
        return self._values[position]

    def side_by_side(self, *positions: int) -> pd.DataFrame:
        """The sampled rows that hold something in all of these columns, which are numbered from 0."""
        return pd.concat(map(self.values, positions), axis=1, join="inner", ignore_index=True)

    def is_open(self, column: str) -> bool:
        """Whether a column is still to be found."""
        return column not in self.chosen and column not in self.settled

    def free(self) -> list[int]:
        """The positions that serve no column, and whose header tells them from the others."""
        taken, uses = set(self.chosen.values()), Counter(self.keys)
        return [at for at, key in enumerate(self.keys) if key and uses[key] == 1 and at not in taken]

    def is_named(self, word: str, position: int) -> bool:
        """Whether a header is one that the vocabulary lists under `word`."""
        return header_rank(word, self.headers[position]) is not None

    def named(self, *words: str) -> list[int]:
        """The free positions with a header that the vocabulary lists under one of `words`, the best first."""
        free, found = self.free(), []
        for word in words:
            ranks = {at: rank for at in free if (rank := header_rank(word, self.headers[at])) is not None}
            found += sorted(ranks, key=ranks.__getitem__)
        return list(dict.fromkeys(found))

    def take(self, column: str, positions: Iterable[int], fits: ValueTest | None = None) -> None:
        """If the column is still open, give it the first of these positions whose values fit."""
        if self.is_open(column):
            for position in positions:
                if fits is None or self.sample.empty or (len(self.values(position)) and fits(self.values(position))):
                    self.chosen[column] = position
                    return

    def ask(self, column: str, text: str, position: int) -> InputError:
        """The error that asks about a column, and proposes the header at `position`."""
        return question(f"{self.name}: {text}", f"columns.{self.schema.name}.{column}", self.headers[position])

    def listed(self, positions: Iterable[int]) -> str:
        """Headers for a message."""
        return " or ".join(repr(self.headers[position]) for position in positions)

    def load(self, stand_ins: Mapping[str, str] = {}) -> Cells:
        """The cells of the chosen columns. A required column may be missing if its stand-in has been found."""
        seen = set(self.keys)
        # In JSON a key may first appear far down, so an alias that has not been seen may still turn up.
        aliases = {
            column: tuple(each for each in names if column in self.schema.mapped or header_key(each) not in seen)
            for column, names in self.schema.aliases.items()
        }
        aliases |= {column: (self.headers[position],) for column, position in self.chosen.items()}
        found = {column.partition(PART)[0]: column for column in self.chosen}
        required = (
            each if each in found else found.get(stand_ins.get(each, ""), each) for each in self.schema.required
        )
        schema = replace(self.schema, aliases=aliases, required=tuple(required))
        cells = load_cells(self.source, schema, self.settings, self.indicators)
        frame = cells.frame.copy(deep=False)
        for column, replacements in self.format.replace.items():
            if column in frame and column not in self.schema.mapped:
                frame[column] = _replaced(clean_text(frame[column]), replacements)
        cells.reading.notes.extend(self.notes)
        if self.format.name:
            cells.reading.notes.append(f"Recognised as: {self.format.name}")
        return replace(cells, frame=frame, reading=replace(cells.reading, table=self.schema.name))


def _replaced(text: pd.Series, replacements: Mapping[str, str]) -> pd.Series:
    codes, distinct = text.factorize()
    for pattern, replacement in replacements.items():
        distinct = distinct.astype(object).str.replace(pattern, replacement, regex=True)
    return pd.Series(distinct.take(codes), text.index, dtype="str")
