"""Products with published footprints, in the form that an estimator reads. Each keeps the number of its file's row."""

from pathlib import Path

import numpy as np
import pandas as pd


def products(titles: pd.Series, category: str, kg: pd.Series) -> pd.DataFrame:
    """Those with a title and a footprint."""
    blank = {"brand": "", "detail": "", "price": np.nan, "weight_kg": np.nan}
    table = pd.DataFrame({"title": titles, "category": category, "kg_co2e": kg} | blank)
    return table[table["title"].notna() & (table["kg_co2e"] > 0)]


def devices(data: Path) -> pd.DataFrame:
    """Boavizta's devices."""
    rows = pd.read_csv(data / "factors/boavizta_devices.csv")
    names = zip(rows["manufacturer"], rows["name"], strict=True)
    titles = [name if name.lower().startswith(maker.lower()) else f"{maker} {name}" for maker, name in names]
    return products(pd.Series(titles, rows.index), "Electronics", rows["gwp_total"])


def foods(data: Path, in_french: bool = False) -> pd.DataFrame:
    """One kilogram of each of Agribalyse's foods."""
    rows = pd.read_csv(data / "factors/agribalyse_foods.csv").drop_duplicates("LCI Name")
    names = rows["Nom du Produit en Français" if in_french else "LCI Name"]
    return products(names + ", 1 kg", "Grocery", rows["Changement climatique"]).assign(mass_kg=1.0)
