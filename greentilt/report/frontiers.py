"""Accuracy and revenue against the objective on test, for every backbone and method."""

from itertools import cycle
from typing import Any

import pandas as pd

from greentilt.data.indicators import KG
from greentilt.evaluation.frontier import on_frontier
from greentilt.report import changes, plots, terms
from greentilt.report.curves import Curves, cost_names, line_styles, mode, thinned
from greentilt.report.plots import INK, PALETTE, STAR, Figure, Trace, label, numbers, rounded
from greentilt.store.row_names import BASELINE, REVENUE
from greentilt.store.summary import Findings, StudySummary, change_column

POINTS_ACROSS = 60  # of each catalog's line
SHAPES = (
    "circle",
    "square",
    "triangle-up",
    "triangle-down",
    "pentagon",
    "hexagon",
    "cross",
    "x",
    "bowtie",
)  # of baselines
HOVER = f"%{{fullData.hovertext}} at %{{customdata:{plots.SETTING}}}<br>%{{x}}, %{{y}}<extra></extra>"
NEAR = 0.12  # a close-up reaches this far beyond the chosen points, as a change of NDCG or of revenue


def overview(run: Findings, curves: Curves) -> Figure:
    """All curves in the measures' own units. A backbone's curves start at its baseline.

    Below them is what the decision's backbone loses in revenue, without which the wrong method would look best.
    """
    x, leading = run.saving_measure, run.decision.backbone
    starts = pd.DataFrame({backbone: curve[[x, "ndcg"]].iloc[0] for (backbone, _), curve in curves.items()}).T
    baselines = [
        _baseline(run, backbone, starts[x][backbone], starts["ndcg"][backbone], shape)
        for backbone, shape in zip(starts.index, cycle(SHAPES))
    ]
    data = [*_lines(run, curves, x, "ndcg", leading), *baselines, *_chosen(run, curves, x, "ndcg")]
    goal = plots.goal(run.budget, run.target, "x", starts["ndcg"][leading], starts[x][leading])
    figure = plots.figure(data, *_level_axes(run), shapes=[goal])
    if not run.money:
        return figure
    own, y = {key: curve for key, curve in curves.items() if key[0] == leading}, change_column(REVENUE)
    start = _baseline(run, leading, starts[x][leading], 0, SHAPES[0])
    revenue = [*_lines(run, own, x, y, leading), start, *_chosen(run, own, x, y)]
    axis = plots.change_axis(f"Change in {changes.revenue_name(run)}", rangemode="normal")
    return plots.with_panel(figure, revenue, axis, plots.revenue_goal(run))


def across_catalogs(study: StudySummary, points: pd.DataFrame, catalogs: list[str]) -> dict[str, Figure]:
    """By backbone: its best method's Pareto points in each of these catalogs, where they share a unit."""
    names, points = terms.Names(*study.catalogs.values()), points[points["split"] == "test"]
    lines: dict[tuple[str, str, int], list[tuple[Findings, Trace]]] = {}
    for number, catalog in enumerate(catalogs):
        run, own = study.catalogs[catalog], points[points["catalog"] == catalog]
        x = run.saving_measure
        for backbone, method in run.preferred.items():
            curve = own[(own["backbone"] == backbone) & (own["method"] == method)].dropna(subset=x)
            curve = curve[on_frontier(curve["ndcg"].to_numpy(), curve[x].to_numpy())]
            curve = thinned(curve.sort_values("ndcg"), x, POINTS_ACROSS)
            name = f"{label(catalog)}, {label(names.words(method).label)}"
            trace = {"x": rounded(curve[x]), "y": rounded(curve["ndcg"]), "name": name}
            style = {"mode": mode(curve), "line": {"color": PALETTE[number % len(PALETTE)]}}
            lines.setdefault((backbone, x, run.k), []).append((run, {**trace, **style}))
    return {
        names.backbone(backbone): plots.figure([trace for _, trace in found], *_level_axes(found[0][0]))
        for (backbone, _, _), found in lines.items()
        if len(found) > 1
    }


def _level_axes(run: Findings) -> tuple[dict[str, Any], dict[str, Any]]:
    unit = "kg CO2e" if run.objective == KG else label(run.objective)
    each = "purchase" if run.counted_on == "purchases" else f"item in the top {run.k}"
    x = plots.titled(f"{unit} per {each} (lower is greener)", rangemode="tozero", hoverformat=".3g")
    return x, plots.titled(f"Accuracy (NDCG@{run.k})", rangemode="tozero", hoverformat=".4f")


def close_ups(run: Findings, curves: Curves) -> dict[str, Figure]:
    """For each backbone and each of `cost_names`: the changes from its baseline, near the chosen points."""
    changed = dict.fromkeys(backbone for (backbone, _), curve in curves.items() if len(curve) > 1)
    return {
        f"{terms.clipped(terms.Names(run).backbone(backbone), 40)}: {name}": _close_up(run, curves, backbone, measure)
        for backbone in changed
        for measure, name in cost_names(run).items()
    }


