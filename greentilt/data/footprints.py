"""One footprint for every item: its own if it has one, else an estimate, else the catalog's median."""

import numpy as np
import pandas as pd

from greentilt_core.indicators import typical
from greentilt_core.intervals import ASSUMED_SHARING
from pcf.footprints import KG_COLUMNS

OWN, MEDIAN = "own", "catalog median"
COLUMNS = ["item_id", *KG_COLUMNS, "source", "evidence", "product_type", "title", *ASSUMED_SHARING]
PRODUCT_COLUMNS = ["title", "category", "brand", "detail", "price", "weight_kg"]
HIDING_FOLDS, NO_FOLD = 5, -1
FEWEST_HIDDEN = 30  # titles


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


def needs_estimate(items: pd.DataFrame) -> pd.Series:
    """Items without a footprint, but with words to estimate one from."""
    return items["kg_co2e"].isna() & ((items["title"] != "") | (items["category"] != ""))


def _teaches(items: pd.DataFrame) -> pd.Series:
    return (own_footprints(items)["source"] == OWN) & (items["kg_co2e"] > 0) & (items["title"] != "")


def measured_products(items: pd.DataFrame, reference: pd.DataFrame | None) -> pd.DataFrame | None:
    """What estimators may learn from: the reference, and the items with a footprint of their own."""
    parts = [items[_teaches(items)].assign(own=True)]
    if reference is not None:
        parts.insert(0, reference.assign(own=False))
    products = pd.concat(parts, ignore_index=True)[[*PRODUCT_COLUMNS, "kg_co2e", "own"]]
    return products if len(products) else None


def hiding_folds(items: pd.DataFrame) -> np.ndarray:
    """The fold in which a back-test hides each measured item, or `NO_FOLD`. Equal titles are hidden together."""
    titles, distinct = items["title"].str.lower().where(_teaches(items)).factorize(sort=True)
    if len(distinct) < FEWEST_HIDDEN:
        return np.full(len(items), NO_FOLD)
    return np.where(titles < 0, NO_FOLD, np.random.default_rng(0).permutation(len(distinct))[titles] % HIDING_FOLDS)


def with_estimates(footprints: pd.DataFrame, rows: np.ndarray, estimates: pd.DataFrame) -> pd.DataFrame:
    """`estimates` holds one row for each that `rows` marks."""
    filled = footprints.copy()
    filled.loc[rows, estimates.columns] = estimates.set_axis(footprints.index[rows])
    return filled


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


def _with_sharing(table: pd.DataFrame) -> pd.DataFrame:
    """A copy that says how errors are shared, which the tables of earlier releases do not."""
    return table.assign(**{name: assumed for name, assumed in ASSUMED_SHARING.items() if name not in table})
