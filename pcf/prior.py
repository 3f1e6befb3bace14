"""What the library alone says about each item."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from greentilt.data.footprints import format_kg
from greentilt.data.intervals import Z_80
from greentilt.pcf.condition_words import without_condition_words
from greentilt.pcf.encoder import Encoder
from greentilt.pcf.footprints import Floats
from greentilt.pcf.languages.translation import Translator
from greentilt.pcf.library.load import load_library
from greentilt.pcf.lifecycle import LifeCycle, read_life_cycle
from greentilt.pcf.matching.heads import TypeScores
from greentilt.pcf.matching.meaning import TypeMeanings
from greentilt.pcf.matching.measures import MeasureLikelihood
from greentilt.pcf.matching.posterior import TypeMatcher
from greentilt.pcf.mixture import LogMixture
from greentilt.pcf.quantities import Quantities, parse_quantities
from greentilt.pcf.rivals import stated_rivals
from greentilt.pcf.scaling import Scaled, Scaler, price_factor
from greentilt.pcf.settings import EstimateSettings
from greentilt.pcf.token_vectors import TokenEncoder
from greentilt.pcf.words import fold

CANDIDATES = 8  # types kept apart and scaled; the rest are pooled into one component
RESEMBLANCE_SD = 0.7  # in log kg; a product that only resembles a type strays further from it
SCALING_SD = 0.12  # per unit of log scaling
MIN_TYPE_PROBABILITY = 0.25  # for an item to be given its likeliest type
POOLED_COUNT_ELASTICITY = 0.3


class Belief(NamedTuple):
    """Each item's distribution of footprints, and the texts that explain it in the footprints table."""

    mixture: LogMixture
    product_type: Sequence[str]
    source: Sequence[str]
    evidence: Sequence[str]
    life_cycle: LifeCycle


