"""The validated tables: interactions, items, reference, candidates, heldout and lists of ids."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from greentilt.data.intervals import ASSUMED_SHARING
from greentilt.data.settings import ReadSettings
from greentilt.data.tables import schemas
from greentilt.data.tables.cells import Cells, Reading
from greentilt.data.tables.formats import Source, load_cells
from greentilt.data.tables.text import tidied
from greentilt.data.tables.times import parse_times
from greentilt.data.tables.values import parse_ids, parse_numbers, parse_text
from greentilt.errors import InputError

DEFAULTS = ReadSettings()
TEXT_COLUMNS = "title", "category", "brand", "detail"
IN_BOTH_SPLITS = "test event that is in validation too"
SPLIT_NAMES = {"train": "train", "training": "train", "test": "test"} | dict.fromkeys(
    ("validation", "valid", "val", "dev"), "validation"
)


@dataclass(frozen=True)
class Table:
    source: str
    frame: pd.DataFrame
    counts: dict[str, int]  # rows or values set aside, by cause
    reading: Reading


def _load(source: Source, schema: schemas.Schema, settings: ReadSettings) -> Cells:
    cells = load_cells(source, schema.with_mapping(settings.columns.get(schema.name, {})))
    blank = cells.frame
    for column in cells.frame:
        values = blank[column]
        blank = blank[values.isna() if values.dtype.kind in "iufM" else tidied(values) == ""]
    if len(blank) == len(cells.frame):
        raise InputError(f"{cells.source} has a header but no rows. Add at least one.")
    cells.reading.skipped["blank row"] = cells.reading.skipped.get("blank row", 0) + len(blank)
    return replace(cells, frame=cells.frame.drop(blank.index)) if len(blank) else cells


def _table(cells: Cells, frame: pd.DataFrame, counts: dict[str, int] | None = None) -> Table:
    occurred = {cause: int(count) for cause, count in (counts or {}).items() if count}
    return Table(cells.source, frame.reset_index(drop=True), occurred, cells.reading)


def _pairs(cells: Cells) -> pd.DataFrame:
    return pd.DataFrame({column: parse_ids(cells, column) for column in ("user_id", "item_id")}, copy=False)


def read_interactions(source: Source, settings: ReadSettings = DEFAULTS) -> Table:
    """`user_id, item_id`, and `timestamp` and `rating` where the source has them."""
    cells = _load(source, schemas.INTERACTIONS, settings)
    frame = _pairs(cells)
    if "timestamp" in cells.frame:
        frame["timestamp"] = parse_times(cells, "timestamp", settings)
    if "rating" in cells.frame:
        frame["rating"] = parse_numbers(cells, "rating", settings.decimal)
    return _table(cells, frame)


def within_catalog(interactions: Table, items: Table) -> Table:
    listed = interactions.frame["item_id"].isin(items.frame["item_id"])
    if not listed.any():
        raise InputError(f"{interactions.source} shares no item with {items.source}. Both must spell their ids alike.")
    counts = {} if listed.all() else {"event of an item outside the catalog": int((~listed).sum())}
    return replace(
        interactions, frame=interactions.frame[listed].reset_index(drop=True), counts=interactions.counts | counts
    )


def _footprints(cells: Cells, column: str, settings: ReadSettings) -> pd.Series:
    kg = parse_numbers(cells, column, settings.decimal)
    if (impossible := (kg < 0) | np.isinf(kg)).any():
        cells.refuse(column, impossible, "A footprint is finite and not negative. Correct it, or leave it empty.")
    return kg


def _refuse_totals(cells: Cells, values: pd.Series) -> None:
    """As the largest value, a sum would stretch the scale."""
    largest = replace(cells, frame=cells.frame[values.abs() == values.abs().max()])
    for column in ("item_id", "title"):
        if (is_total := parse_text(largest, column).str.fullmatch(r"(?i)((grand |sub-?)?totals?|sum):?")).any():
            cells.refuse(column, is_total, "Remove the row that adds up the others.")


def _products(cells: Cells, settings: ReadSettings) -> tuple[pd.DataFrame, dict[str, int]]:
    frame = pd.DataFrame({column: parse_text(cells, column) for column in TEXT_COLUMNS})
    counts = {}
    for column in ("price", "weight_kg"):  # only hints, so a bad one is set aside and counted
        numbers = parse_numbers(cells, column, settings.decimal, lenient=True)
        frame[column] = numbers.where((numbers > 0) & np.isfinite(numbers))
        counts[f"unusable {column}, ignored"] = (frame[column].isna() & (parse_text(cells, column) != "")).sum()
    frame["kg_co2e"] = _footprints(cells, "kg_co2e", settings)
    _refuse_totals(cells, frame["kg_co2e"])
    if settings.zero_is_unknown:
        counts["zero footprint, taken as unknown"] = (frame["kg_co2e"] == 0).sum()
        frame["kg_co2e"] = frame["kg_co2e"].where(frame["kg_co2e"] > 0)
    return frame, counts


def _indicator(cells: Cells, column: str, settings: ReadSettings) -> pd.Series:
    values = parse_numbers(cells, column, settings.decimal)
    if np.isinf(values).any():
        cells.refuse(column, np.isinf(values), "An indicator is finite. Correct it, or leave it empty.")
    if values.isna().all():
        raise InputError(f"{cells.source}: the column of {column} holds no number. Fill it, or drop the indicator.")
    _refuse_totals(cells, values)
    return values


def _agreed(cells: Cells, frame: pd.DataFrame, column: str) -> pd.Series:
    """Each item's one value, from whichever of its rows has it."""
    first = frame.groupby("item_id")[column].transform("first")
    if (conflict := frame[column].notna() & (frame[column] != first)).any():
        row = conflict.idxmax()
        earlier = f"Item {frame.at[row, 'item_id']!r} is listed above with {first[row]:g}. Keep one value."
        cells.refuse(column, conflict, earlier)
    return first


