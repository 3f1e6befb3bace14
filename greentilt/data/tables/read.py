"""Reads and validates the tables that users bring in each role, and lists of ids.

Every reader takes a source, which is a path or a DataFrame, and the `ReadSettings`. Bad input raises an `InputError`
that names the row, the value and the remedy.
"""

import os
from collections.abc import Callable, Collection, Mapping

import pandas as pd

from greentilt.data.tables.formats import Source
from greentilt.data.tables.id_lists import read_allowed, read_strengths, read_users
from greentilt.data.tables.orders.interactions import read_interactions
from greentilt.data.tables.products.corrections import read_corrections
from greentilt.data.tables.products.items import read_items, read_reference
from greentilt.data.tables.schema import Schema
from greentilt.data.tables.scores import read_candidates, read_heldout
from greentilt.data.tables.settings import ReadSettings
from greentilt.data.tables.table import Table

DEFAULTS = ReadSettings()
_READERS: dict[str, Callable[[Source, ReadSettings], Table]] = {
    "interactions": read_interactions,
    "reference": read_reference,
    "corrections": read_corrections,
    "candidates": read_candidates,
    "heldout": read_heldout,
    "users": read_users,
    "allowed": read_allowed,
    "strengths": read_strengths,
}


def read_table(
    role: str, source: Source, settings: ReadSettings = DEFAULTS, indicators: Mapping[str, str] = {}
) -> Table:
    """Read any table.

    Args:
        role: Which table it is, "corrections" or a key of `schemas.SCHEMAS`.
        source: A path or a DataFrame.
        settings: The user's own headers, and how to read ambiguous values.
        indicators: For the items, the header of each extra indicator, by its name.

    Returns:
        The table, with the columns that the role's own reader names. A list of ids holds each id once.
    """
    if role == "items":
        return read_items(source, settings, indicators)
    return _READERS[role](source, settings)


def read_id_list(source: Source | Collection[str], schema: Schema, settings: ReadSettings = DEFAULTS) -> Table:
    """The distinct ids of a list or a table, in the order given. `schema` is `schemas.USERS` or `schemas.ALLOWED`."""
    (column,) = schema.required
    table = source if isinstance(source, str | os.PathLike | pd.DataFrame) else pd.DataFrame({column: list(source)})
    return read_table(schema.name, table, settings)
