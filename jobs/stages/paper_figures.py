"""The figures behind the tables that `config.tables` asks for, as rows of the summary."""

import math
from collections.abc import Iterator

import pandas as pd

from greentilt_core.choice import ChoiceSettings
from greentilt_core.errors import InputError
from greentilt_core.indicators import change_column
from jobs.config import DEFAULT_METHODS, Config
from jobs.folder.store import RunStore
from jobs.results import CONTROL, UNTOUCHED, Evaluation, Row
from jobs.stages.savings import Savings


def refuse_missing(config: Config) -> None:
    """The tables must name what the run measures."""
    tables, measured = config.tables, [*config.methods, *config.variants]
    if config.methods == ("grace",):
        measured += [CONTROL, *DEFAULT_METHODS]
    if unknown := [name for name in (*tables.compare, *tables.ablation) if name not in measured]:
        raise InputError(f"tables: {unknown[0]!r} is not among the methods and variants: {', '.join(measured)}.")
    if (longest := max(tables.cutoffs, default=0)) > config.rerank.k:
        raise InputError(f"tables.cutoffs goes past rerank.k, {config.rerank.k}. Set rerank.k to {longest}.")


def cutoff_rows(evaluation: Evaluation, savings: Savings, config: Config) -> Iterator[Row]:
    """On test: the untouched backbone and each method of the tables, at each list length."""
    tables, k = config.tables, config.rerank.k
    curves = [curve for curve in evaluation.curves if curve.method in (*tables.compare, *tables.ablation)]
    for curve in curves:
        lengths = sorted(set(tables.cutoffs) | ({k} if tables.ablation or not tables.cutoffs else set()))
        facts, names = savings.at_cutoffs(curve, lengths).facts, {"backbone": evaluation.name}
        if curve is curves[0]:
            yield from (names | {"method": UNTOUCHED} | row for row in facts["before"])
        yield from (names | {"method": curve.method} | row for row in facts["after"])


def reduction_rows(evaluation: Evaluation, choice: ChoiceSettings) -> Iterator[Row]:
    """The saving that validation chose, beside the most that any setting saves within the budget on test itself."""
    change = change_column(evaluation.objective)
    for curve in evaluation.curves:
        if curve.method not in (UNTOUCHED, CONTROL):
            test, chosen = curve.on("test"), curve.point("test")
            within = test[test["ndcg_change"].fillna(0) >= -choice.budget]
            figures = {"ndcg": test["ndcg"].iloc[0], "change": chosen[change], "ndcg_change": chosen["ndcg_change"]}
            names = {"backbone": evaluation.name, "method": curve.method, "setting": curve.setting}
            yield names | _for_json(figures | {"hindsight_change": within[change].min()})


def estimator_rows(store: RunStore, reference: pd.DataFrame, config: Config) -> Iterator[Row]:
    """Leave-one-out, on the products of at most 10,000 kg."""
    from jobs.stages.benchmark import benchmark

    for name in config.tables.estimators:
        own = config.with_overrides({"estimate.estimator": name, "estimate.use_llm": False})
        result = benchmark(store, reference, "leave-one-out", own)
        yield {"estimator": name} | result.headline | {"fallbacks": result.fallbacks}


def _for_json(figures: dict[str, float]) -> Row:
    return {name: float(value) if math.isfinite(value) else None for name, value in figures.items()}
