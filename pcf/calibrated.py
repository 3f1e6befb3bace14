"""The default estimator: the library's belief, corrected by whatever was measured."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pcf.encoder import Encoder
from pcf.footprints import footprint_table, format_kg
from pcf.learning.learner import Learner, Measured, fit
from pcf.learning.products import Codes, LeftOut, Products
from pcf.prior import Belief, LibraryPrior
from pcf.token_vectors import TokenEncoder

CHUNK_ROWS = 512  # bounds the (items, types) and (items, measured) arrays
FOLDS = 10
KG_RANGE = (1e-6, 1e12)
# An LLM's answer is a reading of log kg with this deviation, unless it is wild. These are not fitted.
LLM_SD, LLM_WILD_SHARE, LLM_WILD_SD = 0.8, 0.25, 3.0


class CalibratedEstimator:
    """Learns from an outside reference first, then from the catalog's own footprints."""

    def __init__(self, encoder: Encoder, reference: pd.DataFrame | None = None) -> None:
        self._tokens = TokenEncoder(encoder.name)
        self._prior = LibraryPrior(encoder, self._tokens)
        self._learners: list[Learner] = []
        if reference is not None:
            own = reference["own"].to_numpy(bool) if "own" in reference else np.zeros(len(reference), bool)
            for same_catalog, rows in ((False, reference[~own]), (True, reference[own])):
                if len(rows):
                    measured = self._measure(rows)
                    self._learners.append(Learner(measured, fit(measured), same_catalog))

    def estimate(self, items: pd.DataFrame) -> pd.DataFrame:
        if items.empty:
            return footprint_table(
                **dict.fromkeys(("median", "low", "high", "expected"), np.empty(0)),
                source=[],
                evidence=[],
                product_type=[],
            )
        tables = [_table(self._believe(items.iloc[rows])) for rows in _chunks(np.arange(len(items)))]
        return pd.concat(tables, ignore_index=True)

    def estimate_held_out(self, reference: pd.DataFrame, groups: Codes) -> pd.DataFrame:
        """Each reference row, estimated from the rows outside its group.

        Variances and trust are fitted on the folds that do not hold the row's group, so its label reaches
        nothing that predicts it.
        """
        measured = self._measure(reference)
        _, group_number = np.unique(groups, return_inverse=True)
        fold_of = np.random.default_rng(0).permutation(group_number.max() + 1)[group_number] % FOLDS
        tables = []
        for fold in np.unique(fold_of):
            learner = Learner(measured, fit(measured.take(np.flatnonzero(fold_of != fold))), same_catalog=False)
            for rows in _chunks(np.flatnonzero(fold_of == fold)):
                belief = self._believe(reference.iloc[rows])
                belief = learner.update(belief, measured.products.take(rows), LeftOut(groups[rows], groups))
                tables.append(_table(belief).set_axis(rows))
        return pd.concat(tables).sort_index().reset_index(drop=True)

    def _believe(self, items: pd.DataFrame) -> Belief:
        belief = self._prior.believe(items)
        if "llm_kg_co2e" in items:
            belief = _with_llm(belief, items["llm_kg_co2e"].to_numpy(dtype=float))
        for learner in self._learners:
            belief = learner.update(belief, Products.describe(items, belief, self._tokens))
        return belief

    def _measure(self, reference: pd.DataFrame) -> Measured:
        chunks = (reference.iloc[rows] for rows in _chunks(np.arange(len(reference))))
        parts = (Products.describe(rows, self._believe(rows), self._tokens) for rows in chunks)
        products = Products.join(parts, len(reference))
        log_kg = np.log(np.clip(reference["kg_co2e"].to_numpy(dtype=float), *KG_RANGE))
        return Measured(products, log_kg, reference["title"].to_numpy(dtype=object))


def _chunks(rows: NDArray[np.int64]) -> Iterator[NDArray[np.int64]]:
    return (rows[start : start + CHUNK_ROWS] for start in range(0, len(rows), CHUNK_ROWS))


def _with_llm(belief: Belief, kg: NDArray[np.float64]) -> Belief:
    answered = np.isfinite(kg) & (kg > 0)
    mixture = belief.mixture.observe(np.log(np.where(answered, kg, np.nan)), LLM_SD, LLM_WILD_SHARE, LLM_WILD_SD)
    evidence = [
        f"{text}; an LLM said {format_kg(answer)}" if has_answer else text
        for text, answer, has_answer in zip(belief.evidence, kg, answered, strict=True)
    ]
    return belief._replace(mixture=mixture, evidence=evidence)


def _table(belief: Belief) -> pd.DataFrame:
    log_range = np.log(KG_RANGE)
    low, median, high = (np.exp(np.clip(belief.mixture.quantile(share), *log_range)) for share in (0.1, 0.5, 0.9))
    return footprint_table(
        median=median,
        low=low,
        high=high,
        expected=np.clip(belief.mixture.expected_kg(), *KG_RANGE),
        source=belief.source,
        evidence=belief.evidence,
        product_type=belief.product_type,
    )
