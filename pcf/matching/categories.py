"""What a shop's category says about the product type."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from greentilt.pcf.encoder import Vectors
from greentilt.pcf.library.load import read_shelf_rules
from greentilt.pcf.matching.heads import HEAVY_KG, HeadFinder, TypeScore
from greentilt.pcf.matching.meaning import TypeMeanings
from greentilt.pcf.words import fold, stems_of

SHELF_WEIGHT = 2.5
LEAF_WEIGHT = 2.5
HEAVINESS_WEIGHT = 0.7
FOOD_COST = 1.5
MEDIA_STRENGTH = 8.0  # under such a department, deeper levels are topics and not goods
MIN_LEAF_SCORE = -1.5
CACHED_CATEGORIES = 4096
INDUSTRIAL_COST = 2.0  # shops seldom sell these, unless the category says so
_SEPARATOR = re.compile(r"\s*(?:[>|\u203a\u00bb]|::|\s/\s)\s*")


class CategoryEvidence(NamedTuple):
    log_odds: Vectors
    """(categories, types), at most 0."""
    named: list[dict[int, TypeScore]]
    """The types that each category's last level names."""


class CategoryReader:
    def __init__(self, types: pd.DataFrame, heads: HeadFinder, meanings: TypeMeanings) -> None:
        self._heads, self._meanings = heads, meanings
        self._rules = read_shelf_rules("categories.csv", types)
        # A "server" among kitchenware is not a computer: the heavier a type, the more it must be at home.
        self._heaviness = HEAVINESS_WEIGHT * np.log1p(types["kg_co2e"].to_numpy() / HEAVY_KG)
        # Foods lend their names to colours, scents and ornaments.
        self._stray_cost = self._heaviness + FOOD_COST * (types["department"] == "groceries").to_numpy()
        self._shelf = pd.factorize(types["department"] + types["group"])[0]
        # Only a category that holds them lets bulk materials stand in for the unknown.
        self._industrial_cost = INDUSTRIAL_COST * (types["department"] == "industrial").to_numpy()
        self._industrial_cost += self._heaviness * types["is_bulk"].to_numpy()

        self._named_by = lru_cache(maxsize=CACHED_CATEGORIES)(self._find_named)

    def _find_named(self, leaf: str) -> dict[int, TypeScore]:
        return {row: found for row, found in self._heads.scores(leaf).items() if found.score > MIN_LEAF_SCORE}

    def read(self, categories: Sequence[str]) -> CategoryEvidence:
        paths = [_levels(fold(category)) for category in categories]
        costs, leaves = zip(*map(self._department, paths), strict=True)
        similarity = SHELF_WEIGHT * self._meanings.of_shelf(categories)
        # One level alone is a department, whose name says little about any one type.
        is_deep = np.array([leaf != path[0] for leaf, path in zip(leaves, paths, strict=True)])
        similarity += (LEAF_WEIGHT * np.where(is_deep, 1, 0.4))[:, None] * self._meanings.rough(leaves)
        log_odds = similarity - np.array(costs, dtype=np.float32)
        named = [self._named_by(leaf) for leaf in leaves]
        for number in np.flatnonzero(is_deep):
            if named[number]:  # under "Printer Ink", a "Brother Printer LC75" is ink
                log_odds[number] -= self._heaviness * ~np.isin(self._shelf, self._shelf[list(named[number])])
        return CategoryEvidence(log_odds - log_odds.max(axis=1, keepdims=True), named)

    def _department(self, path: list[str]) -> tuple[np.ndarray, str]:
        """What lying elsewhere costs each type, and the level of the path that may name a type.

        The first level that names a department decides: "Books > Food & Wine" holds books.
        """
        for level in path:
            padded = f" {' '.join(stems_of(level))} "
            rules = [rule for rule in self._rules if any(f" {phrase} " in padded for phrase in rule.phrases)]
            if rules:
                elsewhere = ~np.any([rule.applies for rule in rules], axis=0)
                strength = min(rule.value for rule in rules)
                cost = elsewhere * (strength + self._stray_cost + self._industrial_cost)
                return cost, level if strength >= MEDIA_STRENGTH else _leaf(path)
        return self._industrial_cost, _leaf(path)


def _levels(folded: str) -> list[str]:
    return [level for level in _SEPARATOR.split(folded) if level] or [""]


def _leaf(path: list[str]) -> str:
    """Some exports join the levels with commas."""
    return path[0].rpartition(",")[2].strip() if len(path) == 1 and path[0].count(",") > 1 else path[-1]
