"""The stages that estimate footprints on Ray Data actors."""

from functools import partial

import pandas as pd

from greentilt_core.errors import InputError
from greentilt_core.storage import Location
from greentilt_core.tables.read import Table
from jobs.actors import Transform, map_table, read_shards
from jobs.config import Config
from jobs.llm import ask_about, examples_for
from jobs.store import Facts, RunStore, Stage
from pcf import catalog
from pcf.encoder import model_revision
from pcf.library.load import library_digest
from pcf.llm.answers import check_fallbacks, llm_footprints, read_answers
from pcf.settings import EstimateSettings

SHARD_ROWS = 2048
ESTIMATORS_REVISION = 1  # raised when their mathematics changes, so that stored estimates are made again


def catalog_footprints(
    store: RunStore, items: Table, reference: Table | None, config: Config
) -> tuple[pd.DataFrame, dict[str, int]]:
    """A footprint for every item, and the LLM's fallbacks by cause. No model loads if no item needs one."""
    footprints = catalog.own_footprints(items.frame)
    fallbacks: dict[str, int] = {}
    missing = catalog.needs_estimate(items.frame)
    if missing.any():
        measured = catalog.measured_products(items.frame, None if reference is None else reference.frame)
        products = items.frame.loc[missing, catalog.PRODUCT_COLUMNS].reset_index(drop=True)
        estimates, fallbacks = _estimate(store, products, measured, config)
        footprints = catalog.with_estimates(footprints, missing, estimates)
    if footprints["kg_co2e"].isna().all():
        raise InputError(
            f"{items.source} has neither footprints nor words to estimate them from. Give it a kg_co2e, title or "
            "category column, or name yours with read.columns.items."
        )
    return catalog.with_median(footprints), fallbacks


def footprints_stage(store: RunStore, footprints: pd.DataFrame) -> Stage:
    """Keeps the whole catalog's footprints with the run."""

    def build(folder: Location) -> Facts:
        (folder / "footprints.parquet").write_frame(footprints)
        return {"sources": footprints["source"].value_counts().to_dict()}

    return store.stage("footprints", {}, {"footprints": footprints}, build)


def _estimate(
    store: RunStore, products: pd.DataFrame, measured: pd.DataFrame | None, config: Config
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
    store: RunStore,
    products: pd.DataFrame,
    measured: pd.DataFrame | None,
    settings: EstimateSettings,
    config: Config,
) -> pd.DataFrame:
    def build(folder: Location) -> Facts:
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
    from pcf.estimators import build_estimator

    return build_estimator(settings, measured).estimate
