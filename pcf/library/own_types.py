"""Applies a user's own rows to the shipped types and materials."""

import math
import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from greentilt.data.corrections import plain_name
from greentilt.errors import InputError, did_you_mean
from greentilt.pcf.own_row import OwnRow

type Record = dict[Any, Any]  # a row of the types or the materials

OWN_SHELF = "own"
FIGURES = {"kg_co2e", "mass_kg", "material", "kg_co2e_per_kg", "use_kg_co2e"}
NEW_TYPE: Record = dict.fromkeys(("synonyms", "lines", "material", "size_kind", "source"), "") | {
    "department": OWN_SHELF, "group": OWN_SHELF, "mass_kg": math.nan, "price_usd": math.nan, "size": math.nan,
    "use_kg_co2e": 0.0, "fuel_share": 0.0, "pieces": 1.0, "spread": 1.5,
}  # fmt: skip


def with_own_rows(
    types: pd.DataFrame, materials: pd.DataFrame, rows: Mapping[str, OwnRow]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The types and the materials after the user's rows. Columns derived from the footprint are not renewed.

    Args:
        types: The shipped types.
        materials: The shipped materials.
        rows: Each row under the words that an error uses for its place.
    """
    _refuse_repeats(rows)
    own_materials = pd.DataFrame([_material(row, place) for place, row in rows.items() if row.name is None])
    if len(own_materials):
        materials = pd.concat([materials, own_materials]).drop_duplicates("material", keep="last", ignore_index=True)
    factors = dict(zip(materials["material"], materials["kg_co2e_per_kg"], strict=True))
    types = types.assign(
        made_kg_co2e=types["mass_kg"] * types["material"].map(factors),
        is_own=types["material"].isin(own_materials.get("material", [])),
    )
    types["source"] = types["source"].mask(types["is_own"], "")  # a published total no longer describes them
    records = {record["name"]: record for record in types.to_dict("records")}
    department_of = dict(zip(types["group"], types["department"], strict=True))
    for place, row in rows.items():
        if row.name is not None:
            name = plain_name(row.name)
            new = NEW_TYPE | {"department": department_of.get(plain_name(row.group or ""), OWN_SHELF)}
            records[name] = _type(records.get(name, new), row, factors, place)
    return _with_guesses(pd.DataFrame(records.values()), types), materials


def _refuse_repeats(rows: Mapping[str, OwnRow]) -> None:
    first: dict[tuple[bool, str], str] = {}
    for place, row in rows.items():
        name = plain_name(row.name or row.material or "")
        if name and (earlier := first.setdefault((row.name is None, name), place)) != place:
            raise InputError(f"{place}: {name!r} is also in {earlier.rpartition(', ')[2]}. Keep one of the two rows.")


def _material(row: OwnRow, place: str) -> Record:
    filled = row.model_dump(exclude_none=True).keys() - {"source"}
    if row.material is None or filled != {"material", "kg_co2e_per_kg"}:
        raise InputError(
            f"{place}: name is empty. Name the type, or fill only material, kg_co2e_per_kg and source to set a "
            "material's factor."
        )
    return {"material": plain_name(row.material), "kg_co2e_per_kg": row.kg_co2e_per_kg, "source": row.source or ""}


def _type(base: Record, row: OwnRow, factors: Mapping[str, float], place: str) -> Record:
    """`base` with the cells that the row fills, and the footprint that follows from them."""
    filled = row.model_dump(exclude_none=True)
    filled |= {name: plain_name(filled[name]) for name in filled.keys() & {"name", "material", "department", "group"}}
    for column in filled.keys() & {"synonyms", "lines"}:
        filled[column] = "|".join(phrase for phrase in map(plain_name, re.split("[|;,]", filled[column])) if phrase)
    if not re.search(r"[^\W_]", filled["name"]):
        raise InputError(f"{place}: name is {row.name!r}. Write the words that titles use for the type.")
    has_figures = bool(filled.keys() & FIGURES)
    record: Record = base | ({"is_own": True, "source": ""} if has_figures else {}) | filled
    if record["size_kind"] not in ("", "content") and math.isnan(record["size"]):
        raise InputError(f"{place}: size_kind is {record['size_kind']!r}, but size is empty. Give the typical size.")
    if row.kg_co2e is None:
        return record | {"made_kg_co2e": record["mass_kg"] * _factor(record, row, factors, place)}
    if row.kg_co2e_per_kg is not None:
        raise InputError(f"{place}: {row.name!r} has both kg_co2e and kg_co2e_per_kg. Keep one of them.")
    if row.use_kg_co2e is None and base["use_kg_co2e"]:  # the library's split between making and use is kept
        record["use_kg_co2e"] *= row.kg_co2e / (base["made_kg_co2e"] + base["use_kg_co2e"])
    if record["use_kg_co2e"] >= row.kg_co2e:
        raise InputError(
            f"{place}: use_kg_co2e is {row.use_kg_co2e:g}, but kg_co2e is only {row.kg_co2e:g}. Include use in kg_co2e."
        )
    return record | {"made_kg_co2e": row.kg_co2e - record["use_kg_co2e"]}


def _factor(record: Record, row: OwnRow, factors: Mapping[str, float], place: str) -> float:
    """The kg CO2e per kg of a type that states no whole footprint."""
    material = record["material"]
    if math.isnan(record["mass_kg"]) or not (material or row.kg_co2e_per_kg):
        raise InputError(
            f"{place}: {row.name!r} is not a type of the library, and has no footprint. Give it kg_co2e, or mass_kg "
            "with a material or kg_co2e_per_kg."
        )
    if row.kg_co2e_per_kg is None and material not in factors:
        raise InputError(
            f"{place}: material is {material!r}, which has no factor. Fill kg_co2e_per_kg, or name a known material. "
            + did_you_mean(material, factors)
        )
    return row.kg_co2e_per_kg or factors[material]


def _with_guesses(types: pd.DataFrame, shipped: pd.DataFrame) -> pd.DataFrame:
    """Fill each missing mass and price from the library's median ratio to the footprint of making."""
    types = types.assign(is_mass_guessed=types["mass_kg"].isna(), is_price_guessed=types["price_usd"].isna())
    for column in ("mass_kg", "price_usd"):
        per_kg_co2e = (shipped[column] / shipped["made_kg_co2e"]).median()
        types[column] = types[column].fillna(per_kg_co2e * types["made_kg_co2e"])
    return types[shipped.columns]
