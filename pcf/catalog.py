"""Which items of a catalog need an estimate, and which an estimator may learn from."""

import numpy as np
import pandas as pd

from greentilt.data.corrections import awaits_estimate
from greentilt.data.footprints import CATEGORY_CORRECTION, OWN, SERVICE_NUMBERS, own_footprints, with_service_defaults

PRODUCT_COLUMNS = ["title", "category", "brand", "detail", "price", "weight_kg"]
HIDING_FOLDS, NO_FOLD = 5, -1
FEWEST_HIDDEN = 30  # titles


def needs_estimate(items: pd.DataFrame) -> pd.Series:
    """Items without a footprint, but with words or a correction to estimate one from."""
    return items["kg_co2e"].isna() & ((items["title"] != "") | (items["category"] != "") | awaits_estimate(items))


def products_of(items: pd.DataFrame) -> pd.DataFrame:
    """What an estimator is told of the items. Only corrections add `product_type` and `weight_is_corrected`."""
    if "correction" not in items:
        return items[PRODUCT_COLUMNS]
    return items[PRODUCT_COLUMNS].assign(
        product_type=items["corrected_type"], weight_is_corrected=items["weight_is_corrected"]
    )


def needs_life_cycle(items: pd.DataFrame) -> pd.Series:
    """Items with a footprint that is no estimate, and for which the table states no part and no service."""
    is_stated = items["kg_co2e"].notna() & own_footprints(items)["source"].isin([OWN, CATEGORY_CORRECTION])
    return is_stated & items.reindex(columns=SERVICE_NUMBERS).isna().all(axis=1)


def _teaches(items: pd.DataFrame) -> pd.Series:
    return (own_footprints(items)["source"] == OWN) & (items["kg_co2e"] > 0) & (items["title"] != "")


def measured_products(items: pd.DataFrame, reference: pd.DataFrame | None) -> pd.DataFrame | None:
    """What estimators may learn from: the reference, and the items with a footprint of their own."""
    products = products_of(items).assign(kg_co2e=items["kg_co2e"], own=True)[_teaches(items)].reset_index(drop=True)
    if reference is not None:
        others = reference.assign(own=False, product_type="", weight_is_corrected=False)[products.columns]
        products = pd.concat([others, products], ignore_index=True)
    return products if len(products) else None


def hiding_folds(items: pd.DataFrame) -> np.ndarray:
    """The fold in which a back-test hides each measured item, or `NO_FOLD`. Equal titles are hidden together."""
    titles = _shuffled_titles(items)
    return np.where((titles < 0) | (titles.max() + 1 < FEWEST_HIDDEN), NO_FOLD, titles % HIDING_FOLDS)


def hidden_share(items: pd.DataFrame, folds: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """At most `most` measured items of the first folds, to be estimated, and all that the estimator must not see.

    They are taken title by title. The cut may part the items of one title, and the rest of those are withheld too.
    """
    titles = _shuffled_titles(items)
    rows = np.flatnonzero((titles >= 0) & (titles % HIDING_FOLDS < folds))
    rows = rows[np.argsort(titles[rows], kind="stable")][:most]
    return np.isin(np.arange(len(items)), rows), np.isin(titles, titles[rows])


def _shuffled_titles(items: pd.DataFrame) -> np.ndarray:
    """A number for each distinct title of a measured item, whatever the order of the rows. The others have -1."""
    titles, distinct = items["title"].str.lower().where(_teaches(items)).factorize(sort=True)
    return np.append(np.random.default_rng(0).permutation(len(distinct)), -1)[titles]


def with_estimates(footprints: pd.DataFrame, rows: np.ndarray, estimates: pd.DataFrame) -> pd.DataFrame:
    """`estimates` holds one row for each that `rows` marks."""
    filled, estimates = footprints.copy(), with_service_defaults(estimates)
    if rows.all():  # whole columns are far quicker to set
        return filled.assign(**estimates.set_axis(footprints.index))
    filled.loc[rows, estimates.columns] = estimates.set_axis(footprints.index[rows])
    return filled
