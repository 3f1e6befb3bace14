"""Joins words, meaning, category, price and weight into a probability for each product type."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from greentilt.pcf.encoder import Encoder, Vectors
from greentilt.pcf.matching.categories import CategoryReader
from greentilt.pcf.matching.heads import HEAVY_KG, Basis, HeadFinder, TypeScore
from greentilt.pcf.matching.meaning import TypeMeanings
from greentilt.pcf.token_vectors import TokenEncoder
from greentilt.pcf.words import fold

# Log odds, on the scale of `heads`.
UNNAMED_SCORE = -5.5  # that no phrase of the title names the product
HOST_SCORE = -3.5  # below this, a phrase names something that the product is not
FIRM_CONTEXT = -10.0  # as under "Books", where a title is not a description
DETAIL_COST = 1.5
LEAF_COST = 2.5
LEAF_AGREEMENT = 1.0
NAMED_MEANING_WEIGHT = 5.0
UNNAMED_MEANING_WEIGHT = 14.0
SMALL_GOODS_KG = 20.0
DOUBTFUL_LOG_SPREAD = 0.6
CAREFUL_SHARE = 0.65


class TypePosterior(NamedTuple):
    """Probabilities, (items, types). `named + similar` sums to 1 per item."""

    named: Vectors
    """That a phrase of the row names the type."""
    similar: Vectors
    """That the product has no named type, and resembles this one."""
    phrases: list[dict[int, TypeScore]]


class TypeMatcher:
    def __init__(self, types: pd.DataFrame, encoder: Encoder, tokens: TokenEncoder) -> None:
        self._heads = HeadFinder(types)
        self._meanings = TypeMeanings(types, encoder, tokens)
        self._categories = CategoryReader(types, self._heads, self._meanings)
        self._log_kg, self._log_price, self._log_mass = (
            np.log(types[name].to_numpy(np.float32)) for name in ("kg_co2e", "price_usd", "mass_kg")
        )
        # Most of what shops list is small, and an unknown thing is not an appliance.
        self._small_goods = -np.log1p(types["kg_co2e"].to_numpy(np.float32) / SMALL_GOODS_KG)
        self._small_goods[types["is_bulk"].to_numpy()] = 0  # a tonne is a unit of account, not a large thing

    def match(self, items: pd.DataFrame, titles: list[str]) -> TypePosterior:
        """`titles` are the items' titles, folded. The transformer sees only those left in doubt."""
        code, categories = pd.factorize(items["category"])
        evidence = self._categories.read(categories.tolist())
        phrases = [
            _with_category(self._phrases(title, brand, detail), evidence.named[category])
            for title, brand, detail, category in zip(titles, items["brand"], items["detail"], code, strict=True)
        ]
        context = evidence.log_odds[code]
        _weigh_measure(context, items["price"], self._log_price, width=1.1)
        _weigh_measure(context, items["weight_kg"], self._log_mass, width=1.0)
        context -= context.max(axis=1, keepdims=True)

        similarity = self._meanings.rough(titles)
        named, similar = self._probabilities(phrases, similarity, context)
        total = named + similar
        variance = total @ self._log_kg**2 - (total @ self._log_kg) ** 2
        doubtful = np.flatnonzero((variance > DOUBTFUL_LOG_SPREAD**2) & similarity.any(axis=1))
        if len(doubtful):
            careful = self._meanings.careful([titles[row] for row in doubtful])
            similarity = CAREFUL_SHARE * careful + (1 - CAREFUL_SHARE) * similarity[doubtful]
            named[doubtful], similar[doubtful] = self._probabilities(
                [phrases[row] for row in doubtful], similarity, context[doubtful]
            )
        return TypePosterior(named, similar, phrases)

    def _phrases(self, title: str, brand: str, detail: str) -> dict[int, TypeScore]:
        found = self._heads.scores(title, fold(brand))
        if detail and all(entry.score < -1 for entry in found.values()):
            for row, entry in self._heads.scores(fold(detail)).items():
                if row not in found or found[row].score < entry.score - DETAIL_COST:
                    found[row] = entry._replace(score=entry.score - DETAIL_COST)
        return found

    def _probabilities(
        self, phrases: list[dict[int, TypeScore]], similarity: Vectors, context: Vectors
    ) -> tuple[Vectors, Vectors]:
        item = np.repeat(np.arange(len(phrases)), [len(found) for found in phrases])
        row = np.array([row for found in phrases for row in found], dtype=np.int64)
        score = np.array([entry.score for found in phrases for entry in found.values()])
        basis = np.array([entry.basis for found in phrases for entry in found.values()], dtype=np.int8)
        is_line, is_whole = basis == Basis.LINE, basis <= Basis.LINE
        # A product line's name need not resemble what it names.
        shortfall = (similarity.max(axis=1)[item] - similarity[item, row]) * np.where(is_line, 0.4, 1)
        # A long phrase, a product line or a title that says nothing else outweighs an ill-fitting category.
        is_long = np.array([len(entry.phrase) > 1 for found in phrases for entry in found.values()], dtype=bool)
        deference = np.minimum(
            np.where(is_long | is_line, 0.6, 1), np.interp(similarity[item, row], (0.65, 0.85), (1, 0.4))
        )
        deference[context[item, row] < FIRM_CONTEXT] = 1
        odds = np.exp(
            score
            - UNNAMED_SCORE
            - NAMED_MEANING_WEIGHT * shortfall
            + deference * context[item, row]
            + 0.15 * self._small_goods[row]
        )
        total = 1 + np.bincount(item, odds, len(phrases))
        named = np.zeros_like(similarity)
        named[item, row] = odds / total[item]
        # A "refrigerator thermostat" resembles a refrigerator, which the grammar has just ruled out.
        is_host = (score < HOST_SCORE) & is_whole & (self._log_kg[row] > np.log(HEAVY_KG))
        smallness = np.where(np.bincount(item, is_host, len(phrases)) > 0, 2.5, 1).astype(np.float32)
        log_odds = UNNAMED_MEANING_WEIGHT * similarity + context + smallness[:, None] * self._small_goods
        similar = softmax(log_odds, axis=1)
        similar /= total[:, None].astype(np.float32)
        return named, similar


def _with_category(found: dict[int, TypeScore], in_category: dict[int, TypeScore]) -> dict[int, TypeScore]:
    for row, entry in in_category.items():
        alone = min(entry.score, 0.5) - LEAF_COST
        if row in found:
            found[row] = found[row]._replace(score=max(found[row].score, alone) + LEAF_AGREEMENT)
        else:
            found[row] = TypeScore(alone, Basis.CATEGORY, phrase=())
    return found


def _weigh_measure(log_odds: Vectors, values: pd.Series, typical_log: Vectors, width: float) -> None:
    """Adds a heavy-tailed likelihood of each known price or weight, in place."""
    measure = values.to_numpy(dtype=float)
    known = np.flatnonzero(np.isfinite(measure) & (measure > 0))
    gap = (np.log(measure[known]).astype(np.float32)[:, None] - typical_log) / width
    log_odds[known] -= np.minimum(1.5 * np.log1p(gap**2 / 2), 4)
