"""Reads the library's data files, whose columns README.md in this folder describes."""

import hashlib
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from greentilt.pcf.words import stems_of

FOLDER = Path(__file__).parent
NUMBER_COLUMNS = ["mass_kg", "use_kg_co2e", "pieces", "size", "price_usd", "spread"]
SMALL_GOODS_KG = 20.0  # most of what shops list is small, so an unknown thing is seldom an appliance
HEAVY_KG = 25.0  # kg CO2e; taking an item for a type above this is a costly mistake


class ShelfRule(NamedTuple):
    """A row of `categories.csv` or `modifiers.csv`."""

    phrases: list[str]  # as stems
    applies: np.ndarray  # (types,) whether the rule covers each type
    value: float  # the row's strength or factor


def read_materials() -> pd.DataFrame:
    """One row per material or process class, with the columns of its file."""
    return _read_folder("materials").drop(columns="file").astype({"kg_co2e_per_kg": float})


def read_types() -> pd.DataFrame:
    """One row per product type. Other modules refer to a type by the number of its row.

    Returns:
        The columns of the files, and these:

        - `department` is the file's name, and `shelf` is the department and the group.
        - `kg_co2e` is the typical footprint, and `made_kg_co2e` is its part without use.
        - `is_bulk` marks materials that are counted per kg or per tonne.
        - `is_heavy` marks footprints above `HEAVY_KG`. `heaviness` is a smooth form of it, near 0 for light goods.
        - `size_prior` is the log odds of a type where nothing else decides. It is near 0 for small goods.
    """
    types = _read_folder("types").rename(columns={"file": "department"})
    types[NUMBER_COLUMNS] = types[NUMBER_COLUMNS].replace("", None).astype(float)
    types = types.fillna({"use_kg_co2e": 0.0, "pieces": 1.0})
    intensity = read_materials().set_index("material")["kg_co2e_per_kg"]
    made_kg = types["mass_kg"] * types["material"].map(intensity)
    kg = made_kg + types["use_kg_co2e"]
    is_bulk = types["name"].str.contains(" per (?:kg|tonne)$")
    return types.assign(
        shelf=types["department"] + " " + types["group"],
        made_kg_co2e=made_kg,
        kg_co2e=kg,
        is_bulk=is_bulk,
        is_heavy=kg > HEAVY_KG,
        heaviness=np.log1p(kg / HEAVY_KG),
        size_prior=np.where(is_bulk, 0, -np.log1p(kg / SMALL_GOODS_KG)),  # a tonne is only a unit
    )


def type_phrases(types: pd.DataFrame) -> Iterator[tuple[int, str, bool]]:
    """Every way to name a type: its row, the phrase, and whether that is a brand or product line."""
    for row, name, synonyms, lines in types[["name", "synonyms", "lines"]].itertuples():
        for phrase in [name, *split_list(synonyms)]:
            yield row, phrase, False
        for phrase in split_list(lines):
            yield row, phrase, True


@cache
def word_class(name: str) -> frozenset[str]:
    """The stems in one class of `words.csv`, such as "accessory"."""
    return frozenset(_stemmed_list(pd.read_csv(FOLDER / "words.csv", index_col="class").at[name, "words"]))


def read_brands(types: pd.DataFrame) -> dict[str, list[int]]:
    """From a maker's name, as stems, to the rows of the types it is known for."""
    row_of = _row_of_name(types)
    return {
        brand: [row_of[name] for name in split_list(names)]
        for brands, names in pd.read_csv(FOLDER / "brands.csv").to_numpy()
        for brand in _stemmed_list(brands)
    }


def read_specifications(types: pd.DataFrame) -> list[tuple[re.Pattern[str], list[int]]]:
    """Patterns for folded titles, each with the rows of the types that are specified in that way."""
    row_of = _row_of_name(types)
    return [
        (re.compile(pattern), [row_of[name] for name in split_list(names)])
        for pattern, _, names in pd.read_csv(FOLDER / "specifications.csv").to_numpy()
    ]


def _row_of_name(types: pd.DataFrame) -> dict[str, int]:
    return {name: row for row, name in enumerate(types["name"].tolist())}


def read_glossary() -> pd.DataFrame:
    """One row per English term, with a column per language. `file` says what kind of term it is."""
    return _read_folder("glossary")


def read_shelf_rules(name: str, types: pd.DataFrame) -> list[ShelfRule]:
    """The rules in the file `name`, which is `categories.csv` or `modifiers.csv`."""
    department, group = types["department"].to_numpy(str), types["group"].to_numpy(str)
    rules = []
    for words, cell, value in pd.read_csv(FOLDER / name).to_numpy():
        shelves = split_list(cell)
        rules.append(ShelfRule(_stemmed_list(words), np.isin(department, shelves) | np.isin(group, shelves), value))
    return rules


def split_list(cell: str) -> list[str]:
    """The phrases of a cell in which bars separate them."""
    return [phrase.strip() for phrase in cell.split("|") if phrase.strip()]


def _stemmed_list(cell: str) -> list[str]:
    """Each phrase of a cell as its stems joined by spaces."""
    return [" ".join(stems_of(phrase)) for phrase in split_list(cell)]


def library_examples() -> pd.DataFrame:
    """The types in the form of a reference table, with the columns `title`, `category` and `kg_co2e`."""
    types = read_types()
    titles = []
    for row in types.itertuples():
        pieces = f", {row.pieces:g} pieces" if row.pieces > 1 else ""
        titles.append(f"{row.name} ({row.mass_kg:g} kg{pieces})")
    category = types["department"] + " > " + types["group"]
    return pd.DataFrame({"title": titles, "category": category, "kg_co2e": types["kg_co2e"]})


def library_digest() -> str:
    """A hash of the library's CSV files, for cache keys. It does not cover the code that reads them."""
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
