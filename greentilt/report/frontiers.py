"""Accuracy against the objective on test, for every backbone and method."""

from itertools import cycle
from typing import Any

import pandas as pd

from greentilt.data.indicators import KG
from greentilt.report import plots, terms
from greentilt.report.curves import Curves, line_styles, mode, thinned
from greentilt.report.plots import INK, PALETTE, STAR, Figure, Trace, label, numbers, rounded
from greentilt.store.row_names import BASELINE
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
NEAR = 0.12  # a close-up reaches this much further down than the lowest chosen point, as a change of NDCG


def overview(run: Findings, curves: Curves) -> Figure:
    """All curves in the measures' own units. A backbone's curves start at its baseline."""
    x, leading = run.objective, run.decision.backbone
    starts = pd.DataFrame({backbone: curve[[x, "ndcg"]].iloc[0] for (backbone, _), curve in curves.items()}).T
    baselines = [
        _baseline(run, backbone, starts[x][backbone], starts["ndcg"][backbone], shape)
        for backbone, shape in zip(starts.index, cycle(SHAPES))
    ]
    data = [*_lines(run, curves, x, "ndcg", leading), *baselines, *_chosen(run, curves, x, "ndcg")]
    goal = plots.goal(run.budget, run.target, "x", starts["ndcg"][leading], starts[x][leading])
    return plots.figure(data, *_level_axes(x, run.k), shapes=[goal])


def across_catalogs(study: StudySummary, points: pd.DataFrame, catalogs: list[str]) -> dict[str, Figure]:
    """By backbone: its best method's Pareto points in each of these catalogs, where they share a unit."""
    names, points = terms.Names(*study.catalogs.values()), points[points["split"] == "test"]
    lines: dict[tuple[str, str, int], list[Trace]] = {}
    for number, catalog in enumerate(catalogs):
        run, own = study.catalogs[catalog], points[points["catalog"] == catalog]
        for backbone, method in run.preferred.items():
            curve = own[(own["backbone"] == backbone) & (own["method"] == method)]
            curve = thinned(curve[curve["pareto"]].sort_values("ndcg"), run.objective, POINTS_ACROSS)
            name = f"{label(catalog)}, {label(names.words(method).label)}"
            trace = {"x": rounded(curve[run.objective]), "y": rounded(curve["ndcg"]), "name": name}
            style = {"mode": mode(curve), "line": {"color": PALETTE[number % len(PALETTE)]}}
            lines.setdefault((backbone, run.objective, run.k), []).append({**trace, **style})
    several = {key: data for key, data in lines.items() if len(data) > 1}
    return {names.backbone(name): plots.figure(data, *_level_axes(x, k)) for (name, x, k), data in several.items()}


def _level_axes(objective: str, k: int) -> tuple[dict[str, Any], dict[str, Any]]:
    unit = "kg CO2e" if objective == KG else label(objective)
    x = plots.titled(f"{unit} per item in the top {k} (lower is greener)", rangemode="tozero", hoverformat=".3g")
    return x, plots.titled(f"Accuracy (NDCG@{k})", rangemode="tozero", hoverformat=".4f")


def close_ups(run: Findings, curves: Curves) -> dict[str, Figure]:
    """By backbone: the changes from its baseline, near the chosen points."""
    changed = dict.fromkeys(backbone for (backbone, _), curve in curves.items() if len(curve) > 1)
    return {terms.Names(run).backbone(backbone): _close_up(run, curves, backbone) for backbone in changed}


def _close_up(run: Findings, curves: Curves, backbone: str) -> Figure:
    curves = {key: curve for key, curve in curves.items() if key[0] == backbone}
    x, points = change_column(run.objective), pd.concat(curves.values())
    changes = points["ndcg_change"].fillna(0)
    lowest = min(changes[points["chosen"]].min(), -run.budget if run.target is None else 0)
    bottom = max(lowest - NEAR, min(changes.min(), lowest) - 0.02)
    baseline = _baseline(run, backbone, 0, 0, SHAPES[0])
    return plots.figure(
        [*_lines(run, curves, x, "ndcg_change", backbone), baseline, *_chosen(run, curves, x, "ndcg_change")],
        plots.change_axis(f"Change in {label(terms.measure_name(run.objective))} (lower is greener)"),
        plots.change_axis(f"Change in accuracy (NDCG@{run.k})", range=rounded([bottom, changes.max() + 0.02])),
        shapes=[plots.goal(run.budget, run.target, "x")],
    )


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
