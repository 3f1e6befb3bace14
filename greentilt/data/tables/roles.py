"""Guesses a source's role from its columns and, where those leave a choice, from its name."""

import os
import re
from collections.abc import Mapping

import pandas as pd

from greentilt.data.tables.cells import Layout
from greentilt.data.tables.columns.choice import ColumnChoice
from greentilt.data.tables.columns.looks import MOST, agreement, like_ids, mostly
from greentilt.data.tables.columns.score_columns import has_unusual_scores
from greentilt.data.tables.columns.shop_formats import shop_format
from greentilt.data.tables.columns.time_column import has_dates
from greentilt.data.tables.formats import Source, open_source, source_name
from greentilt.data.tables.schema import Schema, columns_found, header_key
from greentilt.data.tables.schemas import SCHEMAS
from greentilt.data.tables.score_schemas import RANK
from greentilt.data.tables.settings import ReadSettings
from greentilt.data.tables.vocabulary import header_rank
from greentilt.errors import InputError

FILE_NAME_HINTS = {  # earlier ones win: test_scores.csv holds scores
    "candidates": "candidate|score|prediction",
    "heldout": r"held|holdout|(?<![a-z])(test|valid(ation)?)(?![a-z])",
    "interactions": "inter|rating|review|event",
    "reference": "reference",
    "allowed": "allowed",
}


def roles_of(source: Source, settings: ReadSettings, indicators: Mapping[str, str]) -> list[list[str]]:
    """Guess which tables a source holds, from its beginning alone.

    Args:
        source: A path or a DataFrame.
        settings: The user's own headers, among other things.
        indicators: The header of each extra indicator, by its name.

    Returns:
        For each table, the roles that fit it equally well, the likeliest first. Only a workbook has several tables,
        which are the sheets that are named after a role.
    """
    name = source_name(source, "given")
    with open_source(source, name) as reader:
        layouts = reader.layouts()
    sheets = {header_key(layout.sheet or "") for layout in layouts}
    if named_sheets := [[role] for role in SCHEMAS if role in sheets]:
        return named_sheets
    found = {role: _columns(schema.customised(settings, indicators), layouts) for role, schema in SCHEMAS.items()}
    widest = max((layout.headers for layout in layouts), key=len)
    file_name = os.path.basename(name.rstrip("/")).lower() if isinstance(source, str | os.PathLike) else ""
    if "correction" in file_name:  # its columns are also those of a catalog
        return [["corrections"]]
    if not found["heldout"].issuperset(SCHEMAS["heldout"].required):
        choice = ColumnChoice(source, SCHEMAS["interactions"], settings)
        if "score" not in found["candidates"] and _is_log(choice):
            return [["heldout"] if re.search(FILE_NAME_HINTS["heldout"], file_name) else ["interactions", "heldout"]]
        found["items"] |= {column for column in ("item_id", "title") if _positions(choice, column)}
    elif "score" not in found["candidates"] and not found["interactions"] & {"timestamp", "rating"}:
        choice = ColumnChoice(source, SCHEMAS["interactions"], settings)
        is_timed = any(has_dates(choice, at) for at in choice.free())
        if not is_timed and "user_id" in choice.chosen and has_unusual_scores(choice):
            found["candidates"].add("score")
    if not any(found.values()):
        raise InputError(
            f"{name}: no column of any table. {columns_found(widest)} "
            "Add a header row, rename the columns, or name them in read.columns."
        )
    if len(widest) > 1 and not re.search("user|customer", file_name):
        found["users"] = set()  # more likely events whose item column has an unknown name
    roles = _choose_roles(found, file_name)
    if roles == ["candidates"] and not re.search(FILE_NAME_HINTS["candidates"], file_name):
        roles += ["heldout"] * _may_be_labels(ColumnChoice(source, SCHEMAS["candidates"], settings))
    return [roles]