def _close_up(run: Findings, curves: Curves, backbone: str, measure: str) -> Figure:
    """Accuracy against a measure. Against the headline's, revenue stands below it where there are prices."""
    curves = {key: curve for key, curve in curves.items() if key[0] == backbone}
    x, points = change_column(measure), pd.concat(curves.values())

    def panel(y: str, title: str, budget: float | None) -> tuple[list[Trace], dict[str, Any]]:
        baseline = _baseline(run, backbone, 0, 0, SHAPES[0])
        near = _near_the_chosen(points[y].fillna(0), points["chosen"], budget if run.target is None else None)
        data = [*_lines(run, curves, x, y, backbone), baseline, *_chosen(run, curves, x, y)]
        return data, plots.change_axis(f"Change in {title}", range=near)

    data, y = panel("ndcg_change", f"accuracy (NDCG@{run.k})", run.budget)
    x_axis = plots.change_axis(f"Change in {label(cost_names(run)[measure], 60)} (lower is greener)")
    leads = measure == run.saving_measure
    shapes = [plots.goal(run.budget, run.target, "x")] if leads or run.target is None else []
    figure = plots.figure(data, x_axis, y, shapes=shapes)
    if not (leads and run.money):
        return figure
    revenue = panel(change_column(REVENUE), changes.revenue_name(run), run.revenue_budget)
    return plots.with_panel(figure, *revenue, plots.revenue_goal(run))


def _near_the_chosen(values: pd.Series, is_chosen: pd.Series, budget: float | None) -> list[float | None]:
    """An axis range that holds the chosen points, the baseline and the budget, and what lies near them."""
    low, high = min(values[is_chosen].min(), -(budget or 0)), max(values[is_chosen].max(), 0)
    return rounded([max(low - NEAR, min(values.min(), low) - 0.02), min(high + NEAR, values.max() + 0.02)])


def _lines(run: Findings, curves: Curves, x: str, y: str, leading: str) -> list[Trace]:
    """A line for each curve, fainter unless its backbone is the leading one. A method has one entry in the legend."""
    names, traces = terms.Names(run), []
    for number, (method, style) in enumerate(line_styles(run, curves).items()):
        backbones = sorted((backbone for backbone, name in curves if name == method), key=lambda each: each == leading)
        for backbone in backbones:
            curve, leads = curves[backbone, method], backbone == leading
            trace = {
                "x": rounded(curve[x]),
                "y": rounded(curve[y]),
                "customdata": numbers(curve["setting"]),
                "name": label(names.words(method).label),
                "hovertext": label(names.curve(backbone, method), 60),
                "hovertemplate": HOVER,
                "legendgroup": str(number),
                "showlegend": backbone == backbones[-1],
                "mode": mode(curve) if leads else "lines",
                "marker": {"size": 5},
                "line": style | {"width": 2 if leads else 1.2},
                "opacity": 1 if leads else 0.55,
            }
            traces.append(trace)
    return traces


def _baseline(run: Findings, backbone: str, x: float, y: float, shape: str) -> Trace:
    """It is named in the legend, because names beside baselines that lie close would cover each other."""
    marker = {"symbol": shape, "size": 10, "color": "white", "line": {"width": 2, "color": INK}}
    name = label(terms.Names(run).curve(backbone, BASELINE), 60)
    hover = {"hovertemplate": "%{fullData.name}<br>%{x}, %{y}<extra></extra>", "cliponaxis": False}
    return {"x": rounded([x]), "y": rounded([y]), "name": name, "mode": "markers", "marker": marker} | hover


def _chosen(run: Findings, curves: Curves, x: str, y: str) -> list[Trace]:
    """A diamond where validation chose on each curve, and a star on the decision."""
    names, styles, decided = terms.Names(run), line_styles(run, curves), (run.decision.backbone, run.decision.method)
    points = {key: curve[curve["chosen"]].iloc[0] for key, curve in curves.items() if key[1] in styles}

    def dots(keys: list[tuple[str, str]], name: str, marker: dict[str, Any]) -> Trace:
        place = {axis: rounded(points[key][column] for key in keys) for axis, column in (("x", x), ("y", y))}
        texts = [f"{label(names.curve(*key), 60)} at {terms.exact(points[key]['setting'])}" for key in keys]
        return place | {"text": texts, "hoverinfo": "text+x+y", "name": name, "mode": "markers", "marker": marker}

    traces: list[Trace] = []
    if others := [key for key in points if key != decided]:
        diamond = {"symbol": "diamond", "size": 10, "line": {"width": 1, "color": "white"}}
        coloured = diamond | {"color": [styles[method]["color"] for _, method in others]}
        traces.append(dots(others, "chosen", coloured) | {"showlegend": False, "legendgroup": "chosen"})
        legend_entry = {"x": [None], "y": [None], "name": "chosen", "mode": "markers", "legendgroup": "chosen"}
        traces.append({**legend_entry, "marker": diamond | {"symbol": "diamond-open", "color": INK}})
    if decided in points:
        traces.append(dots([decided], "the decision", STAR | {"color": INK, "size": 19}))
    return traces
