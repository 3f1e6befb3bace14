"""Reads the library's data files, whose columns README.md in this folder describes."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from greentilt.pcf.words import stems_of

FOLDER = Path(__file__).parent
TYPE_NUMBERS = ["mass_kg", "use_kg_co2e", "pieces", "size", "price_usd", "spread"]


class ShelfRule(NamedTuple):
    phrases: list[str]
    applies: NDArray[np.bool_]
    """One flag per type."""
    value: float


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
    types["is_bulk"] = types["name"].str.contains(" per (?:kg|tonne)$")
    return types


def type_phrases(types: pd.DataFrame) -> Iterator[tuple[int, str, bool]]:
    """Every way to name a type: its row, the phrase, and whether that is a brand or product line."""
    for row, (name, synonyms, lines) in enumerate(zip(types["name"], types["synonyms"], types["lines"], strict=True)):
        yield from ((row, phrase, False) for phrase in [name, *split_list(synonyms)])
        yield from ((row, phrase, True) for phrase in split_list(lines))


def read_word_classes() -> dict[str, frozenset[str]]:
    """The stems in each class of `words.csv`."""
    table = pd.read_csv(FOLDER / "words.csv")
    return {name: frozenset(stems_of_list(words)) for name, words in zip(table["class"], table["words"], strict=True)}


def read_brands(types: pd.DataFrame) -> dict[str, list[int]]:
    """From a maker's name, as stems, to the rows of the types it is known for."""
    row_of = {name: row for row, name in enumerate(types["name"])}
    return {
        brand: [row_of[name] for name in split_list(names)]
        for brands, names in pd.read_csv(FOLDER / "brands.csv").itertuples(index=False)
        for brand in stems_of_list(brands)
    }


def stems_of_list(cell: str) -> list[str]:
    """Each phrase of a cell as its stems joined by spaces."""
    return [" ".join(stems_of(phrase)) for phrase in split_list(cell)]


def read_shelf_rules(name: str, types: pd.DataFrame) -> list[ShelfRule]:
    """`categories.csv` or `modifiers.csv`: phrases, the types they bear on, and a number."""
    department, group = types["department"].to_numpy(str), types["group"].to_numpy(str)
    rules = []
    for words, cell, value in pd.read_csv(FOLDER / name).itertuples(index=False):
        shelves = split_list(cell)
        rules.append(ShelfRule(stems_of_list(words), np.isin(department, shelves) | np.isin(group, shelves), value))
    return rules


def split_list(cell: str) -> list[str]:
    return [phrase.strip() for phrase in cell.split("|") if phrase.strip()]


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
