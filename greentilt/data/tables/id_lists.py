"""Reads the tables with a row for each id: shoppers to serve, allowed items, and each shopper's strength."""

import numpy as np
import pandas as pd

from greentilt.data.tables import schemas
from greentilt.data.tables.cells import Cells
from greentilt.data.tables.columns.choice import ColumnChoice
from greentilt.data.tables.formats import Source, load_cells
from greentilt.data.tables.products.stock import choose_stock, parse_stock
from greentilt.data.tables.settings import ReadSettings
from greentilt.data.tables.table import Table, table_of
from greentilt.data.tables.values import parse_ids, parse_with_units


def read_users(source: Source, settings: ReadSettings) -> Table:
    """Each `user_id` once."""
    cells = load_cells(source, schemas.USERS, settings)
    return _each_once(cells, parse_ids(cells, "user_id").to_frame("user_id"))


def read_allowed(source: Source, settings: ReadSettings) -> Table:
    """Each `item_id` once, with `in_stock` if the source has stock."""
    choice = ColumnChoice(source, schemas.ALLOWED, settings)
    choose_stock(choice)
    cells = choice.load()
    frame = parse_ids(cells, "item_id").to_frame("item_id")
    in_stock = parse_stock(cells, frame["item_id"])
    return _each_once(cells, frame if in_stock is None else frame.assign(in_stock=in_stock))


def read_strengths(source: Source, settings: ReadSettings) -> Table:
    """Each `user_id` once, with its `strength`: a factor on the setting, which is 1 where the cell is empty."""
    cells = load_cells(source, schemas.STRENGTHS, settings)
    user_ids, (numbers, units) = parse_ids(cells, "user_id"), parse_with_units(cells, "strength")
    remedy = "Write a factor on the setting: 0 opts out, 1 is the usual strength, and 2 doubles it."
    cells.refuse_any("strength", (numbers < 0) | np.isinf(numbers) | ~units.isin(["", "%"]), remedy)
    strengths = numbers.mask(units == "%", numbers / 100)
    first = strengths.groupby(user_ids).transform("first")
    remedy = "The shopper is listed above with another strength. Keep one."
    cells.refuse_any("strength", strengths.notna() & (strengths != first), remedy)
    cells.count("no strength, taken as 1", first.isna())
    return _each_once(cells, pd.DataFrame({"user_id": user_ids, "strength": first.fillna(1.0)}))


def _each_once(cells: Cells, frame: pd.DataFrame) -> Table:
    repeated = frame.iloc[:, 0].duplicated()
    cells.count("repeated id, dropped", repeated)
    return table_of(cells, frame[~repeated])
