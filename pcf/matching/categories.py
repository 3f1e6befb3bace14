"""What a shop's category says about the product type."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from pcf.encoder import Vectors
from pcf.library.load import read_shelf_rules
from pcf.matching.heads import HEAVY_KG, HeadFinder, TypeScore
from pcf.matching.meaning import TypeMeanings
from pcf.words import fold, stems_of

SHELF_WEIGHT = 2.5
LEAF_WEIGHT = 2.5
HEAVINESS_WEIGHT = 0.7
FOOD_COST = 1.5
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
        self._stray_cost = HEAVINESS_WEIGHT * np.log1p(types["kg_co2e"].to_numpy() / HEAVY_KG)
        # Foods lend their names to colours, scents and ornaments.
        self._stray_cost += FOOD_COST * (types["department"] == "groceries").to_numpy()
        self._is_industrial = (types["department"] == "industrial").to_numpy()

        self._named_by = lru_cache(maxsize=CACHED_CATEGORIES)(self._find_named)

    def _find_named(self, leaf: str) -> dict[int, TypeScore]:
        return {row: found for row, found in self._heads.scores(leaf).items() if found.score > MIN_LEAF_SCORE}

    def read(self, categories: Sequence[str]) -> CategoryEvidence:
        paths = [_levels(fold(category)) for category in categories]
        leaves = [_leaf(path) for path in paths]
        similarity = SHELF_WEIGHT * self._meanings.of_shelf(categories)
        # One level alone is a department, whose name says little about any one type.
        is_deep = np.array([leaf != path[0] for leaf, path in zip(leaves, paths, strict=True)])
        similarity += (LEAF_WEIGHT * np.where(is_deep, 1, 0.4))[:, None] * self._meanings.rough(leaves)
        log_odds = similarity - np.array([self._department_cost(path) for path in paths], dtype=np.float32)
        named = [self._named_by(leaf) for leaf in leaves]
        return CategoryEvidence(log_odds - log_odds.max(axis=1, keepdims=True), named)

    def _department_cost(self, path: list[str]) -> np.ndarray:
        """The first level that names a department decides: "Books > Food & Wine" holds books."""
        for level in path:
            padded = f" {' '.join(stems_of(level))} "
            rules = [rule for rule in self._rules if any(f" {phrase} " in padded for phrase in rule.phrases)]
            if rules:
                elsewhere = ~np.any([rule.applies for rule in rules], axis=0)
                cost = min(rule.value for rule in rules) + self._stray_cost + INDUSTRIAL_COST * self._is_industrial
                return elsewhere * cost
        return INDUSTRIAL_COST * self._is_industrial


def _levels(folded: str) -> list[str]:
    return [level for level in _SEPARATOR.split(folded) if level] or [""]


def _leaf(path: list[str]) -> str:
    """Some exports join the levels with commas."""
    return path[0].rpartition(",")[2].strip() if len(path) == 1 and path[0].count(",") > 1 else path[-1]
