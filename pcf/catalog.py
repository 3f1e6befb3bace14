"""Which items of a catalog need an estimate, and which an estimator may learn from."""

import numpy as np
import pandas as pd

from greentilt.data.footprints import OWN, own_footprints, with_service_defaults

PRODUCT_COLUMNS = ["title", "category", "brand", "detail", "price", "weight_kg"]
HIDING_FOLDS, NO_FOLD = 5, -1
FEWEST_HIDDEN = 30  # titles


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
    filled, estimates = footprints.copy(), with_service_defaults(estimates)
    filled.loc[rows, estimates.columns] = estimates.set_axis(footprints.index[rows])
    return filled
