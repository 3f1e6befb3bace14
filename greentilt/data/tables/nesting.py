"""Nested records as a table: the fields of an object become dotted columns, and the entries of a list become rows."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from greentilt.data.tables.schema import USER_AND_ITEM, header_key
from greentilt.data.tables.score_schemas import CANDIDATES
from greentilt.data.tables.selection import Selection
from greentilt.errors import InputError

type Path = tuple[str, ...]
# A field's values. For a field within a list they are those of all entries, with the length of each record's list.
type Values = tuple[pd.Series, np.ndarray | None]

LISTS = list, tuple, np.ndarray
MAX_DEPTH = 5
MAX_KEYS = 500  # an object with more is keyed by data, such as ids, and its keys are no columns
MAX_LISTS = 50  # that are tried as the table's rows
PER_ENTRY = "item_id", "score"  # columns that the entries of a list cannot share
EMPTY_LIST = "record with an empty list"


@dataclass(frozen=True)
class Field:
    """A place in a record.

    Attributes:
        path: The keys that lead to it.
        list_depth: For a field within the entries of a list, how many of those keys lead to the list. Otherwise 0.
    """

    path: Path
    list_depth: int = 0

    @property
    def rows(self) -> Path | None:
        """Names the list that it lies within. Lists of plain values in one object are parallel, and share a name."""
        if not self.list_depth:
            return None
        return self.path[: self.list_depth] if self.list_depth < len(self.path) else (*self.path[:-1], "*")


RECORD = Field(())
type Fields = dict[Field, bool]  # whether each holds lists or objects


@dataclass(frozen=True)
class View:
    """One way to see records as a table.

    Attributes:
        headers: The name of each column.
        fields: Where each column lies.
        leader: A field within the list whose entries are the rows. None where each record is a row.
    """

    headers: list[str]
    fields: list[Field]
    leader: Field | None = None

    @property
    def is_flat(self) -> bool:
        return self.leader is None and all(len(field.path) == 1 for field in self.fields)

    def columns(
        self, positions: Mapping[Any, int], values_of: Callable[[Field], Values], source: str | None
    ) -> tuple[dict[Any, pd.Series], int]:
        """The columns at `positions`, and the number of records that give no row.

        A list that is not as long as those beside it raises an `InputError` about `source`, or is blank without one.
        """
        found = {
            field: values_of(field) for field in {self.leader, *(self.fields[at] for at in positions.values())} if field
        }
        lengths = found[self.leader][1] if self.leader else None
        columns = {}
        for column, position in positions.items():
            values, own_lengths = found[self.fields[position]]
            if lengths is not None and own_lengths is None:
                values = values.repeat(lengths)
            elif lengths is not None and (lengths != own_lengths).any():
                if source:
                    raise InputError(
                        f"{source}: the list {self.headers[position]!r} is not always as long as the list of ids "
                        "beside it. Give it one entry for each id."
                    )
                values = pd.Series("", range(lengths.sum()), dtype="str")
            columns[column] = values.reset_index(drop=True)
        return columns, 0 if lengths is None else int((lengths == 0).sum())


def all_headers(fields: Fields) -> list[list[str]]:
    """The headers of each view that a table could be read in, under their full and their short names."""
    # `recommendations.rating` is a score only under its full name.
    named = [(view, _short_headers(view, {*CANDIDATES.match(view.headers).values()})) for view in _views(fields)]
    item_keys = {*map(header_key, CANDIDATES.aliases["item_id"])}

    def item_fields(view: View, headers: list[str]) -> list[Field]:
        return [field for field, header in zip(view.fields, headers, strict=True) if header_key(header) in item_keys]

    if any(not fields[field] for field in item_fields(*named[0])):  # each record is about one item
        named = named[:2]
    # A list called `items` is no id. Its entries hold the ids.
    named = [each for each in named if not any(fields[field] for field in item_fields(*each))] or named
    spellings = (tuple(headers) for view, short in named for headers in (view.headers, short))
    return [list(headers) for headers in dict.fromkeys(spellings)]


def choose_view(fields: Fields, selection: Selection) -> tuple[View, bool]:
    """The view that fits a table best, and whether it has every required column.

    Records whose own keys are enough are taken as they are, so a product's list of categories stays in one cell.
    """
    required, ranked = set(selection.schema.required), []
    for view in _views(fields):
        view = replace(view, headers=_short_headers(view, set(selection.match(view.headers).values())))
        headers = selection.with_partitions(view.headers)
        matched = selection.schema.match(headers)
        own = {column: view.fields[at] for column, at in matched.items() if at < len(view.fields)}
        several_ids = {column for column, field in own.items() if column.endswith("_id") and fields[field]}
        is_complete = required <= matched.keys() - several_ids
        if view.is_flat and is_complete:
            return view, True
        if view.leader:
            listed = [field for column, field in own.items() if field.rows and column in {*required, "item_id"}]
            if not listed or any(column in own and not own[column].rows for column in PER_ENTRY):
                continue
            view = replace(view, leader=own.get("item_id", listed[0]))
        ranked.append((view, is_complete, len(matched) - len(several_ids) / 2))
    view, is_complete, _ = max(ranked, key=lambda each: each[1:])
    return view, is_complete


def _views(fields: Fields) -> Iterator[View]:
    """The records' own keys, then with their objects opened, and then with the entries of each list as rows."""

    def view_of(chosen: list[Field], leader: Field | None = None) -> View:
        return View([".".join(field.path) for field in chosen], chosen, leader)

    yield view_of([field for field in fields if len(field.path) == 1 and not field.rows])
    opened = {Field(field.path[:-1], field.list_depth) for field in fields if len(field.path) > field.list_depth}
    leaves = [field for field in fields if field not in opened]
    yield view_of([field for field in leaves if not field.rows])
    for rows in itertools.islice(dict.fromkeys(field.rows for field in leaves if field.rows), MAX_LISTS):
        inner = [field for field in leaves if field.rows == rows]
        lists = {field.path[: field.list_depth] for field in inner}
        yield view_of([field for field in leaves if not field.rows and field.path not in lists] + inner, inner[0])


