"""The report's figures, as Plotly specifications."""

import itertools
import math
from typing import Any

import pandas as pd

from greentilt.report.terms import backbone_name
from greentilt_core.intervals import Z_95
from jobs.results import POPULAR
from jobs.summary import Summary

Figure = dict[str, Any]

GREEN, BLUE, GREY = "#16784b", "#2563a8", "#8a9199"
PALETTE = GREEN, BLUE, "#c2571a", "#7b4fb0", "#b03060", "#1a8f9c", "#8c6d1f"


def figure(data: list[dict[str, Any]], x: dict[str, Any], y: dict[str, Any], **layout: Any) -> Figure:
    axis = {"gridcolor": "#e8ebe9", "zeroline": False, "automargin": True}
    shared = {
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": "#1d2521"},
        "margin": {"l": 60, "r": 20, "t": 30, "b": 50},
        "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom"},
        "xaxis": axis | x,
        "yaxis": axis | y,
    }
    return {"data": data, "layout": shared | layout}


def numbers(values: pd.Series) -> list[float | None]:
    return [value if math.isfinite(value) else None for value in values.tolist()]


def frontier(summary: Summary, points: pd.DataFrame) -> Figure:
    """Accuracy against carbon on test, for every backbone."""
    data, notes, colours = [], [], itertools.cycle(PALETTE)
    for backbone, curve in points[points["split"] == "test"].groupby("backbone", sort=False):
        colour = GREY if backbone == POPULAR else next(colours)
        pareto = curve[curve["pareto"]].sort_values("kg_co2e")
        data += [
            _dots(curve, colour, size=5, opacity=0.35),
            _dots(pareto, colour, size=5)
            | {"mode": "lines+markers", "line": {"color": colour}, "name": backbone_name(str(backbone))}
            | {"showlegend": True},
            _dots(curve[curve["setting"] == 0], colour, size=13, symbol="circle-open", line={"width": 2}),
            _dots(curve[curve["chosen"]], colour, size=17, symbol="star", line={"width": 1, "color": "white"}),
        ]
        if backbone == summary["decision"]["backbone"]:
            start, chosen = curve.iloc[0], curve[curve["chosen"]].iloc[0]
            floor = start["ndcg"] * (1 - summary["budget"])
            notes.append({"x": chosen["kg_co2e"], "y": chosen["ndcg"], "text": "chosen", "ax": 20, "ay": 45})
            if chosen["setting"]:
                notes.append({"x": start["kg_co2e"], "y": start["ndcg"], "text": "untouched", "ax": -20, "ay": 45})
    return figure(
        data,
        {
            "title": {"text": f"kg CO2e per item in the top {summary['k']} (lower is greener)"},
            "rangemode": "tozero",
        },
        {"title": {"text": f"NDCG@{summary['k']} (higher is more accurate)"}, "rangemode": "tozero"},
        shapes=[_level(floor)],
        annotations=[note | {"arrowcolor": GREY, "arrowwidth": 1, "standoff": 9, "arrowhead": 0} for note in notes],
    )


def _dots(curve: pd.DataFrame, colour: str, **marker: Any) -> dict[str, Any]:
    return {
        "x": numbers(curve["kg_co2e"]),
        "y": numbers(curve["ndcg"]),
        "customdata": numbers(curve["setting"]),
        "mode": "markers",
        "marker": {"color": colour} | marker,
        "showlegend": False,
        "hovertemplate": "lambda %{customdata}<br>%{x:.3g} kg CO2e<br>NDCG %{y:.4f}<extra></extra>",
    }


def _level(y: float) -> dict[str, Any]:
    line = {"color": "#b3402f", "width": 1, "dash": "dash"}
    label = {"text": "NDCG budget", "textposition": "end", "yanchor": "top", "font": {"size": 12, "color": "#b3402f"}}
    return {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": y, "y1": y, "line": line, "label": label}


def sensitivity(summary: Summary, points: pd.DataFrame) -> Figure:
    """Both changes against lambda, on validation, where the choice was made. Lambdas are evenly spaced."""
    curve = points[(points["split"] == "validation") & (points["backbone"] == summary["decision"]["backbone"])]
    x = [f"{setting:.12g}" for setting in curve["setting"]]
    reach = Z_95 * curve["ndcg_change_se"]
    edge = {"x": x, "mode": "lines", "line": {"width": 0}, "showlegend": False, "hoverinfo": "skip"}
    data = [
        edge | {"y": numbers(curve["ndcg_change"] + reach)},
        edge | {"y": numbers(curve["ndcg_change"] - reach), "fill": "tonexty", "fillcolor": BLUE + "26"},
        {
            "x": x,
            "y": numbers(curve["ndcg_change"]),
            "name": "NDCG, with its 95% band",
            "line": {"color": BLUE},
        },
        {"x": x, "y": numbers(curve["kg_change"]), "name": "kg CO2e", "line": {"color": GREEN}},
    ]
    chosen = int(curve["chosen"].to_numpy().argmax())
    marker = {"type": "line", "yref": "paper", "x0": chosen, "x1": chosen, "y0": 0, "y1": 1}
    marker |= {
        "line": {"color": GREY, "width": 1},
        "label": {"text": "chosen", "textposition": "middle"},
    }
    return figure(
        data,
        {"title": {"text": "lambda"}, "type": "category", "nticks": 10},
        {"title": {"text": "change from the untouched ranking"}, "tickformat": "+.0%", "hoverformat": "+.1%"},
        shapes=[_level(-summary["budget"]), marker],
        hovermode="x unified",
    )
