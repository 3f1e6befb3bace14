"""Joins words, meaning, category, price and weight into a probability for each product type.

Scores, bonuses and costs are log odds, on the scale of `heads`. An item's context is the log odds of each type from
its category, and its measures are the log likelihood of its price and weight.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from greentilt.pcf.encoder import Vectors
from greentilt.pcf.library.load import HEAVY_KG
from greentilt.pcf.matching.categories import CategoryReader
from greentilt.pcf.matching.heads import Basis, HeadFinder, TypeScore, TypeScores, keep_best
from greentilt.pcf.matching.meaning import TypeMeanings
from greentilt.pcf.matching.measures import MeasureLikelihood
from greentilt.pcf.words import fold, stems_of

UNNAMED_SCORE = -5.5  # that no phrase of the title names the product
HOST_SCORE = -3.5  # below this, a phrase names something that the product is not
FIRM_CONTEXT = -10.0  # a context below this always counts in full, as under "Books"
DETAIL_COST = 1.5  # for a phrase in the detail column
LEAF_COST = 2.5  # for a phrase in the category
LEAF_BONUS = 1.0  # for a type that both the title and the category name
NAMED_MEANING_WEIGHT = 5.0
UNNAMED_MEANING_WEIGHT = 14.0
UNCERTAIN_LOG_SD = 0.6  # the transformer reads the titles whose footprint is less certain than this
TRANSFORMER_SHARE = 0.65


class TypePosterior(NamedTuple):
    """The probability of each type, in two arrays of shape (items, types) that together sum to 1 per item."""

    named: Vectors  # that a phrase of the item names the type
    similar: Vectors  # that the item has no named type, and resembles this one
    phrases: list[TypeScores]  # the types that each item's words name


class TypeMatcher:
    """Matches items to the library's types."""

    def __init__(self, types: pd.DataFrame, meanings: TypeMeanings, measures: MeasureLikelihood) -> None:
        self._heads = HeadFinder(types)
        self._meanings, self._measures = meanings, measures
        self._categories = CategoryReader(types, self._heads, self._meanings)
        self._log_kg = np.log(types["kg_co2e"].to_numpy(np.float32))
        self._size_prior = types["size_prior"].to_numpy(np.float32)
        self._name_stems = list(map(stems_of, types["name"]))

    def match(self, items: pd.DataFrame, titles: list[str]) -> TypePosterior:
        """The types of some items.

        Args:
            items: A table with the columns `category`, `brand`, `detail`, `price`, `weight_kg` and `foreign_title`.
            titles: Their titles, from `words.fold`.
        """
        codes, categories = pd.factorize(items["category"])
        category_log_odds, named_by_category = self._categories.read(categories.tolist())
        phrases = [
            self._phrases(title, brand, detail, named_by_category[code], category_log_odds[code])
            for title, brand, detail, code in zip(titles, items["brand"], items["detail"], codes, strict=True)
        ]
        context = category_log_odds[codes]
        measures = self._measures.of_all_types(items)
        measures -= measures.max(axis=1, keepdims=True)

        similarity = self._meanings.rough(titles)
        named, similar = self._weigh(phrases, similarity, context, measures)
        total = named + similar
        variance = total @ self._log_kg**2 - (total @ self._log_kg) ** 2
        has_words = similarity.any(axis=1) | (items["foreign_title"] != "").to_numpy()
        uncertain = np.flatnonzero((variance > UNCERTAIN_LOG_SD**2) & has_words)
        if len(uncertain):
            foreign = items["foreign_title"].to_numpy()[uncertain]
            careful = self._meanings.careful([titles[item] for item in uncertain], foreign.tolist())
            similarity = TRANSFORMER_SHARE * careful + (1 - TRANSFORMER_SHARE) * similarity[uncertain]
            their_phrases = [phrases[item] for item in uncertain]
            named[uncertain], similar[uncertain] = self._weigh(
                their_phrases, similarity, context[uncertain], measures[uncertain]
            )
        return TypePosterior(named, similar, phrases)

    def _phrases(
        self, title: str, brand: str, detail: str, named_by_category: TypeScores, context: Vectors
    ) -> TypeScores:
        """The types that an item's words name. Its detail is read only where the title names none clearly."""
        found = self._heads.scores(title, fold(brand), context)
        if detail and all(entry.score < -1 for entry in found.values()):
            for row, entry in self._heads.scores(fold(detail), context=context).items():
                keep_best(found, row, entry._replace(score=entry.score - DETAIL_COST))
        for row, entry in named_by_category.items():
            score = min(entry.score, 0.5) - LEAF_COST
            if row in found:
                found[row] = found[row]._replace(score=max(found[row].score, score) + LEAF_BONUS)
            else:
                found[row] = TypeScore(score, Basis.CATEGORY, phrase=())
        return found

    def _weigh(
        self, phrases: list[TypeScores], similarity: Vectors, context: Vectors, measures: Vectors
    ) -> tuple[Vectors, Vectors]:
        """The `named` and `similar` of `TypePosterior`, from arrays of shape (items, types).

        A named type loses where another type is closer in meaning, but less so for a product line, whose name need not
        resemble what it names. The context counts less against a long phrase, a product line, or a title that means
        little else than the type. A synonym of one word, like "stiletto", is too often a model's name to get that
        credit. The measures always count in full.

        A "refrigerator thermostat" resembles a refrigerator, which the grammar has ruled out. So for an item that
        serves a heavy host, resemblance favours small goods more strongly.
        """
        item = np.repeat(np.arange(len(phrases)), list(map(len, phrases)))
        row = np.array([row for found in phrases for row in found], np.int64)
        entries = [entry for found in phrases for entry in found.values()]
        score = np.array([entry.score for entry in entries])
        basis = np.array([entry.basis for entry in entries], np.int8)
        is_long = np.array([len(entry.phrase) > 1 for entry in entries], bool)
        is_name = np.array([each.phrase == self._name_stems[at] for at, each in zip(row, entries, strict=True)], bool)
        is_line = basis == Basis.LINE
        own_similarity, own_context = similarity[item, row], context[item, row]

        shortfall = (similarity.max(axis=1)[item] - own_similarity) * np.where(is_line, 0.4, 1)
        context_weight = np.where(is_long | is_line, 0.6, 1)
        context_weight = np.minimum(
            context_weight, np.interp(own_similarity * (is_long | is_line | is_name), (0.65, 0.85), (1, 0.4))
        )
        context_weight[own_context < FIRM_CONTEXT] = 1
        log_odds = score - UNNAMED_SCORE - NAMED_MEANING_WEIGHT * shortfall + context_weight * own_context
        odds = np.exp(log_odds + measures[item, row] + 0.15 * self._size_prior[row])
        total = 1 + np.bincount(item, odds, len(phrases))
        named = np.zeros_like(similarity)
        named[item, row] = odds / total[item]

        is_host = (score < HOST_SCORE) & (basis <= Basis.LINE) & (self._log_kg[row] > np.log(HEAVY_KG))
        size_weight = np.ones((len(phrases), 1), np.float32)
        size_weight[item[is_host]] = 2.5
        resemblance = UNNAMED_MEANING_WEIGHT * similarity + size_weight * self._size_prior
        similar = softmax(resemblance + context + measures, axis=1)
        return named, similar / total[:, None].astype(np.float32)
