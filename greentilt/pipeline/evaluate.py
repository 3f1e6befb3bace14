"""The stages of `run`, `train`, `finetune`, `tune` and `sweep`, in order."""

from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np
import pandas as pd

from greentilt.config.tree import DEFAULT_METHODS, Config, Method
from greentilt.data.catalog import Catalog, catalog_stage, count_uncatalogued
from greentilt.data.footprints import own_footprints, with_median
from greentilt.data.indicators import KG, Impacts
from greentilt.data.stored_log import PrepareLog, read_item_ids
from greentilt.data.tables.read import Table
from greentilt.evaluation.backtest import hidden_footprints, wants_back_test
from greentilt.evaluation.decision import Curve, Evaluation, Row, best_backbone, best_method
from greentilt.jobs.placement.tasks import Tasks
from greentilt.jobs.stages.candidates import StoredCandidates, backbone_candidates, own_candidates
from greentilt.jobs.stages.footprints import catalog_footprints, footprints_stage
from greentilt.jobs.stages.lists import lists_stage
from greentilt.jobs.stages.retrieval import retrieval_stage
from greentilt.jobs.stages.savings import Savings
from greentilt.jobs.stages.training import model_stage
from greentilt.models.imported import imported_stage
from greentilt.models.names import catalog_columns, is_sequential
from greentilt.pipeline.methods import Methods
from greentilt.pipeline.paper_figures import cutoff_rows, reduction_rows
from greentilt.pipeline.suitability import DEFAULT_BACKBONE, refuse_unsuited, suits
from greentilt.progress import logger
from greentilt.serving.scorers import OwnScorer, backbone_scorer
from greentilt.store.cache import StageCache
from greentilt.store.row_names import OWN_SCORES, POPULAR
from greentilt.store.stage import Artifact


