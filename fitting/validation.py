"""Reads and scores each shop with weights that were fitted without it."""

import pandas as pd

from fitting.scores import shop_scores
from fitting.train_pooling import Shop
from greentilt.pcf.belief import belief_table
from greentilt.pcf.prior import library_belief
from greentilt.pcf.reading.reader import Reader
from greentilt.pcf.settings import EstimateSettings
from greentilt.pcf.weights import Arrays

MOST_UNLABELLED = 4000  # of a shop's items stay, as the context of its labelled ones
FEWEST_PRICED = 50


def held_out_shops(items: pd.DataFrame, readers: list[Reader]) -> list[Shop]:
    """The shops of `labels.training_shops`. The reader at each position was fitted without that fold."""
    shops = []
    for _, shop in items.groupby("shop"):
        unlabelled = shop[shop["label_kg_co2e"].isna()].sample(frac=1, random_state=0)
        shop = shop.drop(unlabelled.index[MOST_UNLABELLED:]).reset_index(drop=True)
        reader = readers[shop["fold"].iloc[0]]
        shops.append(Shop(shop, reader.read(shop), reader.read(shop.assign(category="", brand="", detail=""))))
    return shops


def held_out_estimates(shop: Shop, poolings: list[list[Arrays]]) -> pd.DataFrame:
    """The pooling at each position was fitted without that fold."""
    return belief_table(library_belief(shop.items, shop.readings, EstimateSettings(), poolings[shop.items["fold"][0]]))


def held_out_scores(shops: list[Shop], poolings: list[list[Arrays]]) -> pd.DataFrame:
    """One row per shop, and another for the priced items of a real one. Rows of one `group` are averaged."""
    rows = {}
    for shop in shops:
        name, language, is_real = shop.items.loc[0, ["shop", "language", "is_real"]]
        estimates, is_priced = held_out_estimates(shop, poolings), shop.items["price"].notna()
        group = name if is_real else "invented, industrial" if "industry" in name else f"invented, {language}"
        rows[name] = shop_scores(shop.items, estimates) | {"group": group}
        if is_real and (is_priced & (shop.items["picked"] == "random")).sum() >= FEWEST_PRICED:
            scores = shop_scores(shop.items[is_priced], estimates[is_priced])
            rows[f"{name}, priced"] = scores | {"group": "real shops, items with a price"}
    return pd.DataFrame.from_dict(rows, orient="index")
