"""From what a run found to its `RunSummary`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from greentilt.data.catalog import MOST
from greentilt.data.service import life_cycle_shares
from greentilt.data.stored_log import LogFacts
from greentilt.evaluation.budgets import budget_rows, weaker_row
from greentilt.evaluation.decision import figures
from greentilt.pcf.estimator import Estimator
from greentilt.pipeline.decide import Decision
from greentilt.pipeline.evaluate import Evaluation
from greentilt.pipeline.method_runner import MethodResult
from greentilt.pipeline.prepare import Prepared
from greentilt.serving.policy import Policy
from greentilt.store import summary
from greentilt.store.row_names import BASELINE, CONTROL
from greentilt.store.stage import Artifact


def summarise(
    run: Prepared,
    evaluations: Sequence[Evaluation],
    decision: Decision,
    catalog: Artifact[None],
    footprints: Artifact[None] | None,
) -> summary.RunSummary:
    """The summary without its wording. `catalog` and `footprints` are the stages that keep those tables."""
    config, shipped, effects = run.config, decision.shipped, decision.effects
    results = {each.name: _with_baseline(each) for each in evaluations}
    rerankers = [result.policy.reranker for each in evaluations for result in each.results if result.policy.reranker]
    best, carbon = shipped.preferred, effects.carbon if effects else None
    figures_at = partial(figures, measures=run.impacts.measures)
    return summary.RunSummary(
        inputs=run.files,
        k=config.rerank.k,
        budget=config.choice.budget,
        revenue_budget=config.choice.revenue_budget,
        target=config.choice.target,
        objective=run.impacts.objective,
        counted_on=config.choice.counted_on,
        money=_money(run),
        indicators={name: each.better for name, each in config.indicators.items()},
        decision=_row(run, shipped.preferred),
        guard=getattr(best.policy.reranker, "guard", None),
        budgets=budget_rows(best, best.choice, figures_at) if best.choice else [],
        weaker=weaker_row(best, best.choice, figures_at) if best.choice else None,
        mix=carbon.mix if carbon else None,
        dominant=carbon.dominant if carbon else [],
        results=[_row(run, result) for each in results.values() for result in each],
        preferred={each.name: each.preferred.method for each in evaluations},
        methods={each.name: each.words() for each in rerankers},
        backbones={name: backbone.label for name, backbone in run.backbones.items()},
        split=shipped.preferred.saving.split if shipped.preferred.saving else None,
        back_test=decision.back_test,
        side_effects=effects.side_effects if effects else None,
        user_groups=effects.user_groups if effects else [],
        example=effects.example if effects else None,
        shoppers=effects.shoppers if effects else None,
        exposure=effects.exposure if effects else None,
        review=None,
        data=_data_counts(run, shipped),
        lists=decision.lists.facts,
        imported=run.imported.facts if run.imported else None,
        footprints=_footprint_facts(run, decision),
        tuning=None,
        paper_figures=decision.paper_figures,
        config=summary.RecordedConfig(**config.model_dump(mode="json")),
        policies={
            name: {result.method: _stored(result.policy) for result in each if result.method != CONTROL}
            for name, each in results.items()
        },
        stages=summary.StageNames(
            data=run.data.folder.name,
            catalog=catalog.folder.name,
            footprints=footprints.folder.name if footprints else None,
            models={name: _stored(each[0].policy).model for name, each in results.items()},
            faiss={name: index.folder.name for name, index in decision.indexes.items()},
            all=run.cache.used,
        ),
    )


def _with_baseline(evaluation: Evaluation) -> list[MethodResult]:
    """Every curve starts from the baseline, so the first one holds its point."""
    first, policy = evaluation.results[0], Policy(evaluation.runner.scorer)
    baseline = replace(first, method=BASELINE, setting=None, choice=None, policy=policy, saving=None)
    return [baseline, *(result for result in evaluation.results if result.method != BASELINE)]


def _row(run: Prepared, result: MethodResult) -> summary.ResultRow:
    numbers = figures(result.point("test"), run.impacts.measures)
    if result.saving:
        numbers["kg_change_low"], numbers["kg_change_high"] = result.saving.interval
    if result.saving and result.saving.objective_interval:
        change = summary.change_column(result.objective)
        numbers[f"{change}_low"], numbers[f"{change}_high"] = result.saving.objective_interval
    backbone = result.policy.scorer.name
    return summary.ResultRow(
        backbone=backbone, method=result.method, setting=result.setting, goal_met=result.goal_met, **numbers
    )


def _money(run: Prepared) -> summary.Money | None:
    if run.impacts.revenue is None:
        return None
    has_prices = run.catalog.describe(run.impacts.item_ids)["price"].notna().mean() >= MOST
    return summary.Money(currency=run.tables["items"].stated_currency, is_margin=not has_prices)


def _stored(policy: Policy) -> summary.StoredPolicy:
    return summary.StoredPolicy(
        model=policy.scorer.model.folder.name if policy.scorer.model else None,
        rule=policy.reranker.stored() if policy.reranker else None,
        setting=policy.setting,
    )


def _data_counts(run: Prepared, shipped: Evaluation) -> summary.DataCounts:
    facts, interactions = run.data.facts, run.tables.get("interactions")
    return summary.DataCounts(
        users=facts.users,
        items=facts.items,
        events=facts.events,
        dropped=facts.dropped,
        without_history=shipped.runner.candidates.facts.without_history,
        items_not_in_catalog=run.uncatalogued,
        unknown_values=run.catalog.unknown_values(),
        tables={name: {"rows": len(table.frame), **table.counts} for name, table in run.tables.items()},
        ordered_by_time="timestamp" in interactions.frame if interactions else None,
        guest_baskets=facts.guest_baskets if isinstance(facts, LogFacts) else 0,
        decisions=facts.decisions if isinstance(facts, LogFacts) else [],
    )


def _footprint_facts(run: Prepared, decision: Decision) -> summary.FootprintFacts | None:
    if run.catalog.footprints is None:
        return None
    sources = run.catalog.footprints["source"].value_counts().to_dict()
    saving, carbon = decision.shipped.preferred.saving, decision.effects.carbon if decision.effects else None
    # A source may also come from a table that `estimate` wrote earlier, with another estimator than the config's.
    estimators = [Estimator.named(source) for source in sources if source in Estimator.names()]
    shares = life_cycle_shares(run.catalog.footprints)
    return summary.FootprintFacts(
        sources=sources,
        llm_fallbacks=run.llm_fallbacks,
        estimated_share=saving.estimated_share if saving else None,
        heaviest=carbon.heaviest if carbon else [],
        worth_measuring=carbon.worth_measuring if carbon else [],
        shrinks_errors=all(estimator.shrinks_errors for estimator in estimators),
        life_cycle=summary.LifeCycleSplit(**shares) if shares else None,
        life_cycle_change=carbon.life_cycle_change if carbon else None,
    )
