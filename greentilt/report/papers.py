"""The tables in the layouts of the two papers, for the report and as Markdown."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from greentilt.data.indicators import COMBINED_SCORE, GREEN_INDEX, KG
from greentilt.report import terms
from greentilt.store.row_names import BASELINE
from greentilt.store.summary import CutoffRow, EstimatorRow, Findings, PaperFigures, StudySummary, Summary

ACCURACY = {"hit": "higher", "ndcg": "higher"}
NAMES = {"hit": "Hit", "ndcg": "NDCG", KG: "CO2e", GREEN_INDEX: "Green Index", BASELINE: "Original"}


Lineups = dict[tuple[str, int], dict[str, CutoffRow]]  # by backbone and list length, then by method


class PaperTable(NamedTuple):
    """A table of text. Its first `words` columns hold words, and the others numbers."""

    title: str
    note: str
    table: pd.DataFrame
    words: int


def tables(summary: Summary) -> list[PaperTable]:
    """The tables that the config of a run or a study asked for."""
    runs = summary.catalogs if isinstance(summary, StudySummary) else {"": summary}
    papers = {name: (run, run.paper_figures) for name, run in runs.items() if run.paper_figures}
    found = [_estimators(summary.estimators), _reduction(papers)]
    for name, (run, paper) in papers.items():
        place = f": {name}" if name else ""
        found += [_comparison(run, paper, place), _ablation(run, paper, place)]
    if compared := [(run, paper) for run, paper in papers.values() if paper.compare]:
        found.append(_ranks(compared))
    return [each for each in found if len(each.table)]


def tables_markdown(summary: Summary) -> str | None:
    """The content of `tables.md`, or None if no table was asked for."""
    lines: list[str] = []
    for title, note, table, _ in tables(summary):
        header, *rows = (f"| {' | '.join(map(_escaped, row))} |" for row in (table.columns, *table.to_numpy()))
        lines += [f"## {_escaped(title)}", "", note, "", header, "|---" * table.shape[1] + "|", *rows, ""]
    return "\n".join(lines) or None


def _escaped(text: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~])", r"\\\1", " ".join(str(text).split()))


def _estimators(rows: list[EstimatorRow]) -> PaperTable:
    cells = []
    for row in rows:
        errors = row.rmse, row.mae, row.median_ae, row.spearman, row.median_factor, row.coverage
        forms = terms.ERRORS.values()  # in the same order; the uncapped errors come last, and are left out
        shown = {name: terms.number(error, form) for error, (name, form) in zip(errors, forms, strict=False)}
        cells.append({"Estimator": row.estimator, "n": row.n, **shown, "Fallbacks": row.fallbacks})
    note = f"Leave-one-out, with errors in kg. {terms.CAP_NOTE} Fallbacks are unusable LLM replies, of all products."
    return PaperTable("Footprint estimators", note, pd.DataFrame(cells), 1)


def _reduction(papers: Mapping[str, tuple[Findings, PaperFigures]]) -> PaperTable:
    objective = terms.objective_name(run for run, _ in papers.values())
    table = pd.DataFrame(
        {"Catalog": name, "Backbone": terms.Names(run).backbone(row.backbone), "Method": row.method}
        | {"Untouched NDCG": terms.number(row.ndcg), "Setting": terms.exact(row.setting)}
        | {f"Change in {objective}": terms.signed(row.change), "Change in NDCG": terms.signed(row.ndcg_change)}
        | {"In hindsight": terms.signed(row.hindsight_change)}
        for name, (run, paper) in papers.items()
        for row in paper.reduction
    )
    note = (
        "On test, at the setting that validation chose. In hindsight is the best change that keeps the budget on test "
        "itself. That is how the re-ranking paper chooses, and it overstates what a user would get."
    )
    return PaperTable("Reduction within the budget", note, table.loc[:, (table != "").any()], 2 if "" in papers else 3)


def _metrics(run: Findings) -> dict[str, str]:
    """The metrics that a method is ranked by, and whether higher or lower is better."""
    return ACCURACY | {name: better for name, better in terms.directions(run).items() if name != COMBINED_SCORE}


def _shown_metrics(run: Findings) -> dict[str, str]:
    metrics = _metrics(run) | ({GREEN_INDEX: "higher"} if run.objective == COMBINED_SCORE else {})
    return {name: f"{NAMES.get(name, name)} {'↑' if better == 'higher' else '↓'}" for name, better in metrics.items()}


def _lineups(paper: PaperFigures, methods: Sequence[str], lengths: Sequence[int]) -> Lineups:
    """For each backbone and list length at which any of `methods` ran: the baseline's row, then theirs."""
    rows = {(row.backbone, row.k, row.method): row for row in paper.cutoffs}
    places = dict.fromkeys((backbone, k) for backbone, k, method in rows if method in methods and k in lengths)
    return {
        place: {method: rows[*place, method] for method in (BASELINE, *methods) if (*place, method) in rows}
        for place in places
    }


