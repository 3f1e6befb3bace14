"""How each table was understood, and what is wrong with it, before any long work starts."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import pandas as pd

from greentilt.api.checked import Checked, Column, Join, Split, TableFacts
from greentilt.api.magnitudes import with_likely_magnitudes
from greentilt.api.reading import read_shop, with_corrections
from greentilt.config.tree import Config
from greentilt.data.indicators import KG
from greentilt.data.own_scores import check_scores
from greentilt.data.splits import split_log, split_sizes
from greentilt.data.tables.formats import Source
from greentilt.data.tables.orders.derived_catalog import derived_catalog
from greentilt.data.tables.roles import roles_of
from greentilt.data.tables.table import Table
from greentilt.errors import InputError
from greentilt.pcf.catalog import needs_estimate
from greentilt.serving.shop_rules import ShopRules

# A table, its column, and the tables in which its ids are looked up.
JOINS = (
    ("interactions", "item_id", ("items",)),
    ("candidates", "item_id", ("items",)),
    ("heldout", "user_id", ("candidates",)),
    ("heldout", "item_id", ("candidates",)),
    ("allowed", "item_id", ("interactions", "candidates")),
    ("users", "user_id", ("interactions", "candidates")),
    ("strengths", "user_id", ("interactions", "candidates")),
)
FEW_JOINED = 0.1  # of the items of a log or of scores


def check(sources: Sequence[Source], named: Mapping[str, Source], config: Config) -> Checked:
    """Read `named` in the roles given, and `sources` in those that their columns suggest."""
    if not len(sources) and not named:
        raise InputError("No table was given. Name the files to check.")
    checked = Checked()
    ids: list[tuple[TableFacts, dict[str, pd.Index]]] = []
    roles = [*named.items(), *config.rules.tables.items(), *_with_roles(sources, set(named), config, checked)]
    tables = read_shop(roles, config, lambda: _noting(checked))
    firsts = dict(reversed(tables))  # of each role, so that the rules get the config's tables
    for role, table in _corrected(_with_derived_catalog(tables, roles, checked), config, checked):
        if role == "items" and firsts.keys() >= config.rules.tables.keys():
            with _noting(checked):
                table = ShopRules.of(config.rules, firsts).checked(table)
        facts = _facts(role, table)
        if role == "interactions":
            with _noting(checked, f"{table.source}: "):
                facts = replace(facts, split=_split(table, config))
        if "split" in table.frame and table.frame["split"].nunique() < 2:
            checked.problems.append(
                f"{table.source}: give both validation and test rows, or leave out the split column."
            )
        if role == "items" and _has_nothing_to_estimate_from(table, config):
            checked.problems.append(
                f"{table.source} has neither footprints nor words to estimate them from. Give it a kg_co2e, title or "
                "category column, or name yours with read.columns.items."
            )
        checked.tables.append(facts)
        id_columns = table.frame.filter(["user_id", "item_id"])
        ids.append((facts, {name: pd.Index(column.unique()) for name, column in id_columns.items()}))
    _join(ids, checked)
    by_role = dict(tables)
    if by_role.keys() >= {"candidates", "heldout"} and not checked.problems:  # it would repeat those of the joins
        with _noting(checked):
            check_scores(by_role["candidates"], by_role["heldout"], config.rerank.pool, config.rerank.k)
    return checked


@contextmanager
def _noting(checked: Checked, prefix: str = "") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if f"{prefix}{error}" not in checked.problems:
            checked.problems.append(f"{prefix}{error}")


def _with_roles(
    sources: Sequence[Source], given: set[str], config: Config, checked: Checked
) -> list[tuple[str, Source]]:
    choices = []
    for source in sources:
        with _noting(checked):
            choices += [(roles, source) for roles in roles_of(source, config.read, config.indicator_headers)]
    if "candidates" not in given and not any(roles == ["candidates"] for roles, _ in choices):
        # Of tables that may hold scores or labels, the first holds the scores.
        first = next((roles for roles, _ in choices if roles[0] == "candidates"), [])
        del first[1:]
    # Beside scores, a table of bare events or of labels is what they are judged on.
    scored = "candidates" in given or any(roles == ["candidates"] for roles, _ in choices)
    return [("heldout" if scored and "heldout" in roles else roles[0], source) for roles, source in choices]


def _with_derived_catalog(
    tables: list[tuple[str, Table]], roles: list[tuple[str, Source]], checked: Checked
) -> list[tuple[str, Table]]:
    """The tables and, if no catalog is among the sources, the one that a run would make from each log."""
    if any(role == "items" for role, _ in roles):
        return tables
    derived = []
    for log in (table for role, table in tables if role == "interactions"):
        if log.product_cells is None:
            log.reading.notes.append("No column of titles: a run needs an items table too")
            continue
        with _noting(checked):
            derived.append(("items", with_likely_magnitudes(derived_catalog(log))))
    return tables + derived


def _corrected(tables: list[tuple[str, Table]], config: Config, checked: Checked) -> list[tuple[str, Table]]:
    """The tables, with the corrections applied to each catalog as a run would."""
    corrections, corrected = dict(tables).get("corrections"), []
    if corrections and "items" not in dict(tables):
        corrections.reading.notes.append("No items table: its ids, categories and types were not looked up")
    for role, table in tables:
        if corrections and role == "items":
            with _noting(checked):
                table = with_corrections(table, corrections, config)
        corrected.append((role, table))
    return corrected


def _has_nothing_to_estimate_from(items: Table, config: Config) -> bool:
    needs_footprints = KG in config.indicators and bool(config.methods or config.variants)
    return needs_footprints and items.frame["kg_co2e"].isna().all() and not needs_estimate(items.frame).any()


def _notes(table: Table) -> Iterator[str]:
    yield from table.reading.notes
    if "in_stock" in table.frame:
        yield f"In stock: {table.frame['in_stock'].sum():,} of {len(table.frame):,} items"
    if "price" in table.frame and table.frame["price"].notna().any():
        assumed = ", since no currency is stated (read.currency states it)"
        yield f"Prices are in {table.currency}{'' if table.stated_currency else assumed}"


def _facts(role: str, table: Table) -> TableFacts:
    reading, frame = table.reading, table.frame
    headers = reading.layout.headers
    used = {name: at for name, at in reading.positions.items() if name in reading.types}
    return TableFacts(
        source=table.source,
        role=role,
        layout=reading.layout,
        columns={name: _column(headers[at], reading.types[name], frame.get(name)) for name, at in used.items()},
        ignored=[header for at, header in enumerate(headers) if header.strip() and at not in used.values()],
        rows=reading.rows,
        kept=len(frame),
        counts={f"{cause}, skipped": count for cause, count in reading.skipped.items() if count} | table.counts,
        notes=list(_notes(table)),
    )


def _split(interactions: Table, config: Config) -> Split:
    split = split_log(interactions.frame, config.split_settings)
    counts = split.log.n_users, split.log.n_items, split_sizes(split.log), split.dropped
    return Split(config.data.split, *counts, split.guest_baskets, split.decisions)


def _column(header: str, kind: str, values: pd.Series | None) -> Column:
    if values is None:  # merged into another
        return Column(header, kind)
    if values.dtype.kind == "b":
        return Column(header, kind)
    if values.dtype.kind in "iufM":
        known = values.dropna()
        return Column(header, kind, len(values) - len(known), span=(known.min(), known.max()) if len(known) else None)
    return Column(header, kind, int((values.fillna("") == "").sum()), distinct=values[values != ""].nunique())


def _join(tables: list[tuple[TableFacts, dict[str, pd.Index]]], checked: Checked) -> None:
    for role, column, targets in JOINS:
        others = [(facts.source, ids[column]) for facts, ids in tables if facts.role in targets]
        for facts, ids in (table for table in tables if table[0].role == role):
            joins = []
            for other, other_ids in others:
                missing = ids[column].difference(other_ids, sort=False)
                counts = len(ids[column]), len(ids[column]) - len(missing)
                joins.append(Join(facts.source, other, column, *counts, list(missing[:3])))
            checked.joins += joins
            takes_strangers = role in ("users", "strengths")  # they get a fallback list
            if joins and not takes_strangers and not any(join.found for join in joins):
                checked.problems.append(
                    f"No {column} of {facts.source} (such as {ids[column][0]!r}) is in {others[0][0]} (such as "
                    f"{others[0][1][0]!r}). Both must spell their ids alike, leading zeros included."
                )
            elif targets == ("items",) and joins and max(join.found for join in joins) < FEW_JOINED * joins[0].ids:
                checked.problems.append(
                    f"Hardly any item of {facts.source} is in {others[0][0]}, so most would get the mean footprint. "
                    "Export the whole catalog, or set read.catalog_only to leave the others out."
                )