def _short_headers(view: View, kept: set[int]) -> list[str]:
    """The headers, with a list's own fields and any nested user or item id named by their last key.

    Those at the positions `kept` stay as they are. Within a list, `id` and a user's id mean something else.
    """
    users, items = ({*map(header_key, USER_AND_ITEM[column])} for column in ("user_id", "item_id"))
    taken = {header_key(header) for header, field in zip(view.headers, view.fields, strict=True) if not field.rows}
    headers = list(view.headers)
    for position, field in enumerate(view.fields):
        key = header_key(field.path[-1])
        if field.rows:
            shortens = len(field.path) <= field.list_depth + 1 and key not in {"id", *users}
        else:
            shortens = key in users or key in items
        if shortens and key not in taken and position not in kept:
            headers[position] = field.path[-1]
            taken.add(key)
    return headers


def fields_of_objects(records: Sequence[dict[Any, Any]], parent: Field = RECORD) -> Fields:
    """The fields that any of these Python objects has."""
    keys = dict.fromkeys(itertools.chain.from_iterable(records))
    if parent.path and (len(keys) > MAX_KEYS or len(parent.path) >= MAX_DEPTH):
        return {}
    objects, lists = defaultdict(list), defaultdict(list)
    for record in records:
        for key, value in record.items():
            if isinstance(value, dict):
                objects[key].append(value)
            elif isinstance(value, LISTS):
                lists[key].append(value)
    fields = {}
    for key in keys:
        field = Field((*parent.path, str(key)), parent.list_depth)
        fields[field] = key in objects or key in lists
        if key in objects:
            fields |= fields_of_objects(objects[key], field)
        if key in lists and not field.rows:
            entry, entries = Field(field.path, len(field.path)), list(itertools.chain.from_iterable(lists[key]))
            inner = [each for each in entries if isinstance(each, dict)]
            fields |= fields_of_objects(inner, entry) if inner else {entry: False}
    return fields


def values_of_objects(column: Sequence[Any], field: Field) -> Values:
    """A field's values, given the Python objects under the first key of its path."""
    values, lengths = column, None
    for depth, key in enumerate(field.path, 1):
        if depth > 1:
            values = [each.get(key) if isinstance(each, dict) else None for each in values]
        if depth == field.list_depth:
            lists = [each if isinstance(each, LISTS) else () if pd.isna(each) else (each,) for each in values]
            values, lengths = list(itertools.chain.from_iterable(lists)), np.fromiter(map(len, lists), np.int64)
    return pd.Series(values, dtype=object), lengths


def fields_of_types(members: pa.Schema | pa.StructType, parent: Field = RECORD) -> Fields:
    """The fields of Arrow records."""
    fields = {}
    for member in members:
        field, kind = Field((*parent.path, member.name), parent.list_depth), member.type
        fields[field] = pa.types.is_nested(kind)
        if pa.types.is_struct(kind):
            fields |= fields_of_types(kind, field)
        elif isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and not field.rows:
            entry, is_record = Field(field.path, len(field.path)), pa.types.is_struct(kind.value_type)
            fields |= fields_of_types(kind.value_type, entry) if is_record else {entry: False}
    return fields


def values_of_arrow(table: pa.Table, field: Field) -> Values:
    """A field's values in an Arrow table."""
    values, lengths = table[field.path[0]], None
    for depth, key in enumerate(field.path, 1):
        if pa.types.is_null(values.type):  # the parts that were read lack it
            return pd.Series("", range(len(values)), dtype="str"), lengths
        if depth > 1:
            values = pc.struct_field(values, [key])
        if depth == field.list_depth:
            values, lengths = pc.list_flatten(values), pc.list_value_length(values).fill_null(0).to_numpy()
    return values.to_pandas(integer_object_nulls=True), lengths