def _may_be_labels(choice: ColumnChoice) -> bool:
    """Held-out rows may have a `relevance` in whole numbers, or a `rank` that stops short of a list's length."""
    if "score" not in choice.chosen or "score" in choice.settled:
        return False
    key, values = choice.keys[choice.chosen["score"]], choice.values(choice.chosen["score"])
    is_short_rank = key in map(header_key, RANK) and mostly(values, r"\d", 0.99)
    return is_short_rank or (key == "relevance" and mostly(values, r"\d+", 1))


def holds_order_lines(source: Source, settings: ReadSettings) -> bool:
    """Whether a source that was given as the items is a shop's order lines with titles, and no catalog as it stands."""
    choice = ColumnChoice(source, SCHEMAS["items"], settings)
    is_catalog = "item_id" in choice.chosen and choice.chosen.keys() & {"title", "category", "kg_co2e"}
    return not is_catalog and bool(_positions(choice, "title", "description")) and _is_log(choice)


def _positions(choice: ColumnChoice, *words: str) -> list[int]:
    return [at for word in words for at in range(len(choice.headers)) if choice.is_named(word, at)]


def _is_log(choice: ColumnChoice) -> bool:
    """Whether a source with unusual headers lists events. Unlike a catalog, it names shoppers, or repeats its items."""
    if shop_format("items", choice.headers).name or shop_format("interactions", choice.headers).name:
        return not shop_format("items", choice.headers).name
    aliased = SCHEMAS["interactions"].customised(choice.settings).match(choice.headers)
    items = [*([aliased["item_id"]] if "item_id" in aliased else []), *_positions(choice, "item_id")]
    shoppers = _positions(choice, "user_id", "device_id")
    has_shoppers = "user_id" in aliased or any(header_rank("user_id", choice.headers[at]) in (0, 1) for at in shoppers)
    if has_shoppers and items:
        return True
    groups = [*shoppers, *_positions(choice, "order_id", "session_id")]
    products = items or _positions(choice, "title", "description")
    if any(not choice.values(at).is_unique for at in groups) and products:
        return has_shoppers or any(not choice.values(at).is_unique for at in products)
    if not products:  # no header is known, but a time stands beside two columns of ids that repeat
        repeating = [at for at in choice.free() if like_ids(values := choice.values(at)) and not values.is_unique]
        return len(repeating) >= 2 and any(has_dates(choice, at) for at in range(len(choice.headers)))
    if not items or any(choice.values(at).is_unique for at in items):
        return False
    # A product's variants repeat its id too, but differ in size or price, and not in a time or a shopper.
    measures = _positions(choice, "kg_co2e", "title", "size", "price", "weight_kg", "quantity")
    varying = [at for at in range(len(choice.headers)) if agreement(choice.side_by_side(items[0], at)) < 0.5]
    varying = [at for at in varying if at not in measures]
    signs = any(has_dates(choice, at) for at in varying), any(_like_shoppers(choice.values(at)) for at in varying)
    if any(choice.values(at).nunique() > MOST * len(choice.values(at)) for at in items):  # as in a few order lines
        return all(signs) and bool(_positions(choice, "quantity"))
    return any(signs)


def _like_shoppers(values: pd.Series) -> bool:
    return like_ids(values) and mostly(values, r".*[\d@].*") and not values.is_unique


def _columns(schema: Schema, layouts: list[Layout]) -> set[str]:
    return set(schema.match(max(layouts, key=schema.header_score).headers))


def _choose_roles(found: dict[str, set[str]], file_name: str) -> list[str]:
    """The best roles, given the columns found for each.

    If no role has all its required columns, the closest is chosen. Reading the table then names what it lacks.
    """
    complete = {role for role, schema in SCHEMAS.items() if found[role].issuperset(schema.required)}
    event_roles = complete & {"interactions", "heldout", "candidates"}
    for role, hint in FILE_NAME_HINTS.items():
        if role in (event_roles or complete) and re.search(hint, file_name):
            return [role]
    if event_roles:
        if "timestamp" not in found["interactions"]:
            if "candidates" in event_roles:
                return ["candidates"]
            if "split" in found["heldout"]:
                return ["heldout"]
        return ["interactions", "heldout"]
    for role in found:
        if found[role] and file_name.startswith(role):
            return [role]
    return [max(found, key=lambda role: (len(found[role]), role in complete))]
