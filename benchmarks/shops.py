"""Generated inputs for timing: real titles, and users who keep to two shelves of a long-tailed catalog."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from greentilt.data.tables.read import read_items

SHOPS = ("amazon_home", "amazon_beauty", "amazon_office")
CATALOGUE = "carbon_catalogue/catalogue.xlsx"
COLOURS = ("Black", "White", "Navy", "Red", "Grey", "Green", "Teal", "Pink", "Ivory", "Brown")
FINISHES = ("", "Matte ", "Dark ", "Light ")
SHELF_ITEMS, POOL, MIN_EVENTS = 100, 100, 5


class Size(NamedTuple):
    users: int
    items: int
    events: int
    catalog: int


SIZES = {"small": Size(1_000, 500, 10_000, 1_000), "paper": Size(110_550, 24_000, 1_036_192, 72_000)}


def shop_titles(data: Path, size: int) -> pd.DataFrame:
    """The three shops' real rows, then their variants in other colours, until `size` titles are distinct."""
    real = pd.concat([read_items(data / shop / "items.csv").frame for shop in SHOPS]).drop_duplicates("title")
    real = real[["title", "category", "brand", "price"]].sample(frac=1, random_state=0)
    endings = ["", *(f", {finish}{colour}" for finish in FINISHES for colour in COLOURS)]
    variants = [real.assign(title=real["title"] + ending) for ending in endings[: size // len(real) + 2]]
    items = pd.concat(variants).drop_duplicates("title").head(size)
    assert len(items) == size
    return items.assign(item_id=[f"i{number}" for number in range(size)])


def write_shop(folder: Path, data: Path, size: Size) -> None:
    """Write log.csv, items.csv, scores.csv and bought.csv, and ids.json with the ids as RecBole would number them."""
    random = np.random.default_rng(0)
    items = shop_titles(data, size.catalog)
    item_ids, user_ids = pa.array(items["item_id"][: size.items]), pa.array([f"u{n}" for n in range(size.users)])
    shelves = random.integers(size.items // SHELF_ITEMS, size=(size.users, 2))
    events = _events(random, shelves, size)
    pool = shelves[:, :1] * SHELF_ITEMS + np.arange(POOL)
    last = events.drop_duplicates("user", keep="last")
    tables = {
        "log": (events["user"], events["item"], {"timestamp": np.arange(len(events))}),
        "scores": (np.repeat(np.arange(size.users), POOL), pool.ravel(), {"score": _scores(random, size.users)}),
        "bought": (last["user"], last["item"], {}),
    }
    for name, (users, chosen, other_columns) in tables.items():
        ids = {"user_id": user_ids.take(np.asarray(users)), "item_id": item_ids.take(np.asarray(chosen))}
        pyarrow.csv.write_csv(pa.table(ids | other_columns), folder / f"{name}.csv")
    items.to_csv(folder / "items.csv", index=False)
    numbered = {"user_id": user_ids, "item_id": item_ids.take(events["item"].unique())}
    (folder / "ids.json").write_text(json.dumps({name: ["[PAD]", *ids.to_pylist()] for name, ids in numbered.items()}))


def _events(random: np.random.Generator, shelves: np.ndarray, size: Size) -> pd.DataFrame:
    """No user has an item twice. Seven events in ten come from the user's shelves, and the early items are popular."""
    activity = random.lognormal(0, 0.8, size.users)
    lengths = MIN_EVENTS + random.multinomial(size.events - MIN_EVENTS * size.users, activity / activity.sum())
    users = np.repeat(np.arange(size.users), 3 * lengths)
    own = shelves[users, random.integers(2, size=len(users))]
    shelf = np.where(random.random(len(users)) < 0.7, own, random.integers(size.items // SHELF_ITEMS, size=len(users)))
    items = shelf * SHELF_ITEMS + (random.random(len(users)) ** 2 * SHELF_ITEMS).astype(int)
    drawn = pd.DataFrame({"user": users, "item": items}).drop_duplicates()
    return drawn[drawn.groupby("user").cumcount() < lengths[drawn["user"]]]


def _scores(random: np.random.Generator, users: int) -> np.ndarray:
    return (random.normal(0, 0.5, (users, POOL)) - np.log1p(np.arange(POOL))).round(4).ravel()
