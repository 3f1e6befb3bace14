"""A generated shop with a planted answer. No product, person or footprint in it is real.

Every product comes in a light and a heavy version that shoppers like equally, and every shopper keeps to a few
shelves. So a backbone should beat popularity, and re-ranking should shed much carbon for little accuracy.
"""

import numpy as np
import pandas as pd

from greentilt.store.locations import Location
from greentilt.store.outputs import replace_outputs
from greentilt.store.ownership import refuse_replacing

# Category: (light version, its kg CO2e, heavy version, its kg CO2e).
SHELVES = {
    "Kitchen > Drinkware": ("Glass Tumbler, 350 ml", 0.6, "Insulated Stainless Steel Bottle, 1 L", 3.5),
    "Kitchen > Cookware": ("Carbon Steel Frying Pan, 24 cm", 4, "Aluminium Stock Pot with Lid, 10 L", 20),
    "Home > Bedding": ("Cotton Pillowcase", 2, "Wool Throw Blanket", 45),
    "Home > Decor": ("Wooden Picture Frame, 13 x 18 cm", 0.8, "Round Wall Mirror, 60 cm", 12),
    "Clothing > Tops": ("Linen T-Shirt", 5, "Merino Wool Sweater", 35),
    "Shoes": ("Canvas Sneakers", 9, "Leather Ankle Boots", 30),
    "Electronics > Audio": ("Wired Earphones", 2, "Wireless Over-Ear Headphones", 18),
    "Office > Stationery": ("A5 Dotted Notebook", 0.6, "Leather Padfolio", 12),
    "Sports > Fitness": ("Resistance Band", 0.8, "Cast Iron Kettlebell, 12 kg", 32),
    "Grocery > Ready Meals": ("Lentil Curry, 400 g", 0.6, "Beef Lasagne, 400 g", 4),
    "Toys": ("Jigsaw Puzzle, 500 Pieces", 1.2, "Remote Control Car", 9),
    "Beauty > Bath": ("Bar Soap, 100 g", 0.3, "Cotton Bathrobe", 20),
}
BRANDS = "Alderbay", "Brightfell", "Corvale", "Dunmoss", "Elmwick"
STYLES = "Everyday", "Classic", "Studio", "Harbour", "Meadow"
SHOPPERS, SHELVES_PER_SHOPPER, EVENTS = 4000, 2, (6, 15)
ESTIMATED_SHARE = 0.25


def generate(shoppers: int = SHOPPERS, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The interactions and the items."""
    random = np.random.default_rng(seed)
    items = pd.DataFrame(
        {"title": f"{brand} {style} {product}", "category": category, "brand": brand, "kg_co2e": kg}
        for category, (light, light_kg, heavy, heavy_kg) in SHELVES.items()
        for brand in BRANDS
        for style in STYLES
        for product, kg in ((light, light_kg), (heavy, heavy_kg))
    )
    items.insert(0, "item_id", [f"DEMO-{number:04d}" for number in range(len(items))])
    measured = (items["kg_co2e"] * random.lognormal(0, 0.2, len(items))).round(2)
    items["kg_co2e"] = measured.where(random.random(len(items)) >= ESTIMATED_SHARE)

    appeal = np.repeat(random.normal(0, 0.5, len(items) // 2), 2)
    shelves = random.random((shoppers, len(SHELVES))).argsort(axis=1) < SHELVES_PER_SHOPPER
    liking = appeal + 4.0 * shelves[:, items["category"].factorize()[0]]
    favourites = np.argsort(-(liking + random.gumbel(size=liking.shape)), axis=1)
    lengths = random.integers(*EVENTS, shoppers)
    users = np.repeat(np.arange(shoppers), lengths)
    bought = favourites[np.arange(len(items)) < lengths[:, None]]
    seconds = pd.to_timedelta(random.integers(0, 365 * 86400, len(users)), unit="s")
    interactions = pd.DataFrame(
        {
            "user_id": [f"shopper-{user:04d}" for user in users],
            "item_id": items["item_id"].to_numpy()[bought],
            "timestamp": pd.Timestamp("2026-01-01") + seconds,
        }
    )
    return interactions.sort_values("timestamp", ignore_index=True), items


def write_shop(out: str) -> dict[str, str]:
    """Write the tables under `out`, as a pattern for the user's own, and return their paths."""
    folder = Location.parse(out) / "generated-shop"
    tables = dict(zip(("interactions", "items"), generate(), strict=True))
    files = {f"{name}.csv": table.to_csv(index=False).encode() for name, table in tables.items()}
    for name in files:  # the user may have made the pattern their own
        refuse_replacing(folder / name, lambda file: file.holds(files[file.name]), ())
    replace_outputs(folder, files)
    return {name: str(folder / f"{name}.csv") for name in tables}
