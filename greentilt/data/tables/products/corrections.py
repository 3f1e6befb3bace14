"""Reads a table of corrections."""

from difflib import get_close_matches

import pandas as pd

from greentilt.data.as_written import AS_WRITTEN
from greentilt.data.tables import schemas
from greentilt.data.tables.cells import Cells
from greentilt.data.tables.columns.choice import ColumnChoice
from greentilt.data.tables.columns.product_columns import choose_footprint
from greentilt.data.tables.formats import Source, sample_columns
from greentilt.data.tables.products.estimates import parse_with_edits
from greentilt.data.tables.products.measures import parse_products
from greentilt.data.tables.schema import columns_found
from greentilt.data.tables.settings import ReadSettings
from greentilt.data.tables.table import Table, table_of
from greentilt.data.tables.values import NO_VALUE, parse_ids, parse_text
from greentilt.errors import InputError

VALUES = ["product_type", "weight_kg", "kg_co2e"]
HEADERS = {"product_type": "product_type", "mass_kg": "weight_kg", "weight_kg": "weight_kg", "kg_co2e": "kg_co2e"}
MISSPELT = 0.83  # the similarity of a header to one of those, which "product_title" stays below
# A review list's context. Nothing in it may look like a footprint to this reader, so it holds words.
REVIEW_CONTEXT = ["counted_as", "effect", "reason"]
REVIEW_HEADERS = ["item_id", "title", "product_type", "mass_kg", "kg_co2e", *REVIEW_CONTEXT, "category"]
REMEDIES = {
    "weight_kg": "A mass is above zero, with its unit in the header or the cell, as in mass_kg or 250 g.",
    "kg_co2e": "A footprint is above zero, and one that is per kg of product needs a mass in its row.",
}


def read_corrections(source: Source, settings: ReadSettings) -> Table:
    """The rows that set something, with their `row` number, `item_id`, `category` and `VALUES`. A blank is NaN.

    In a copy of a footprints file, only the cells that were edited set something.
    """
    cells = _chosen(source, _settings_for(source, settings)).load()
    frame, _ = parse_products(cells)
    frame["item_id"] = parse_ids(cells, "item_id", may_be_empty=True) if "item_id" in cells.frame else ""
    frame["product_type"] = parse_text(cells, "product_type")
    is_set = pd.DataFrame({name: ~parse_text(cells, name).str.lower().isin(NO_VALUE) for name in VALUES})
    if AS_WRITTEN in cells.frame:
        frame["kg_co2e"], is_set = _edits_alone(cells, frame["kg_co2e"], is_set)
    for column, remedy in REMEDIES.items():
        cells.refuse_any(column, is_set[column] & frame[column].isna(), f"{remedy} Correct it, or leave it empty.")
    for column in VALUES:
        is_unnamed = (frame["item_id"] == "") & (frame["category"] == "")
        cells.refuse_any(column, is_set[column] & is_unnamed, "Give the row an item_id or a category.")
    cells.count("row that sets nothing, skipped", ~is_set.any(axis=1))
    is_outdone = is_set["kg_co2e"] & (is_set["product_type"] | is_set["weight_kg"])
    cells.count("footprint beside a type or mass, used in place of an estimate", is_outdone)
    names = frame[["item_id", "category"]].replace("", None)
    names["category"] = names["category"].where(names["item_id"].isna())  # beside an id it only describes the item
    return table_of(cells, names.assign(row=frame.index, **frame[VALUES].where(is_set))[is_set.any(axis=1)])


def _settings_for(source: Source, settings: ReadSettings) -> ReadSettings:
    """A review list has our headers and units, so the settings that describe the user's own file do not apply."""
    role, by_table = schemas.CORRECTIONS.name, {name: getattr(settings, name) for name in ("columns", "rows", "units")}
    if not any(role in tables for tables in by_table.values()):
        return settings
    layout, _ = sample_columns(source, schemas.CORRECTIONS)
    if not set(layout.headers).issuperset(REVIEW_HEADERS):
        return settings
    others = {name: {key: each for key, each in tables.items() if key != role} for name, tables in by_table.items()}
    return settings.model_copy(update=others)


def _chosen(source: Source, settings: ReadSettings) -> ColumnChoice:
    choice = ColumnChoice(source, schemas.CORRECTIONS, settings)
    for column in ("item_id", "category", "weight_kg"):
        choice.take(column, choice.named(column))
    if "weight_kg" in choice.chosen:
        choice.take("weight_unit", choice.named("weight_unit", "unit"))
        rivals = [at for at in choice.named("weight_kg") if len(choice.values(at))]
        if rivals and "weight_kg" not in choice.settled:
            both = choice.listed([choice.chosen["weight_kg"], *rivals])
            raise choice.ask("weight_kg", f"is {both} the corrected mass?", rivals[0])
    choose_footprint(choice)
    _refuse_misspelt(choice)
    for needed in (["item_id", "category"], [*VALUES, AS_WRITTEN]):
        if not choice.chosen.keys() & set(needed):
            raise InputError(
                f"{choice.name}: a correction names an item_id or a category, and sets its product_type, mass_kg or "
                f"kg_co2e. {columns_found(choice.headers)} Add the missing column."
            )
    return choice


def _refuse_misspelt(choice: ColumnChoice) -> None:
    """Other columns are ignored, so a slip in a header would lose its corrections."""
    missing = [header for header, column in HEADERS.items() if choice.is_open(column)]
    for header in (choice.headers[at] for at in choice.free()):
        if close := get_close_matches(header.strip().lower(), missing, 1, MISSPELT):
            raise InputError(f"{choice.name}: unknown column {header!r}. Rename it to {close[0]}, or remove it.")


def _edits_alone(cells: Cells, kg_co2e: pd.Series, is_set: pd.DataFrame) -> tuple[pd.Series, pd.DataFrame]:
    """The footprints, and which cells set something, without the estimates that were left as they were written."""
    table, written, edited = parse_with_edits(cells, kg_co2e)
    is_added = written["product_type"].isna()
    by_mean = edited["kg_expected"] & ~edited["kg_co2e"] & (table["kg_expected"] > 0)
    is_set = is_set.assign(
        kg_co2e=by_mean | (is_set["kg_co2e"] & (edited["kg_co2e"] | is_added)),
        product_type=is_set["product_type"] & (edited["product_type"] | is_added),
    )
    for column in edited.columns.drop(["kg_co2e", "kg_expected", "product_type"]):
        remedy = "A correction sets only a type, a mass or a footprint. Undo this edit, or pass the file as the items."
        cells.refuse_any(column, edited[column] & table[column].notna() & ~is_set.any(axis=1), remedy)
    return kg_co2e.mask(by_mean, table["kg_expected"]), is_set
