"""The default estimator: the library's belief, corrected by whatever was measured."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from greentilt.data.footprints import format_kg
from greentilt.pcf.catalog import NO_FOLD
from greentilt.pcf.encoder import Encoder
from greentilt.pcf.footprints import footprint_table
from greentilt.pcf.learning.learner import Learner, Measured, fit
from greentilt.pcf.learning.own import OwnLearner
from greentilt.pcf.learning.products import Codes, LeftOut, Products
from greentilt.pcf.prior import Belief, LibraryPrior
from greentilt.pcf.token_vectors import TokenEncoder

CHUNK_ROWS = 512  # bounds the (items, types) and (items, measured) arrays
FOLDS = 10
KG_RANGE = (1e-6, 1e12)
# An LLM's answer is a reading of log kg with this deviation, unless it is wild. These are not fitted.
LLM_SD, LLM_WILD_SHARE, LLM_WILD_SD = 0.8, 0.25, 3.0


class CalibratedEstimator:
    """Learns from an outside reference first, then from the catalog's own footprints.

    Items and the catalog's measured products may have a `fold`. An item learns nothing from those of its own.
    """

    def __init__(self, encoder: Encoder, reference: pd.DataFrame | None = None) -> None:
        self._tokens = TokenEncoder(encoder.name)
        self._prior = LibraryPrior(encoder, self._tokens)
        self._outside: Learner | None = None
        self._own: Measured | None = None
        self._learnt: dict[int, OwnLearner] = {}
        if reference is not None:
            own = reference["own"].to_numpy(bool) if "own" in reference else np.zeros(len(reference), bool)
            if not own.all():
                measured = self._measure(reference[~own])
                self._outside = Learner(measured, fit(measured), same_catalog=False)
            if own.any():
                self._own, self._own_folds = self._measure(reference[own]), _folds(reference[own])

    def estimate(self, items: pd.DataFrame) -> pd.DataFrame:
        if items.empty:
            return footprint_table(
                **dict.fromkeys(("median", "low", "high", "expected"), np.empty(0)),
                source=[],
                evidence=[],
                product_type=[],
            )
        folds = _folds(items)
        tables = [
            self._estimate(items.iloc[rows], fold).set_axis(rows)
            for fold in np.unique(folds).tolist()
            for rows in _chunks(np.flatnonzero(folds == fold))
        ]
        return pd.concat(tables).sort_index().reset_index(drop=True)

    def _estimate(self, items: pd.DataFrame, fold: int) -> pd.DataFrame:
        belief = self._believe(items)
        if self._own is None:
            return _table(belief)
        if fold not in self._learnt:  # only the latest is kept: each holds a copy of the measured products
            seen = self._own if fold == NO_FOLD else self._own.take(np.flatnonzero(self._own_folds != fold))
            self._learnt = {fold: OwnLearner(seen)}
        learner = self._learnt[fold]
        return learner.calibrate(_table(learner.update(belief, Products.describe(items, belief, self._tokens))))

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
        if self._outside is not None:
            belief = self._outside.update(belief, Products.describe(items, belief, self._tokens))
        return belief

    def _measure(self, reference: pd.DataFrame) -> Measured:
        chunks = (reference.iloc[rows] for rows in _chunks(np.arange(len(reference))))
        parts = (Products.describe(rows, self._believe(rows), self._tokens) for rows in chunks)
        products = Products.join(parts, len(reference))
        log_kg = np.log(np.clip(reference["kg_co2e"].to_numpy(dtype=float), *KG_RANGE))
        return Measured(products, log_kg, reference["title"].to_numpy(dtype=object))


def _folds(products: pd.DataFrame) -> NDArray[np.int64]:
    return products["fold"].to_numpy() if "fold" in products else np.full(len(products), NO_FOLD)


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