@dataclass
class Pipeline:
    """One catalog's stages. Each method adds to the fields that the summary is then written from."""

    config: Config
    store: StageCache
    tables: dict[str, Table]
    in_context: bool = True  # show GRACE beside its control and the re-rankers
    evaluations: list[Evaluation] = field(default_factory=list)
    stored_footprints: Artifact | None = None
    llm_fallbacks: dict[str, int] = field(default_factory=dict)
    imported: Artifact | None = None
    effects: Artifact | None = None
    back_test: Artifact | None = None
    indexes: dict[str, Artifact] = field(default_factory=dict)  # of `folded`, by backbone
    cutoffs: list[Row] = field(default_factory=list)
    reductions: list[Row] = field(default_factory=list)
    data: Artifact = field(init=False)  # the log, or the user's scores; it holds the id maps
    item_ids: np.ndarray = field(init=False)
    uncatalogued: int = field(init=False)
    catalog: Catalog = field(init=False)
    stored_catalog: Artifact = field(init=False)
    impacts: Impacts = field(init=False)
    backbones: list[str] = field(init=False)  # those with a model
    shipped: Evaluation = field(init=False)
    lists: Artifact = field(init=False)

    @property
    def tasks(self) -> Tasks:
        return Tasks(self.config.cluster, self.store.root)

    def run(self) -> None:
        self.prepare()
        self.evaluations = [self.evaluate(name) for name in (*self.backbones, POPULAR)]
        named = POPULAR in self.config.backbones
        self._ship([each for each in self.evaluations if each.untouched.model or named])

    def sweep(self) -> None:
        refuse_unsuited(self.config, [OWN_SCORES])
        scores = own_candidates(self.store, self.tables["candidates"], self.tables["heldout"], self.config)
        self._begin(scores, "candidates")
        self.evaluations = [self._evaluate(StoredCandidates(OwnScorer(OWN_SCORES, scores.folder), None, scores))]
        self._ship(self.evaluations)

    def prepare(self) -> None:
        """What all backbones share."""
        config = self.config
        log = self.store.get(PrepareLog(self.tables["interactions"].frame, config.data))
        names = list(config.backbones or ([] if config.checkpoint else [DEFAULT_BACKBONE]))
        if config.checkpoint:
            self.imported = imported_stage(self.store, log, config.checkpoint)
            names = list(dict.fromkeys([self.imported.facts["backbone"], *names]))
        refuse_unsuited(config, names)
        self.backbones = [name for name in names if name != POPULAR]
        self._begin(log, "interactions")

    def model(self, name: str) -> Artifact:
        config = self.config
        if self.imported and self.imported.facts["backbone"] == name:
            return self.imported
        if "timestamp" not in self.tables["interactions"].frame and config.train.recency is None:
            config = config.with_overrides({"train.recency": 0.0})
        return model_stage(self.store, name, self.data, self._features(name), config)

    def evaluate(self, name: str) -> Evaluation:
        model = None if name == POPULAR else self.model(name)
        # Popularity is asked the same questions as the first backbone, so that the two compare.
        per_event = bool(self.backbones) and is_sequential(self.backbones[0] if name == POPULAR else name)
        scorer = backbone_scorer(name, self.data, model, self.config)
        return self._evaluate(backbone_candidates(self.store, self.tasks, scorer, self.data, model, per_event))

    def _begin(self, data: Artifact, joined_table: str) -> None:
        config, items, footprints = self.config, self.tables["items"], None
        self.data, self.item_ids = data, read_item_ids(data.folder)
        self.uncatalogued = count_uncatalogued(self.item_ids, items.frame, items.source, self.tables[joined_table])
        reads_costs = any("indicator" in catalog_columns(name) for name in config.backbones)
        if (config.methods or config.variants or reads_costs) and KG in config.indicators:
            reference, back_test = self.tables.get("reference"), wants_back_test(items, config)
            footprints, self.llm_fallbacks = catalog_footprints(self.store, items, reference, config, back_test)
        elif items.frame[KG].notna().any():
            footprints = with_median(own_footprints(items.frame))
        if footprints is not None:
            self.stored_footprints = footprints_stage(self.store, footprints)
        self.catalog = Catalog.of(items, footprints, config.indicators)
        self.stored_catalog, self.impacts = catalog_stage(self.store, self.catalog), self.catalog.impacts(self.item_ids)
        if any(each.methods and each.rerank.like_for_like for each in (config, *config.variant_configs().values())):
            self.catalog.require_categories()

    def _features(self, backbone: str) -> pd.DataFrame:
        """Only what this backbone reads, so that it is not trained again when the rest changes."""
        listed = self.tables["items"].frame.set_index("item_id").reindex(self.item_ids).reset_index(drop=True)
        features = listed.fillna({"category": "", "brand": ""}).assign(indicator=self.impacts.cost)
        read = features[list(catalog_columns(backbone))]
        if backbone == "fdsa" and not (read.notna() & (read != "")).any(axis=None):
            return read.assign(indicator=features["indicator"])  # all that the GRACE paper's data sets say of an item
        return read

    def _evaluate(self, base: StoredCandidates) -> Evaluation:
        config, name, impacts = self.config, base.scorer.name, self.impacts
        methods = Methods(self.store, self.tasks, self.data, base, impacts, config, self.in_context)
        savings = self._savings(base, self.catalog)
        asked = [savings.weighed(methods.curve(method)) for method in config.methods if suits(method, name)]
        beside: list[Curve] = []
        if self.in_context and (grace := next((curve for curve in asked if curve.method == "grace"), None)):
            beside.append(methods.control(grace))
            beside += [savings.weighed(methods.curve(each)) for each in DEFAULT_METHODS if len(asked) == 1]
        for label, variant in config.variants_of(name).items():
            if name != POPULAR and suits(variant.methods[0], name):
                curve = replace(methods, config=variant, with_control=False).curve(variant.methods[0])
                beside.append(replace(savings.weighed(curve), method=label))
        for folded in (curve for curve in asked if curve.method == "folded"):
            self.indexes[name] = retrieval_stage(self.store, self.tasks, self.data, folded, impacts)
        asked = asked or [methods.untouched()]
        preferred = best_method(asked, config.choice, impacts.objective)
        return Evaluation(base, asked + beside, preferred, tuple(impacts.measures), impacts.objective)

    def _savings(self, base: StoredCandidates, catalog: Catalog) -> Savings:
        shown = None if catalog.footprints is None else with_median(catalog.footprints, self.item_ids)
        impacts = catalog.impacts(self.item_ids)
        return Savings(self.store, self.tasks, base, impacts, shown, self.config.rerank.k, self.config.seed)

    def _ship(self, evaluations: list[Evaluation]) -> None:
        changed = [each for each in evaluations if each.preferred.setting is not None]
        self.shipped = best_backbone(changed or evaluations)
        base, curve = self.shipped.untouched, self.shipped.preferred
        if changed:
            savings = self._savings(base, self.catalog)
            self.effects = savings.effects(curve, self.catalog, self.item_ids)
            self.back_test = self._back_test(savings, curve)
        self.lists = lists_stage(self.store, self.tasks, self.data, curve, self.impacts, self.config.rerank.k)
        tables = self.config.tables
        for each in evaluations:
            if tables.compare or tables.ablation:
                self.cutoffs += cutoff_rows(each, self._savings(each.untouched, self.catalog), self.config)
            if tables.reduction:
                self.reductions += reduction_rows(each)

    def _back_test(self, real: Savings, curve: Curve) -> Artifact | None:
        """The decision's method once more, on a catalog whose measured footprints are hidden and estimated."""
        config = self.config
        if real.footprints is None or not wants_back_test(self.tables["items"], config):
            return None
        if "indicator" in self._features(real.base.scorer.name):
            logger.info(f"No back-test: {real.base.scorer.name} was trained on the footprints that it would hide")
            return None
        hidden = hidden_footprints(self.store, self.tables["items"], self.tables.get("reference"), config)
        if hidden is None:
            if config.backtest:
                logger.info("No back-test: too few items have both a measured footprint and a title")
            return None
        savings = self._savings(real.base, replace(self.catalog, footprints=hidden))
        methods = Methods(self.store, self.tasks, self.data, real.base, savings.impacts, config)
        return savings.back_tested(methods.curve(cast(Method, curve.method)), real.footprints)
