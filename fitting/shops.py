"""The public shops whose items are labelled, read as `greentilt estimate` reads them."""

from pathlib import Path

import pandas as pd

from greentilt.api.reading import read_tables
from greentilt.config.tree import Config
from greentilt.data.tables.table import Table
from greentilt.pcf.catalog import PRODUCT_COLUMNS

SOURCES = {
    "amazon_beauty": {"items": "amazon_beauty/items.csv"},
    "amazon_home": {"items": "amazon_home/items.csv"},
    "amazon_office": {"items": "amazon_office/items.csv"},
    "gift_cards": {"items": "amazon_raw/2023_meta_Gift_Cards.jsonl.gz"},
    "giftshop": {"interactions": "giftshop/orders.csv.gz"},
    "grocer": {"items": "grocer/products.parquet", "interactions": "grocer/transactions.parquet"},
    "hofladen": {"items": "catalogs/hofladen_produkte.csv"},
    "lazada": {"items": "catalogs/lazada.csv"},
    "magazines": {"items": "amazon_raw/2018_meta_Magazine_Subscriptions.json.gz"},
    "magento": {"items": "catalogs/magento_products.csv"},
    "merchant_feed": {"items": "catalogs/merchant_feed.xml"},
    "shopee": {"items": "catalogs/shopee.csv"},
    "shopify_apparel": {"items": "catalogs/shopify_apparel.csv"},
    "shopify_fashion": {"items": "catalogs/shopify_fashion.csv"},
    "shopify_snowdevil": {"items": "catalogs/shopify_snowdevil.csv"},
    "woo": {"items": "catalogs/woo_sample_products.csv"},
    "zepto": {"items": "catalogs/zepto_v2.csv"},
}
READ_SETTINGS = {"zepto": {"currency": "INR", "rates": {"INR": 8500}}}  # its prices are in paise
TEST_SHOPS = ("shopify_snowdevil", "zepto")  # nothing is fitted or chosen on these


def shop_tables(data: Path, shop: str, with_log: bool = False) -> dict[str, Table]:
    """A shop's tables by role. `with_log` adds the interactions of a shop whose catalog does not need them."""
    sources = ({"interactions": f"{shop}/interactions.csv"} if with_log else {}) | SOURCES[shop]
    given = {"items": None} | {role: str(data / path) for role, path in sources.items()}
    return read_tables(Config.model_validate({"read": READ_SETTINGS.get(shop, {})}), given)


def read_shop(data: Path, shop: str) -> pd.DataFrame:
    """A shop's whole catalog: `item_id` and the columns that an estimator reads."""
    return shop_tables(data, shop)["items"].in_dollars[["item_id", *PRODUCT_COLUMNS]]
