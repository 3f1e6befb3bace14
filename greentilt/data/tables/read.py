"""Reads and validates the tables that users bring in each role, and lists of ids.

Every reader takes a source, which is a path or a DataFrame, and the `ReadSettings`. Bad input raises an `InputError`
that names the row, the value and the remedy.
"""

import os
from collections.abc import Callable, Collection, Mapping

import numpy as np
import pandas as pd

from greentilt.data.tables import schemas
from greentilt.data.tables.formats import Source, load_cells
from greentilt.data.tables.orders.interactions import read_interactions
from greentilt.data.tables.products.corrections import read_corrections
from greentilt.data.tables.products.items import read_items, read_reference
from greentilt.data.tables.schema import Schema
from greentilt.data.tables.scores import read_candidates, read_heldout
from greentilt.data.tables.settings import ReadSettings
from greentilt.data.tables.table import Table, table_of
from greentilt.data.tables.values import parse_ids

DEFAULTS = ReadSettings()
_READERS: dict[str, Callable[[Source, ReadSettings], Table]] = {
    "interactions": read_interactions,
    "reference": read_reference,
    "corrections": read_corrections,
    "candidates": read_candidates,
    "heldout": read_heldout,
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
    if role in _READERS:
        return _READERS[role](source, settings)
    (column,) = schemas.SCHEMAS[role].required
    cells = load_cells(source, schemas.SCHEMAS[role], settings)
    ids = parse_ids(cells, column)
    cells.count("repeated id, dropped", ids.duplicated())
    return table_of(cells, ids.drop_duplicates().to_frame(column))


def read_ids(source: Source | Collection[str], schema: Schema, settings: ReadSettings = DEFAULTS) -> np.ndarray:
    """The distinct ids of a list or a table, in the order given. `schema` is `schemas.USERS` or `schemas.ALLOWED`."""
    (column,) = schema.required
    table = source if isinstance(source, str | os.PathLike | pd.DataFrame) else pd.DataFrame({column: list(source)})
    return read_table(schema.name, table, settings).frame[column].to_numpy(object)
