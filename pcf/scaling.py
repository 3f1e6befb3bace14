"""From a type's typical unit to the unit that an item's row describes.

Arrays have the shape (items, candidate types), and a NaN factor means that the row gives nothing believable. `stated`
holds the fields of `Quantities`, and `typical` the columns of the library's types, both as record arrays.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from greentilt.pcf.footprints import Floats
from greentilt.pcf.library.load import read_shelf_rules
from greentilt.pcf.matching.heads import TypeScores
from greentilt.pcf.words import stems_of


class SizeRule(NamedTuple):
    """The footprint grows as (stated / typical) ** elasticity. A ratio out of range is taken for a misreading."""

    elasticity: float
    lowest: float
    highest: float

    def allows(self, ratio: Floats) -> np.ndarray:
        return (ratio >= self.lowest) & (ratio <= self.highest)

    def factor(self, ratio: Floats) -> Floats:
        return np.where(self.allows(ratio), ratio**self.elasticity, np.nan)


SIZE_RULES = {
    "capacity": SizeRule(0.6, 1 / 12, 12),
    "screen": SizeRule(1.3, 1 / 2.6, 2.2),
    "length": SizeRule(0.7, 1 / 10, 40),
    "area": SizeRule(0.85, 1 / 15, 15),
    "storage": SizeRule(0.45, 1 / 20, 20),
}
CONTENT_RULE = SizeRule(0.9, 1 / 30, 60)
PACKAGED_ELASTICITY = 0.7  # the jar or tube is much of a cosmetic, and grows more slowly than its contents
PACKAGED_KG_PER_KG = 5.0
DEVICE_STORAGE = {"phones": 128.0, "tablets": 128.0, "computers": 400.0}  # typical gigabytes
DEVICE_STORAGE_RULE = SizeRule(0.12, 1 / 8, 16)
MASS_ELASTICITY, USE_MASS_ELASTICITY, PRICE_ELASTICITY = 0.85, 0.4, 0.3
MAX_MASS_RATIO, MAX_PRICE_RATIO = 30.0, 8.0
MAX_PRICE_SHORTFALL = 50.0  # between `MAX_PRICE_RATIO` and this, a cheaper item is a smaller one in proportion
MAX_PIECE_SHORTFALL = 25.0  # "10 count" of what comes by the thousand counts sheets or boxes
MAX_PIECE_EXCESS = 300.0  # "48121-PK" is an article number
MAX_COUNT_FACTOR = 15.0
MIN_TITLE_FACTOR = 0.15  # whatever a title claims
MAX_PACK_KG = 150.0  # kg CO2e; a count that would pass this describes something else, as in "12-piece vacuum"
LITRES_PER_KG_OF_OUNCES = 1.043  # the ounces of a "12 oz mug" were parsed as a mass, but are fluid ounces


class Scaled(NamedTuple):
    """Each candidate type, scaled to its item."""

    log_kg: Floats
    spread_factor: Floats  # on the type's standard deviation; below 1 where the row gives the size
    title_factor: Floats  # on its footprint, for the size, count and words in the title
    measure_factor: Floats  # on its footprint, for the weight or else the price


class Scaler:
    """Scales the typical footprints of the library's types.

    A kit that the library lists as one piece does not grow with the pieces that a seller counts in it.
    """

    def __init__(self, types: pd.DataFrame) -> None:
        is_cosmetic = types["department"].isin(["beauty", "health"])
        self._types = types.assign(
            is_kit=types["name"].str.endswith((" set", " kit")) & (types["pieces"] == 1),
            is_packaged=is_cosmetic & (types["made_kg_co2e"] > PACKAGED_KG_PER_KG * types["mass_kg"]),
            gigabytes=types["group"].map(DEVICE_STORAGE),
        ).to_records()
        self._own_stems = [set(stems_of(f"{row.name} {row.material}")) for row in types.itertuples()]
        self._modifiers = read_shelf_rules("modifiers.csv", types)
        self._modifiers_of: dict[str, list[int]] = {}
        for number, rule in enumerate(self._modifiers):
            for phrase in rule.phrases:
                self._modifiers_of.setdefault(phrase, []).append(number)

    def scale(self, items: pd.DataFrame, stated: np.recarray, rows: np.ndarray, word_factor: Floats) -> Scaled:
        """Scale the candidate types of some items.

        Args:
            items: A table with the columns `weight_kg` and `price`.
            stated: The quantities in their titles, one record per item.
            rows: Their candidate types.
            word_factor: The result of `word_factors`. A stated size overrides it, as that says more than "mini".
        """
        stated, typical = stated[:, None].view(np.recarray), self._types[rows]
        contents_are_pieces = (typical.pieces > 1) & (stated.contents <= 12 * typical.pieces)
        pieces = _first_known(stated.pieces, np.where(contents_are_pieces, stated.contents, np.nan))
        pieces[typical.is_kit] = np.nan
        content, size = _content_factor(stated, pieces, typical), _size_factor(stated, typical)
        has_content, has_size = np.isfinite(content), np.isfinite(size)
        amount = _first_known(content, _count_factor(pieces, stated.packs, typical) * _first_known(size, 1))
        storage = _first_known(DEVICE_STORAGE_RULE.factor(stated.gigabytes / typical.gigabytes), 1)
        title = np.maximum(amount * np.where(has_size, 1, word_factor) * storage, MIN_TITLE_FACTOR)
        title = np.where(typical.is_bulk & has_content, content, title)

        mass = _bounded_ratio(items["weight_kg"], typical.mass_kg * title, MAX_MASS_RATIO)
        kg_by_mass = typical.made_kg_co2e * mass**MASS_ELASTICITY + typical.use_kg_co2e * mass**USE_MASS_ELASTICITY
        elasticity = np.where(has_content | has_size, PRICE_ELASTICITY / 2, PRICE_ELASTICITY)
        by_price = price_factor(items["price"], typical.price_usd * title, elasticity)
        measure = _first_known(kg_by_mass / typical.kg_co2e, by_price)
        spread_factor = np.select([np.isfinite(mass) | has_content, has_size], [0.75, 0.9], 1)
        return Scaled(np.log(typical.kg_co2e * title * measure), spread_factor, title, measure)

    def word_factors(self, titles: list[str], phrases: list[TypeScores], rows: np.ndarray) -> Floats:
        """The factor for words such as "king" or "wool", unless the type or the phrase that named it has them already.

        Args:
            titles: The items' titles, from `words.fold`.
            phrases: The types that each item's words name.
            rows: Their candidate types.
        """
        factors = np.ones(rows.shape)
        for item, title in enumerate(titles):
            for number, stem in self._modifiers_in(title).items():
                rule = self._modifiers[number]
                for slot in np.flatnonzero(rule.applies[rows[item]]):
                    row = rows[item, slot]
                    named = phrases[item].get(row)
                    if stem not in self._own_stems[row] and not (named and stem in named.phrase):
                        factors[item, slot] *= rule.value
        return np.clip(factors, 0.35, 3.5)

    def _modifiers_in(self, title: str) -> dict[int, str]:
        """The number of each rule that a title calls on, with its phrase's last stem. Two words beat one of them."""
        stems = stems_of(title)
        pairs = [pair for pair in map(" ".join, pairwise(stems)) if pair in self._modifiers_of]
        paired = " ".join(pairs).split()
        singles = [stem for stem in stems if stem in self._modifiers_of and stem not in paired]
        return {number: phrase.split()[-1] for phrase in singles + pairs for number in self._modifiers_of[phrase]}


