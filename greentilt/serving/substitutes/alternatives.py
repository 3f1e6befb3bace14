"""Each item's greener substitutes, for a product page."""

import numpy as np
import pandas as pd

from greentilt.data.catalog import Catalog
from greentilt.data.footprints import OWN
from greentilt.data.log import Log
from greentilt.errors import InputError
from greentilt.serving.substitutes import gaps
from greentilt.serving.substitutes.products import Products
from greentilt.serving.substitutes.relation import find_substitutes


def alternatives_table(catalog: Catalog, log: Log | None) -> pd.DataFrame:
    """A row for each item and greener substitute, with the columns that docs/substitutes.md lists."""
    if (footprints := catalog.footprints) is None:
        raise InputError(f"There are no footprints in {catalog.source}. Make the folder with `run` or `sweep`.")
    products = Products.of(catalog, log)
    substitutes = find_substitutes(products)
    pairs = gaps.greener_pairs(footprints, products, substitutes.of_item.rows, substitutes.of_item.items)
    pairs = pairs.assign(by_title=substitutes.by_title[pairs.index], kg_saved=pairs["kg"] - pairs["other_kg"])
    if "in_stock" in catalog.items:
        pairs = pairs[catalog.items["in_stock"].to_numpy(bool)[pairs["other"]]]
    # Of gaps within the errors, the largest is the likeliest to be a misreading. So one with a named cause goes first.
    pairs = pairs.assign(has_cause=pairs["cause"] != gaps.ESTIMATES).sort_values(
        ["item", "beyond_error", "has_cause", "kg_saved"], ascending=[True, False, False, False]
    )
    titles = catalog.items["title"].mask(catalog.items["title"] == "", catalog.items["item_id"]).to_numpy()
    pairs = pairs.assign(title=titles[pairs["other"]]).drop_duplicates(["item", "title"], ignore_index=True)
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


def _reasons(pairs: pd.DataFrame, footprints: pd.DataFrame, products: Products) -> pd.Series:
    """Why each is a substitute, and why it is greener."""
    a, b, cause = pairs["item"].to_numpy(), pairs["other"].to_numpy(), pairs["cause"]
    item, other = (footprints.iloc[rows].reset_index(drop=True) for rows in (a, b))
    item_material, other_material = (pd.Series(products.materials[rows], dtype="str") for rows in (a, b))
    kinship = pd.Series("Similar product", pairs.index, "str").case_when(
        [
            (
                cause == gaps.RIVALS,
                "Does the same job (" + other["product_type"] + " for " + item["product_type"] + ")",
            ),
            (
                (products.types[a] >= 0) & (products.types[b] >= 0),
                "Same kind of product (" + item["product_type"] + ")",
            ),
            ((products.categories[a] >= 0) & (products.categories[b] >= 0), "Same category"),
        ]
    )
    closeness = pd.Series(
        np.where(pairs["by_title"], "with a similar title", "bought by the same shoppers"), dtype="str"
    )
    percent = (100 * pairs["kg_saved"] / pairs["kg"]).clip(upper=99).round().astype(int).astype("str")
    why = pd.Series(", by estimates from the two listings", pairs.index, "str").case_when(
        [
            (cause == gaps.RIVALS, " for " + item["service"] + ", over its whole life"),
            (cause == gaps.GIVEN, ", by the footprints given for both"),
            ((item["source"] == OWN) | (other["source"] == OWN), ", by one given footprint and one estimate"),
            (cause == gaps.VERSION, ", helped by what its listing says: " + pairs["version"].astype("str")),
            (cause == gaps.MATERIAL, ", with " + other_material + " in place of " + item_material),
        ]
    )
    return kinship + ", " + closeness + ". About " + percent + "% less CO2e" + why + "."
