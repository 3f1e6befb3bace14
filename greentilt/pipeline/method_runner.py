"""From a method's name to its curve on one backbone: the stages that it needs, and the choice on validation."""

from dataclasses import dataclass, replace

import pandas as pd

from greentilt.data.indicators import Impacts, min_max
from greentilt.data.log import Ragged
from greentilt.data.stored_candidates import HeldoutFacts
from greentilt.evaluation.choice import choose
from greentilt.evaluation.decision import Curve
from greentilt.jobs.stages.candidates import RankHeldout
from greentilt.jobs.stages.finetuning import Control, FineTune
from greentilt.jobs.stages.like_for_like import OpenToSubstitutes
from greentilt.jobs.stages.lists import Comparison
from greentilt.jobs.stages.sweeps import Sweep
from greentilt.pipeline.prepare import Prepared
from greentilt.pipeline.savings import MeasureSaving, Saving
from greentilt.progress import logger
from greentilt.rerank.methods.linear import LambdaRule
from greentilt.rerank.methods.purchase import PurchaseRule
from greentilt.rerank.reranker import Reranker, load_reranker
from greentilt.rerank.rules.business_rules import BusinessRules
from greentilt.rerank.settings import RerankSettings
from greentilt.serving.policy import Policy
from greentilt.serving.scorers import BackboneScorer, LogScorer, OwnScorer, Scorer
from greentilt.serving.substitutes.pairs import indexed_pairs
from greentilt.store.ownership import POINTS
from greentilt.store.row_names import BASELINE, CONTROL, GRACE, PURCHASE
from greentilt.store.stage import Artifact
from greentilt.store.summary import change_column


@dataclass(frozen=True, kw_only=True)
class MethodResult(Curve):
    """A curve, with the policy of its chosen setting, that policy's held-out candidates, and its saving of carbon."""

    policy: Policy
    candidates: Artifact[HeldoutFacts]
    saving: Saving | None = None

    @property
    def sampling_error(self) -> float:
        """The standard error of the change in kg on test."""
        return float(self.point("test")["kg_change_se"])


