"""A product's words, price, weight and footprint, each in our own unit."""

from dataclasses import replace

import numpy as np
import pandas as pd

from greentilt.data.tables.cells import Cells
from greentilt.data.tables.money import NO_CURRENCY, dollars_per_unit, parse_prices
from greentilt.data.tables.questions import question
from greentilt.data.tables.schema import TEXT_COLUMNS
from greentilt.data.tables.table import Table
from greentilt.data.tables.text import map_distinct
from greentilt.data.tables.units import footprint_unit, kg_per_unit, mass_in_text, unit_among_words
from greentilt.data.tables.values import parse_numbers, parse_text, parse_with_units
from greentilt.data.tables.vocabulary import words_of
from greentilt.errors import InputError

FOOTPRINT_REMEDY = "A footprint is finite and not negative. Correct it, or leave it empty."


def parse_products(cells: Cells) -> tuple[pd.DataFrame, str | None]:
    """The columns of `schemas.PRODUCT` and an empty `price_usd`, and the currency of `price` if one is stated."""
    frame = pd.DataFrame({column: parse_text(cells, column) for column in TEXT_COLUMNS})
    prices, currency = parse_prices(cells, "price")
    frame["price"] = _usable(cells, "price", prices)
    frame["weight_kg"] = _weights(cells)
    frame["price_usd"] = np.nan
    kg = _footprints(cells, frame)
    refuse_totals(cells, "kg_co2e", kg)
    if cells.settings.zero_is_unknown:
        cells.count("zero footprint, taken as unknown", kg == 0)
        kg = kg.where(kg > 0)
    return frame.assign(kg_co2e=kg), currency


def with_prices(products: Table, currency: str | None) -> Table:
    """The table with its currency, and with `price_usd`. A rate that an estimate needs and nobody has is asked for."""
    products, frame = replace(products, stated_currency=currency), products.frame
    if frame["price"].isna().all():
        return products
    rate = dollars_per_unit(products.currency, products.settings)
    if rate is None and currency != NO_CURRENCY and (frame["kg_co2e"].isna() & frame["price"].notna()).any():
        text = (
            f"{products.source}: the prices are in {currency}, for which no exchange rate is installed. "
            f"How many {currency} does a US dollar buy? A rough figure will do."
        )
        raise question(text, f"rates.{currency}", "NUMBER")
    return replace(products, frame=frame.assign(price_usd=frame["price"] * (rate or np.nan)))


def parse_kg(cells: Cells, column: str) -> pd.Series:
    """A column of footprints that has no other unit than kilograms."""
    kg = parse_numbers(cells, column)
    cells.refuse_any(column, (kg < 0) | np.isinf(kg), FOOTPRINT_REMEDY)
    return kg


def refuse_totals(cells: Cells, column: str, values: pd.Series) -> None:
    """Refuse a row of totals. It would pass for the item with the largest value, and stretch the scale."""
    largest = replace(cells, frame=cells.frame[values.abs() == values.abs().max()])
    remedy = "Remove the row that adds up the others."
    if values.count() > 2 and np.isclose(values.iloc[-1], values.iloc[:-1].sum()):
        titles = parse_text(cells, "title")
        if titles.iloc[-1] == "" and titles.iloc[0] != "" and not parse_text(cells, "option").iloc[-1]:
            cells.refuse_any(column, values.index.to_series() == values.index[-1], remedy)
    for label in ("item_id", "title"):
        is_total = parse_text(largest, label).str.fullmatch(r"(?i)((grand |sub-?)?totals?|sum):?")
        cells.refuse_any(label, is_total, remedy)


def _usable(cells: Cells, column: str, numbers: pd.Series) -> pd.Series:
    """Prices and weights are only hints, so a bad one is set aside and counted."""
    usable = (numbers > 0) & np.isfinite(numbers)
    cells.count(f"unusable {column}, ignored", ~usable & (parse_text(cells, column) != ""))
    return numbers.where(usable)


def _units(cells: Cells, written: pd.Series, column: str) -> pd.Series:
    """Each row's own unit: that in its cell, or else that in the column of units."""
    return written.mask(written == "", parse_text(cells, column))


