"""The table of footprints: its columns, its sources, and the footprints that a catalog states."""

import numpy as np
import pandas as pd

from greentilt.data.intervals import ASSUMED_SHARING

OWN, CATALOG_MEAN, CATEGORY_MEAN = "own", "catalog mean", "category mean"
STAND_INS = CATALOG_MEAN, CATEGORY_MEAN, "catalog median"  # the last was written before release 0.5
KG_COLUMNS = ["kg_co2e", "kg_low", "kg_high", "kg_expected"]
SERVICE_COLUMNS = ["kg_making", "kg_use", "kg_same_service", "service", "kg_per_service"]
SERVICE_NUMBERS = [name for name in SERVICE_COLUMNS if name != "service"]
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
        evidence="given in the items table",
        product_type="",
        **dict.fromkeys(ASSUMED_SHARING, 0.0),
    )
    table = with_service_defaults(table)[COLUMNS]
    if "kg_expected" in items:  # a table that `estimate` wrote, perhaps with measurements typed in since
        consistent = items["kg_co2e"].between(items["kg_low"], items["kg_high"]) & (items["kg_expected"] > 0)
        estimated = consistent & ~items["source"].str.lower().isin([OWN, "measured", ""])
        table.loc[estimated] = with_service_defaults(items).loc[estimated, COLUMNS]
    return table


def is_unknown(footprints: pd.DataFrame) -> pd.Series:
    """Which rows are neither measured nor estimated."""
    return footprints["kg_co2e"].isna() | footprints["source"].isin(STAND_INS)


def format_kg(kg: float) -> str:
    """Three significant digits, without an exponent."""
    return np.format_float_positional(kg, precision=3, fractional=False, trim="-") + " kg"
