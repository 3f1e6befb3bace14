"""Compares a catalog's numbers with the built-in library, to catch a unit or a currency that nothing states."""

from dataclasses import replace
from functools import cache

import pandas as pd

from greentilt.data.tables.questions import question
from greentilt.data.tables.table import Table
from greentilt.data.tables.units import footprint_unit
from greentilt.pcf.library.load import read_types

COMPARED_ITEMS = 2000
LONGEST_NAME = 3  # words
# Most of the compared items must be this many times off. The library alone is often out by a factor of ten.
OTHER_UNIT, OTHER_CURRENCY = 100, 15
MOST = 0.6
FEWEST_AGAINST_A_HEADER = 3  # items, before a header that says kg is doubted
FEWEST_PRICES = 20
MOST_KG_PER_DOLLAR = 30  # beef and cement, among the worst, stay below 10


def with_likely_magnitudes(products: Table) -> Table:
    """Ask about footprints that seem to be in grams or tonnes. Prices that cannot be dollars inform no estimate."""
    frame = products.frame
    if frame["kg_co2e"].notna().any() and "kg_expected" not in frame:
        _ask_about_footprints(products)
    if frame["price"].count() < FEWEST_PRICES or frame["kg_co2e"].notna().all():
        return products
    table = products.reading.table
    may_be_cents = (frame["price"].dropna() % 1 == 0).all() and "price" not in products.settings.units.get(table, {})
    if products.stated_currency and not may_be_cents:
        return products
    ratios = _ratios(frame, "price_usd")
    if len(ratios) < FEWEST_PRICES or (ratios > OTHER_CURRENCY).mean() < MOST:
        return products
    cause = "price far too high for US dollars, unused for footprints until read.currency is set"
    if products.stated_currency:
        cause = f"price that seems to be in cents, unused for footprints until read.units.{table}.price is set"
    counts = products.counts | {cause: int(frame["price"].count())}
    return replace(products, frame=frame.assign(price_usd=float("nan")), counts=counts)


def _ask_about_footprints(products: Table) -> None:
    table, frame = products.reading.table, products.frame
    header = products.reading.layout.headers[products.reading.positions["kg_co2e"]]
    if "kg_co2e" in products.settings.units.get(table, {}):
        return
    is_stated = footprint_unit(header).kg_co2e is not None or "footprint_unit" in products.reading.positions
    ratios = _ratios(frame, "kg_co2e")
    if ratios.empty and not is_stated:  # as when the titles are in another language
        per_dollar = (frame["kg_co2e"] / frame["price_usd"]).dropna()
        ratios = per_dollar[per_dollar > MOST_KG_PER_DOLLAR].reindex(per_dollar.index).fillna(0) * OTHER_UNIT
        ratios = ratios.mask(ratios == 0, 1)
    if len(ratios) < (FEWEST_AGAINST_A_HEADER if is_stated else 1):
        return
    for unit, is_off in (("g", ratios > OTHER_UNIT), ("t", (ratios < 1 / OTHER_UNIT) & (not is_stated))):
        if is_off.mean() >= MOST:
            title, kg = frame.loc[is_off.idxmax(), ["title", "kg_co2e"]]
            text = (
                f"{products.source}: read as kg CO2e, the column {header!r} is far from the usual footprints of such "
                f"products: {title[:60]!r} would have {kg:,g} kg. Is its unit {unit}? If it is kg, write kg."
            )
            raise question(text, f"units.{table}.kg_co2e", unit)


def _ratios(products: pd.DataFrame, column: str) -> pd.Series:
    """Each value over the library's, for the products whose title names a type."""
    known = products[products[column] > 0]
    known = known.iloc[:: len(known) // COMPARED_ITEMS + 1]
    typical = _typical_values(column)
    largest = _singular(known["title"]).map(lambda title: _largest_named(title.split(), typical))
    return (known[column] / largest.astype(float)).dropna()


def _largest_named(words: list[str], typical: dict[str, float]) -> float | None:
    """The largest value among the types that a title names, so that a chance word raises no alarm."""
    phrases = (
        " ".join(words[start : start + length]) for start in range(len(words)) for length in range(1, LONGEST_NAME + 1)
    )
    return max((typical[phrase] for phrase in phrases if phrase in typical), default=None)


def _singular(texts: pd.Series) -> pd.Series:
    """Each text as words in lower case without a final s, so that titles and the names of types compare."""
    words = texts.str.lower().str.replace("[^a-zß-ž0-9&]+", " ", regex=True)
    return words.str.replace("s( |$)", " ", regex=True).str.strip()


@cache
def _typical_values(column: str) -> dict[str, float]:
    """The library's footprint or price under each name of a type."""
    types = read_types()
    names = (types["name"] + "|" + types["synonyms"]).str.split("|").explode().astype("str")
    largest = types[column][names.index].groupby(_singular(names).array, sort=False).max().drop("", errors="ignore")
    return dict(zip(largest.index.tolist(), largest.tolist(), strict=True))
