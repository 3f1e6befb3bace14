"""Variants get what their export writes only once, on the product that they belong to."""

import pandas as pd

from greentilt.data.tables.cells import Cells
from greentilt.data.tables.schema import TEXT_COLUMNS
from greentilt.data.tables.text import is_among, is_blank
from greentilt.data.tables.values import parse_text


def picture_rows(cells: Cells) -> pd.Series:
    """The rows that only add a picture to a product: they name its family and nothing else."""
    if "family" not in cells.frame:
        return pd.Series(False, cells.frame.index)
    return cells.frame.drop(columns="family").apply(is_blank).all(axis=1)


def with_family_values(cells: Cells, products: pd.DataFrame, ids: list[pd.Series]) -> pd.DataFrame:
    """Fill each empty text from the family's first, and each unknown price and weight from its median.

    Args:
        cells: Rows of one `family` are a product's variants. A `parent` is the id of another row.
        products: The rows as they were parsed.
        ids: The columns of ids that a `parent` may refer to.
    """
    column = "parent" if "parent" in cells.frame else "family"
    if column not in cells.frame:
        return products
    families = parse_text(cells, column).str.removesuffix(".0")
    for own in ids:  # a parent belongs to the family that is named after it
        families = families.mask((families == "") & is_among(own, families), own)
    families, filled = families.mask(families == ""), products.copy()
    for name in TEXT_COLUMNS:
        text = products[name].mask(products[name] == "")
        filled[name] = text.fillna(text.groupby(families).transform("first")).fillna("")
    for name in ("price", "weight_kg"):
        filled[name] = products[name].fillna(products[name].groupby(families).transform("median"))
    cells.count("variant without a title, given its product's", filled["title"] != products["title"])
    return filled


def line_names(cells: Cells, titles: pd.Series) -> pd.Series:
    """What an order line calls each variant, such as "Parka - M / Blue"."""
    options = parse_text(cells, "option")
    return titles.mask((options != "") & (titles != ""), titles + " - " + options)
