"""Accuracy against the objective on test, for every backbone and method."""

from typing import Any

import pandas as pd

from greentilt.data.indicators import KG
from greentilt.report import terms
from greentilt.report.curves import Curves, line_styles, mode, thinned
from greentilt.report.plots import (
    INK,
    PALETTE,
    STAR,
    Figure,
    Trace,
    budget_band,
    change_axis,
    figure,
    label,
    numbers,
    rounded,
    target_line,
    titled,
)
from greentilt.store.summary import Summary, change_column

POINTS_ACROSS = 60  # of each catalog's line
NEAR = 0.12  # a close-up reaches this much further down than the lowest chosen point, as a change of NDCG


def overview(run: Summary, curves: Curves) -> Figure:
    """In the measures' own units. Each backbone's curves leave from its untouched point, which bears its name."""
    objective, k, leading = run["objective"], run["k"], run["decision"]["backbone"]
    starts = {backbone: curve.iloc[0] for (backbone, _), curve in curves.items()}
    names = [terms.backbone_name(backbone) for backbone in starts]
    data = [
        *_lines(curves, objective, "ndcg", leading),
        _starts([start[objective] for start in starts.values()], [start["ndcg"] for start in starts.values()], names),
        *_chosen(run, curves, objective, "ndcg"),
    ]
    if run["target"] is None:
        goal = budget_band(run["budget"], starts[leading]["ndcg"])
    else:
        goal = target_line(run["target"], "x", starts[leading][objective])
    return figure(data, *_level_axes(objective, k), shapes=[goal])


def across_catalogs(study: Summary, points: pd.DataFrame, names: list[str]) -> dict[str, Figure]:
    """By backbone: its best method's Pareto points in each of these catalogs, where they share a unit."""
    runs, points = study["catalogs"], points[points["split"] == "test"]
    lines: dict[tuple[str, str, int], list[Trace]] = {}
    for number, name in enumerate(names):
        run, own, color = runs[name], points[points["catalog"] == name], PALETTE[number % len(PALETTE)]
        for backbone, method in run["preferred"].items():
            curve = own[(own["backbone"] == backbone) & (own["method"] == method)]
            curve = thinned(curve[curve["pareto"]].sort_values("ndcg"), run["objective"], POINTS_ACROSS)
            place = {"x": rounded(curve[run["objective"]]), "y": rounded(curve["ndcg"])}
            style = {
                "name": f"{label(name)}, {terms.method_name(method)}",
                "mode": mode(curve),
                "line": {"color": color},
            }
            lines.setdefault((backbone, run["objective"], run["k"]), []).append(place | style)
    return {
        terms.backbone_name(backbone): figure(data, *_level_axes(objective, k))
        for (backbone, objective, k), data in lines.items()
        if len(data) > 1
    }


def _level_axes(objective: str, k: int) -> tuple[dict[str, Any], dict[str, Any]]:
    unit = "kg CO2e" if objective == KG else label(objective)
    return (
        titled(f"{unit} per item in the top {k} (lower is greener)", rangemode="tozero", hoverformat=".3g"),
        titled(f"Accuracy (NDCG@{k})", rangemode="tozero", hoverformat=".4f"),
    )


def close_ups(run: Summary, curves: Curves) -> dict[str, Figure]:
    """By backbone: the changes from its untouched lists, near the chosen points."""
    changed = dict.fromkeys(backbone for (backbone, _), curve in curves.items() if len(curve) > 1)
    return {
        terms.backbone_name(name): _close_up(run, {key: curve for key, curve in curves.items() if key[0] == name}, name)
        for name in changed
    }


def _close_up(run: Summary, curves: Curves, backbone: str) -> Figure:
    x, points = change_column(run["objective"]), pd.concat(curves.values())
    changes = points["ndcg_change"].fillna(0)
    lowest = min(changes[points["chosen"]].min(), -run["budget"] if run["target"] is None else 0)
    bottom = max(lowest - NEAR, min(changes.min(), lowest) - 0.02)
    data = [
        *_lines(curves, x, "ndcg_change", backbone),
        _starts([0], [0], [""]) | {"name": f"{terms.backbone_name(backbone)}, untouched"},
        *_chosen(run, curves, x, "ndcg_change"),
    ]
    return figure(
        data,
        change_axis(f"Change in {label(terms.measure_name(run['objective']))} (lower is greener)"),
        change_axis(f"Change in accuracy (NDCG@{run['k']})", range=rounded([bottom, changes.max() + 0.02])),
        shapes=[budget_band(run["budget"]) if run["target"] is None else target_line(run["target"], "x")],
    )


def _lines(curves: Curves, x: str, y: str, leading: str) -> list[Trace]:
    """Two traces a method: the leading backbone's curve, and the others' in a fainter line, parted by gaps."""
    traces: list[Trace] = []
    for method, style in line_styles(curves).items():
        own = {backbone: curve for (backbone, name), curve in curves.items() if name == method}
        for leads in sorted({backbone == leading for backbone in own}):
            drawn = [curve for backbone, curve in own.items() if (backbone == leading) == leads]
            trace = {
                "x": rounded(_joined(drawn, x)),
                "y": rounded(_joined(drawn, y)),
                "customdata": _joined(drawn, "setting"),
                "name": label(terms.method_name(method)),
                "legendgroup": str(len(traces) - (leads and len(own) > 1)),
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
    return [value for curve in curves for value in (None, *numbers(curve[column]))][1:]


def _starts(x: list[float], y: list[float], names: list[str]) -> Trace:
    marker = {"size": 10, "color": "white", "line": {"width": 2, "color": INK}}
    text = {"text": names, "textposition": "top center", "hoverinfo": "text+x+y", "cliponaxis": False}
    return {"x": rounded(x), "y": rounded(y), "name": "untouched", "mode": "markers+text", "marker": marker} | text


def _chosen(run: Summary, curves: Curves, x: str, y: str) -> list[Trace]:
    """A diamond where validation chose on each curve, and a star on the decision."""
    styles, decided = line_styles(curves), (run["decision"]["backbone"], run["decision"]["method"])
    points = {key: curve[curve["chosen"]].iloc[0] for key, curve in curves.items() if key[1] in styles}

    def dots(keys: list[tuple[str, str]], name: str, marker: dict[str, Any]) -> Trace:
        texts = [f"{label(terms.curve_name(*key), 60)} at {terms.exact(points[key]['setting'])}" for key in keys]
        place = {axis: rounded(points[key][column] for key in keys) for axis, column in (("x", x), ("y", y))}
        return place | {"text": texts, "hoverinfo": "text+x+y", "name": name, "mode": "markers", "marker": marker}

    others = [key for key in points if key != decided]
    diamond = {"symbol": "diamond", "size": 10, "line": {"width": 1, "color": "white"}}
    traces: list[Trace] = [
        dots(others, "chosen", diamond | {"color": [styles[key[1]]["color"] for key in others]})
        | {"showlegend": False, "legendgroup": "chosen"},
        {"x": [None], "y": [None], "name": "chosen", "mode": "markers", "legendgroup": "chosen"}
        | {"marker": diamond | {"symbol": "diamond-open", "color": INK}},
    ] * bool(others)
    return traces + ([dots([decided], "the decision", STAR | {"color": INK, "size": 19})] if decided in points else [])