def read_items(source: Source, settings: ReadSettings = DEFAULTS, indicators: Mapping[str, str] = {}) -> Table:
    """One row per item, with every product column. A table of our own footprints keeps its intervals.

    `indicators` maps a name to the file's header. Each becomes the column `indicator:name`, NaN where empty.
    """
    cells = _load(source, schemas.ITEMS.with_indicators(indicators), settings)
    frame, counts = _products(cells, settings)
    frame.insert(0, "item_id", parse_ids(cells, "item_id"))
    if {"kg_low", "kg_high", "kg_expected"} <= set(cells.frame):
        for column in ("kg_low", "kg_high", "kg_expected"):
            frame[column] = _footprints(cells, column, settings)
        for column in ("source", "evidence", "product_type"):
            frame[column] = parse_text(cells, column)
        for column, assumed in ASSUMED_SHARING.items():
            frame[column] = parse_numbers(cells, column, settings.decimal).fillna(assumed)
            if (impossible := ~frame[column].between(0, 1)).any():
                cells.refuse(column, impossible, "It is a share from 0 to 1. Correct it, or leave it empty.")
    extra = [schemas.INDICATOR + name for name in indicators]
    for column in extra:
        frame[column] = _indicator(cells, column, settings)
    repeated = frame["item_id"].duplicated()
    if repeated.any():
        frame = frame.assign(**{column: _agreed(cells, frame, column) for column in ("kg_co2e", *extra)})[~repeated]
    return _table(cells, frame, counts | {"repeated item, first kept": repeated.sum()})


def read_reference(source: Source, settings: ReadSettings = DEFAULTS) -> Table:
    """Products with a title and a measured footprint above zero."""
    cells = _load(source, schemas.REFERENCE, settings)
    frame, counts = _products(cells, settings)
    usable = (frame["title"] != "") & (frame["kg_co2e"] > 0)
    if not usable.any():
        raise InputError(f"{cells.source}: no row has both a title and a footprint above zero.")
    return _table(cells, frame[usable], counts | {"no title or no footprint, dropped": (~usable).sum()})


def read_candidates(source: Source, settings: ReadSettings = DEFAULTS) -> Table:
    """`user_id, item_id, score`, each pair once."""
    cells = _load(source, schemas.CANDIDATES, settings)
    frame = _pairs(cells).assign(score=parse_numbers(cells, "score", settings.decimal))
    if (unusable := ~np.isfinite(frame["score"])).any():
        cells.refuse("score", unusable, "Give every candidate a finite score, or remove the row.")
    pairs = frame["user_id"].factorize()[0].astype(np.int64) << 32 | frame["item_id"].factorize()[0]
    ordered = np.sort(pairs)
    if not (ordered[1:] == ordered[:-1]).any():
        return _table(cells, frame)
    if (conflict := frame["score"] != frame["score"].groupby(pairs).transform("first")).any():
        cells.refuse("score", conflict, "This user and item are listed above with another score. Keep one.")
    repeated = pd.Index(pairs).duplicated()
    return _table(cells, frame[~repeated], {"repeated row, dropped": repeated.sum()})


def read_heldout(source: Source, settings: ReadSettings = DEFAULTS) -> Table:
    """`user_id, item_id`, and `split` (validation or test) where the source has it."""
    cells = _load(source, schemas.HELDOUT, settings)
    frame = _pairs(cells)
    if "split" not in cells.frame:
        return _table(cells, frame)
    frame["split"] = parse_text(cells, "split").str.lower().map(SPLIT_NAMES)
    if frame["split"].isna().any():
        cells.refuse("split", frame["split"].isna(), "Write validation or test.")
    training = frame["split"] == "train"
    twice = (frame["split"] == "test") & frame[~training].drop_duplicates().duplicated(
        ["user_id", "item_id"], keep=False
    )
    return _table(cells, frame[~training], {"training row, dropped": training.sum(), IN_BOTH_SPLITS: twice.sum()})


def read_ids(source: Source | Collection[str], schema: schemas.Schema, settings: ReadSettings = DEFAULTS) -> np.ndarray:
    """The distinct ids of a list, or of a table's id column, in the order given."""
    (column,) = schema.required
    table = source if isinstance(source, str | os.PathLike | pd.DataFrame) else pd.DataFrame({column: list(source)})
    return _read_id_table(table, schema, settings).frame[column].to_numpy(object)


def _read_id_table(source: Source, schema: schemas.Schema, settings: ReadSettings = DEFAULTS) -> Table:
    (column,) = schema.required
    cells = _load(source, schema, settings)
    ids = parse_ids(cells, column)
    return _table(cells, ids[~ids.duplicated()].to_frame(column), {"repeated id, dropped": ids.duplicated().sum()})


def read_table(
    role: str, source: Source, settings: ReadSettings = DEFAULTS, indicators: Mapping[str, str] = {}
) -> Table:
    """Any table, by the name of its schema."""
    if role == "items":
        return read_items(source, settings, indicators)
    if role in ("users", "allowed"):
        return _read_id_table(source, schemas.SCHEMAS[role], settings)
    readers = {
        "interactions": read_interactions,
        "reference": read_reference,
        "candidates": read_candidates,
        "heldout": read_heldout,
    }
    return readers[role](source, settings)
