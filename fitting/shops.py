"""The public shops whose items are labelled, read as `greentilt estimate` reads them."""

from pathlib import Path

import pandas as pd

from greentilt.api.reading import read_tables
from greentilt.config.tree import Config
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
TEST_SHOPS = ("shopify_snowdevil", "zepto")  # nothing is fitted or chosen on these


def read_shop(data: Path, shop: str) -> pd.DataFrame:
    """A shop's whole catalog: `item_id` and the columns that an estimator reads."""
    given = {"items": None} | {role: str(data / path) for role, path in SOURCES[shop].items()}
    return read_tables(Config(), given)["items"].in_dollars[["item_id", *PRODUCT_COLUMNS]]
