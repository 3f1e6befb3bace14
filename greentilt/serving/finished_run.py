"""A finished run, opened again to make lists as it decided."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from greentilt.data.candidates import DEFAULT_POOL
from greentilt.data.catalog import Catalog
from greentilt.data.footprints import with_service_defaults
from greentilt.data.indicators import Impacts, Indicator
from greentilt.data.settings import DataSettings
from greentilt.data.stored_log import read_item_ids
from greentilt.data.tables.table import Table
from greentilt.errors import InputError, did_you_mean
from greentilt.models.backbone import Backbone
from greentilt.models.folder import read_description
from greentilt.progress import logger
from greentilt.registry import is_dotted_path
from greentilt.rerank.methods.linear import LambdaRule
from greentilt.rerank.reranker import Reranker, load_reranker
from greentilt.rerank.rules.settings import RuleSettings
from greentilt.rerank.settings import RerankSettings
from greentilt.serving.policy import Policy, rerank_table
from greentilt.serving.scorers import BackboneScorer, OwnScorer, Scorer, log_scorer
from greentilt.serving.shop_rules import KeepRuleTables, ShopRules
from greentilt.serving.substitutes.pairs import PAIRS, FindSubstitutes, indexed_pairs
from greentilt.settings import plain_errors
from greentilt.store.cache import StageCache
from greentilt.store.locations import Location
from greentilt.store.row_names import BASELINE, OWN_SCORES
from greentilt.store.stage import Artifact
from greentilt.store.summary import RunSummary, Summary


class FinishedRun:
    """One catalog's run. Its stages are verified as they are first used."""

    def __init__(self, folder: Location, summary: Summary) -> None:
        if not isinstance(summary, RunSummary):
            raise InputError(f"{folder} has several catalogs. Name one: {folder / next(iter(summary.catalogs))}.")
        self.folder, self.summary, self._cache = folder, summary, StageCache(folder)
        config = summary.config
        with plain_errors({}, f"the summary in {folder}"):
            self._data_settings = DataSettings.model_validate(config.section("data"))
            self._rerank_settings = RerankSettings.model_validate(config.section("rerank"))
            self._rule_settings = RuleSettings.model_validate(config.section("rules"))
            self._indicators = {
                name: Indicator.model_validate(each) for name, each in config.section("indicators").items()
            }

    @cached_property
    def data(self) -> Artifact[None]:
        """The stage with the log or the user's scores, and the id maps."""
        return self._cache.open(self.summary.stages.data)

    @cached_property
    def footprints(self) -> pd.DataFrame | None:
        """Those that the run chose with, whatever has become of the copy beside the summary."""
        return self._table(self.summary.stages.footprints, "footprints.parquet")

    @cached_property
    def catalog(self) -> Catalog:
        """The catalog as the run knew it."""
        items = self._table(self.summary.stages.catalog, "catalog.parquet")
        if items is None:  # format 1 kept the footprints alone
            ids = read_item_ids(self.data.folder) if self.footprints is None else self.footprints["item_id"]
            items = pd.DataFrame({"item_id": ids, "title": "", "category": "", "price": np.nan})
        footprints = None if self.footprints is None else with_service_defaults(self.footprints)
        return Catalog(f"the catalog of {self.folder}", items, footprints, self._indicators)

    @cached_property
    def rules(self) -> ShopRules:
        """The business rules, with their tables as the run read them."""
        kept = [self._cache.open(name) for name in self.summary.stages.all if name.startswith(KeepRuleTables.label)]
        frames = {role: (kept[0].folder / f"{role}.parquet").read_frame() for role in self._rule_settings.tables}
        return ShopRules.of_frames(self._rule_settings, frames)

    @cached_property
    def substitutes(self) -> pd.DataFrame | None:
        """The pairs that the run found. Without them, as up to release 0.5, like-for-like lists go by category."""
        kept = (name for name in self.summary.stages.all if name.startswith(FindSubstitutes.label))
        return self._table(next(kept, None), PAIRS)

    def impacts(self, scorer: Scorer) -> Impacts:
        """Those of the items that one of the run's scorers can recommend, and of the pinned ones."""
        return self.catalog.impacts(self.rules.item_ids(scorer.item_ids()))

    def with_rules(self, policy: Policy, rules: ShopRules, user_ids: np.ndarray | None = None) -> Policy:
        """The policy under these rules, for `user_ids` or else for all that its scorer knows."""
        users = policy.scorer.user_ids() if user_ids is None else pd.Index(user_ids, dtype="str")
        return policy.under(rules.indexed(self.catalog, rules.item_ids(policy.scorer.item_ids()), users))

    def policy(self, backbone: str | None, method: str | None, setting: float | None = None, k: int = 1) -> Policy:
        """The policy of one of the run's backbones and methods, for lists of `k`. What is None is as the run chose."""
        if backbone and is_dotted_path(backbone):
            backbone = Backbone.named(backbone).name
        if method and is_dotted_path(method) and not any(method in each for each in self.summary.policies.values()):
            method = Reranker.named(method).name  # a variant's own name may hold a dot
        backbone = self._named("backbone", backbone or self.summary.decision.backbone, self.summary.policies)
        policies = self.summary.policies[backbone]
        reranker: Reranker | None
        if method == LambdaRule.name and method not in policies and setting is not None:
            # The lambda rule learns nothing from a study, so any run can apply it.
            stored, reranker = policies[BASELINE], LambdaRule.configured(self._rerank_settings, {})
        else:
            stored = policies[self._named("method", method or self.summary.preferred[backbone], policies)]
            reranker = load_reranker(stored.rule) if stored.rule else None
        scorer = self._scorer(backbone, stored.model, k)
        if reranker is None:
            if setting is not None:
                raise InputError("Only a re-ranker takes a setting. Name one with --method, or give --lambda.")
            return self.with_rules(Policy(scorer, None, stored.setting), self.rules)
        if np.isnan(costs := self.impacts(scorer).cost).any():
            raise InputError(f"The run in {self.folder} has no footprints to re-rank by. Make it with `run`.")
        if reranker.whole_catalog and isinstance(scorer, BackboneScorer):
            scorer = replace(scorer, pool=k, item_costs=costs)
        setting = (stored.setting or 0) if setting is None else setting
        reranker.check_setting(setting)
        pairs = self.substitutes if reranker.like_for_like else None
        substitutes = None if pairs is None else indexed_pairs(pairs, scorer.item_ids())
        return self.with_rules(Policy(scorer, reranker, setting, substitutes=substitutes), self.rules)

    def rerank(
        self, candidates: Table, policy: Policy, k: int, user_ids: np.ndarray | None, rules: ShopRules
    ) -> pd.DataFrame:
        """Lists of `k` from today's scores, under `rules`, for `user_ids` or else for all."""
        if policy.reranker is None:
            raise InputError("New candidates need a re-ranker. Name one of the run's with --method, or give --lambda.")
        if user_ids is not None:
            candidates = replace(candidates, frame=candidates.frame[candidates.frame["user_id"].isin(user_ids)])
            if candidates.frame.empty:
                raise InputError(f"{candidates.source} has none of the users, such as {user_ids[0]!r}.")
            if absent := len(user_ids) - candidates.frame["user_id"].nunique():
                logger.warning(f"Users without candidates, and so no rows: {absent:,} of {len(user_ids):,}")
        pool = self._rerank_settings.pool and max(self._rerank_settings.pool, k)
        if not isinstance(policy.scorer, OwnScorer):
            pool = None if policy.reranker.whole_catalog else policy.scorer.pool
        pairs = self.substitutes if policy.reranker.like_for_like else None
        if pairs is not None:  # the run knows who has bought only of the items that it can list
            pairs = pairs[pairs["substitute_id"].isin(policy.scorer.item_ids())]
        return rerank_table(
            candidates, self.catalog, policy.reranker, policy.setting or 0, pool, k, rules, pairs, policy.scorer
        )

    def with_histories(self, interactions: Table, products: pd.DataFrame | None, policy: Policy) -> Policy:
        """The same policy, serving from the run's histories with today's events added. `products` are their items."""
        return replace(policy, scorer=policy.scorer.with_histories(interactions, products, self._data_settings))

    def _scorer(self, backbone: str, model_stage: str | None, k: int) -> Scorer:
        if backbone == OWN_SCORES:
            return OwnScorer(self.data, substitutes=self.substitutes)
        model = self._cache.open(model_stage) if model_stage else None
        pool = max(self._rerank_settings.pool or DEFAULT_POOL, self._rerank_settings.k, k)
        described = read_description(model.folder)[0] if model else None
        return log_scorer(self.data, backbone, described, model, pool, bool(self._data_settings.mask_seen))

    def _named(self, kind: str, name: str, known: Collection[str]) -> str:
        found = name if name in known else next((each for each in known if each.lower() == name.lower()), None)
        if found is None:
            raise InputError(f"The run in {self.folder} has no {kind} {name!r}. {did_you_mean(name, known)}")
        return found

    def _table(self, stage: str | None, file: str) -> pd.DataFrame | None:
        return (self._cache.open(stage).folder / file).read_frame() if stage else None
