"""Reads the library's data files, whose columns README.md in this folder describes."""

import hashlib
from pathlib import Path

import pandas as pd

FOLDER = Path(__file__).parent
TYPE_NUMBERS = ["mass_kg", "use_kg_co2e", "pieces", "size", "price_usd", "spread"]


def read_materials() -> pd.DataFrame:
    """One row per material or process class."""
    materials = _read_folder("materials").drop(columns="file")
    return materials.astype({"kg_co2e_per_kg": float})


def read_types() -> pd.DataFrame:
    """One row per product type, with its `department`, `made_kg_co2e` (all but use) and total `kg_co2e`."""
    types = _read_folder("types")
    types["department"] = types.pop("file").str.replace("_", " ")
    types[TYPE_NUMBERS] = types[TYPE_NUMBERS].replace("", None).astype(float)
    types = types.fillna({"use_kg_co2e": 0.0, "pieces": 1.0})
    materials = read_materials()
    intensity = dict(zip(materials["material"], materials["kg_co2e_per_kg"], strict=True))
    types["made_kg_co2e"] = types["mass_kg"] * types["material"].map(intensity)
    types["kg_co2e"] = types["made_kg_co2e"] + types["use_kg_co2e"]
    return types.dropna(subset="kg_co2e").reset_index(drop=True)


def library_examples() -> pd.DataFrame:
    """The types as measured products would be listed: title, category, kg_co2e."""
    types = read_types()
    titles = [
        f"{row.name} ({row.mass_kg:g} kg" + (f", {row.pieces:g} pieces)" if row.pieces > 1 else ")")
        for row in types.itertuples()
    ]
    category = types["department"] + " > " + types["group"]
    return pd.DataFrame({"title": titles, "category": category, "kg_co2e": types["kg_co2e"]})


def library_digest() -> str:
    """A hash of the data files, for cache keys."""
    digest = hashlib.sha256()
    for path in sorted(FOLDER.rglob("*.csv")):
        digest.update(path.relative_to(FOLDER).as_posix().encode() + b"\0" + path.read_bytes())
    return digest.hexdigest()[:16]


def _read_folder(name: str) -> pd.DataFrame:
    tables = [
        pd.read_csv(path, dtype=str, keep_default_na=False).assign(file=path.stem)
        for path in sorted((FOLDER / name).glob("*.csv"))
    ]
    return pd.concat(tables, ignore_index=True)