def _weights(cells: Cells) -> pd.Series:
    if "weight_kg" not in cells.frame:
        return map_distinct(parse_text(cells, "size"), _mass_of_size).where(lambda kg: kg > 0)
    numbers, written = parse_with_units(cells, "weight_kg", lenient=True)
    header, setting = cells.header("weight_kg"), cells.unit("weight_kg")
    if setting and not kg_per_unit(setting):
        raise InputError(
            f"read.units.{cells.reading.table}.weight_kg: {setting!r} is no unit of mass. Write kg, g, lb or oz."
        )
    usual = kg_per_unit(setting) if setting else unit_among_words(header)
    if usual is None and cells.settings.columns.get(cells.reading.table, {}).get("weight_kg"):
        usual = 1.0  # the user has called it weight_kg
    # Beside a header such as "Grams", a column of units says only how the shop displays the weight.
    units = written if unit_among_words(header) else _units(cells, written, "weight_unit")
    factors = map_distinct(units, lambda unit: kg_per_unit(unit) if unit else usual)
    lacks_unit = (units == "") & factors.isna() & (numbers > 0)
    cells.count(f"weight without a unit, ignored until read.units.{cells.reading.table}.weight_kg is set", lacks_unit)
    if usual not in (None, 1):
        cells.reading.types["weight_kg"] += f", in units of {usual:g} kg"
    return _usable(cells, "weight_kg", (numbers * factors).mask(lacks_unit, 1)).mask(lacks_unit)


def _mass_of_size(size: str) -> float | None:
    """The mass in "Jar (180 g)". Goods that are sold by the "kg" are taken a kilogram at a time."""
    return mass_in_text(size) or (1.0 if size.lower() == "kg" else None)


def _footprints(cells: Cells, products: pd.DataFrame) -> pd.Series:
    if "kg_co2e" not in cells.frame:
        return pd.Series(np.nan, cells.frame.index)
    numbers, written = parse_with_units(cells, "kg_co2e")
    cells.refuse_any("kg_co2e", (numbers < 0) | np.isinf(numbers), FOOTPRINT_REMEDY)
    header, setting = cells.header("kg_co2e"), cells.unit("kg_co2e")
    usual, name = footprint_unit(setting or header), f"units.{cells.reading.table}.kg_co2e"
    if setting and not usual.kg_co2e:
        raise InputError(f"read.{name}: {setting!r} is no unit of a footprint. Write kg, g, t, kg/kg or g/100g.")
    units = _units(cells, written, "footprint_unit")
    if usual.per_kg and not setting and ((units == "") & numbers.notna()).any():
        text = f"{cells.source}: is the column {header!r} per {usual.per_kg:g} kg of product, and in which unit?"
        emitted = "kg" if usual.kg_co2e == 1 or (usual.kg_co2e is None and usual.per_kg == 1) else "g"
        raise question(text, name, f"{emitted}/{'kg' if usual.per_kg == 1 else f'{usual.per_kg * 1000:g}g'}")
    factors = map_distinct(units, lambda unit: _kg_co2e_per(unit) if unit else usual.kg_co2e or 1.0)
    remedy = "Write a plain number, or one with a unit such as g, kg or kg CO2e/kg."
    cells.refuse_any("kg_co2e", factors.isna() & numbers.notna(), remedy)
    if usual.kg_co2e not in (None, 1):
        cells.reading.types["kg_co2e"] += f", in units of {usual.kg_co2e:g} kg"
    if usual.kg_co2e is None and (units == "").any():
        cells.reading.notes.append(f"The column {header!r} states no unit: taken as kg CO2e")
    per_kg = map_distinct(units, lambda unit: footprint_unit(unit).per_kg or usual.per_kg).where(numbers.notna())
    if per_kg.isna().all():
        return numbers * factors
    return numbers * factors * (_net_mass(cells, products, per_kg.notna()) / per_kg).where(per_kg.notna(), 1)


def _kg_co2e_per(unit: str) -> float | None:
    """A unit that names only the gas is in kilograms."""
    return footprint_unit(unit).kg_co2e or (1.0 if "".join(words_of(unit)) in ("co2", "co2e", "co2eq") else None)


def _net_mass(cells: Cells, products: pd.DataFrame, needed: pd.Series) -> pd.Series:
    """What a footprint per kilogram is multiplied by: the weight, or else an amount in the size or the title."""
    mass = products["weight_kg"]
    for text in (parse_text(cells, "size"), products["title"]):
        mass = mass.fillna(map_distinct(text, lambda each: mass_in_text(each, liquids=True)))
    if mass[needed].isna().all():
        raise InputError(
            f"{cells.source}: the column {cells.header('kg_co2e')!r} is per mass, but no product has a weight. "
            f"Add a weight_kg column, or name yours with read.columns.{cells.reading.table}.weight_kg."
        )
    cells.count("footprint per mass without a weight, taken as unknown", needed & mass.isna())
    return mass
