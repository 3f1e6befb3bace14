"""The stages that estimate footprints on Ray Data actors."""

from functools import partial

import numpy as np
import pandas as pd

from greentilt.config.tree import Config
from greentilt.data.footprints import own_footprints, with_median
from greentilt.data.tables.read import Table
from greentilt.errors import InputError
from greentilt.jobs.placement.actors import Transform, map_table, read_shards
from greentilt.jobs.stages.llm import ask_about, examples_for
from greentilt.pcf import catalog
from greentilt.pcf.encoder import model_revision
from greentilt.pcf.library.load import library_digest
from greentilt.pcf.llm.answers import check_fallbacks, llm_footprints, read_answers
from greentilt.pcf.settings import EstimateSettings
from greentilt.store.cache import StageCache
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact

SHARD_ROWS = 2048
ESTIMATORS_REVISION = 2  # raised when their mathematics changes, so that stored estimates are made again
SHARE_FOLDS, MOST_HIDDEN = 2, 1000  # what is hidden from an estimator that cannot leave a fold out


def catalog_footprints(
    store: StageCache, items: Table, reference: Table | None, config: Config, back_test: bool = False
) -> tuple[pd.DataFrame, dict[str, int]]:
    """A footprint for every item, and the LLM's fallbacks by cause. No model loads if no item needs one.

    `back_test` says that `hidden_footprints` will follow, so that one start of the estimator can serve both.
    """
    folds = catalog.hiding_folds(items.frame) if back_test and hides_folds(config) else None
    footprints, fallbacks = _with_estimates(store, items.frame, reference, config, folds)
    if folds is not None:
        hidden = folds != catalog.NO_FOLD
        footprints = catalog.with_estimates(footprints, hidden, own_footprints(items.frame[hidden]))
    if footprints["kg_co2e"].isna().all():
        raise InputError(
            f"{items.source} has neither footprints nor words to estimate them from. Give it a kg_co2e, title or "
            "category column, or name yours with read.columns.items."
        )
    return with_median(footprints), fallbacks


def estimated_with_hidden(
    store: StageCache, items: Table, reference: Table | None, folds: np.ndarray, config: Config
) -> pd.DataFrame:
    """The footprints, with estimates for the items of all `folds`; or for a share, if each fold would cost a start."""
    if hides_folds(config):
        return _with_estimates(store, items.frame, reference, config, folds)[0]
    rows = np.random.default_rng(0).permutation(np.flatnonzero((folds != catalog.NO_FOLD) & (folds < SHARE_FOLDS)))
    hidden = np.isin(np.arange(len(folds)), rows[:MOST_HIDDEN])
    footprints, _ = _with_estimates(store, items.frame, reference, config)
    blanked = items.frame.assign(kg_co2e=items.frame["kg_co2e"].mask(hidden))
    estimates, _ = _estimate(store, _products(blanked, hidden), _measured(blanked, reference), config)
    return catalog.with_estimates(footprints, hidden, estimates)


def footprints_stage(store: StageCache, footprints: pd.DataFrame) -> Artifact:
    """Keeps the whole catalog's footprints with the run."""

    def build(folder: Location) -> dict:
        (folder / "footprints.parquet").write_frame(footprints)
        return {"sources": footprints["source"].value_counts().to_dict()}

    return store.stage("footprints", {}, {"footprints": footprints}, build)


def hides_folds(config: Config) -> bool:
    return config.estimate.estimator == "calibrated" and not config.estimate.use_llm


def _products(items: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    return items.loc[rows, catalog.PRODUCT_COLUMNS].reset_index(drop=True)


def _measured(items: pd.DataFrame, reference: Table | None) -> pd.DataFrame | None:
    return catalog.measured_products(items, None if reference is None else reference.frame)


def _with_estimates(
    store: StageCache, items: pd.DataFrame, reference: Table | None, config: Config, folds: np.ndarray | None = None
) -> tuple[pd.DataFrame, dict[str, int]]:
    """The stated footprints, with estimates for the items that need one or are in a fold."""
    footprints, missing = own_footprints(items), catalog.needs_estimate(items).to_numpy()
    hidden = np.zeros(len(items), bool) if folds is None else folds != catalog.NO_FOLD
    wanted = missing | hidden
    if not wanted.any():
        return footprints, {}
    products, measured = _products(items, wanted), _measured(items, reference)
    if folds is not None and measured is not None and hidden.any():
        measured = measured.assign(fold=catalog.NO_FOLD)
        measured.loc[measured["own"], "fold"] = folds[hidden]
        # In order of fold, so that a worker fits each at most once.
        products = products.assign(fold=folds[wanted]).sort_values("fold", kind="stable")
    estimates, fallbacks = _estimate(store, products.reset_index(drop=True), measured, config)
    return catalog.with_estimates(footprints, wanted, estimates.set_axis(products.index).sort_index()), fallbacks


def _estimate(
    store: StageCache, products: pd.DataFrame, measured: pd.DataFrame | None, config: Config
) -> tuple[pd.DataFrame, dict[str, int]]:
    settings = config.estimate
    if settings.estimator == "neighbours" and measured is None:
        raise InputError(
            "The neighbours estimator needs measured products. Pass --reference with a table of title and "
            "kg_co2e, or use --estimator calibrated, which needs none."
        )
    if settings.estimator in ("zero-shot", "few-shot"):
        replies, fallback = ask_about(store, products, examples_for(measured, settings), config)
        estimates, fallbacks = llm_footprints(products, replies, fallback, settings.llm, settings.estimator)
        check_fallbacks(fallbacks, len(products), settings.llm)
        return estimates, fallbacks
    estimates = _estimate_on_actors(store, products, measured, settings.model_copy(update={"use_llm": False}), config)
    if not (settings.use_llm and settings.estimator == "calibrated"):
        return estimates, {}
    replies, _ = ask_about(store, products, examples_for(measured, settings), config)
    anchor, low = (estimates[column].to_numpy() for column in ("kg_co2e", "kg_low"))
    answers = read_answers(products, replies, anchor, settings.llm, low)
    fallbacks = {str(cause): int(count) for cause, count in answers["cause"].value_counts().items() if cause}
    check_fallbacks(fallbacks, len(products), settings.llm)
    informed = products.assign(llm_kg_co2e=answers["kg_co2e"])
    return _estimate_on_actors(store, informed, measured, settings, config), fallbacks


def _estimate_on_actors(
    store: StageCache,
    products: pd.DataFrame,
    measured: pd.DataFrame | None,
    settings: EstimateSettings,
    config: Config,
) -> pd.DataFrame:
    def build(folder: Location) -> dict:
        start = partial(_start_estimator, settings, measured)
        map_table(f"Estimating {len(products):,} footprints", products, SHARD_ROWS, start, folder, config.cluster)
        return {"rows": len(products)}

    recipe = {
        "estimate": settings.model_dump(exclude={"llm"}),
        "encoder_revision": model_revision(settings.encoder),
        "library": library_digest() if settings.estimator == "calibrated" else None,
        "revision": ESTIMATORS_REVISION,
    }
    return read_shards(store.stage("estimates", recipe, {"products": products, "measured": measured}, build).folder)


def _start_estimator(settings: EstimateSettings, measured: pd.DataFrame | None) -> Transform:
    from greentilt.pcf.estimators import build_estimator

    return build_estimator(settings, measured).estimate
