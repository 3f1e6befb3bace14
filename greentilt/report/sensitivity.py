"""The changes against a method's setting on validation, where the choice was made."""

from itertools import cycle

import pandas as pd

from greentilt.data.intervals import Z_95
from greentilt.report import plots, terms
from greentilt.report.curves import Curves, mode
from greentilt.report.plots import BLUE, INK, PALETTE, STAR, Figure, Trace, label, numbers, rounded
from greentilt.store.row_names import BASELINE, CONTROL, GRACE
from greentilt.store.summary import Findings, RecordedVariant, RunSummary, change_column

MOST_MEASURES = 5
MOST_VIEWS = 60
WIDE = 30  # settings whose largest is this many times their median get a log axis


def views(run: RunSummary, curves: Curves) -> dict[str, Figure]:
    """A `plot` for each backbone and method, the decision's first."""
    decided, names = (run.decision.backbone, run.decision.method), terms.Names(run)
    keys = sorted((key for key in curves if key[1] not in (BASELINE, CONTROL)), key=lambda key: key != decided)
    return {names.curve(*key): plot(run, curves, *key, run.config.variants.get(key[1])) for key in keys[:MOST_VIEWS]}


def plot(run: Findings, curves: Curves, backbone: str, method: str, variant: RecordedVariant | None = None) -> Figure:
    """Accuracy and each measure against one method's setting. Give `variant` if the method is one."""
    curve, objective = curves[backbone, method], change_column(run.objective)
    x, reach = numbers(curve["setting"]), Z_95 * curve["ndcg_change_se"]
    edge = {"x": x, "mode": "lines", "line": {"width": 0}, "showlegend": False, "hoverinfo": "skip"}
    data = [
        edge | {"y": rounded(curve["ndcg_change"] + reach), "name": "accuracy, at most"},
        edge
        | {"y": rounded(curve["ndcg_change"] - reach), "name": "accuracy, at least"}
        | {"fill": "tonexty", "fillcolor": BLUE + "22"},
        _line(curve, "ndcg_change", "accuracy (NDCG)", color=BLUE),
    ]
    directions = list(terms.directions(run).items())[:MOST_MEASURES]
    for (measure, better), colour in zip(directions, cycle(PALETTE[1:])):
        name = label(terms.measure_name(measure)) + (" (higher is better)" if better == "higher" else "")
        data.append(_line(curve, change_column(measure), name, color=colour))
    if method == GRACE and (backbone, CONTROL) in curves:
        control, name = curves[backbone, CONTROL], label(terms.measure_name(run.objective))
        data.append(_line(control, "ndcg_change", "control: accuracy", color=BLUE, dash="dot"))
        data.append(_line(control, objective, f"control: {name}", color=PALETTE[1], dash="dot"))
    chosen = curve[curve["chosen"]].iloc[0]
    place = {"x": [chosen["setting"]] * 2, "y": rounded(chosen[["ndcg_change", objective]])}
    name = f"chosen: {terms.exact(chosen['setting'])}"
    data.append(place | {"name": name, "mode": "markers", "marker": STAR | {"color": INK}, "hoverinfo": "skip"})
    x_axis = _setting_axis(terms.Names(run).words(variant.method if variant else method).setting_name, curve["setting"])
    y_axis = plots.change_axis("Change from the untouched lists")
    return plots.figure(data, x_axis, y_axis, shapes=_goal(run, variant), hovermode="x unified")


def _setting_axis(name: str, values: pd.Series) -> Trace:
    positive, spelling = values[values > 0], {"tickformat": plots.SETTING, "hoverformat": plots.SETTING}
    if positive.max() > WIDE * positive.median():
        return plots.titled(f"{label(name)} (log scale)", type="log", dtick=1, **spelling)
    return plots.titled(label(name), **spelling)


def _line(curve: pd.DataFrame, column: str, name: str, **line: str) -> Trace:
    place = {"x": numbers(curve["setting"]), "y": rounded(curve[column])}
    return {**place, "name": name, "mode": mode(curve), "line": line}


def _goal(run: Findings, variant: RecordedVariant | None) -> list[Trace]:
    """The budget or the target. A variant may have its own, or neither."""
    if variant is None:
        return [plots.goal(run.budget, run.target, "y")]
    budget = run.budget if variant.budget is None else variant.budget
    target = variant.target if "target" in variant.model_fields_set else run.target
    return [] if variant.rule == "ndcg" else [plots.goal(budget, target, "y")]
