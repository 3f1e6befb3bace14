"""One footprint for every item: its own if it has one, else an estimate, else the catalog's median."""

import numpy as np
import pandas as pd

from greentilt.data.indicators import typical
from greentilt.data.intervals import ASSUMED_SHARING

OWN, MEDIAN = "own", "catalog median"
KG_COLUMNS = ["kg_co2e", "kg_low", "kg_high", "kg_expected"]
COLUMNS = ["item_id", *KG_COLUMNS, "source", "evidence", "product_type", "title", *ASSUMED_SHARING]


def own_footprints(items: pd.DataFrame) -> pd.DataFrame:
    """The footprints that the items table states; NaN for the other items."""
    table = items[["item_id", "title"]].assign(
        **dict.fromkeys(KG_COLUMNS, items["kg_co2e"]),
        source=OWN,
        evidence="given in the items table",
        product_type="",
        **dict.fromkeys(ASSUMED_SHARING, 0.0),
    )[COLUMNS]
    if "kg_expected" in items:  # a table that `estimate` wrote, perhaps with measurements typed in since
        whole = items["kg_co2e"].between(items["kg_low"], items["kg_high"]) & (items["kg_expected"] > 0)
        estimated = whole & ~items["source"].str.lower().isin([OWN, "measured", ""])
        table.loc[estimated] = _with_sharing(items).loc[estimated, COLUMNS]
    return table


def with_median(footprints: pd.DataFrame, item_ids: np.ndarray | None = None) -> pd.DataFrame:
    """The footprints of `item_ids` (or of all), in order. An unknown one is typical, with the catalog's spread."""
    known = footprints[footprints["kg_co2e"].notna() & (footprints["source"] != MEDIAN)]
    table = _with_sharing(footprints)
    if item_ids is not None:
        table = table.set_index("item_id").reindex(pd.Index(item_ids, dtype="str", name="item_id")).reset_index()
    filling = {
        "kg_co2e": typical(known["kg_co2e"]),
        "kg_low": known["kg_low"].quantile(0.1),
        "kg_high": max(known["kg_high"].quantile(0.9), typical(known["kg_co2e"])),
        "kg_expected": typical(known["kg_expected"]),
        "source": MEDIAN,
        "evidence": f"no footprint and no estimate: the median of {len(known):,} other items",
        "product_type": "",
        **ASSUMED_SHARING,
    }
    table.loc[table["kg_co2e"].isna(), list(filling)] = list(filling.values())
    return table.fillna({"title": ""})


def format_kg(kg: float) -> str:
    """Three significant digits, without an exponent."""
    return np.format_float_positional(kg, precision=3, fractional=False, trim="-") + " kg"


def _with_sharing(table: pd.DataFrame) -> pd.DataFrame:
    """A copy that says how errors are shared, which the tables of earlier releases do not."""
    return table.assign(**{name: assumed for name, assumed in ASSUMED_SHARING.items() if name not in table})
