"""The tables in the layouts of the two papers, for the report and as Markdown."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from greentilt.data.indicators import COMBINED_SCORE, GREEN_INDEX, KG
from greentilt.evaluation.decision import Row
from greentilt.report import terms
from greentilt.store.row_names import BASELINE
from greentilt.store.summary import Summary, change_column

ACCURACY = {"hit": "higher", "ndcg": "higher"}
NAMES = {"hit": "Hit", "ndcg": "NDCG", KG: "CO2e", GREEN_INDEX: "Green Index", BASELINE: "Original"}


class Titled(NamedTuple):
    title: str
    note: str
    table: pd.DataFrame
    words: int  # the first columns are text, and the others numbers


def tables(summary: Summary) -> list[Titled]:
    """Of a run or of a study."""
    runs = {name: run for name, run in summary.get("catalogs", {"": summary}).items() if run.get("paper_figures")}
    found = [_estimators(summary.get("estimators") or []), _reduction(runs)]
    for name, run in runs.items():
        place = f": {name}" if name else ""
        found += [_comparison(run, place), _ablation(run, place)]
    if compared := [run for run in runs.values() if run["paper_figures"]["compare"]]:
        found.append(_ranks(compared))
    return [each for each in found if len(each.table)]


def markdown(found: Sequence[Titled]) -> str:
    def plain(text: object) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~])", r"\\\1", " ".join(str(text).split()))

    def lines(each: Titled) -> Iterator[str]:
        header, *rows = (f"| {' | '.join(map(plain, row))} |" for row in (each.table.columns, *each.table.to_numpy()))
        yield from (f"## {plain(each.title)}", "", each.note, "", header, "|---" * each.table.shape[1] + "|", *rows, "")

    return "\n".join(line for each in found for line in lines(each))


def _estimators(rows: list[Row]) -> Titled:
    table = pd.DataFrame(
        {"Estimator": row["estimator"], "n": row["n"]}
        | {name: _formatted(form, row[key]) for key, (name, form) in terms.ERRORS.items() if "uncapped" not in key}
        | {"Fallbacks": row["fallbacks"]}
        for row in rows
    )
    note = f"Leave-one-out, with errors in kg. {terms.CAP_NOTE} Fallbacks are unusable LLM replies, of all products."
    return Titled("Footprint estimators", note, table, 1)


def _reduction(runs: dict[str, Summary]) -> Titled:
    table = pd.DataFrame(
        {
            "Catalog": name,
            "Backbone": terms.backbone_name(row["backbone"]),
            "Method": row["method"],
            "Untouched NDCG": terms.accuracy(row["ndcg"]),
            "Setting": terms.exact(row["setting"]),
            f"Change in {terms.objective_name(runs.values())}": terms.signed(row["change"]),
            "Change in NDCG": terms.signed(row["ndcg_change"]),
            "In hindsight": terms.signed(row["hindsight_change"]),
        }
        for name, run in runs.items()
        for row in run["paper_figures"]["reduction"]
    )
    note = (
        "On test, at the setting that validation chose. In hindsight is the best change that keeps the budget on test "
        "itself. That is how the re-ranking paper chooses, and it overstates what a user would get."
    )
    return Titled("Reduction within the budget", note, table.loc[:, (table != "").any()], 3 - ("" in runs))


def _metrics(run: Summary) -> dict[str, str]:
    """Those that a method is ranked by, and whether higher or lower is better."""
    return ACCURACY | {name: better for name, better in terms.directions(run).items() if name != COMBINED_SCORE}


def _shown_metrics(run: Summary) -> dict[str, str]:
    metrics = _metrics(run) | ({GREEN_INDEX: "higher"} if run["objective"] == COMBINED_SCORE else {})
    return {name: f"{NAMES.get(name, name)} {'↑' if better == 'higher' else '↓'}" for name, better in metrics.items()}


def _lineups(run: Summary, methods: Sequence[str], lengths: Sequence[int]) -> dict[tuple[str, int], dict[str, Row]]:
    """By backbone and list length, where any of `methods` ran: the rows of those that did, after the original."""
    rows = {(row["backbone"], row["k"], row["method"]): row for row in run["paper_figures"]["cutoffs"]}
    places = dict.fromkeys((backbone, k) for backbone, k, method in rows if method in methods and k in lengths)
    return {
        place: {method: rows[*place, method] for method in (BASELINE, *methods) if (*place, method) in rows}
        for place in places
    }


def _compared(run: Summary) -> dict[tuple[str, int], dict[str, Row]]:
    return _lineups(run, run["paper_figures"]["compare"], run["paper_figures"]["lengths"])


def _comparison(run: Summary, place: str) -> Titled:
    table = pd.DataFrame(
        {"Backbone": terms.backbone_name(backbone), "K": k, "Metric": heading}
        | {_column(method): _cell(row, metric) for method, row in lineup.items()}
        for (backbone, k), lineup in _compared(run).items()
        for metric, heading in _shown_metrics(run).items()
    )
    return Titled(f"Methods{place}", "On test. In brackets, the change from the original.", table.fillna(""), 3)


def _ablation(run: Summary, place: str) -> Titled:
    table = pd.DataFrame(
        {"Backbone": terms.backbone_name(backbone), "Loss": _column(method)}
        | {heading: _cell(row, metric) for metric, heading in _shown_metrics(run).items()}
        for (backbone, _), lineup in _lineups(run, run["paper_figures"]["ablation"], [run["k"]]).items()
        for method, row in lineup.items()
    )
    return Titled(f"Ablation{place}", f"On test, at K = {run['k']}.", table, 2)


def _ranks(runs: list[Summary]) -> Titled:
    from greentilt.evaluation.friedman import LEVEL, mean_ranks

    methods = list(dict.fromkeys([BASELINE, *(method for run in runs for method in run["paper_figures"]["compare"])]))
    scores: dict[str, list[list[float]]] = {"All": [], "Accuracy": [], "Indicators": []}
    for run in runs:
        for lineup in (each for each in _compared(run).values() if len(each) == len(methods)):
            for metric, better in _metrics(run).items():
                # Rounded, so that equal lists tie however their sums were ordered.
                values = [float(f"{lineup[method][metric]:.10g}") for method in methods]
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
    return Titled("Mean ranks", note, table, 1)


def _column(method: str) -> str:
    return NAMES[BASELINE] if method == BASELINE else method


def _cell(row: Row, metric: str) -> str:
    level = _formatted("{:.4f}" if metric in ACCURACY else "{:#.4g}", row[metric])
    return level if row["method"] == BASELINE else f"{level} ({terms.signed(row[change_column(metric)])})"


def _formatted(form: str, value: float | None) -> str:
    return terms.UNKNOWN if value is None else form.format(value)
