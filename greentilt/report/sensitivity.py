"""The changes against a method's setting on validation, as the choice read them."""

from collections.abc import Iterable
from itertools import cycle

import pandas as pd

from greentilt.data.intervals import Z_95
from greentilt.evaluation.choice import changes_of
from greentilt.report import changes, plots, terms
from greentilt.report.curves import Curves, cost_names, mode
from greentilt.report.plots import BLUE, GREEN, GREY, INK, ORANGE, PALETTE, STAR, Figure, Trace, label, numbers, rounded
from greentilt.store.row_names import BASELINE, CONTROL, GRACE, REVENUE, smoothed
from greentilt.store.summary import Findings, RecordedVariant, RunSummary, change_column

MOST_MEASURES = 5
MOST_VIEWS = 60
NEAR = 0.25  # the plot opens on changes down to this far below the chosen ones
WIDE = 30  # settings whose largest is this many times their median get a log axis


def views(run: RunSummary, curves: Curves) -> dict[str, Figure]:
    """A `plot` for each backbone and method, the decision's first."""
    decided, names = (run.decision.backbone, run.decision.method), terms.Names(run)
    keys = sorted((key for key in curves if key[1] not in (BASELINE, CONTROL)), key=lambda key: key != decided)
    return {names.curve(*key): plot(run, curves, *key, run.config.variants.get(key[1])) for key in keys[:MOST_VIEWS]}


def plot(run: Findings, curves: Curves, backbone: str, method: str, variant: RecordedVariant | None = None) -> Figure:
    """Accuracy, revenue and each measure against one method's setting. Give `variant` if the method is one."""
    curve, lines = curves[backbone, method], _lines(run)
    read = [measure for measure in lines if measure in changes.leading(run)]
    budgeted = [measure for measure in read if measure != run.saving_measure]
    data = [edge for measure in budgeted for edge in _interval(curve, measure, *lines[measure])]
    data += _before_smoothing(curve, {measure: lines[measure] for measure in read})
    data += [_line(curve, changes_of(curve, measure), name, color=colour) for measure, (name, colour) in lines.items()]
    if method == GRACE and (backbone, CONTROL) in curves:
        control = curves[backbone, CONTROL]
        for measure in ("ndcg", run.saving_measure):
            name, colour = lines[measure]
            data.append(_line(control, changes_of(control, measure), f"control: {name}", color=colour, dash="dot"))
    at = int(curve["chosen"].argmax())
    setting, chosen = curve["setting"].iloc[at], rounded(changes_of(curve, measure)[at] for measure in read)
    star: Trace = {"x": [setting] * len(read), "y": chosen, "text": [lines[measure][0] for measure in read]}
    star |= {"mode": "markers", "marker": STAR | {"color": INK}, "hoverinfo": "skip"}
    data.append(star | {"name": f"chosen: {terms.exact(setting)}"})
    x_axis = _setting_axis(terms.Names(run).words(variant.method if variant else method).setting_name, curve["setting"])
    lowest = min(change or 0 for change in (*chosen, -run.budget)) - NEAR
    y_axis = plots.change_axis("Change from the untouched lists", autorangeoptions={"clipmin": round(lowest, 2)})
    shapes = list(map(plots.as_limit, _goal(run, variant)))
    return plots.figure(data, x_axis, y_axis, shapes=shapes, hovermode="x unified")


def _lines(run: Findings) -> dict[str, tuple[str, str]]:
    """The measures to draw, each with its name and its colour."""
    directions = list(terms.directions(run).items())[:MOST_MEASURES]
    names = {
        measure: label(terms.measure_name(measure)) + (" (higher is better)" if better == "higher" else "")
        for measure, better in directions
    }
    costs = {measure: label(name, 60) for measure, name in cost_names(run).items()}
    lines = {"ndcg": ("accuracy (NDCG)", BLUE), run.saving_measure: (costs[run.saving_measure], GREEN)}
    if run.money:
        lines[REVENUE] = changes.revenue_name(run), ORANGE
    others = [measure for measure in names if measure not in lines]
    return lines | {measure: ((names | costs)[measure], colour) for measure, colour in zip(others, cycle(PALETTE[3:]))}


def _interval(curve: pd.DataFrame, measure: str, name: str, colour: str) -> list[Trace]:
    """The two edges of a band around a measure's change."""
    middle, reach = changes_of(curve, measure), Z_95 * curve[f"{change_column(measure)}_se"].to_numpy()
    edge = {"mode": "lines", "line": {"width": 0}, "showlegend": False, "hoverinfo": "skip"}
    high, low = _line(curve, middle + reach, f"{name}, at most"), _line(curve, middle - reach, f"{name}, at least")
    return [high | edge, low | edge | {"fill": "tonexty", "fillcolor": colour + "22"}]


def _before_smoothing(curve: pd.DataFrame, lines: dict[str, tuple[str, str]]) -> list[Trace]:
    """Thin lines for the observed changes, where the choice read smoother ones. They share one entry in the legend."""
    style = {"mode": "lines", "legendgroup": "observed"}
    traces = [
        _line(curve, curve[change_column(measure)], f"{name}, before smoothing", color=colour, width=0.6)
        | style
        | {"showlegend": False, "hoverinfo": "skip"}
        for measure, (name, colour) in lines.items()
        if smoothed(measure) in curve and curve[smoothed(measure)].notna().any()
    ]
    entry = {"x": [None], "y": [None], "name": "before smoothing", "line": {"color": GREY, "width": 0.6}}
    return traces and [*traces, {**entry, **style, "legendrank": 2000}]


def _setting_axis(name: str, values: pd.Series) -> Trace:
    positive, spelling = values[values > 0], {"tickformat": plots.SETTING, "hoverformat": plots.SETTING}
    if positive.max() > WIDE * positive.median():
        return plots.titled(f"{label(name)} (log scale)", type="log", dtick=1, **spelling)
    return plots.titled(label(name), **spelling)


def _line(curve: pd.DataFrame, values: Iterable[float], name: str, **line: object) -> Trace:
    return {"x": numbers(curve["setting"]), "y": rounded(values), "name": name, "mode": mode(curve), "line": line}


def _goal(run: Findings, variant: RecordedVariant | None) -> list[Trace]:
    """The budgets or the target. A variant may have its own, or neither. Its revenue budget is not recorded."""
    if variant is None:
        return [plots.goal(run.budget, run.target, "y"), *plots.revenue_goal(run)]
    budget = run.budget if variant.budget is None else variant.budget
    target = variant.target if "target" in variant.model_fields_set else run.target
    return [] if variant.rule == "ndcg" else [plots.goal(budget, target, "y")]
