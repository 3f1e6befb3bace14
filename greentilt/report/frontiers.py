"""Accuracy against the objective on test, for every backbone and method."""

from typing import Any

import pandas as pd

from greentilt.data.indicators import KG
from greentilt.report import plots, terms
from greentilt.report.curves import Curves, line_styles, mode, thinned
from greentilt.report.plots import INK, PALETTE, STAR, Figure, Trace, label, numbers, rounded
from greentilt.store.summary import Findings, StudySummary, change_column

POINTS_ACROSS = 60  # of each catalog's line
NEAR = 0.12  # a close-up reaches this much further down than the lowest chosen point, as a change of NDCG


def overview(run: Findings, curves: Curves) -> Figure:
    """All curves in the measures' own units. A backbone's curves start at its baseline, which bears its name."""
    x, leading = run.objective, run.decision.backbone
    starts = pd.DataFrame({backbone: curve[[x, "ndcg"]].iloc[0] for (backbone, _), curve in curves.items()}).T
    names = [label(terms.Names(run).backbone(backbone)) for backbone in starts.index]
    baselines = _baselines(starts[x].tolist(), starts["ndcg"].tolist(), names)
    data = [*_lines(run, curves, x, "ndcg", leading), baselines, *_chosen(run, curves, x, "ndcg")]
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
    baseline = _baselines([0], [0], [""]) | {"name": f"{label(terms.Names(run).backbone(backbone))}, untouched"}
    return plots.figure(
        [*_lines(run, curves, x, "ndcg_change", backbone), baseline, *_chosen(run, curves, x, "ndcg_change")],
        plots.change_axis(f"Change in {label(terms.measure_name(run.objective))} (lower is greener)"),
        plots.change_axis(f"Change in accuracy (NDCG@{run.k})", range=rounded([bottom, changes.max() + 0.02])),
        shapes=[plots.goal(run.budget, run.target, "x")],
    )


def _lines(run: Findings, curves: Curves, x: str, y: str, leading: str) -> list[Trace]:
    """Two traces for each method: one fainter line with gaps for the other backbones, then the leading one's curve."""
    traces: list[Trace] = []
    for method, style in line_styles(run, curves).items():
        own = {backbone: curve for (backbone, name), curve in curves.items() if name == method}
        legend_group = str(len(traces))
        for leads in sorted({backbone == leading for backbone in own}):
            drawn = [curve for backbone, curve in own.items() if (backbone == leading) == leads]
            trace = {
                "x": rounded(_joined(drawn, x)),
                "y": rounded(_joined(drawn, y)),
                "customdata": _joined(drawn, "setting"),
                "name": label(terms.Names(run).words(method).label),
                "legendgroup": legend_group,
                "showlegend": leads or leading not in own,
                "mode": mode(drawn[0]) if leads else "lines",
                "marker": {"size": 5},
                "line": style | {"width": 2 if leads else 1.2},
                "opacity": 1 if leads else 0.55,
                "hovertemplate": "%{fullData.name} at %{customdata}<br>%{x}, NDCG %{y}<extra></extra>",
            }
            traces.append(trace)
    return traces


def _joined(curves: list[pd.DataFrame], column: str) -> list[float | None]:
    """The curves' values in one list. None stands between two curves, where Plotly leaves a gap."""
    return [value for curve in curves for value in (None, *numbers(curve[column]))][1:]


def _baselines(x: list[float], y: list[float], names: list[str]) -> Trace:
    marker = {"size": 10, "color": "white", "line": {"width": 2, "color": INK}}
    text = {"text": names, "textposition": "top center", "hoverinfo": "text+x+y", "cliponaxis": False}
    return {"x": rounded(x), "y": rounded(y), "name": "untouched", "mode": "markers+text", "marker": marker} | text


def _chosen(run: Findings, curves: Curves, x: str, y: str) -> list[Trace]:
    """A diamond where validation chose on each curve, and a star on the decision."""
    names, styles, decided = terms.Names(run), line_styles(run, curves), (run.decision.backbone, run.decision.method)
    points = {key: curve[curve["chosen"]].iloc[0] for key, curve in curves.items() if key[1] in styles}

    def dots(keys: list[tuple[str, str]], name: str, marker: dict[str, Any]) -> Trace:
        texts = [f"{label(names.curve(*key), 60)} at {terms.exact(points[key]['setting'])}" for key in keys]
        place = {axis: rounded(points[key][column] for key in keys) for axis, column in (("x", x), ("y", y))}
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
