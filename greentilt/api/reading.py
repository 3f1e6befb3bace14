"""From the tables that a caller gives, or that the config names, to what a run starts from."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace

import pandas as pd

from greentilt.api.edits import refuse_edits_in_run
from greentilt.api.magnitudes import with_likely_magnitudes
from greentilt.config.tree import Config
from greentilt.data.corrections import awaits_estimate, corrected_items
from greentilt.data.tables.formats import Source
from greentilt.data.tables.joining import Guard, read_together
from greentilt.data.tables.orders.derived_catalog import derived_catalog
from greentilt.data.tables.table import Table
from greentilt.data.tables.text import is_among
from greentilt.errors import InputError
from greentilt.pcf.estimator import Estimator
from greentilt.pcf.library.load import load_library, split_list, with_types_read
from greentilt.pipeline.prepare import Inputs
from greentilt.pipeline.suitability import check_config
from greentilt.progress import logger
from greentilt.serving.shop_rules import ShopRules
from greentilt.store.cache import StageCache
from greentilt.store.locations import Location
from greentilt.store.outputs import check_outputs
from greentilt.store.ownership import FOOTPRINTS, LISTS, POINTS, REPORT

Given = Mapping[str, Source | None]  # by role; None stands for the config's table


def open_run(
    config: Config,
    out: Location,
    given: Given,
    with_baselines: bool = False,
    more_outputs: Sequence[str] = (),
    study_folder: Location | None = None,
) -> Inputs:
    """Check a run's settings and its folder `out`, and then read its tables.

    Args:
        config: The run's settings.
        out: Its folder.
        given: Its tables.
        with_baselines: See `Inputs`.
        more_outputs: The files that it will write beside the usual ones.
        study_folder: The folder of the study that it is a catalog of, which is checked too.
    """
    if config.catalogs:
        raise InputError("Only run, train and finetune take several catalogs. Remove `catalogs` from the config.")
    check_config(config)
    paths = [source for source in _sources(config, given).values() if not isinstance(source, pd.DataFrame)]
    files = list(dict.fromkeys(str(Location.parse(path)) for path in (*paths, *config.files)))
    for folder in filter(None, (study_folder, out)):
        check_outputs(folder, (FOOTPRINTS, POINTS, LISTS, REPORT, *more_outputs), files)
    refuse_edits_in_run(out, files)
    if config.read.precedent:  # that of an earlier run, whose config this was
        config = config.with_overrides({"read.precedent": None})
    tables = read_tables(config, given, with_rules=True)
    if "interactions" in tables:
        config = config.with_overrides({"read.precedent": tables["interactions"].reading.decided})
    return Inputs(config, StageCache(out), tables, files, with_baselines)


def read_tables(config: Config, given: Given, with_rules: bool = False) -> dict[str, Table]:
    """The tables of these roles. Reference and corrections are optional, and so are items if the log has titles.

    `with_rules` adds the tables that the business rules name, and counts what the rules exclude.
    """
    tables = dict(
        read_shop([*_sources(config, given).items(), *(config.rules.tables.items() if with_rules else ())], config)
    )
    if "items" in given and "items" not in tables:
        tables["items"] = with_likely_magnitudes(derived_catalog(tables["interactions"], config.indicator_headers))
    if "corrections" in tables:
        tables["items"] = with_corrections(tables["items"], tables["corrections"], config)
    if with_rules:
        tables["items"] = ShopRules.of(config.rules, tables).checked(tables["items"])
        tables |= _with_strangers_counted(tables)
    return {role: with_counts_logged(table) for role, table in tables.items()}


def with_counts_logged(table: Table) -> Table:
    """Warn of what was set aside in a table."""
    for cause, count in table.counts.items():
        logger.warning(f"{table.source}: {cause}: {count:,}")
    return table


def with_corrections(items: Table, corrections: Table, config: Config) -> Table:
    """The corrected items. A type or a mass that the config's estimator would ignore is refused."""
    types = load_library(with_types_read(config.estimate, config.read)).types
    synonyms = {
        each.lower(): name for name, listed in types[["name", "synonyms"]].to_numpy() for each in split_list(listed)
    }
    items = corrected_items(items, corrections, synonyms | {name.lower(): name for name in types["name"]})
    estimator = Estimator.named(config.estimate.estimator)
    if awaits_estimate(items.frame).any() and not estimator.obeys_corrections:
        raise InputError(
            f"{corrections.source} sets a type or a mass, which the estimator {estimator.name} cannot obey. Use "
            "--estimator calibrated, or set kg_co2e in their place."
        )
    return items


def read_shop(
    sources: Sequence[tuple[str, Source]], config: Config, guard: Guard = nullcontext
) -> list[tuple[str, Table]]:
    """Sources in their roles, as both a run and `check` read them. `guard` is as for `read_together`."""
    tables = []
    for role, table in read_together(sources, config.read, config.indicator_headers, guard):
        with guard():
            tables.append((role, with_likely_magnitudes(table) if role in ("items", "reference") else table))
    return tables


def _with_strangers_counted(tables: Mapping[str, Table]) -> dict[str, Table]:
    """The rules' tables. An id that is spelt otherwise in them would silently lose its rule."""
    counted, events = {}, tables.get("interactions") or tables["candidates"]
    for role, column, other in (("allowed", "item_id", tables["items"]), ("strengths", "user_id", events)):
        if (table := tables.get(role)) and (count := int((~is_among(table.frame[column], other.frame[column])).sum())):
            counted[role] = replace(table, counts=table.counts | {f"{column} that no other table has": count})
    return counted


def _sources(config: Config, given: Given) -> dict[str, Source]:
    sources = {role: getattr(config, role) if source is None else source for role, source in given.items()}
    optional = {"reference", "corrections", *(["items"] if "interactions" in given else [])}
    for role, source in sources.items():
        if source is None and role not in optional:
            raise InputError(f"No {role} table was given. Pass --{role}, or set `{role}` in the config.")
    return {role: source for role, source in sources.items() if source is not None}