class LibraryPrior:
    """Matches items to product types and scales each type to the item."""

    def __init__(
        self, encoder: Encoder, tokens: TokenEncoder, multilingual: Encoder | None, settings: EstimateSettings
    ) -> None:
        self._settings, self._library = settings, load_library(settings)
        types = self._library.types
        self._translator = Translator(encoder.name)
        self._measures = MeasureLikelihood(types)
        self._matcher = TypeMatcher(types, TypeMeanings(types, encoder, tokens, multilingual), self._measures)
        guessed = {"mass_kg": types["is_mass_guessed"], "price_usd": types["is_price_guessed"]}
        self._scaler = Scaler(types.assign(**{name: types[name].mask(rows) for name, rows in guessed.items()}))
        self._names = types["name"].tolist()
        self._origins = np.select(
            [types["is_own"], types["source"] != ""], ["your own type", "published anchor"], "model-labelled"
        )
        self._kg = types["kg_co2e"].to_numpy()
        self._log_price = np.log(types["price_usd"].to_numpy())
        self._sd = np.log(types["spread"].to_numpy()) / Z_80

    def believe(self, items: pd.DataFrame) -> Belief:
        """The belief about one or more items, from a table with the columns of `catalog.PRODUCT_COLUMNS`."""
        written = items
        items = self._translator.translate(items.assign(title=without_condition_words(items["title"])))
        titles = list(map(fold, items["title"]))
        fields = [(name, float) for name in Quantities._fields]
        stated = np.rec.fromrecords(list(map(parse_quantities, titles)), fields)
        named, similar, phrases = self._matcher.match(items, titles)
        self._prefer_stated_rivals(written["title"], named, similar)
        total = named + similar
        each_item = np.arange(len(items))[:, None]
        rows = np.argpartition(total, -CANDIDATES)[:, -CANDIDATES:]
        scaled = self._scaler.scale(items, stated, rows, self._scaler.word_factors(titles, phrases, rows))

        # The matcher knew only typical units, but a pack of 72 must cost more than one piece.
        weight = total[each_item, rows].astype(float)
        rest = np.clip(1 - weight.sum(axis=1, keepdims=True), 0, 1)
        weight *= np.exp(self._measures.change_by_size(items, rows, scaled.title_factor))
        weight /= weight.sum(axis=1, keepdims=True) + rest
        likeliest_first = each_item, np.argsort(-weight)
        rows, weight = rows[likeliest_first], weight[likeliest_first]
        scaled = Scaled(*(values[likeliest_first] for values in scaled))
        resemblance = similar[each_item, rows] / np.maximum(
            total[each_item, rows], 1e-30
        )  # the share that no word names

        variance = (self._sd[rows] * scaled.spread_factor) ** 2 + resemblance * RESEMBLANCE_SD**2
        variance += (SCALING_SD * np.log(scaled.title_factor * scaled.measure_factor)) ** 2
        candidates = LogMixture(weight / weight.sum(axis=1, keepdims=True), scaled.log_kg, np.sqrt(variance))
        total[each_item, rows] = 0
        mixture = candidates.blend(self._pooled(total, stated, items["price"]), np.clip(1 - weight.sum(axis=1), 0, 1))
        factors = scaled.title_factor[:, 0], scaled.measure_factor[:, 0]
        explanations = map(self._explain, phrases, rows.tolist(), weight, resemblance, *factors, strict=True)
        product_type, source, evidence = zip(*explanations, strict=True)

        best, units = np.where(weight[:, 0] < MIN_TYPE_PROBABILITY, -1, rows[:, 0]), scaled.title_factor[:, 0]
        given_mass = items["weight_kg"].to_numpy(float)
        mass_kg = np.where(given_mass > 0, given_mass, self._library.types["mass_kg"].to_numpy()[best] * units)
        life_cycle = read_life_cycle(written["title"], written["category"], best, units, mass_kg, self._settings)
        mixture = LogMixture(mixture.weight, mixture.mean + np.log(life_cycle.factor)[:, None], mixture.sd)
        notes = zip(evidence, life_cycle.note, items["translation_note"], strict=True)
        return Belief(mixture, product_type, source, list(map("".join, notes)), life_cycle)

    def _prefer_stated_rivals(self, titles: pd.Series, named: np.ndarray, similar: np.ndarray) -> None:
        """Move the probability of each item's likeliest type to the rival that its title names, in place."""
        best = (named + similar).argmax(axis=1)
        stated = stated_rivals(titles, best, self._library)
        items = np.flatnonzero(stated != best)
        for probability in (named, similar):
            probability[items, stated[items]] += probability[items, best[items]]
            probability[items, best[items]] = 0

    def _pooled(self, weight: np.ndarray, stated: np.recarray, prices: pd.Series) -> LogMixture:
        """One normal per item, with the mean and variance of the types under `weight`, (items, types)."""
        log_kg = np.log(self._kg)
        terms = [np.ones_like(log_kg), log_kg, log_kg**2 + self._sd**2, self._log_price]
        sums = weight.astype(float) @ np.column_stack(terms)
        mean, mean_square, log_price = (sums[:, 1:] / np.maximum(sums[:, :1], 1e-300)).T
        copies = np.fmax(stated.packs, stated.pieces)
        growth = POOLED_COUNT_ELASTICITY * np.log(np.where(copies <= 24, copies, 1))
        growth += np.log(price_factor(prices, np.exp(log_price + growth)[:, None])[:, 0])
        return LogMixture.single(mean + growth, np.sqrt(np.maximum(mean_square - mean**2, 0) + RESEMBLANCE_SD**2 / 2))

    def _explain(
        self, phrases: TypeScores, rows: list[int], weight: Floats, resemblance: Floats, *factors: float
    ) -> tuple[str, str, str]:
        """One item's product type, source and evidence. `factors` are its likeliest type's title and measure factor."""
        best = rows[0]
        name, runner_up = self._names[best], self._names[rows[1]]
        if weight[0] < MIN_TYPE_PROBABILITY:
            return "", "category", f"no clear type; typical of similar goods, such as {name} and {runner_up}"
        if resemblance[0] > 0.5:
            reason = "by meaning"
        elif phrases[best].phrase:
            reason = "by its words"
        else:
            reason = "by its category"
        evidence = f"{name} ({weight[0]:.0%}, {reason}), typically {format_kg(self._kg[best])} ({self._origins[best]})"
        for factor, cause in zip(factors, ("the title's size, count or material", "weight or price"), strict=True):
            if abs(factor - 1) > 0.02:
                evidence += f"; x{factor:.3g} for {cause}"
        if weight[1] >= 0.1:
            evidence += f"; or {runner_up} ({weight[1]:.0%})"
        return name, "library", evidence
