"""What the library alone says about each item."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from greentilt.data.footprints import format_kg
from greentilt.data.intervals import Z_80
from greentilt.pcf.encoder import Encoder
from greentilt.pcf.library.load import read_types
from greentilt.pcf.matching.posterior import TypeMatcher, TypePosterior
from greentilt.pcf.mixture import LogMixture
from greentilt.pcf.quantities import Quantities, parse_quantities
from greentilt.pcf.scaling import Rows, Scaled, Scaler
from greentilt.pcf.token_vectors import TokenEncoder
from greentilt.pcf.words import fold

CANDIDATES = 8  # types kept apart and scaled; the rest are pooled into one component
RESEMBLANCE_SD = 0.7  # a product that only resembles a type strays further from it
SCALING_SD = 0.12  # per unit of log scaling
MIN_TYPE_SHARE = 0.25
POOLED_COUNT_ELASTICITY = 0.3


class Belief(NamedTuple):
    """One entry per item."""

    mixture: LogMixture
    product_type: list[str]
    source: list[str]
    evidence: list[str]


class LibraryPrior:
    """Matches items to product types and scales each type to the item."""

    def __init__(self, encoder: Encoder, tokens: TokenEncoder) -> None:
        types = read_types()
        self._matcher = TypeMatcher(types, encoder, tokens)
        self._scaler = Scaler(types)
        self._names = types["name"].tolist()
        self._is_anchored = (types["source"] != "").tolist()
        self._kg = types["kg_co2e"].to_numpy()
        self._sd = np.log(types["spread"].to_numpy()) / Z_80

    def believe(self, items: pd.DataFrame) -> Belief:
        titles = [fold(title) for title in items["title"]]
        stated = [parse_quantities(title) for title in titles]
        posterior = self._matcher.match(items, titles)
        total = posterior.named + posterior.similar
        rows = np.argpartition(total, -CANDIDATES, axis=1)[:, -CANDIDATES:]
        rows = np.take_along_axis(rows, np.argsort(-np.take_along_axis(total, rows, axis=1), axis=1), axis=1)
        weight = np.take_along_axis(total, rows, axis=1).astype(float)
        resembles = np.take_along_axis(posterior.similar, rows, axis=1) / np.maximum(weight, 1e-30)

        scaled = self._scaler.scale(items, stated, rows, self._scaler.word_factors(titles, posterior.phrases, rows))
        variance = (self._sd[rows] * scaled.spread_factor) ** 2 + resembles * RESEMBLANCE_SD**2
        variance += (SCALING_SD * np.log(scaled.title_factor * scaled.measure_factor)) ** 2
        candidates = LogMixture(weight / weight.sum(axis=1, keepdims=True), scaled.log_kg, np.sqrt(variance))
        np.put_along_axis(total, rows, 0, axis=1)
        mixture = candidates.blend(self._pooled(total, stated), np.clip(1 - weight.sum(axis=1), 0, 1))
        return Belief(mixture, *self._describe(posterior, rows, weight, resembles, scaled))

    def _pooled(self, rest: np.ndarray, stated: list[Quantities]) -> LogMixture:
        """One normal with the moments of the remaining types."""
        log_kg = np.log(self._kg)
        sums = rest.astype(float) @ np.column_stack([np.ones_like(log_kg), log_kg, log_kg**2 + self._sd**2])
        mean, square = (sums[:, 1:] / np.maximum(sums[:, :1], 1e-300)).T
        copies = np.nan_to_num([np.fmax(said.packs, said.pieces) for said in stated], nan=1.0)
        growth = POOLED_COUNT_ELASTICITY * np.log(np.where(copies <= 24, copies, 1.0))
        return LogMixture.single(mean + growth, np.sqrt(np.maximum(square - mean**2, 0) + RESEMBLANCE_SD**2 / 2))

    def _describe(
        self, posterior: TypePosterior, rows: Rows, weight: np.ndarray, resembles: np.ndarray, scaled: Scaled
    ) -> tuple[list[str], list[str], list[str]]:
        product_types, sources, evidence = [], [], []
        for item, (best, second) in enumerate(rows[:, :2].tolist()):
            name, share = self._names[best], weight[item, 0]
            if share < MIN_TYPE_SHARE:
                product_types.append("")
                sources.append("category")
                evidence.append(f"no clear type; typical of similar goods, such as {name} and {self._names[second]}")
                continue
            if resembles[item, 0] > 0.5:
                reason = "by meaning"
            else:
                reason = "by its words" if posterior.phrases[item][best].phrase else "by its category"
            origin = "published anchor" if self._is_anchored[best] else "model-labelled"
            parts = [f"{name} ({share:.0%}, {reason}), typically {format_kg(self._kg[best])} ({origin})"]
            for factor, cause in (
                (scaled.title_factor[item, 0], "the title's size, count or material"),
                (scaled.measure_factor[item, 0], "weight or price"),
            ):
                if abs(factor - 1) > 0.02:
                    parts.append(f"x{factor:.3g} for {cause}")
            if weight[item, 1] >= 0.1:
                parts.append(f"or {self._names[second]} ({weight[item, 1]:.0%})")
            product_types.append(name)
            sources.append("library")
            evidence.append("; ".join(parts))
        return product_types, sources, evidence
