"""The first step of a run: the log or the user's scores, and the catalog with its footprints."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from greentilt.config.tree import Config
from greentilt.data.catalog import Catalog, count_uncatalogued
from greentilt.data.footprints import own_footprints
from greentilt.data.indicators import KG, Impacts
from greentilt.data.own_scores import PrepareScores
from greentilt.data.stored_log import DataFacts, PrepareLog, read_item_ids
from greentilt.data.tables.table import Table
from greentilt.errors import InputError
from greentilt.jobs.stages.footprints import ActorRunner
from greentilt.models.backbone import Backbone
from greentilt.models.imported import ImportCheckpoint
from greentilt.pcf.catalog import needs_estimate
from greentilt.pcf.estimation import Estimation
from greentilt.pcf.estimator import Estimator
from greentilt.pcf.library.load import with_types_read
from greentilt.pipeline.suitability import check_backbones, check_methods, default_backbone
from greentilt.rerank.reranker import Reranker
from greentilt.serving.shop_rules import KeepRuleTables, ShopRules
from greentilt.serving.substitutes.pairs import PAIRS, FindSubstitutes, has_titles
from greentilt.store.cache import StageCache
from greentilt.store.row_names import GRACE, MOST_BOUGHT, OWN_SCORES, POPULAR, YARDSTICKS
from greentilt.store.stage import Artifact
from greentilt.store.summary import Imported

if TYPE_CHECKING:
    from greentilt.pcf.benchmark import BenchmarkResult, Protocol

WORTH_BACK_TESTING = 0.05  # the share of items to be estimated, from which a back-test is made unasked


@dataclass(frozen=True)
class Inputs:
    """What a run starts from.

    Attributes:
        config: Its settings.
        cache: Its folder's stages.
        tables: The tables that it has read, by their role. With `candidates`, the run is a sweep of the user's scores.
        files: The absolute paths of the files that it rests on.
        with_baselines: Whether GRACE is measured beside its control and the default re-rankers.
    """

    config: Config
    cache: StageCache
    tables: Mapping[str, Table]
    files: list[str] = field(default_factory=list)
    with_baselines: bool = False

    @property
    def rules(self) -> ShopRules:
        """The config's business rules, with their tables."""
        return ShopRules.of(self.config.rules, self.tables)

    @property
    def estimator_runner(self) -> ActorRunner:
        """The config's estimator, on this run's cache and cluster."""
        settings = with_types_read(self.config.estimate, self.config.read)
        return ActorRunner(self.cache, self.config.part(Estimator, settings.estimator), settings, self.config.cluster)

    @property
    def estimation(self) -> Estimation:
        """That estimator at work on the items."""
        runner, reference = self.estimator_runner, self.tables.get("reference")
        return Estimation(runner.estimator, runner, self.tables["items"].in_dollars, reference and reference.in_dollars)

    def benchmark(self, protocol: Protocol) -> BenchmarkResult:
        """That estimator's errors on the reference."""
        from greentilt.pcf.benchmark import run_benchmark  # SciPy's statistics are slow to import

        runner = self.estimator_runner
        return run_benchmark(self.tables["reference"].in_dollars, runner.estimator, runner, protocol)

    @property
    def wants_back_test(self) -> bool:
        """Unasked, only where the estimator starts anyway, and can make the hidden estimates in the same go."""
        config = self.config
        if not config.methods or KG not in config.indicators:
            return False
        if config.backtest is not None:
            return config.backtest
        enough = needs_estimate(self.tables["items"].frame).mean() >= WORTH_BACK_TESTING
        return enough and self.estimation.hides_folds


@dataclass(frozen=True, kw_only=True)
class Prepared(Inputs):
    """What all backbones of a run share.

    Attributes:
        data: The stage with the log or the user's scores, and the id maps.
        backbones: Those with a model, by name.
        imported: The stage of the config's checkpoint.
        catalog: The items and their footprints.
        impacts: Of the items in `data`.
        substitutes: The `substitute_pairs`. None if no method is like for like, or if the items have no titles.
        uncatalogued: How many of the items in `data` the catalog lacks.
        llm_fallbacks: The LLM's unusable replies, by cause.
    """

    data: Artifact[DataFacts]
    backbones: Mapping[str, Backbone]
    imported: Artifact[Imported] | None
    catalog: Catalog
    impacts: Impacts
    substitutes: pd.DataFrame | None
    uncatalogued: int
    llm_fallbacks: dict[str, int]

    @property
    def recommenders(self) -> list[str]:
        """The names of all that the run evaluates."""
        if "candidates" in self.tables:
            return [OWN_SCORES]
        return [*self.backbones, *([] if self.config.data.mask_seen else [MOST_BOUGHT]), POPULAR]

    @property
    def per_event(self) -> bool:
        """Whether each held-out event is a query of its own, as the papers measure a sequential backbone.

        It holds for the whole run, because NDCG per event and NDCG per user do not compare.
        """
        data = self.config.data
        is_wanted = data.per_event or data.split == "leave-last-out"  # there a user has one event in each part anyway
        return is_wanted and any(backbone.sequential for backbone in self.backbones.values())

    def with_items(self, item_ids: np.ndarray) -> Self:
        """The same run, with the impacts of the items that one of its recommenders can list."""
        return replace(self, impacts=self.catalog.impacts(item_ids))


