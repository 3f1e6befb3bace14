"""The default estimator: the library's belief, corrected by whatever was measured."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from greentilt.data.footprints import format_kg
from greentilt.pcf.belief import KG_RANGE, Belief, belief_table, has_belief, with_life_cycle
from greentilt.pcf.catalog import NO_FOLD
from greentilt.pcf.encoder import Encoder
from greentilt.pcf.learning.learner import Learner
from greentilt.pcf.learning.own import OwnLearner
from greentilt.pcf.learning.products import Codes, LeftOut, Measured, Products
from greentilt.pcf.prior import library_belief
from greentilt.pcf.reading.reader import reader_of, texts_of
from greentilt.pcf.reading.tokens import FIELD_TOKENS
from greentilt.pcf.settings import EstimateSettings
from greentilt.pcf.threads import in_threads
from greentilt.pcf.token_vectors import TokenEncoder

CHUNK_ROWS = 512  # bounds the (items, measured) arrays
FOLDS = 10
LLM_SD, LLM_OUTLIER_SHARE, LLM_OUTLIER_SD = 0.8, 0.25, 3.0  # assumed, not fitted; see LogMixture.observe


class CalibratedEstimator:
    """Starts from the library, then learns from an outside reference, and last from the catalog's own footprints.

    Tables of products have the columns of `catalog.PRODUCT_COLUMNS`. For a back-test, items and the catalog's measured
    products may also have a `fold`. An item then learns nothing from the products of its own fold.

    A table that is only a shard of its catalog must bring the columns of `Belief.to_frame`. Any other is read and
    pooled here, as a catalog of its own.

    Args:
        encoder: The model whose token embeddings compare items with measured products.
        reference: Measured products with their `kg_co2e`. A true `own` marks those from the catalog itself.
        settings: Give the user's own types and the grid.
    """

    def __init__(
        self, encoder: Encoder, reference: pd.DataFrame | None = None, settings: EstimateSettings | None = None
    ) -> None:
        self._encoder, self._settings = encoder, settings or EstimateSettings()
        self._outside: Learner | None = None
        self._own: Measured | None = None
        self._own_learners: dict[int, OwnLearner] = {}
        if reference is not None:
            own = reference["own"].to_numpy(bool) if "own" in reference else np.zeros(len(reference), bool)
            if not own.all():
                self._outside = Learner(self._as_measured(reference[~own]))
            if own.any():
                self._own, self._own_folds = self._as_measured(reference[own]), _folds(reference[own])

    @cached_property
    def _tokens(self) -> TokenEncoder:
        return TokenEncoder(self._encoder.name)

    def estimate(self, items: pd.DataFrame) -> pd.DataFrame:
        """Estimate the footprints of some items.

        Args:
            items: The products. An optional column `llm_kg_co2e` holds an LLM's answer, or NaN for none.

        Returns:
            One row per item, in order, with the columns of `footprint_table`.
        """
        if items.empty:
            return self.estimate(items.reindex([0]).fillna(dict.fromkeys(FIELD_TOKENS, "")))[:0]
        items, folds = self._with_belief(items), _folds(items)
        tables = [
            self._estimate(items.iloc[rows], fold).set_axis(rows)
            for fold in np.unique(folds).tolist()
            for rows in _chunks(np.flatnonzero(folds == fold))
        ]
        return pd.concat(tables).sort_index(ignore_index=True)

    def estimate_held_out(self, reference: pd.DataFrame, groups: Codes) -> pd.DataFrame:
        """Estimate each measured product from those outside its group.

        Variances and trust are fitted on the folds that do not hold the product's group, so its footprint reaches
        nothing that predicts it.

        Args:
            reference: Measured products with their `kg_co2e`.
            groups: A number for each, equal for those that are hidden together.

        Returns:
            One row per product, in order, with the columns of `footprint_table`.
        """
        reference = self._with_belief(reference)
        measured = self._as_measured(reference)
        distinct, group_index = np.unique(groups, return_inverse=True)
        folds = np.random.default_rng(0).permutation(len(distinct))[group_index] % FOLDS

        def estimate_fold(fold: int) -> pd.DataFrame:
            tables = []
            learner = Learner(measured, fitted=Learner(measured.take(folds != fold)))
            for rows in _chunks(np.flatnonzero(folds == fold)):
                belief = self._believe(reference.iloc[rows])
                belief = learner.update(belief, measured.take(rows), LeftOut(groups[rows], groups))
                tables.append(belief_table(belief).set_axis(rows))
            return pd.concat(tables)

        with threadpool_limits(1, "blas"):
            return pd.concat(in_threads(estimate_fold, np.unique(folds))).sort_index(ignore_index=True)

    def _estimate(self, items: pd.DataFrame, fold: int) -> pd.DataFrame:
        belief = self._believe(items)
        if self._own is None:
            return with_life_cycle(belief_table(belief), belief)
        if fold not in self._own_learners:  # only the latest is kept, since each holds a copy of the measured products
            visible = self._own if fold == NO_FOLD else self._own.take(self._own_folds != fold)
            self._own_learners = {fold: OwnLearner(visible)}
        learner = self._own_learners[fold]
        table = belief_table(learner.update(belief, self._as_query(items, belief)))
        return with_life_cycle(learner.calibrate(table), belief)

    def _as_query(self, items: pd.DataFrame, belief: Belief) -> Products:
        """A corrected item is not what its title suggests, so a measured item with a like title is no twin of it."""
        if "weight_is_corrected" in items:
            is_corrected = items["weight_is_corrected"] | (items["product_type"] != "")
            items = items.assign(**items[["title", "detail"]].mask(is_corrected, "", axis=0))
        return Products.describe(items, belief, self._tokens)

    def _with_belief(self, items: pd.DataFrame) -> pd.DataFrame:
        if has_belief(items):
            return items
        belief = library_belief(items, reader_of(self._settings).read(texts_of(items)), self._settings)
        return items.reset_index(drop=True).join(belief.to_frame())

    def _believe(self, items: pd.DataFrame) -> Belief:
        """The belief from everything but the catalog's own footprints."""
        belief = Belief.from_frame(items)
        if "llm_kg_co2e" in items:
            belief = _with_llm(belief, items["llm_kg_co2e"].to_numpy(float))
        if self._outside:
            belief = self._outside.update(belief, Products.describe(items, belief, self._tokens))
        return belief

    def _as_measured(self, reference: pd.DataFrame) -> Measured:
        reference = self._with_belief(reference)
        chunks = (reference.iloc[rows] for rows in _chunks(np.arange(len(reference))))
        parts = (Products.describe(chunk, self._believe(chunk), self._tokens) for chunk in chunks)
        log_kg = np.log(np.clip(reference["kg_co2e"].to_numpy(float), *KG_RANGE))
        return Measured.join(parts, log_kg, reference["title"].to_numpy(object))


def _folds(products: pd.DataFrame) -> np.ndarray:
    return products["fold"].to_numpy() if "fold" in products else np.full(len(products), NO_FOLD)


def _chunks(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[start : start + CHUNK_ROWS] for start in range(0, len(rows), CHUNK_ROWS))


def _with_llm(belief: Belief, kg: np.ndarray) -> Belief:
    """The belief after an LLM's answers, each of which counts as one noisy observation."""
    answered = np.isfinite(kg) & (kg > 0)
    mixture = belief.mixture.observe(np.log(np.where(answered, kg, np.nan)), LLM_SD, LLM_OUTLIER_SHARE, LLM_OUTLIER_SD)
    evidence = list(belief.evidence)
    for item in np.flatnonzero(answered):
        evidence[item] += f"; an LLM said {format_kg(kg[item])}"
    return belief._replace(mixture=mixture, evidence=evidence)
