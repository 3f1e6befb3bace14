"""What `check` found, as facts and as text for a terminal."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from greentilt.data.tables.cells import Layout

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
MOST_IGNORED = 20  # headers shown


@dataclass(frozen=True)
class Column:
    """How one column was read: its type, how many values are missing, and their range."""

    header: str  # the source's own
    type: str
    unknown: int = 0
    distinct: int | None = None
    span: tuple[Any, Any] | None = None  # the lowest and the highest


@dataclass(frozen=True)
class Split:
    """What is left of a log after its filters, and how it is split."""

    name: str
    users: int
    items: int
    events: dict[str, int]  # in training, validation and test
    dropped: dict[str, int]  # by the data.* filters
    guest_baskets: int
    decisions: list[str]  # what was decided from the log, as sentences


@dataclass(frozen=True)
class TableFacts:
    """How one table was read."""

    source: str
    role: str
    layout: Layout
    columns: dict[str, Column]  # by our name
    ignored: list[str]
    rows: int
    kept: int
    counts: dict[str, int]  # rows or values set aside, by cause
    split: Split | None = None
    notes: list[str] = field(default_factory=list)  # what was recognised or assumed


@dataclass(frozen=True)
class Join:
    """Of the distinct `ids` in a column of `source`, `found` are in `other`."""

    source: str
    other: str
    column: str
    ids: int
    found: int
    missing_examples: list[str]


@dataclass
class Checked:
    """`tables` holds those that could be read. `problems` are what would stop a run."""

    tables: list[TableFacts] = field(default_factory=list)
    joins: list[Join] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def __add__(self, other: Checked) -> Checked:
        return Checked(self.tables + other.tables, self.joins + other.joins, self.problems + other.problems)

    @property
    def text(self) -> str:
        blocks = [list(_table_lines(table)) for table in self.tables]
        if self.joins:
            blocks.append(["Joins", *map(_join_line, self.joins)])
        blocks.append(["Problems", *self.problems] if self.problems else ["No problem found."])
        return "\n\n".join("\n  ".join(lines) for lines in blocks)


def _table_lines(table: TableFacts) -> Iterator[str]:
    layout, separator = table.layout, table.layout.separator
    yield f"{table.source}: {table.role}"
    yield _listed(
        layout.format,
        layout.encoding,
        separator and len(layout.headers) > 1 and f"split by {SEPARATORS.get(separator, repr(separator))}",
        layout.sheet and f"sheet {layout.sheet!r}",
        layout.header_row and f"header in row {layout.header_row}",
    )
    width = max(map(len, table.columns))
    for name, column in table.columns.items():
        yield f"{name:{width}} <- {column.header!r}: " + _listed(
            column.type,
            column.distinct is not None and f"{column.distinct:,} distinct",
            column.span and " to ".join(map(_value, column.span)),
            column.unknown and f"{column.unknown:,} unknown",
        )
    if table.ignored:
        more = len(table.ignored) - MOST_IGNORED
        yield "Ignored: " + _listed(
            *(repr(h[:60]) for h in table.ignored[:MOST_IGNORED]), more > 0 and f"{more:,} more"
        )
    if table.role == "interactions" and "timestamp" not in table.columns:
        yield "No time column: events are taken in the order of the rows"
    if table.role == "items" and "kg_co2e" not in table.columns:
        yield "No footprint column: footprints have to be estimated"
    yield from table.notes
    yield f"Rows: {table.rows:,} read, {table.kept:,} kept"
    yield from _causes(table.counts)
    if split := table.split:
        yield f"After the filters: {sum(split.events.values()):,} events, {split.users:,} users, {split.items:,} items"
        yield from _causes({f"{cause}, dropped": count for cause, count in split.dropped.items()})
        if split.guest_baskets:
            yield f"Guests' orders, which count as anonymous baskets: {split.guest_baskets:,}"
        yield from split.decisions
        yield f"Split ({split.name}): " + _listed(*(f"{count:,} {part}" for part, count in split.events.items()))


def _join_line(join: Join) -> str:
    line = f"{join.column}: {join.found:,} of the {join.ids:,} in {join.source} are in {join.other}"
    examples = _listed(*(repr(each[:40]) for each in join.missing_examples))
    return f"{line}; {join.ids - join.found:,} are not, such as {examples}" if examples else line


def _causes(counts: dict[str, int]) -> Iterator[str]:
    return (f"  {cause}: {count:,}" for cause, count in counts.items())


def _listed(*parts: object) -> str:
    return ", ".join(str(part) for part in parts if part)


def _value(value: Any) -> str:
    return f"{value:%Y-%m-%d %H:%M:%S} UTC" if isinstance(value, pd.Timestamp) else f"{value:,.10g}"