def prepare(inputs: Inputs) -> Prepared:
    """Split the data and give every item its footprint. What the run could not do is refused before any long work."""
    config, cache, tables = inputs.config, inputs.cache, inputs.tables
    data: Artifact[DataFacts]
    imported, backbones = None, {}
    if "candidates" in tables:
        check_methods(config, {OWN_SCORES: None})
        events, heldout = tables["candidates"], tables["heldout"]
        pool, k = config.rerank.pool, config.rerank.k
        scores = inputs.rules.allowed_rows(events.frame, tables["items"].frame)
        data = cache.get(PrepareScores(scores, heldout.frame, pool, k, config.seed, events.source, heldout.source))
    else:
        events, names = tables["interactions"], config.backbone_names
        data = log = cache.get(PrepareLog.of(events.frame, config.split_settings))
        config = config.with_overrides({"data": log.facts.settings.model_dump()})  # with what the log has decided
        if config.checkpoint:
            imported = cache.get(ImportCheckpoint.of(config.checkpoint, data))
            names = [imported.facts.backbone, *names]
        names = names or [default_backbone(config)]
        backbones = {name: config.part(Backbone, name) for name in names if name not in YARDSTICKS}
        check_methods(config, {name: backbones.get(name) for name in names})
        check_backbones(config, names, backbones)

    items, item_ids = tables["items"], read_item_ids(data.folder)
    uncatalogued = count_uncatalogued(item_ids, events.source, items.frame, items.source)
    reads_costs = any("indicator" in backbone.catalog_columns for backbone in backbones.values())
    if (config.methods or config.variants or reads_costs) and KG in config.indicators:
        catalog, llm_fallbacks = estimated_catalog(inputs, inputs.wants_back_test)
    else:
        catalog, llm_fallbacks = Catalog.of(items, own_footprints(items.frame), config.indicators), {}
    catalog = catalog.for_items(item_ids)
    substitutes = _substitutes(config, cache, catalog, None if "candidates" in tables else data)
    inputs.rules.indexed(catalog, inputs.rules.item_ids(item_ids), pd.Index([]))  # refuses rules that fit no list
    if config.rules.tables:
        cache.get(KeepRuleTables({role: tables[role].frame for role in config.rules.tables}))
    return Prepared(
        **vars(replace(inputs, config=config)),
        data=data,
        backbones=backbones,
        imported=imported,
        catalog=catalog,
        impacts=catalog.impacts(item_ids),
        substitutes=substitutes,
        uncatalogued=uncatalogued,
        llm_fallbacks=llm_fallbacks,
    )


def _substitutes(
    config: Config, cache: StageCache, catalog: Catalog, log: Artifact[object] | None
) -> pd.DataFrame | None:
    """Refuses a re-ranker that keeps each slot's kind of product, in a catalog that does not say what that is."""
    configs = config, *config.variant_configs().values()
    rerankers = [each.part(Reranker, name) for each in configs for name in each.methods if name != GRACE]
    if any(each.like_for_like for each in rerankers) and has_titles(catalog):
        return (cache.get(FindSubstitutes.of(catalog, log)).folder / PAIRS).read_frame()
    if any(each.swaps_within_categories for each in rerankers):
        catalog.require_categories()
    return None


def estimated_catalog(inputs: Inputs, back_test: bool = False) -> tuple[Catalog, dict[str, int]]:
    """The items with a footprint each, and the LLM's unusable replies by cause.

    `back_test` says that one will follow, so that a single start of the estimator can serve both.
    """
    items = inputs.tables["items"]
    footprints, llm_fallbacks = inputs.estimation.footprints(back_test)
    catalog = Catalog.of(items, footprints, inputs.config.indicators)
    if catalog.footprints is None:
        raise InputError(
            f"{items.source} has neither footprints nor words to estimate them from. Give it a kg_co2e, title or "
            "category column, or name yours with read.columns.items."
        )
    return catalog, llm_fallbacks
