"""Which table a source is, by its columns; and where those leave a choice, by its name."""

import os
import re
from collections.abc import Mapping

from greentilt.data.settings import ReadSettings
from greentilt.data.tables.cells import Layout
from greentilt.data.tables.formats import Source, load_layouts, source_name
from greentilt.data.tables.schemas import SCHEMAS, Schema, simplified
from greentilt.errors import InputError

NAMED_FOR = {  # earlier ones win: test_scores.csv holds scores
    "candidates": "candidate|score|prediction",
    "heldout": r"held|holdout|(?<![a-z])(test|valid(ation)?)(?![a-z])",
    "interactions": "inter|rating|review|event",
    "reference": "reference",
    "allowed": "allowed",
}


def roles_of(source: Source, settings: ReadSettings, indicators: Mapping[str, str]) -> list[list[str]]:
    """For each table in the source, the roles that fit it equally well, the likeliest first.

    Only a workbook has several tables: the sheets that are named for one.
    """
    name = source_name(source, "given")
    layouts = load_layouts(source, name)
    stem = os.path.basename(name.rstrip("/")).lower() if isinstance(source, str | os.PathLike) else ""
    if sheets := [role for role in SCHEMAS if role in {simplified(layout.sheet or "") for layout in layouts}]:
        return [[role] for role in sheets]
    found = {}
    for role, schema in SCHEMAS.items():
        schema = schema.with_mapping(settings.columns.get(schema.name, {}))
        found[role] = _columns(schema.with_indicators(indicators) if role == "items" else schema, layouts)
    if not any(found.values()):
        headers = max((layout.headers for layout in layouts), key=len, default=[])
        raise InputError(
            f"{name}: no column of any table. Columns found: {', '.join(repr(each[:40]) for each in headers[:30])}. "
            "Add a header row, rename the columns, or name them in read.columns."
        )
    if any(len(layout.headers) > 1 for layout in layouts) and "user" not in stem and "customer" not in stem:
        found["users"] = set()  # more likely events whose item column has an unknown name
    return [_choose(found, stem)]


def _columns(schema: Schema, layouts: list[Layout]) -> set[str]:
    return set(schema.match(max((layout.headers for layout in layouts), key=schema.fit, default=[])))


def _choose(found: dict[str, set[str]], stem: str) -> list[str]:
    whole = [role for role, schema in SCHEMAS.items() if found[role] >= set(schema.required)]
    named = [role for role, words in NAMED_FOR.items() if role in whole and re.search(words, stem)]
    if events := set(whole) & {"interactions", "heldout", "candidates"}:
        if hinted := [role for role in named if role in events]:
            return hinted[:1]
        if "candidates" in events and "timestamp" not in found["interactions"]:
            return ["candidates"]
        if "split" in found["heldout"] and "timestamp" not in found["interactions"]:
            return ["heldout"]
        return ["interactions", "heldout"]
    # Whole or not: reading the table then names what it lacks.
    called = [role for role in found if found[role] and stem.startswith(role)]
    return (named + called)[:1] or [max(found, key=lambda role: (len(found[role]), role in whole))]
