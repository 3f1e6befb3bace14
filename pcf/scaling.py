"""From a type's typical unit to the unit that a row describes. All arrays are (items, candidate types)."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from greentilt.pcf.footprints import Floats
from greentilt.pcf.library.load import read_shelf_rules
from greentilt.pcf.matching.heads import TypeScore
from greentilt.pcf.quantities import Quantities
from greentilt.pcf.words import stems_of

Rows = NDArray[np.int64]


class SizeRule(NamedTuple):
    """The footprint goes as (stated / typical) ** elasticity. A ratio out of range is a misreading."""

    elasticity: float
    lowest: float
    highest: float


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
MAX_PIECE_SHORTFALL = 25.0  # "10 count" of what comes by the thousand counts sheets or boxes
MAX_PIECE_EXCESS = 300.0  # "48121-PK" is an article number
MAX_COUNT_FACTOR = 15.0
MIN_TITLE_FACTOR = 0.15  # whatever a title claims
MAX_PACK_KG = 150.0  # a count that would pass this describes something else: "12-piece vacuum"


class Scaled(NamedTuple):
    log_kg: Floats
    spread_factor: Floats
    """Below 1 where the row pins the size down."""
    title_factor: Floats
    measure_factor: Floats


class Scaler:
    def __init__(self, types: pd.DataFrame) -> None:
        self._column = {name: types[name].to_numpy(float) for name in types.select_dtypes("number")}
        self._kind = {kind: (types["size_kind"] == kind).to_numpy() for kind in ["content", *SIZE_RULES]}
        # A kit that is listed as one piece does not grow with the pieces that a seller counts in it.
        self._is_kit = (types["name"].str.endswith((" set", " kit")) & (types["pieces"] == 1)).to_numpy()
        self._gigabytes = types["group"].map(DEVICE_STORAGE).to_numpy(float)
        self._is_bulk = types["is_bulk"].to_numpy()
        self._is_packaged = types["department"].isin(["beauty", "health"]).to_numpy() & (
            self._column["made_kg_co2e"] > PACKAGED_KG_PER_KG * self._column["mass_kg"]
        )
        self._own_words = [set(stems_of(f"{row.name} {row.material}")) for row in types.itertuples()]
        self._modifiers = read_shelf_rules("modifiers.csv", types)
        self._modifier_of: dict[str, list[int]] = {}
        for number, rule in enumerate(self._modifiers):
            for phrase in rule.phrases:
                self._modifier_of.setdefault(phrase, []).append(number)

    def scale(self, items: pd.DataFrame, stated: list[Quantities], rows: Rows, word_factor: Floats) -> Scaled:
        said = dict(zip(Quantities._fields, np.array(stated, dtype=float).T[:, :, None], strict=True))
        kg, made, use = (self._column[name][rows] for name in ("kg_co2e", "made_kg_co2e", "use_kg_co2e"))
        pieces = self._column["pieces"][rows]
        counted = np.where((pieces > 1) & (said["contents"] <= 12 * pieces), said["contents"], np.nan)
        said["pieces"] = np.where(
            self._is_kit[rows], np.nan, np.where(np.isnan(said["pieces"]), counted, said["pieces"])
        )
        content, size = self._content(said, rows), self._size(said, rows)
        is_sized = np.isfinite(content) | np.isfinite(size)
        # A stated size already says what "mini" or "large" would.
        word_factor = np.where(np.isfinite(size), 1.0, word_factor)
        amount = np.where(np.isfinite(content), content, self._count(said, rows) * np.nan_to_num(size, nan=1.0))
        storage = _follow(said["gigabytes"] / self._gigabytes[rows], DEVICE_STORAGE_RULE)
        title = np.maximum(amount * word_factor * np.nan_to_num(storage, nan=1.0), MIN_TITLE_FACTOR)
        title = np.where(self._is_bulk[rows] & np.isfinite(content), content, title)

        mass = _bounded(items["weight_kg"], self._column["mass_kg"][rows] * title, MAX_MASS_RATIO)
        price = _bounded(items["price"], self._column["price_usd"][rows] * title, MAX_PRICE_RATIO)
        by_mass = (made * mass**MASS_ELASTICITY + use * mass**USE_MASS_ELASTICITY) / kg
        by_price = np.nan_to_num(price ** np.where(is_sized, PRICE_ELASTICITY / 2, PRICE_ELASTICITY), nan=1.0)
        measure = np.where(np.isfinite(mass), by_mass, by_price)
        narrowing = np.where(np.isfinite(mass) | np.isfinite(content), 0.75, np.where(is_sized, 0.9, 1.0))
        return Scaled(np.log(kg * title * measure), narrowing, title, measure)

    def word_factors(self, titles: list[str], phrases: list[dict[int, TypeScore]], rows: Rows) -> Floats:
        """The effect of words such as "king" or "wool", unless the type or its phrase has them already."""
        factors = np.ones(rows.shape)
        for item, title in enumerate(titles):
            stems = stems_of(title)
            pairs = [pair for pair in map(" ".join, pairwise(stems)) if pair in self._modifier_of]
            single = [s for s in stems if s in self._modifier_of and not any(s in pair.split() for pair in pairs)]
            rules = {number: words for words in single + pairs for number in self._modifier_of[words]}
            for number, words in rules.items():
                rule, last = self._modifiers[number], words.split()[-1]
                for slot in np.flatnonzero(rule.applies[rows[item]]):
                    row = rows[item, slot]
                    phrase = phrases[item][row].phrase if row in phrases[item] else ()
                    if last not in self._own_words[row] and last not in phrase:
                        factors[item, slot] *= rule.value
        return np.clip(factors, 0.35, 3.5)

    def _content(self, said: dict[str, Floats], rows: Rows) -> Floats:
        """The factor for a stated mass or volume of product; NaN if there is none to believe."""
        typical = self._column["mass_kg"][rows]
        amount = np.where(np.isfinite(said["litres"]), said["litres"], said["mass_kg"]) / typical
        packs, count = np.nan_to_num(said["packs"], nan=1.0), np.nan_to_num(said["pieces"], nan=1.0)
        count = np.where(count == packs, 1.0, count)
        # "24 count, 1.5 oz" may give the mass of each or of all: take the reading nearer the typical unit.
        each = np.abs(np.log(amount * count) - 0.7) < np.abs(np.log(amount))
        pack_ratio = amount * np.where(each, count, 1.0)
        pieces = self._column["pieces"][rows]
        is_total = ((packs > 30) & (pack_ratio > 0.5)) | ((packs == pieces) & (np.abs(np.log(pack_ratio)) < 0.3))
        packs = np.where(is_total, 1.0, packs)
        ratio = pack_ratio * packs
        elasticity = np.where(self._is_packaged[rows], PACKAGED_ELASTICITY, CONTENT_RULE.elasticity)
        # Packs multiply in full; only one pack's size has economies of scale.
        whole_packs = np.maximum(packs / np.where(pack_ratio * pieces < 3, pieces, 1.0), 1.0)
        factor = (ratio / whole_packs) ** elasticity * whole_packs
        believable = self._kind["content"][rows] & (ratio >= CONTENT_RULE.lowest) & (ratio <= CONTENT_RULE.highest)
        in_bulk = self._is_bulk[rows] & np.isin(said["mass_kg"], (1.0, 1000.0))
        return np.where(in_bulk, said["mass_kg"] / typical, np.where(believable, factor, np.nan))

    def _size(self, said: dict[str, Floats], rows: Rows) -> Floats:
        fluid_ounces = said["mass_kg"] * 1.043  # "12 oz mug"
        stated = {
            "capacity": np.where(np.isfinite(said["litres"]), said["litres"], fluid_ounces),
            "screen": said["inches"],
            "length": said["metres"],
            "area": said["square_metres"],
            "storage": said["gigabytes"],
        }
        factor = np.full(rows.shape, np.nan)
        for kind, rule in SIZE_RULES.items():
            factor = np.where(self._kind[kind][rows], _follow(stated[kind] / self._column["size"][rows], rule), factor)
        return factor

    def _count(self, said: dict[str, Floats], rows: Rows) -> Floats:
        pieces, kg = self._column["pieces"][rows], self._column["kg_co2e"][rows]
        count, packs = said["pieces"], said["packs"]
        count = np.where((count == packs) | (count * MAX_PIECE_SHORTFALL < pieces), np.nan, count)
        # "Pack of 3" counts packs of a type that comes by the hundred, and pieces of one that comes by the dozen.
        counts_pieces = np.isnan(count) & ((pieces < 20) | (packs > 12) | ((packs > 6) & (pieces < 100)))
        count, packs = np.where(counts_pieces, packs, count), np.where(counts_pieces, np.nan, packs)
        ratio = np.where(count < MAX_PIECE_EXCESS * pieces, count / pieces, 1.0)
        # The pieces of a "12-piece" set are seldom twelve whole products; the more there are, the smaller.
        is_assorted = (pieces == 1) & ~counts_pieces
        elasticity = np.where(ratio < 1, 0.7, np.where(is_assorted, 0.6, 0.9))
        factor = np.minimum(ratio, 6) ** elasticity * np.clip(ratio / 6, 1, 100) ** 0.45
        # In "100 count, 12 pack" of what is sold singly, the hundred are sheets or wipes inside each.
        factor = np.where((ratio > 6) & (packs > 1), 1.0, np.where(is_assorted, np.minimum(factor, 5), factor))
        factor = np.minimum(factor * np.where(packs <= 48, packs, 1.0) ** 0.95, MAX_COUNT_FACTOR)
        is_few = (factor <= 4) & ~(is_assorted & (self._column["use_kg_co2e"][rows] > 0)) & (kg < 2 * MAX_PACK_KG)
        is_bulb_like = (factor <= 24) & (self._column["mass_kg"][rows] < 0.3) & (self._column["made_kg_co2e"][rows] < 8)
        return np.where((factor * kg <= MAX_PACK_KG) | is_few | is_bulb_like, factor, 1.0)


def _follow(ratio: Floats, rule: SizeRule) -> Floats:
    return np.where((ratio >= rule.lowest) & (ratio <= rule.highest), ratio**rule.elasticity, np.nan)


def _bounded(values: pd.Series, typical: Floats, limit: float) -> Floats:
    """A column's ratio to the typical value, within the limit either way; NaN where it is unknown."""
    measure = values.to_numpy(dtype=float)[:, None]
    known = np.isfinite(measure) & (measure > 0)
    return np.where(known, np.clip(measure, typical / limit, typical * limit) / typical, np.nan)
