"""The labelled items: those of real shops, by id, and those of invented ones, with their texts."""

import zlib
from pathlib import Path

import numpy as np
import pandas as pd

from fitting.published import devices, foods
from fitting.shops import TEST_SHOPS, read_shop

FOLDER = Path(__file__).parent
FOLDS = 3
LABEL_COLUMNS = ["label_type", "label_mass_kg", "label_kg_co2e"]
SHOP_LANGUAGES = {"hofladen": "de"}
FOLD_OF_SHOP = {  # shops that share products share a fold
    **dict.fromkeys(["giftshop", "amazon_beauty", "lazada", "magento", "woo", "boavizta"], 0),
    **dict.fromkeys(["amazon_office", "grocer", "shopee", "shopify_apparel", "merchant_feed"], 1),
    **dict.fromkeys(["amazon_home", "hofladen", "shopify_fashion", "agribalyse", "agribalyse_french"], 2),
}


def labelled_shop(data: Path, shop: str) -> pd.DataFrame:
    """A real shop's whole catalog. Its labelled items have `LABEL_COLUMNS` and say how they were `picked`."""
    labels = pd.read_csv(FOLDER / "labels" / f"{shop}.csv", dtype={"item_id": str})
    items = read_shop(data, shop).merge(_as_labels(labels), how="left", on="item_id")
    return items.assign(shop=shop, language=SHOP_LANGUAGES.get(shop, "en"), is_real=True)


def invented_shop(path: Path) -> pd.DataFrame:
    """The same for a shop that a language model made up. The file's name begins with its language."""
    items = _as_labels(pd.read_csv(path)).fillna({"category": "", "brand": ""})
    blank = {"detail": "", "weight_kg": np.nan, "picked": "random"}
    return items.assign(**blank, shop=path.stem, language=path.stem.partition("-")[0], is_real=False)


def published_shops(data: Path) -> list[pd.DataFrame]:
    """The even rows of two published tables, which the labels give a type. The odd rows are kept for testing."""
    # Lexmark counts the paper that a printer uses, and the library does not.
    comparable = devices(data).loc[lambda rows: ~rows["title"].str.startswith("Lexmark")]
    tables = [
        ("boavizta", "boavizta", "en", comparable),
        ("agribalyse", "agribalyse", "en", foods(data)),
        ("agribalyse_french", "agribalyse", "fr", foods(data, in_french=True)),
    ]
    shops = []
    for shop, source, language, products in tables:
        types = pd.read_csv(FOLDER / "published" / f"{source}.csv", index_col="row")
        items = _as_labels(products.join(types, how="inner"))
        shops.append(items.assign(shop=shop, language=language, is_real=True, picked="published"))
    return shops


def training_shops(data: Path) -> pd.DataFrame:
    """All shops but those that are kept for testing, each in one `fold`."""
    real = [path.stem for path in sorted((FOLDER / "labels").glob("*.csv")) if path.stem not in TEST_SHOPS]
    shops = [labelled_shop(data, shop) for shop in real]
    shops += published_shops(data)
    shops += map(invented_shop, sorted((FOLDER / "invented").glob("*.csv")))
    items = pd.concat(shops, ignore_index=True)
    return items.assign(fold=[FOLD_OF_SHOP.get(shop, zlib.crc32(shop.encode()) % FOLDS) for shop in items["shop"]])


def _as_labels(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns=dict(zip(["product_type", "mass_kg", "kg_co2e"], LABEL_COLUMNS, strict=True)))