def _comparison(run: Findings, paper: PaperFigures, place: str) -> PaperTable:
    table = pd.DataFrame(
        {"Backbone": terms.Names(run).backbone(backbone), "K": k, "Metric": heading}
        | {_column(method): _cell(row, metric) for method, row in lineup.items()}
        for (backbone, k), lineup in _lineups(paper, paper.compare, paper.lengths).items()
        for metric, heading in _shown_metrics(run).items()
    )
    return PaperTable(f"Methods{place}", "On test. In brackets, the change from the original.", table.fillna(""), 3)


def _ablation(run: Findings, paper: PaperFigures, place: str) -> PaperTable:
    table = pd.DataFrame(
        {"Backbone": terms.Names(run).backbone(backbone), "Loss": _column(method)}
        | {heading: _cell(row, metric) for metric, heading in _shown_metrics(run).items()}
        for (backbone, _), lineup in _lineups(paper, paper.ablation, [run.k]).items()
        for method, row in lineup.items()
    )
    return PaperTable(f"Ablation{place}", f"On test, at K = {run.k}.", table, 2)


def _ranks(papers: Sequence[tuple[Findings, PaperFigures]]) -> PaperTable:
    from greentilt.evaluation.friedman import LEVEL, mean_ranks

    methods = list(dict.fromkeys([BASELINE, *(method for _, paper in papers for method in paper.compare)]))
    scores: dict[str, list[list[float]]] = {"All": [], "Accuracy": [], "Indicators": []}
    for run, paper in papers:
        for lineup in (
            each for each in _lineups(paper, paper.compare, paper.lengths).values() if len(each) == len(methods)
        ):
            for metric, better in _metrics(run).items():
                # Rounded, so that equal lists tie however their sums were ordered.
                values = [float(f"{lineup[method].level(metric) or 0:.10g}") for method in methods]
                for group in ("All", "Accuracy" if metric in ACCURACY else "Indicators"):
                    scores[group].append(values if better == "higher" else [-value for value in values])
    ranked = {group: mean_ranks(np.array(rows)) for group, rows in scores.items() if rows}
    table = pd.DataFrame(
        {"Metrics": group, "Comparisons": len(scores[group])}
        | {_column(method): f"{mean:.2f}" for method, mean in zip(methods, ranks.means, strict=True)}
        | {"Friedman p": f"{ranks.p_value:.2g}", "Critical difference": f"{ranks.critical_difference:.2f}"}
        for group, ranks in ranked.items()
    )
    note = (
        f"1 is best. Two methods differ at p < {LEVEL} if they are more than the critical difference apart (Nemenyi). "
        "Each backbone, K and metric on which every method ran is one comparison. They are not independent, so both "
        "tests are too generous."
    )
    return PaperTable("Mean ranks", note, table, 1)


def _column(method: str) -> str:
    return NAMES[BASELINE] if method == BASELINE else method


def _cell(row: CutoffRow, metric: str) -> str:
    level = terms.number(row.level(metric), "{:.4f}" if metric in ACCURACY else "{:#.4g}")
    return level if row.method == BASELINE else f"{level} ({terms.signed(row.change(metric))})"
