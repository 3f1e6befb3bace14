"""The table of footprints: its columns, its sources, and the footprints that a catalog states."""

import numpy as np
import pandas as pd

from greentilt.data.intervals import ASSUMED_SHARING

OWN, CATALOG_MEAN, CATEGORY_MEAN = "own", "catalog mean", "category mean"
STAND_INS = CATALOG_MEAN, CATEGORY_MEAN, "catalog median"  # the last was written before release 0.5
CATEGORY_CORRECTION = "category correction"
CATEGORY_FACTOR = 2.0  # an item is taken to be within this factor of its category's figure 80% of the time
OWN_EVIDENCE = "given in the items table"
KG_COLUMNS = ["kg_co2e", "kg_low", "kg_high", "kg_expected"]
PARTS = ["kg_making", "kg_use"]
SERVICE_COLUMNS = [*PARTS, "kg_same_service", "service", "kg_per_service", "kg_upkeep"]
SERVICE_NUMBERS = [name for name in SERVICE_COLUMNS if name != "service"]
NUMBERS = [*KG_COLUMNS, *SERVICE_NUMBERS]
COLUMNS = ["item_id", *KG_COLUMNS, "source", "evidence", "product_type", "title", *ASSUMED_SHARING, *SERVICE_COLUMNS]


def with_service_defaults(footprints: pd.DataFrame) -> pd.DataFrame:
    """The table with all of `SERVICE_COLUMNS`. Where it does not say otherwise, a unit sold is the same service."""
    given = footprints.reindex(columns=SERVICE_COLUMNS).astype({"service": "str"})
    return footprints.assign(**given.fillna({"kg_same_service": footprints["kg_expected"], "service": ""}))


def own_footprints(items: pd.DataFrame) -> pd.DataFrame:
    """The footprints that the items table states; NaN for the other items."""
    table = items[["item_id", "title"]].assign(
        **dict.fromkeys(KG_COLUMNS, items["kg_co2e"]),
        source=OWN,
        evidence=OWN_EVIDENCE,
        product_type="",
        **dict.fromkeys(ASSUMED_SHARING, 0.0),
    )
    if "kg_expected" in items:  # a table that `estimate` wrote
        has_kg = items["kg_co2e"].notna()
        table = table.assign(product_type=items["product_type"].where(has_kg, ""), **items.loc[has_kg, SERVICE_COLUMNS])
        is_whole = has_kg & items["kg_expected"].notna()
        table.loc[is_whole] = items.loc[is_whole, table.columns]
    table = with_service_defaults(table)[COLUMNS]
    return _with_corrections(table, items) if "correction" in items else table


def _with_corrections(table: pd.DataFrame, items: pd.DataFrame) -> pd.DataFrame:
    """One figure for a whole category is no measurement of each item, so it keeps an interval."""
    table.loc[items["correction"] != "", "evidence"] = items["correction"]
    table.loc[items["corrected_type"] != "", "product_type"] = items["corrected_type"]
    shared = items["kg_is_of_category"]
    table.loc[shared, "kg_low"] /= CATEGORY_FACTOR
    table.loc[shared, "kg_high"] *= CATEGORY_FACTOR
    table.loc[shared, ["source", *ASSUMED_SHARING]] = CATEGORY_CORRECTION, *ASSUMED_SHARING.values()
    return table


def is_unknown(footprints: pd.DataFrame) -> pd.Series:
    """Which rows are neither measured nor estimated."""
    return footprints["kg_co2e"].isna() | footprints["source"].isin(STAND_INS)


def format_kg(kg: float) -> str:
    """Three significant digits, without an exponent."""
    return np.format_float_positional(kg, precision=3, fractional=False, trim="-") + " kg"
