"""The formats of `shop_formats.yaml`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import yaml

from greentilt.data.tables.schema import header_key


@dataclass(frozen=True)
class ShopFormat:
    """What is known about one kind of export.

    Attributes:
        name: What `check` calls it.
        tables: The tables that it can be.
        known_by: Groups of headers. A source of this format has one of each group.
        columns: For our columns, the headers to choose from. An empty list rules the column out.
        replace: For our columns, regular expressions and what replaces them in each cell.
        guests: The customer ids that stand for a guest.
        void_statuses: The statuses of an undone order, beside the usual ones.
        currency: That of its prices.
        refusal: Why it cannot be read, and what to export instead.
    """

    name: str = ""
    tables: Sequence[str] = ()
    known_by: Sequence[Sequence[str]] = ()
    columns: dict[str, list[str]] = field(default_factory=dict)
    replace: dict[str, dict[str, str]] = field(default_factory=dict)
    guests: Sequence[str] = ()
    void_statuses: Sequence[str] = ()
    currency: str | None = None
    refusal: str = ""


@cache
def shop_formats() -> list[ShopFormat]:
    """Every known format."""
    return [ShopFormat(**each) for each in yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())]


def shop_format(table: str, headers: Sequence[str]) -> ShopFormat:
    """The format of a source with these headers. An unknown one has no name and says nothing."""
    keys = set(map(header_key, headers))
    for each in shop_formats():
        if table in each.tables and all(keys.intersection(map(header_key, group)) for group in each.known_by):
            return each
    return ShopFormat()
