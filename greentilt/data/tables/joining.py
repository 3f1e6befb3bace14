"""Reads the tables of one shop together, so that each can settle what another leaves open."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from greentilt.data.tables.formats import Source
from greentilt.data.tables.orders.derived_catalog import derived_catalog, with_log_prices
from greentilt.data.tables.orders.fees import fee_ids, note_fees
from greentilt.data.tables.orders.interactions import FEE, read_interactions
from greentilt.data.tables.products.items import every_id, read_items
from greentilt.data.tables.products.margins import with_margins
from greentilt.data.tables.read import read_table
from greentilt.data.tables.roles import holds_order_lines
from greentilt.data.tables.settings import ReadSettings
from greentilt.data.tables.table import Table
from greentilt.data.tables.text import is_among
from greentilt.errors import InputError

type Guard = Callable[[], AbstractContextManager[object]]


def read_together(
    sources: Sequence[tuple[str, Source]],
    settings: ReadSettings,
    indicators: Mapping[str, str],
    guard: Guard = nullcontext,
) -> list[tuple[str, Table]]:
    """Read sources in their roles, and fit the catalog and the events to each other.

    The events keep their ids, and the catalog takes them on. It also takes their currency and prices where it has
    none, and its titles show which of their items are fees.

    Args:
        sources: Each source's role and the source.
        settings: How to read them.
        indicators: The header of each extra indicator, by its name.
        guard: Surrounds each step. If it swallows an `InputError`, that table is left out and the others are read.

    Returns:
        The tables with their roles, in the order of the sources.
    """
    catalogs = {number: source for number, (role, source) in enumerate(sources) if role == "items"}
    catalog_ids = cache(lambda: _ids_of(list(catalogs.values()), settings)) if catalogs else None
    tables: dict[int, Table] = {}
    for number, (role, source) in enumerate(sources):
        with guard():
            if role == "interactions":
                tables[number] = read_interactions(source, settings, catalog_ids)
            elif role != "items":
                tables[number] = read_table(role, source, settings)
    logs = [number for number in tables if sources[number][0] == "interactions"]
    events = [tables[number] for number in tables if sources[number][0] in ("interactions", "candidates")]
    for number, source in catalogs.items():
        with guard():
            tables[number] = _read_catalog(source, settings, indicators, events)
            for log in logs:
                tables[log], tables[number] = _fitted(tables[log], tables[number], settings)
            tables[number] = with_margins(tables[number])
    return [(sources[number][0], tables[number]) for number in sorted(tables)]


def _ids_of(catalogs: list[Source], settings: ReadSettings) -> pd.Index:
    try:
        return every_id(catalogs[-1], settings)
    except InputError:  # reading the catalog itself reports it
        return pd.Index([], dtype="str")


def _read_catalog(source: Source, settings: ReadSettings, indicators: Mapping[str, str], events: list[Table]) -> Table:
    if not indicators and holds_order_lines(source, settings):
        return derived_catalog(read_interactions(source, settings))
    if not events:
        return read_items(source, settings, indicators)
    if settings.currency is None:
        settings = settings.model_copy(update={"currency": events[0].stated_currency})
    wanted = pd.Index(pd.concat([pd.Series(table.frame["item_id"].unique()) for table in events]).unique())
    return read_items(source, settings, indicators, wanted)


def _fitted(log: Table, items: Table, settings: ReadSettings) -> tuple[Table, Table]:
    titles = items.frame.set_index("item_id")["title"]
    if fees := fee_ids(titles, settings, log.frame.columns):
        note_fees(items.reading, titles[fees])
        log.reading.decided["fees"] = list(dict.fromkeys([*log.reading.decided.get("fees", ()), *fees]))
        log, items = _without(log, log.frame["item_id"].isin(fees), FEE), _without(items, titles.index.isin(fees), FEE)
    if "price" in log.frame and items.frame["price"].isna().all():
        items = with_log_prices(items, log)
        items.reading.notes.append(f"No prices: each item has its median in {log.source}")
    if settings.catalog_only:
        listed = is_among(log.frame["item_id"], items.frame["item_id"])
        if not listed.any():
            raise InputError(f"{log.source} shares no item with {items.source}. Both must spell their ids alike.")
        log = _without(log, ~listed, "event of an item outside the catalog")
    return replace(log, stated_currency=log.stated_currency or items.stated_currency), items


def _without(table: Table, marked: pd.Series | np.ndarray, cause: str) -> Table:
    if not marked.any():
        return table
    if marked.all():
        raise InputError(f"{table.source} holds only fees. If they are products, set read.fees to [].")
    counts = table.counts | {cause: table.counts.get(cause, 0) + int(marked.sum())}
    return replace(table, frame=table.frame[~marked].reset_index(drop=True), counts=counts)