def price_factor(prices: pd.Series, typical: Floats, elasticity: Floats | float = PRICE_ELASTICITY) -> Floats:
    """The factor for each item's price beside the typical ones, or 1 where it is unknown."""
    ratio = _bounded_ratio(prices, typical, MAX_PRICE_RATIO)
    shortfall = np.minimum(_bounded_ratio(prices, typical, MAX_PRICE_SHORTFALL) / ratio, 1)
    return _first_known(ratio**elasticity * shortfall, 1)


def _content_factor(stated: np.recarray, pieces: Floats, typical: np.recarray) -> Floats:
    """The factor for a stated mass or volume of product.

    "24 count, 1.5 oz" may give the mass of each piece or of all, so the reading nearer the typical unit is taken.
    Likewise the amount may be the total of all packs. Packs multiply in full, and only the size of one pack has
    economies of scale. A bulk material is scaled only to the units "per kg" and "per tonne".
    """
    amount = _first_known(stated.litres, stated.mass_kg) / typical.mass_kg
    packs = _first_known(stated.packs, 1)
    count = np.where(pieces == packs, 1, _first_known(pieces, 1))
    is_per_piece = abs(np.log(amount * count) - 0.7) < abs(np.log(amount))
    pack_ratio = np.where(is_per_piece, amount * count, amount)
    is_total = ((packs > 30) & (pack_ratio > 0.5)) | ((packs == typical.pieces) & (abs(np.log(pack_ratio)) < 0.3))
    packs = np.where(is_total, 1, packs)
    ratio = pack_ratio * packs
    packs_are_pieces = pack_ratio * typical.pieces < 3
    whole_packs = np.maximum(np.where(packs_are_pieces, packs / typical.pieces, packs), 1)
    elasticity = np.where(typical.is_packaged, PACKAGED_ELASTICITY, CONTENT_RULE.elasticity)
    factor = (ratio / whole_packs) ** elasticity * whole_packs
    is_bulk_unit = typical.is_bulk & np.isin(stated.mass_kg, (1, 1000))
    is_believable = (typical.size_kind == "content") & CONTENT_RULE.allows(ratio)
    return np.select([is_bulk_unit, is_believable], [stated.mass_kg / typical.mass_kg, factor], np.nan)


