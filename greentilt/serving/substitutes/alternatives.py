"""Each item's greener substitutes, for a product page."""

import numpy as np
import pandas as pd

from greentilt.data.catalog import Catalog
from greentilt.data.footprints import CATEGORY_CORRECTION, OWN, STAND_INS
from greentilt.data.intervals import Z_95
from greentilt.data.log import Log
from greentilt.errors import InputError
from greentilt.evaluation.footprint_errors import FootprintErrorModel
from greentilt.serving.substitutes.products import Products
from greentilt.serving.substitutes.relation import find_substitutes

NOT_OF_THE_ITEM = *STAND_INS, CATEGORY_CORRECTION, "category"  # sources that give the figure of other goods
LEAST_KG, LEAST_SHARE = 0.01, 0.1
LEAST_UNEXPLAINED_SHARE = 0.25  # words that should change nothing can move an estimate so far
_GREENER_VERSION = r"; (?:making|use) x0\.\d+ for (?!a grid|the stated hours)([^;(]*[^;( ])"  # in `evidence`


def alternatives_table(catalog: Catalog, log: Log | None) -> pd.DataFrame:
    """A row for each item and greener substitute, with the columns that docs/substitutes.md lists."""
    if (footprints := catalog.footprints) is None:
        raise InputError(f"There are no footprints in {catalog.source}. Make the folder with `run` or `sweep`.")
    products = Products.of(catalog, log)
    substitutes = find_substitutes(products)
    a, b = substitutes.of_item.rows, substitutes.of_item.items
    pairs = _compared(footprints, products, a, b).assign(by_title=substitutes.by_title)
    is_known = ~footprints["source"].isin(NOT_OF_THE_ITEM).to_numpy()
    in_stock = np.broadcast_to(catalog.items.get("in_stock", True), len(is_known))
    pairs = pairs[pairs["is_greener"] & is_known[a] & is_known[b] & in_stock[b]]
    pairs = pairs.sort_values(["item", "beyond_error", "kg_saved"], ascending=[True, False, False], kind="stable")
    pairs = pairs.reset_index(drop=True)
    item, other = (catalog.items.iloc[pairs[side]].reset_index(drop=True) for side in ("item", "other"))
    return pd.DataFrame(
        {
            "item_id": item["item_id"],
            "title": item["title"],
            "rank": pairs.groupby("item").cumcount() + 1,
            "alternative_id": other["item_id"],
            "alternative_title": other["title"],
            "kg_saved": pairs["kg_saved"],
            "kg_co2e": pairs["kg"],
            "alternative_kg_co2e": pairs["other_kg"],
            "price": item["price"],
            "alternative_price": other["price"],
            "beyond_error": pairs["beyond_error"],
            "reason": _reasons(pairs, footprints, products),
        }
    )


def _compared(footprints: pd.DataFrame, products: Products, a: np.ndarray, b: np.ndarray) -> pd.DataFrame:
    """Items `a` beside their substitutes `b`, both for the service that one unit of `a` gives."""
    kg, is_own = footprints["kg_expected"].to_numpy(), (footprints["source"] == OWN).to_numpy()
    rivals, measured = products.are_rivals(a, b), is_own[a] & is_own[b]
    contents = products.stated("contents")
    by_estimate = products.services[a] / products.services[b]
    by_titles = products.pieces[a] / products.pieces[b] * np.nan_to_num(contents[a] / contents[b], nan=1)
    units = np.where(rivals, by_estimate, by_titles)  # of `b`, for one of `a`
    upkeep = footprints["kg_upkeep"].fillna(0).to_numpy()
    services = np.where(rivals, products.services[a], 0)  # the upkeep of two things of one type is the same
    item_kg, other_kg = kg[a] + upkeep[a] * services, kg[b] * units + upkeep[b] * services
    # An estimate must be lower however the packs are counted, so that no reading of their sizes makes the gap.
    at_worst = np.where(rivals | measured, other_kg, kg[b] * np.fmax(np.maximum(by_titles, 1), by_estimate))
    versions = footprints["evidence"].str.extract(_GREENER_VERSION)[0].fillna("").to_numpy(object)
    version = np.where(versions[a] != versions[b], versions[b], "")
    least = np.where(rivals | measured | (version != ""), LEAST_SHARE, LEAST_UNEXPLAINED_SHARE)
    is_greener = item_kg - at_worst >= np.maximum(least * item_kg, LEAST_KG)
    is_greener &= is_own[a] | is_own[b] | (products.titles[a] != products.titles[b])
    return pd.DataFrame(
        {
            **{"item": a, "other": b, "kg": item_kg, "other_kg": other_kg, "kg_saved": item_kg - other_kg},
            **{"rivals": rivals, "measured": measured, "version": version, "is_greener": is_greener},
            "beyond_error": at_worst * np.exp(Z_95 * _gap_sd(FootprintErrorModel.of(footprints), a, b)) < item_kg,
        }
    )


def _gap_sd(errors: FootprintErrorModel, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The standard deviation of the error in log(kg[a] / kg[b]). What the two share cancels."""
    of_types = errors.type_sd[a] ** 2 + errors.type_sd[b] ** 2
    of_types -= 2 * errors.type_sd[a] * errors.type_sd[b] * (errors.types[a] == errors.types[b])
    common = ((errors.common_sd[:, a] - errors.common_sd[:, b]) ** 2).sum(axis=0)
    return np.sqrt(errors.own_sd[a] ** 2 + errors.own_sd[b] ** 2 + np.maximum(of_types, 0) + common)


def _reasons(pairs: pd.DataFrame, footprints: pd.DataFrame, products: Products) -> pd.Series:
    """Why each is a substitute, and why it is greener."""
    a, b = pairs["item"].to_numpy(), pairs["other"].to_numpy()
    item, other = (footprints.iloc[rows].reset_index(drop=True) for rows in (a, b))
    both_typed = (products.types[a] >= 0) & (products.types[b] >= 0)
    kin = pd.Series("Similar product", pairs.index, "str").case_when(
        [
            (pairs["rivals"], "Does the same job (" + other["product_type"] + " for " + item["product_type"] + ")"),
            (both_typed, "Same kind of product (" + other["product_type"] + ")"),
            ((products.categories[a] >= 0) & (products.categories[b] >= 0), "Same category"),
        ]
    )
    close = np.where(pairs["by_title"], ", with a similar title. ", ", bought by the same shoppers. ")
    percent = (100 * pairs["kg_saved"] / pairs["kg"]).clip(upper=99).round().astype(int).astype("str")
    is_mostly_use = item["kg_use"] - other["kg_use"] > item["kg_making"] - other["kg_making"]
    cause = pd.Series(": it seems to take less to make.", pairs.index, "str").case_when(
        [
            (pairs["rivals"], " for " + item["service"] + ", over its whole life."),
            (pairs["measured"], ", by the footprints given for both."),
            ((item["source"] == OWN) | (other["source"] == OWN), ", by one given footprint and one estimate."),
            (pairs["version"] != "", ", helped by what its listing says: " + pairs["version"].astype("str") + "."),
            (is_mostly_use, ": it seems to use less energy."),
        ]
    )
    return kin + pd.Series(close, dtype="str") + "About " + percent + "% less CO2e" + cause
