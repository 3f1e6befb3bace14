"""The figures behind the tables that `config.tables` asks for, as rows of the summary."""

from collections.abc import Iterator

import pandas as pd

from greentilt.config.tree import Config
from greentilt.data.indicators import change_column
from greentilt.evaluation.decision import Evaluation, Row
from greentilt.jobs.stages.savings import Savings
from greentilt.store.cache import StageCache
from greentilt.store.locations import finite_or_none
from greentilt.store.row_names import BASELINE


def cutoff_rows(evaluation: Evaluation, savings: Savings, config: Config) -> Iterator[Row]:
    """On test: the untouched backbone and each method of the tables, at each list length."""
    tables, k = config.tables, config.rerank.k
    curves = [curve for curve in evaluation.curves if curve.method in (*tables.compare, *tables.ablation)]
    for curve in curves:
        lengths = sorted(set(tables.cutoffs) | ({k} if tables.ablation or not tables.cutoffs else set()))
        facts, names = savings.at_cutoffs(curve, lengths).facts, {"backbone": evaluation.name}
        if curve is curves[0]:
            yield from (names | {"method": BASELINE} | row for row in facts["before"])
        yield from (names | {"method": curve.method} | row for row in facts["after"])


def reduction_rows(evaluation: Evaluation) -> Iterator[Row]:
    """The saving that validation chose, beside the most that any setting saves within the budget on test itself."""
    change = change_column(evaluation.objective)
    for curve in evaluation.curves:
        if curve.choice and curve.choice.rule == "budget" and curve.choice.target is None:
            test, chosen = curve.on("test"), curve.point("test")
            within = test[test["ndcg_change"].fillna(0) >= -curve.choice.budget]
            figures = {"ndcg": test["ndcg"].iloc[0], "change": chosen[change], "ndcg_change": chosen["ndcg_change"]}
            names = {"backbone": evaluation.name, "method": curve.method, "setting": curve.setting}
            yield names | finite_or_none(figures | {"hindsight_change": within[change].min()})


def estimator_rows(store: StageCache, reference: pd.DataFrame, config: Config) -> Iterator[Row]:
    """Leave-one-out, on the products of at most 10,000 kg."""
    from greentilt.jobs.stages.benchmark import benchmark

    for name in config.tables.estimators:
        own = config.with_overrides({"estimate.estimator": name, "estimate.use_llm": False})
        result = benchmark(store, reference, "leave-one-out", own)
        yield {"estimator": name} | result.headline | {"fallbacks": result.fallbacks}
