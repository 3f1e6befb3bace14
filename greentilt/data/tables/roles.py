"""Guesses a source's role from its columns and, where those leave a choice, from its name."""

import os
import re
from collections.abc import Mapping

from greentilt.data.tables.cells import Layout
from greentilt.data.tables.formats import Source, open_source, source_name
from greentilt.data.tables.schema import Schema, columns_found, header_key
from greentilt.data.tables.schemas import SCHEMAS
from greentilt.data.tables.settings import ReadSettings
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
    if not any(found.values()):
        raise InputError(
            f"{name}: no column of any table. {columns_found(widest)} "
            "Add a header row, rename the columns, or name them in read.columns."
        )
    file_name = os.path.basename(name.rstrip("/")).lower() if isinstance(source, str | os.PathLike) else ""
    if len(widest) > 1 and not re.search("user|customer", file_name):
        found["users"] = set()  # more likely events whose item column has an unknown name
    return [_choose_roles(found, file_name)]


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
