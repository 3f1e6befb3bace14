"""A finished run, opened again to make lists as it decided."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from greentilt.config.tree import Config
from greentilt.data.catalog import CATALOG, Catalog
from greentilt.data.history_update import grown_log
from greentilt.data.indicators import Impacts
from greentilt.data.stored_log import load_log, read_item_ids
from greentilt.data.tables.read import Table
from greentilt.errors import InputError, did_you_mean
from greentilt.jobs.stages.lists import rerank_table
from greentilt.progress import logger
from greentilt.rerank.rule import Rule, check_setting
from greentilt.serving.policy import Policy
from greentilt.serving.scorers import BackboneScorer, OwnScorer, Scorer, backbone_scorer
from greentilt.store.cache import StageCache
from greentilt.store.locations import Location
from greentilt.store.outputs import FOOTPRINTS, read_output
from greentilt.store.row_names import BASELINE, OWN_SCORES
from greentilt.store.stage import Artifact
from greentilt.store.summary import Summary


@dataclass(frozen=True)
class FinishedRun:
    folder: Location
    summary: Summary

    def __post_init__(self) -> None:
        if catalogs := self.summary.get("catalogs"):
            raise InputError(f"{self.folder} has several catalogs. Name one: {self.folder / next(iter(catalogs))}.")

    @cached_property
    def config(self) -> Config:
        """The settings that lists depend on."""
        return Config(**{name: self.summary["config"][name] for name in ("data", "rerank", "indicators")})

    @cached_property
    def data(self) -> Artifact:
        return StageCache(self.folder).open(self.summary["stages"]["data"])

    @cached_property
    def footprints(self) -> pd.DataFrame | None:
        """Those that the run chose with, whatever has become of the copy beside the summary."""
        return self._table("footprints", FOOTPRINTS)

    @cached_property
    def catalog(self) -> Catalog:
        items = self._table("catalog", CATALOG)
        if items is None:  # format 1 kept the footprints alone
            ids = read_item_ids(self.data.folder) if self.footprints is None else self.footprints["item_id"]
            items = pd.DataFrame({"item_id": ids, "title": "", "category": "", "price": np.nan})
        return Catalog(f"the catalog of {self.folder}", items, self.footprints, self.config.indicators)

    @cached_property
    def impacts(self) -> Impacts:
        return self.catalog.impacts(read_item_ids(self.data.folder))

    def policy(self, backbone: str | None, method: str | None, setting: float | None = None, k: int = 1) -> Policy:
        """What is left out is as the run chose."""
        backbone = self._named("backbone", backbone or self.summary["decision"]["backbone"], self.summary["policies"])
        policies = self.summary["policies"][backbone]
        if method == "linear" and setting is not None:  # needs no study, so any run can do it
            rule = Rule.of("linear", self.config.rerank)
            policies = {"linear": policies[BASELINE] | {"rule": rule.model_dump()}} | policies
        stored = policies[self._named("method", method or self.summary["preferred"][backbone], policies)]
        policy = Policy(self._scorer(backbone, stored["model"], k), stored["rule"] and Rule(**stored["rule"]))
        if (frozen := policy.rule) is None:
            if setting is not None:
                raise InputError("Only a re-ranker takes a setting. Name one with --method, or give --lambda.")
            return replace(policy, setting=stored["setting"])
        if np.isnan(self.impacts.cost).any():
            raise InputError(f"The run in {self.folder} has no footprints to re-rank by. Make it with `run`.")
        if frozen.method == "folded" and isinstance(policy.scorer, BackboneScorer):
            policy = replace(policy, scorer=replace(policy.scorer, pool=k, priced=self.impacts.cost))
        setting = stored["setting"] if setting is None else setting
        check_setting(frozen, setting)
        return replace(policy, setting=setting)

    def rerank(
        self, candidates: Table, policy: Policy, k: int, user_ids: np.ndarray | None, allowed_ids: np.ndarray | None
    ) -> pd.DataFrame:
        """Lists from new scores."""
        if policy.rule is None:
            raise InputError("New candidates need a re-ranker. Name one of the run's with --method, or give --lambda.")
        if user_ids is not None:
            candidates = replace(candidates, frame=candidates.frame[candidates.frame["user_id"].isin(user_ids)])
            if candidates.frame.empty:
                raise InputError(f"{candidates.source} has none of the users, such as {user_ids[0]!r}.")
            if absent := len(user_ids) - candidates.frame["user_id"].nunique():
                logger.info(f"Users without candidates, and so no rows: {absent:,} of {len(user_ids):,}")
        pool = self.config.rerank.pool and max(self.config.rerank.pool, k)
        if isinstance(policy.scorer, BackboneScorer):
            pool = policy.scorer.pool if policy.scorer.priced is None else None
        return rerank_table(candidates, self.catalog, policy.rule, policy.setting or 0, pool, k, allowed_ids)

    def on_histories(self, interactions: Table, policy: Policy) -> Policy:
        if not isinstance(policy.scorer, BackboneScorer):
            raise InputError("A sweep of your own scores has no model to read histories. Give today's --candidates.")
        today = grown_log(load_log(self.data.folder), interactions, self.config.data)
        return replace(policy, scorer=replace(policy.scorer, today=today))

    def _scorer(self, backbone: str, model: str | None, k: int) -> Scorer:
        if backbone == OWN_SCORES:
            return OwnScorer(backbone, self.data.folder)
        scorer = backbone_scorer(
            backbone, self.data, StageCache(self.folder).open(model) if model else None, self.config
        )
        return replace(scorer, pool=max(scorer.pool, k))

    def _named(self, kind: str, name: str, known: dict[str, object]) -> str:
        found = name if name in known else next((each for each in known if each.lower() == name.lower()), None)
        if found is None:
            raise InputError(f"The run in {self.folder} has no {kind} {name!r}. {did_you_mean(name, known)}")
        return found

    def _table(self, stage: str, file: str) -> pd.DataFrame | None:
        name = self.summary["stages"][stage]
        return read_output(StageCache(self.folder).open(name).folder, file) if name else None
