"""Reads the library's data files, whose columns README.md in this folder describes."""

import csv
import hashlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import pandas as pd

from greentilt.data.tables.settings import ReadSettings
from greentilt.pcf.library.own_file import read_own_rows
from greentilt.pcf.library.own_types import with_own_rows
from greentilt.pcf.own_row import OwnRow
from greentilt.pcf.settings import EstimateSettings
from greentilt.store.stage import hash_of_json

FOLDER = Path(__file__).parent
NUMBER_COLUMNS = ["mass_kg", "use_kg_co2e", "pieces", "size", "price_usd", "spread"]


@dataclass(frozen=True, eq=False)
class Library:
    """The shipped library with the user's own rows applied. Its tables must not be changed in place.

    Attributes:
        types: One row per product type, as `read_types` describes. The user's new types come last, so the others
            keep their row numbers.
        materials: One row per material.
        rivals: For each row of `types`, its cells in `rivals.csv` and `services.csv` and its `order` there, or NaN.
        conditions: The rows of `conditions.csv`.
        digest: A hash of the shipped files and of the user's rows, for cache keys.
    """

    types: pd.DataFrame
    materials: pd.DataFrame
    rivals: pd.DataFrame
    conditions: pd.DataFrame
    digest: str


def load_library(settings: EstimateSettings) -> Library:
    """The library under `estimate.types`. Settings that go to a worker must have passed `with_types_read`."""
    rows = with_types_read(settings).types
    return _library(rows if isinstance(rows, tuple) else ())


def with_types_read(settings: EstimateSettings, read: ReadSettings | None = None) -> EstimateSettings:
    """The settings with the rows of the user's file in place of its path, which a worker may not see."""
    if not isinstance(settings.types, str):
        return settings
    rows = read_own_rows(settings.types, read or ReadSettings())
    shipped = _library(())
    with_own_rows(shipped.types, shipped.materials, rows)  # only here can an error name the file and its rows
    return settings.model_copy(update={"types": tuple(rows.values())})


@lru_cache(maxsize=4)
def _library(rows: tuple[OwnRow, ...]) -> Library:
    if not rows:
        materials = _read_folder("materials").drop(columns="file").astype({"kg_co2e_per_kg": float})
        types = _with_derived_columns(_shipped_types(materials))
        conditions = pd.read_csv(FOLDER / "conditions.csv", keep_default_na=False)
        return Library(types, materials, _rivals_of(types), conditions, library_digest())
    shipped = _library(())
    placed = {f"estimate.types, row {number}": row for number, row in enumerate(rows, 1)}
    types, materials = with_own_rows(shipped.types, shipped.materials, placed)
    digest = hash_of_json([shipped.digest, *(row.model_dump() for row in rows)])[:16]
    return Library(
        _with_derived_columns(types), materials, shipped.rivals.reindex(types.index), shipped.conditions, digest
    )


def _rivals_of(types: pd.DataFrame) -> pd.DataFrame:
    rivals = pd.read_csv(FOLDER / "rivals.csv").reset_index(names="order").merge(pd.read_csv(FOLDER / "services.csv"))
    return rivals.set_index("type").reindex(types["name"]).set_axis(types.index)


def read_materials() -> pd.DataFrame:
    """One row per shipped material or process class, with the columns of its file."""
    return _library(()).materials.copy()


def read_types() -> pd.DataFrame:
    """One row per shipped product type. Other modules refer to a type by the number of its row.

    Returns:
        The columns of the files, and these:

        - `department` is the file's name, and `shelf` is the department and the group.
        - `kg_co2e` is the typical footprint, and `made_kg_co2e` is its part without use.
        - `fuel_share` is the share of use that comes from burning fuel and not from the grid.
        - `is_own` marks the types whose figures a user's file gave or changed.
        - `is_mass_guessed` and `is_price_guessed` mark the user's types that came without that figure. The guess only
          keeps the column finite. It must neither scale the type nor rule it out.
        - `is_bulk` marks materials that are counted per kg or per tonne.
    """
    return _library(()).types.copy()


def _shipped_types(materials: pd.DataFrame) -> pd.DataFrame:
    types = _read_folder("types").rename(columns={"file": "department"})
    types[NUMBER_COLUMNS] = types[NUMBER_COLUMNS].replace("", None).astype(float)
    fuel_share = pd.read_csv(FOLDER / "fuels.csv", index_col="type")["fuel_share"]
    return types.fillna({"use_kg_co2e": 0.0, "pieces": 1.0}).assign(
        made_kg_co2e=types["mass_kg"] * types["material"].map(materials.set_index("material")["kg_co2e_per_kg"]),
        fuel_share=types["name"].map(fuel_share).fillna(0.0),
        is_own=False,
        is_mass_guessed=False,
        is_price_guessed=False,
    )


def _with_derived_columns(types: pd.DataFrame) -> pd.DataFrame:
    kg = types["made_kg_co2e"] + types["use_kg_co2e"]
    is_bulk = types["name"].str.contains(" per (?:kg|tonne)$")
    return types.assign(
        shelf=types["department"] + " " + types["group"],
        kg_co2e=kg,
        is_bulk=is_bulk,
    )


def split_list(cell: str) -> list[str]:
    """The phrases of a cell in which bars separate them."""
    return [phrase.strip() for phrase in cell.split("|") if phrase.strip()]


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
    """The rows of a folder's files as text. Pandas would take several times as long to open so many small files."""
    rows = []
    for path in sorted((FOLDER / name).glob("*.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            rows += [row | {"file": path.stem} for row in csv.DictReader(file)]
    return pd.DataFrame(rows, dtype="str")
