"""The second step of a run: train one recommender, and measure it under every method."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd

from greentilt.data.candidates import DEFAULT_POOL
from greentilt.data.stored_candidates import HeldoutFacts
from greentilt.data.stored_log import LogFacts, load_activity
from greentilt.evaluation.decision import best_method
from greentilt.jobs.stages.hybrid import FitHybrid
from greentilt.jobs.stages.training import TrainModel
from greentilt.models.backbone import Backbone
from greentilt.pipeline.method_runner import MethodResult, MethodRunner
from greentilt.pipeline.prepare import Prepared
from greentilt.pipeline.suitability import unmet_need
from greentilt.serving.policy import Policy
from greentilt.serving.scorers import LogScorer, OwnScorer, log_scorer
from greentilt.store.row_names import GRACE, OWN_SCORES, YARDSTICKS
from greentilt.store.stage import Artifact


@dataclass(frozen=True)
class Evaluation:
    """One recommender under every method.

    Attributes:
        runner: The recommender as it is.
        results: Of the config's methods, and then of those that are only measured beside them.
        preferred: The best on validation of the config's methods.
    """

    runner: MethodRunner
    results: list[MethodResult]
    preferred: MethodResult

    @property
    def name(self) -> str:
        """The recommender's name."""
        return self.runner.scorer.name


def evaluate(run: Prepared, name: str) -> Evaluation:
    """Measure the recommender `name`, one of `run.recommenders`, and choose each method's setting on validation."""
    config, runner, backbone = run.config, method_runner(run, name), run.backbones.get(name)
    suited = [method for method in config.methods if not unmet_need(method, backbone)]
    asked = [runner.with_saving(runner.apply(method)) for method in suited]
    beside = []
    if run.with_baselines and GRACE in suited:
        beside.append(runner.control(asked[suited.index(GRACE)]))
    if suited and (run.with_baselines or GRACE not in suited):
        beside += [runner.with_saving(runner.apply(method)) for method in config.methods_beside]
    for label, variant in config.variant_configs(name).items():
        if name not in YARDSTICKS and not unmet_need(variant.methods[0], backbone):
            varied = replace(runner, run=replace(runner.run, config=variant, with_baselines=False))
            beside.append(replace(runner.with_saving(varied.apply(variant.methods[0])), method=label))
    asked = asked or [runner.baseline()]
    return Evaluation(runner, asked + beside, best_method(asked, config.choice))


def method_runner(run: Prepared, name: str) -> MethodRunner:
    """The recommender `name`, trained if it has a model, with its candidates for the held-out queries."""
    scorer = OwnScorer(run.data, substitutes=run.substitutes) if name == OWN_SCORES else scorer_of(run, name)
    run = run.with_items(run.rules.item_ids(scorer.item_ids()))
    rules = run.rules.indexed(run.catalog, run.impacts.item_ids, scorer.user_ids())
    scorer = Policy(scorer).under(rules).scorer
    if isinstance(scorer, OwnScorer):  # the stage of the user's scores holds their held-out queries too
        return MethodRunner(run, scorer, cast(Artifact[HeldoutFacts], run.data), rules)
    return MethodRunner.of(run, scorer, rules)


def scorer_of(run: Prepared, name: str) -> LogScorer:
    """A backbone with its model, or a baseline."""
    config, backbone = run.config, run.backbones.get(name)
    pool = config.rerank.pool or max(DEFAULT_POOL, config.rerank.k)
    model = _model(run, backbone) if backbone else None
    return log_scorer(run.data, name, backbone, model, pool, bool(config.data.mask_seen))


def item_features(run: Prepared, backbone: Backbone) -> pd.DataFrame:
    """The columns of the catalog that a backbone reads, with a row for each item of the log."""
    listed = run.tables["items"].frame.set_index("item_id").reindex(run.impacts.item_ids).reset_index(drop=True)
    return backbone.features(listed.fillna({"category": "", "brand": ""}).assign(indicator=run.impacts.cost))


def _whole_catalog(run: Prepared, backbone: Backbone) -> pd.DataFrame:
    """What a backbone reads of every item with an event, and then of the titled items that have never had one."""
    items, item_ids = run.tables["items"].frame, load_activity(run.data.folder).item_ids
    if run.config.data.min_item_events == 1:
        is_new = (items["title"] != "") & ~items["item_id"].isin(run.tables["interactions"].frame["item_id"].unique())
        item_ids = np.append(item_ids, items["item_id"][is_new])
    listed = items.set_index("item_id").reindex(pd.Index(item_ids, dtype="str", name="item_id"))
    return backbone.features(listed).reset_index()


def _model(run: Prepared, backbone: Backbone) -> Artifact[object]:
    if run.imported and run.imported.facts.backbone == backbone.name:
        return run.imported
    config, train = run.config, run.config.train
    if not backbone.has_gradients:
        log, catalog = cast(Artifact[LogFacts], run.data), _whole_catalog(run, backbone)
        settings = bool(config.data.mask_seen), config.refit, config.seed, config.cluster
        return run.cache.get(FitHybrid(backbone, log, log.facts.activity_hash, catalog, *settings))
    if "timestamp" not in run.tables["interactions"].frame and train.recency is None:
        train = train.model_copy(update={"recency": 0.0})  # the order of the rows may mean nothing
    stage = TrainModel(
        backbone=backbone,
        log=run.data,
        features=item_features(run, backbone),
        train=train,
        seed=config.seed,
        k=config.rerank.k,
        mask_seen=bool(config.data.mask_seen),
        refit=config.refit,
        cluster=config.cluster,
    )
    return run.cache.get(stage)