@dataclass(frozen=True)
class MethodRunner:
    """Applies methods to one recommender.

    Attributes:
        run: Its config may be a variant's, and its catalog that of a back-test.
        scorer: The recommender as it is.
        candidates: Its answers to the held-out queries.
        rules: The business rules, over its items and users. The scorer leaves out what they exclude.
    """

    run: Prepared
    scorer: Scorer
    candidates: Artifact[HeldoutFacts]
    rules: BusinessRules

    @classmethod
    def of(cls, run: Prepared, scorer: LogScorer, rules: BusinessRules) -> MethodRunner:
        """Ranks the held-out queries with `scorer`."""
        candidates = run.cache.get(RankHeldout(scorer, run.data.facts.users, run.per_event, run.config.cluster))
        return cls(run, scorer, candidates, rules)

    def baseline(self) -> MethodResult:
        """The recommender's own ranking."""
        points, _ = self._sweep(LambdaRule(), RerankSettings(k=self.run.config.rerank.k, lambdas=(0.0,)))
        return self._result(BASELINE, points, Policy(self.scorer))

    def apply(self, method: str) -> MethodResult:
        """A re-ranker or GRACE, at the setting that validation chooses."""
        return self._finetuned() if method == GRACE else self._reranked(self.run.config.part(Reranker, method))

    def control(self, grace: MethodResult) -> MethodResult:
        """The same fine-tune without its green loss, stopped at the same checkpoint. Only its points are kept."""
        assert grace.policy.scorer.model is not None
        points = _points(self.run.cache.get(Control.of(self.finetune_stage(), grace.policy.scorer.model)))
        setting = float(points["setting"][points["setting"] <= grace.setting].max())
        return replace(self._result(CONTROL, points, Policy(self.scorer, None, setting)), choice=None)

    def with_saving(self, result: MethodResult) -> MethodResult:
        """The result with the interval and the parts of its saving, if the run has footprints."""
        footprints = self.run.catalog.footprints_of(self.run.impacts.item_ids)
        if footprints is None:
            return result
        errors = result.sampling_error, float(result.point("test")[f"{change_column(result.objective)}_se"])
        stage = MeasureSaving(self.comparison(result), footprints, *errors, self.run.config.seed)
        return replace(result, saving=self.run.cache.get(stage).facts)

    def comparison(self, result: MethodResult) -> Comparison:
        """The result's lists on test, beside the recommender's own."""
        run = self.run
        return Comparison(
            self.candidates, result.candidates, result.policy, run.impacts, run.config.rerank.k, run.config.cluster
        )

    def finetune_stage(self) -> FineTune:
        """GRACE on this recommender's model, at the config's settings."""
        run, config, scorer = self.run, self.run.config, self.scorer
        assert scorer.model is not None
        return FineTune(
            backbone=run.backbones[scorer.name],
            log=run.data,
            model=scorer.model,
            impacts=self._impacts_to_train_on(),
            grace=config.grace,
            choice=config.choice,
            seed=config.seed,
            k=config.rerank.k,
            mask_seen=bool(config.data.mask_seen),
            per_event=run.per_event,
            allowed=scorer.allowed,
            cluster=config.cluster,
            with_control=run.with_baselines,
        )

    def _impacts_to_train_on(self) -> Impacts:
        """Where there are prices, an item is as green to GRACE as its net cost under the purchase rule is low."""
        config, impacts = self.run.config, self.run.impacts
        if config.grace.cost == "footprint" or impacts.revenue is None:
            return impacts
        _, rule = self._sweep(config.part(Reranker, PURCHASE), config.rerank)
        assert isinstance(rule, PurchaseRule)
        costs = rule.net_costs(impacts)
        return replace(impacts, greenness=1 - min_max(costs, costs))

    def _reranked(self, reranker: Reranker) -> MethodResult:
        runner, config, substitutes = self, self.run.config, None
        if reranker.whole_catalog:
            assert isinstance(self.scorer, BackboneScorer)
            scorer = replace(self.scorer, pool=config.rerank.k, item_costs=self.run.impacts.cost)
            runner = self.of(self.run, scorer, self.rules)
        if reranker.like_for_like and self.run.substitutes is not None:
            substitutes = indexed_pairs(self.run.substitutes, self.scorer.item_ids())
            runner = self._open_to(substitutes)
        points, fitted = runner._sweep(reranker, config.rerank)
        validation = points[points["split"] == "validation"]
        setting = float(validation["setting"].iloc[choose(validation, config.choice, self.run.impacts.objective)])
        return runner._result(reranker.name, points, Policy(runner.scorer, fitted, setting, substitutes=substitutes))

    def _open_to(self, substitutes: Ragged) -> MethodRunner:
        run, scorer = self.run, self.scorer
        stage = OpenToSubstitutes(
            backbone=scorer.name,
            candidates=self.candidates,
            substitutes=substitutes,
            impacts=run.impacts,
            rules=self.rules,
            k=run.config.rerank.k,
            log=run.data if not isinstance(scorer, OwnScorer) and scorer.mask_seen else None,
            per_event=run.per_event,
            cluster=run.config.cluster,
        )
        return replace(self, candidates=run.cache.get(stage))

    def _sweep(self, reranker: Reranker, settings: RerankSettings) -> tuple[pd.DataFrame, Reranker]:
        run = self.run
        choice = run.config.choice if reranker.is_tuned else None
        swept = run.cache.get(
            Sweep(
                self.scorer.name,
                self.candidates,
                reranker,
                run.impacts,
                settings,
                choice,
                self.rules,
                run.config.cluster,
            )
        )
        return _points(swept), load_reranker(swept.facts)

    def _finetuned(self) -> MethodResult:
        assert isinstance(self.scorer, BackboneScorer)
        model = self.run.cache.get(self.finetune_stage())
        if not model.facts.chosen:
            logger.warning(
                f"No checkpoint of {self.scorer.name} lowers {self.run.impacts.objective} within the budgets on "
                "validation, so the original model is kept. Try `greentilt tune`, or a larger choice.budget."
            )
        runner = self.of(self.run, replace(self.scorer, model=model), self.rules)
        return runner._result(GRACE, _points(model), Policy(runner.scorer, None, model.facts.setting))

    def _result(self, method: str, points: pd.DataFrame, policy: Policy) -> MethodResult:
        return MethodResult(
            method=method,
            points=points,
            objective=self.run.impacts.objective,
            setting=policy.setting,
            choice=None if policy.setting is None else self.run.config.choice,
            yields_to=policy.reranker.yields_to if policy.reranker else None,
            policy=replace(policy, rules=self.rules),
            candidates=self.candidates,
        )


def _points(stage: Artifact[object]) -> pd.DataFrame:
    return (stage.folder / POINTS).read_frame()
