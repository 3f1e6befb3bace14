"""A generated shop with a planted answer. No product, person or footprint in it is real.

Every shopper keeps to a few departments and has a favourite brand, so a backbone should beat popularity. Heavy goods
tend to be dear, so shedding carbon blindly loses revenue. But every type of product has light versions at the same
price, which shoppers like as much, so there is a saving that costs little accuracy and no revenue.
"""

import numpy as np
import pandas as pd

from greentilt.demo.products import BRANDS, DEPARTMENTS, STYLES
from greentilt.store.locations import Location
from greentilt.store.outputs import replace_outputs
from greentilt.store.ownership import refuse_replacing

SHOPPERS, DEPARTMENTS_PER_SHOPPER = 4000, 2
ORDERS, LINES = (3, 7), (1, 3)  # the fewest and the most, for a shopper and for an order
LIGHT_STYLES = 2  # of each brand's styles of a product
ESTIMATED_SHARE = 0.25
DEPARTMENT_PULL, BRAND_PULL = 4.0, 1.0  # the logarithm of how much likelier each makes a purchase
SECOND_PIECE_PRICE = 3  # a line holds this many further pieces on average, divided by its price


def generate(shoppers: int = SHOPPERS, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The order lines and the items."""
    random = np.random.default_rng(seed)
    items = _items(random)
    return _order_lines(items, shoppers, random), items


def _items(random: np.random.Generator) -> pd.DataFrame:
    rows: list[tuple[str, str, str, str, float, float]] = []
    for department, products in DEPARTMENTS.items():
        for product in products:
            category = f"{department} > {product.category}"
            for brand, price_level in BRANDS.items():
                for style, is_light in zip(STYLES, random.permutation(len(STYLES)) < LIGHT_STYLES, strict=True):
                    name, kg = (product.light, product.light_kg) if is_light else (product.heavy, product.heavy_kg)
                    title = f"{brand} {style} {name}, {product.size}"
                    rows.append((f"DEMO-{len(rows):04d}", title, category, brand, product.price * price_level, kg))
    items = pd.DataFrame(rows, columns=["item_id", "title", "category", "brand", "price", "kg_co2e"])
    items["price"] = ((items["price"] * random.lognormal(0, 0.08, len(items))).round() - 0.05).round(2)
    measured = (items["kg_co2e"] * random.lognormal(0, 0.15, len(items))).round(2)
    return items.assign(kg_co2e=measured.where(random.random(len(items)) >= ESTIMATED_SHARE))


def _order_lines(items: pd.DataFrame, shoppers: int, random: np.random.Generator) -> pd.DataFrame:
    """A year of orders, in the order of time. Nobody buys an item twice."""
    orders = pd.DataFrame(
        {"shopper": np.repeat(np.arange(shoppers), random.integers(*ORDERS, shoppers, endpoint=True))}
    )
    seconds = pd.to_timedelta(random.integers(0, 365 * 86400, len(orders)), unit="s")
    orders["timestamp"] = pd.Timestamp("2026-01-01") + seconds
    orders["number"] = orders["timestamp"].rank(method="first").astype(int)
    lines = orders.loc[orders.index.repeat(random.integers(*LINES, len(orders), endpoint=True))]
    lines = lines.sort_values("number", kind="stable", ignore_index=True)

    departments = random.random((shoppers, len(DEPARTMENTS))).argsort(axis=1) < DEPARTMENTS_PER_SHOPPER
    in_department = departments[:, items["category"].str.split(" > ").str[0].factorize()[0]]
    of_brand = random.integers(len(BRANDS), size=(shoppers, 1)) == items["brand"].factorize()[0]
    liking = random.normal(0, 0.5, len(items)) + DEPARTMENT_PULL * in_department + BRAND_PULL * of_brand
    favourites = np.argsort(-(liking + random.gumbel(size=liking.shape)), axis=1)
    # The favourites are bought in a random order, or a shopper's last order would be the hardest to foresee.
    turns = pd.Series(random.random(len(lines))).groupby(lines["shopper"]).rank(method="first").astype(int) - 1
    bought = items.iloc[favourites[lines["shopper"], turns]].reset_index(drop=True)
    return pd.DataFrame(
        {
            "order_id": lines["number"].map("order-{:05d}".format),
            "user_id": lines["shopper"].map("shopper-{:04d}".format),
            "timestamp": lines["timestamp"],
            "item_id": bought["item_id"],
            "quantity": 1 + random.poisson(SECOND_PIECE_PRICE / bought["price"]),
        }
    )


def write_shop(out: str) -> dict[str, str]:
    """Write the tables under `out`, as a pattern for the user's own, and return their paths."""
    folder = Location.parse(out) / "generated-shop"
    tables = dict(zip(("interactions", "items"), generate(), strict=True))
    files = {f"{name}.csv": table.to_csv(index=False).encode() for name, table in tables.items()}
    for name in files:  # the user may have made the pattern their own
        refuse_replacing(folder / name, lambda file: file.holds(files[file.name]), ())
    replace_outputs(folder, files)
    return {name: str(folder / f"{name}.csv") for name in tables}
