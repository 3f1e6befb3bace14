"""The table of footprints: its columns, those that a catalog states, and what stands in for an unknown one."""

import numpy as np
import pandas as pd

from greentilt.data.indicators import typical
from greentilt.data.intervals import ASSUMED_SHARING

OWN, MEDIAN = "own", "catalog median"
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


def stand_in(footprints: pd.DataFrame) -> dict[str, float | str]:
    """The cells of an unknown footprint: a typical one among the known, with their spread as its interval."""
    known = footprints[~is_unknown(footprints)]
    return {
        "kg_co2e": typical(known["kg_co2e"]),
        "kg_low": known["kg_low"].quantile(0.1),
        "kg_high": max(known["kg_high"].quantile(0.9), typical(known["kg_co2e"])),
        "kg_expected": typical(known["kg_expected"]),
        "source": MEDIAN,
        "evidence": f"no footprint and no estimate: the median of {len(known):,} other items",
        "product_type": "",
        **ASSUMED_SHARING,
        **dict.fromkeys(SERVICE_NUMBERS, np.nan),
        "kg_same_service": typical(known["kg_same_service"]),
        "service": "",
    }


def is_unknown(footprints: pd.DataFrame) -> pd.Series:
    """Which rows are neither measured nor estimated."""
    return footprints["kg_co2e"].isna() | (footprints["source"] == MEDIAN)


def format_kg(kg: float) -> str:
    """Three significant digits, without an exponent."""
    return np.format_float_positional(kg, precision=3, fractional=False, trim="-") + " kg"
