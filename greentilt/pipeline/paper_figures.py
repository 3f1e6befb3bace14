"""The figures behind the tables that `config.tables` asks for, as rows of the summary."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from greentilt.config.tree import Config
from greentilt.evaluation.decision import finite_or_none
from greentilt.pcf.estimator import Estimator
from greentilt.pipeline.evaluate import Evaluation
from greentilt.pipeline.prepare import Inputs
from greentilt.pipeline.savings import MeasureCutoffs
from greentilt.store.row_names import BASELINE
from greentilt.store.summary import CutoffRow, EstimatorRow, PaperFigures, ReductionRow, change_column


def paper_figures(config: Config, evaluations: Sequence[Evaluation]) -> PaperFigures | None:
    """The rows of the comparison, the ablation and the reduction tables. None if there are none."""
    tables = config.tables
    cutoffs = [row for each in evaluations for row in _cutoff_rows(each, config)]
    reduction = [row for each in evaluations if tables.reduction for row in _reduction_rows(each)]
    if not (cutoffs or reduction):
        return None
    return PaperFigures(
        compare=list(tables.compare),
        ablation=list(tables.ablation),
        lengths=list(tables.cutoffs or [config.rerank.k]),
        cutoffs=cutoffs,
        reduction=reduction,
    )


def _cutoff_rows(evaluation: Evaluation, config: Config) -> Iterator[CutoffRow]:
    """On test: the baseline and each method of the tables, at each list length."""
    tables, runner = config.tables, evaluation.runner
    lengths = set(tables.cutoffs)
    if tables.ablation or not lengths:
        lengths.add(config.rerank.k)
    results = [each for each in evaluation.results if each.method in (*tables.compare, *tables.ablation)]
    for result in results:
        measured = runner.run.cache.get(MeasureCutoffs(runner.comparison(result), sorted(lengths))).facts
        for side, method in enumerate((BASELINE, result.method)):
            if method != BASELINE or result is results[0]:
                for k, pair in measured.items():
                    yield CutoffRow(backbone=evaluation.name, method=method, k=k, **pair[side].to_json())


def _reduction_rows(evaluation: Evaluation) -> Iterator[ReductionRow]:
    """The saving that validation chose, beside the most that any setting saves within the budget on test itself."""
    for result in evaluation.results:
        if result.choice and result.choice.rule == "budget" and result.choice.target is None:
            test, chosen, change = result.on("test"), result.point("test"), change_column(result.objective)
            within_budget = test[test["ndcg_change"].fillna(0) >= -result.choice.budget]
            numbers = {
                "ndcg": test["ndcg"].iloc[0],
                "change": chosen[change],
                "ndcg_change": chosen["ndcg_change"],
                "hindsight_change": within_budget[change].min(),
            }
            yield ReductionRow(
                backbone=evaluation.name, method=result.method, setting=result.setting, **finite_or_none(numbers)
            )


def estimator_rows(inputs: Inputs) -> Iterator[EstimatorRow]:
    """The errors of `tables.estimators` on the reference's products of at most 10,000 kg, leave-one-out."""
    for name in inputs.config.tables.estimators:
        config = inputs.config.with_overrides({"estimate.estimator": name, "estimate.use_llm": False})
        result = replace(inputs, config=config).benchmark("leave-one-out")
        yield EstimatorRow(estimator=Estimator.named(name).name, fallbacks=result.fallbacks, **result.headline)
