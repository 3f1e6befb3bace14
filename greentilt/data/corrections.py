"""Applies a user's corrections to the items table."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from greentilt.data.footprints import OWN, PARTS, SERVICE_COLUMNS, own_footprints
from greentilt.data.service import service_factor, was_misread
from greentilt.data.tables.products.corrections import VALUES
from greentilt.data.tables.products.item_ids import respelt
from greentilt.data.tables.table import Table
from greentilt.data.tables.text import is_among
from greentilt.errors import InputError, nearest_names

NEXT_LEVEL = re.compile(r"\s*(?:[>|/\u203a\u00bb]|::|(?<=[a-z]{2})\.(?=[a-z]{2}))\s*")
OF_ITEM, OF_CATEGORY = "the item's footprint", "one footprint for its category"
STANDS = "and its own footprint stands"


def corrected_items(items: Table, corrections: Table, type_names: Mapping[str, str]) -> Table:
    """The items with their corrected `weight_kg` and `kg_co2e`, and four more columns.

    `correction` says in words what was corrected, `corrected_type` is a type's name or "", and `weight_is_corrected`
    and `kg_is_of_category` are flags. An estimate that the items hold is dropped where its type or mass is corrected.

    Args:
        items: The catalog.
        corrections: What `read_corrections` returned.
        type_names: Each product type's name, under that name and its synonyms in lower case.
    """
    frame, rows = items.frame, corrections.frame
    if rows.empty:
        return items
    rows = rows.assign(product_type=_known_types(corrections, type_names))
    own = _by_key(rows, _known_ids(corrections, items), "item_id", corrections.source).reindex(frame["item_id"])
    own = own.set_axis(frame.index)
    found = _overlaid(_of_categories(replace(corrections, frame=rows), items), own)
    has_type, has_mass, has_kg = (found[name].notna() for name in VALUES)
    is_measured = frame["kg_co2e"].notna() & (own_footprints(frame)["source"] == OWN)
    is_redone = has_kg | ((has_type | has_mass) & ~is_measured)
    is_of_category = has_kg & own["kg_co2e"].isna()
    stands = (has_type | has_mass) & ~is_redone
    words = (
        ("type " + found["product_type"] + ", ").fillna("")
        + ("mass " + found["weight_kg"].dropna().round(6).astype("str") + " kg, ").reindex(frame.index).fillna("")
        + np.select([is_of_category, has_kg, stands], [OF_CATEGORY, OF_ITEM, STANDS], "")
    )
    if "kg_expected" in frame:
        frame = _following_corrections(frame, found, is_redone)
    frame = frame.assign(
        weight_kg=found["weight_kg"].fillna(frame["weight_kg"]),
        kg_co2e=frame["kg_co2e"].mask(is_redone, found["kg_co2e"]),
        correction=("corrected: " + words.str.removesuffix(", ")).where(words != "", ""),
        corrected_type=found["product_type"].fillna(""),
        weight_is_corrected=has_mass,
        kg_is_of_category=is_of_category,
    )
    causes = {
        "item corrected": words != "",
        "own footprint, replaced by that of its corrected category": is_measured & is_of_category,
        "own footprint, kept beside a corrected type or mass": stands,
    }
    counts = {cause: int(marked.sum()) for cause, marked in causes.items() if marked.any()}
    return replace(items, frame=frame, counts=items.counts | counts)


def awaits_estimate(items: pd.DataFrame) -> pd.Series:
    """The items whose corrected type or mass only an estimator can turn into a footprint."""
    return items["kg_co2e"].isna() & (items.get("correction", "") != "")


def _following_corrections(footprints: pd.DataFrame, found: pd.DataFrame, is_redone: pd.Series) -> pd.DataFrame:
    """A table that `estimate` wrote. Parts and services follow a new footprint, or are dropped where stale."""
    table, kg = footprints.copy(), found["kg_co2e"].where(footprints["kg_co2e"] > 0)
    of_service = service_factor(footprints, kg / footprints["kg_expected"], footprints["kg_upkeep"])
    for columns, factor in ((PARTS, kg / footprints["kg_co2e"]), (["kg_same_service", "kg_per_service"], of_service)):
        table.loc[is_redone, columns] = table[columns].mul(factor, axis=0)
    is_retyped = found["product_type"].notna() & (found["product_type"] != footprints["product_type"])
    has_rivals = footprints["kg_same_service"] != footprints["kg_expected"]  # whose service no mass changes
    is_misread = was_misread(footprints, kg) & found["product_type"].isna()
    table.loc[is_misread, "product_type"] = ""
    table.loc[is_misread | is_retyped | (found["weight_kg"].notna() & ~has_rivals), SERVICE_COLUMNS] = np.nan
    return table.assign(kg_expected=table["kg_expected"].mask(is_redone))


def plain_name(text: str) -> str:
    """A name as it is compared: in lower case, with single ordinary spaces."""
    return " ".join(text.lower().split())


def _known_types(corrections: Table, type_names: Mapping[str, str]) -> pd.Series:
    """A synonym may stand for several types, so it only leads to a suggestion."""
    written = corrections.frame["product_type"].map(plain_name, na_action="ignore").astype("str")
    found = written.map(type_names).astype("str")
    _refuse_unknown(corrections, "product_type", found.str.lower() == written, "among the product types", type_names)
    return found


def _known_ids(corrections: Table, items: Table) -> pd.Series:
    known = pd.Index(items.frame["item_id"])
    ids = respelt(corrections.frame["item_id"].dropna(), known).reindex(corrections.frame.index)
    if not (is_known := is_among(ids, known))[ids.notna()].all():
        _refuse_unknown(corrections, "item_id", is_known, f"in {items.source}", {each.lower(): each for each in known})
    return ids


def _of_categories(corrections: Table, items: Table) -> pd.DataFrame:
    """For each item, the `VALUES` that its categories set, from the broadest down."""
    rows, index = corrections.frame, items.frame.index
    found = rows[VALUES][:0].reindex(index)
    if rows["category"].isna().all():
        return found
    codes, distinct = items.frame["category"].factorize()
    levels = [NEXT_LEVEL.split(category) for category in distinct]
    # For each depth, the part of every distinct category that reaches down to it.
    paths = [[" > ".join(each[: depth + 1]) for each in levels] for depth in range(max(map(len, levels)))]
    known = {plain_name(path): path for depth in paths for path in depth if path}
    keys = rows["category"].map(lambda name: plain_name(" > ".join(NEXT_LEVEL.split(name))), na_action="ignore")
    place = f"a category of {items.source}" + ("" if known else ", which has none. Name items by their item_id")
    _refuse_unknown(corrections, "category", keys.isin(known), place, known)
    by_category = _by_key(rows, keys, "category", corrections.source)
    for depth in paths[: int(keys.str.count(" > ").max()) + 1]:
        found = _overlaid(found, by_category.reindex([plain_name(path) for path in depth]).iloc[codes].set_axis(index))
    return found


def _overlaid(broad: pd.DataFrame, narrow: pd.DataFrame) -> pd.DataFrame:
    """The narrow values win. A narrow type or mass asks for an estimate, so it also sets a broad footprint aside."""
    is_described = narrow["product_type"].notna() | narrow["weight_kg"].notna()
    return narrow.fillna(broad.assign(kg_co2e=broad["kg_co2e"].mask(is_described)))


def _by_key(rows: pd.DataFrame, keys: pd.Series, column: str, source: str) -> pd.DataFrame:
    """The `VALUES` of each key, from all of its rows. Rows that contradict each other are refused."""
    rows, keys = rows[keys.notna()], keys.dropna()
    for name in VALUES:
        setting = rows[rows[name].notna()]
        first = setting.groupby(keys)[["row", name]].transform("first")
        if (clashes := setting.index[setting[name] != first[name]]).size:
            later, earlier = setting.loc[clashes[0]], first.loc[clashes[0]]
            raise InputError(
                f"{source}, row {later['row']}: {column} {later[column]!r} gets the {name} {later[name]}, but row "
                f"{int(earlier['row'])} gives it {earlier[name]}. Keep one value."
            )
    return rows[VALUES].groupby(keys).first()


def _refuse_unknown(
    corrections: Table, column: str, is_known: pd.Series | np.ndarray, place: str, known: Mapping[str, str]
) -> None:
    rows = corrections.frame[corrections.frame[column].notna() & ~is_known]
    if len(rows):
        name, others = rows[column].iloc[0][:200], f" ({len(rows) - 1:,} more rows like it)" if len(rows) > 1 else ""
        message = f"{corrections.source}, row {rows['row'].iloc[0]}: {column} {name!r}{others} is not {place}."
        raise InputError(f"{message} {nearest_names(name, known)}".strip())
