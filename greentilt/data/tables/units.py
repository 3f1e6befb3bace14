"""Units of mass as shops write them, converted by Pint."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from greentilt.data.tables.vocabulary import meaning, without_accents, words_of

KG_PER_LITRE = 1.0  # drinks and most liquid goods are mostly water
AMOUNT = re.compile(r"(?:(\d{1,3}) ?[x×] ?)?(?<![\d.,/])(\d{0,5}[.,]?\d{1,5}) ?([^\W\d_]+)")  # noqa: RUF001


@cache
def _registry() -> Any:
    import pint  # slow to import, and most tables are in kilograms

    return pint.UnitRegistry()


@lru_cache(maxsize=1024)
def kg_per_unit(unit: str, liquids: bool = False) -> float | None:
    """The kilograms in one unit, such as "lbs". None for any other word, and for a volume unless `liquids`."""
    word = without_accents(unit).casefold().strip(" .")
    if name := meaning("mass_units", word):
        return 1.0 if name == "kilogram" else _registry().Quantity(1, name).m_as("kilogram")
    if liquids and (name := meaning("volume_units", word)):
        return _registry().Quantity(KG_PER_LITRE, name).m_as("liter")
    return None


def unit_among_words(text: str) -> float | None:
    """The kilograms in the unit that a header such as `weightInGms` names."""
    return next(filter(None, map(kg_per_unit, reversed(words_of(text)))), None)


def mass_in_text(text: str, liquids: bool = False) -> float | None:
    """The kilograms of the first amount in a text such as "Pack (2 x 180 g)"."""
    for pieces, number, unit in AMOUNT.findall(text[:200]):
        if kg := kg_per_unit(unit, liquids):
            parts_thousands = kg < 0.01 and re.fullmatch(r"[1-9]\d?[.,]\d{3}", number)  # 1.000 g
            amount = re.sub("[.,]", "" if parts_thousands else ".", number)
            return int(pieces or 1) * float(amount) * kg
    return None


@dataclass(frozen=True)
class FootprintUnit:
    """A unit such as "g CO2e/100 g". Either part is None where it is not stated.

    Attributes:
        kg_co2e: The kilograms of CO2e in one unit.
        per_kg: The mass of product that the footprint is of, if it is not of one whole product.
    """

    kg_co2e: float | None
    per_kg: float | None


def footprint_unit(text: str) -> FootprintUnit:
    """The unit in a header, a cell or a setting."""
    plain = re.sub(r"(?i)co2[ _-]?(eq|e)?(?![a-z])|co2", " ", without_accents(text)).replace("/", " per ")
    words = re.sub(r"(?<!per )\b(100) ?(?=g|ml)", r"per \1", " ".join(words_of(plain)))
    emitted, *product = re.split(r"\b(?:per|pro|par|je)\b", words, maxsplit=1)
    amount = re.match(r" (\d*) ?([^\W\d]+)", product[0]) if product else None
    kg = amount and kg_per_unit(amount[2], liquids=True)
    return FootprintUnit(unit_among_words(emitted), kg * int(amount[1] or 1) if amount and kg else None)
