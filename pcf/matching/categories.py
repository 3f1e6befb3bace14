"""What a shop's category says about the product type. Weights and costs are in log odds.

A category is a path of levels, such as "Office > Ink & Toner > Printer Ink". Its leaf is the level that may name a
type, usually the last one.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from greentilt.pcf.encoder import Vectors
from greentilt.pcf.library.load import read_shelf_rules
from greentilt.pcf.matching.heads import CLEAR_SCORE, Basis, HeadFinder, TypeScores
from greentilt.pcf.matching.meaning import TypeMeanings
from greentilt.pcf.words import fold, stems_of

SHELF_WEIGHT = 2.5  # of the category's similarity to a type's shelf
LEAF_WEIGHT = 2.5  # of the leaf's similarity to a type
DEPARTMENT_WEIGHT = 1.0  # the same for a leaf that is the first level, which says little about any one type
HEAVINESS_WEIGHT = 0.7  # heavy types must fit their category better: a "server" among kitchenware is no computer
FOOD_COST = 1.5  # outside their department, foods mostly name colours, scents and ornaments
INDUSTRIAL_COST = 2.0  # shops seldom sell these, unless the category says so
OTHER_DEPARTMENT_COST = 3.0  # for a type outside the departments of the types that the leaf names
GROUP_STRENGTH = 2.5
MEDIA_STRENGTH = 8.0  # under a rule this strong, such as that for books, deeper levels are topics and not goods
CACHED_CATEGORIES = 4096
_NEXT_PATH = re.compile(r",(?=[^ ,][^,]*/)")
_SEPARATOR = re.compile(r"\s*(?:[>|\u203a\u00bb]|::|\s/\s|(?<=[a-z]{3})/(?=[a-z]{3}))\s*")


class CategoryReader:
    """Weighs each type by how well it fits a category."""

    def __init__(self, types: pd.DataFrame, heads: HeadFinder, meanings: TypeMeanings) -> None:
        self._heads, self._meanings = heads, meanings
        self._rules = read_shelf_rules("categories.csv", types)
        self._departments_of_group = {
            stems_of(group): types["department"].isin(set(departments)).to_numpy()
            for group, departments in types.groupby("group")["department"]
        }
        self._shelf = pd.factorize(types["shelf"])[0]
        self._department = pd.factorize(types["department"])[0]
        self._heavy_cost = HEAVINESS_WEIGHT * types["heaviness"].to_numpy()
        self._misplaced_cost = self._heavy_cost + np.where(types["department"] == "groceries", FOOD_COST, 0)
        self._industrial_cost = np.where(types["department"] == "industrial", INDUSTRIAL_COST, 0)
        self._industrial_cost += np.where(types["is_bulk"], self._heavy_cost, 0)
        self._named_by = lru_cache(CACHED_CATEGORIES)(self._find_named)

    def read(self, categories: Sequence[str]) -> tuple[Vectors, list[TypeScores]]:
        """The log odds of each type, (categories, types) and at most 0, and the types that each leaf names."""
        paths = list(map(_levels, categories))
        costs, leaves = zip(*map(self._costs_and_leaf, paths), strict=True)
        similarity = SHELF_WEIGHT * self._meanings.of_shelf(categories)
        is_deep = np.array([leaf != path[0] for leaf, path in zip(leaves, paths, strict=True)])
        similarity += np.where(is_deep, LEAF_WEIGHT, DEPARTMENT_WEIGHT)[:, None] * self._meanings.rough(leaves)
        log_odds = similarity - np.array(costs, np.float32)
        named = list(map(self._named_by, leaves))
        for category, found in enumerate(named):
            rows = list(found)
            # "Scrubs" under "Skin care" does not speak for clothing.
            fitting = [row for row in rows if found[row].basis == Basis.PHRASE and not costs[category][row]]
            if fitting:
                is_near = np.isin(self._department, self._department[rows])
                unpaid = np.maximum(OTHER_DEPARTMENT_COST + self._heavy_cost - costs[category], 0)
                log_odds[category] -= np.where(is_near, 0, unpaid)
            if rows and is_deep[category]:  # under "Printer Ink", a "Brother Printer LC75" is ink
                log_odds[category] -= np.where(np.isin(self._shelf, self._shelf[rows]), 0, self._heavy_cost)
        return log_odds - log_odds.max(axis=1, keepdims=True), named

    def _find_named(self, leaf: str) -> TypeScores:
        return {row: found for row, found in self._heads.scores(leaf).items() if found.score > CLEAR_SCORE}

    def _costs_and_leaf(self, path: list[str]) -> tuple[np.ndarray, str]:
        """Each type's cost for lying outside the path's department, and the path's leaf.

        The first level that names a department decides: "Books > Food & Wine" holds books. Failing that, a level that
        is one of the library's groups does, such as "Tops".
        """
        for level in path:
            padded = f" {' '.join(stems_of(level))} "
            rules = [rule for rule in self._rules if any(f" {phrase} " in padded for phrase in rule.phrases)]
            if rules:
                belongs = np.any([rule.applies for rule in rules], axis=0)
                strength = min(rule.value for rule in rules)
                costs = np.where(belongs, 0, strength + self._misplaced_cost + self._industrial_cost)
                return costs, level if strength >= MEDIA_STRENGTH else _last_level(path)
        for level in path:
            if stems_of(level) in self._departments_of_group:
                belongs = self._departments_of_group[stems_of(level)]
                return np.where(belongs, 0, GROUP_STRENGTH + self._misplaced_cost + self._industrial_cost), _last_level(
                    path
                )
        return self._industrial_cost, _last_level(path)


def _levels(category: str) -> list[str]:
    """The levels of a path, or of the first where several like "Men/Tops,Sale/Tees" are listed."""
    path = _NEXT_PATH.split(fold(category))[0] if "/" in category else fold(category)
    return [level for level in _SEPARATOR.split(path) if level] or [""]


def _last_level(path: list[str]) -> str:
    """The last level, also for exports that join the levels with commas."""
    return path[0].rpartition(",")[2].strip() if len(path) == 1 and path[0].count(",") > 1 else path[-1]