def _size_factor(stated: np.recarray, typical: np.recarray) -> Floats:
    """The factor for the one kind of size that matters for each type."""
    sizes = {
        "capacity": _first_known(stated.litres, stated.mass_kg * LITRES_PER_KG_OF_OUNCES),
        "screen": stated.inches,
        "length": stated.metres,
        "area": stated.square_metres,
        "storage": stated.gigabytes,
    }
    factors = [SIZE_RULES[kind].factor(size / typical["size"]) for kind, size in sizes.items()]
    return np.select([typical.size_kind == kind for kind in sizes], factors, np.nan)


def _count_factor(pieces: Floats, packs: Floats, typical: np.recarray) -> Floats:
    """The factor for the numbers of pieces and of packs, or 1 where they are absent or implausible.

    - "Pack of 3" counts packs of a type that comes by the hundred, but pieces of one that comes by the dozen.
    - A "12-piece" set of what is sold singly is an assortment. The more pieces it has, the smaller they are.
    - In "100 count, 12 pack" of what is sold singly, the hundred are the sheets or wipes inside each.
    - A result above `MAX_PACK_KG` is believed only for a few copies, or for small things with a large use, like bulbs.
    """
    pieces = np.where((pieces == packs) | (pieces * MAX_PIECE_SHORTFALL < typical.pieces), np.nan, pieces)
    could_be_pieces = (typical.pieces < 20) | (packs > 12) | ((packs > 6) & (typical.pieces < 100))
    packs_are_pieces = np.isnan(pieces) & could_be_pieces
    pieces = np.where(packs_are_pieces, packs, pieces)
    packs = np.where(packs_are_pieces, np.nan, packs)
    ratio = np.where(pieces < MAX_PIECE_EXCESS * typical.pieces, pieces / typical.pieces, 1)
    is_assorted = (typical.pieces == 1) & ~packs_are_pieces
    elasticity = np.select([ratio < 1, is_assorted], [0.7, 0.6], 0.9)
    factor = np.minimum(ratio, 6) ** elasticity * np.clip(ratio / 6, 1, 100) ** 0.45
    factor = np.select([(ratio > 6) & (packs > 1), is_assorted], [1, np.minimum(factor, 5)], factor)
    factor = np.minimum(factor * np.where(packs <= 48, packs, 1) ** 0.95, MAX_COUNT_FACTOR)
    is_few = (factor <= 4) & ~(is_assorted & (typical.use_kg_co2e > 0)) & (typical.kg_co2e < 2 * MAX_PACK_KG)
    is_bulb_like = (typical.mass_kg < 0.3) & (typical.made_kg_co2e < 8)
    return np.where((factor * typical.kg_co2e <= MAX_PACK_KG) | is_few | is_bulb_like, factor, 1)


def _first_known(values: Floats, fallback: Floats | float) -> Floats:
    return np.where(np.isnan(values), fallback, values)


def _bounded_ratio(column: pd.Series, typical: Floats, limit: float) -> Floats:
    """A column's ratio to the typical value, kept between 1 / limit and limit."""
    values = column.to_numpy(float)[:, None]
    known = np.isfinite(values) & (values > 0)
    return np.where(known, np.clip(values, typical / limit, typical * limit) / typical, np.nan)
