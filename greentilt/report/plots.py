"""What all figures share. A figure is a Plotly specification."""

import html
import math
from collections.abc import Iterable
from typing import Any

from greentilt.report.changes import revenue_name
from greentilt.report.terms import clipped, percent
from greentilt.store.summary import Findings

Figure = dict[str, Any]
Trace = dict[str, Any]

INK, GREEN, BLUE, ORANGE, GREY, RED = "#1d2521", "#16784b", "#2563a8", "#d9822b", "#8a9199", "#b3402f"
PALETTE = BLUE, GREEN, ORANGE, "#1a9fb0", "#8c6d1f", "#7b4fb0", "#c2407a", "#5c8a00", "#44506b", "#e0644f"
SETTING = ".12~r"  # `terms.exact`, as a Plotly format
STAR = {"symbol": "star", "size": 16, "line": {"width": 1, "color": "white"}}


def figure(data: list[Trace], x: dict[str, Any], y: dict[str, Any], **layout: Any) -> Figure:
    """A figure of these traces and axes in the report's style.

    `layout` overrides that style. plots.js also reads `least_width`, below which the plot scrolls and does not shrink.
    """
    axis = {"gridcolor": "#eceeed", "zeroline": False, "automargin": True, "ticklabelstandoff": 4}
    shared = {
        "font": {"family": "Helvetica, Arial, sans-serif", "size": 13, "color": INK},
        "margin": {"l": 60, "r": 20, "t": 30, "b": 50},
        "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom", "traceorder": "normal", "maxheight": 2000},
        "xaxis": axis | {"autotickangles": [0, 90]} | x,
        "yaxis": axis | y,
    }
    return {"data": data, "layout": shared | layout}


def with_panel(upper: Figure, data: list[Trace], y: dict[str, Any], shapes: list[Trace]) -> Figure:
    """The figure with a second panel below it, which shares its x axis and its legend."""
    layout = upper["layout"]
    panels = {
        "xaxis": layout["xaxis"] | {"anchor": "y2"},
        "yaxis": layout["yaxis"] | {"domain": [0.53, 1]},
        "yaxis2": layout["yaxis"] | y | {"domain": [0, 0.47]},
        "shapes": [*layout["shapes"], *(shape | {"yref": "y2"} for shape in shapes)],
        "height": 600,
    }
    lower = [trace | {"yaxis": "y2", "showlegend": False} for trace in data]
    return {"data": [*upper["data"], *lower], "layout": layout | panels}


def numbers(values: Iterable[float | None]) -> list[float | None]:
    """The values for JSON, with None for those that are not finite."""
    return [value if value is not None and math.isfinite(value) else None for value in values]


def rounded(values: Iterable[float | None]) -> list[float | None]:
    """`numbers` to five digits. That is more than a plot shows, and takes a third of the bytes."""
    return [value and float(f"{value:.5g}") for value in numbers(values)]


def label(text: str, length: int = 40) -> str:
    """A user's text, clipped and escaped, since Plotly reads tags. Never put it in a hover template."""
    return html.escape(clipped(text, length), quote=False)


def titled(title: str, **axis: Any) -> dict[str, Any]:
    """An axis with a title."""
    return {"title": {"text": title, "font": {"size": 14}, "standoff": 10}} | axis


def change_axis(title: str, **axis: Any) -> dict[str, Any]:
    """An axis of signed percentages."""
    zero = {"zeroline": True, "zerolinecolor": "#c5cbc8"}
    return titled(title, tickformat="+.1~%", hoverformat="+.1%", labelalias={"+0%": "0"}, **zero, **axis)


def named_axis(names: Iterable[str], **axis: Any) -> dict[str, Any]:
    """An axis that names the places 0, 1, 2 and so on, so that names which look alike when clipped stay apart."""
    texts = [label(name) for name in names]
    return {"tickvals": list(range(len(texts))), "ticktext": texts, "showgrid": False, "ticks": ""} | axis


def goal(budget: float, target: float | None, axis: str, ndcg: float | None = None, cost: float | None = None) -> Trace:
    """The shape that marks the goal: a line at the target if there is one, or else a band for the budget.

    Args:
        budget: The share of NDCG that may be lost. NDCG is always on the y axis.
        target: The share of the objective to cut.
        axis: The objective's axis, "x" or "y".
        ndcg: The baseline's NDCG, if the axes show levels and not changes.
        cost: The baseline's objective, likewise.
    """
    if target is None:
        top, bottom = (0, -budget) if ndcg is None else (ndcg, ndcg * (1 - budget))
        return _band(bottom, top, f"{percent(budget)} accuracy budget", BLUE)
    across, at = "y" if axis == "x" else "x", -target if cost is None else cost * (1 - target)
    place = {"type": "line", f"{across}ref": "paper", f"{across}0": 0, f"{across}1": 1, f"{axis}0": at, f"{axis}1": at}
    style = {"line": {"color": RED, "width": 1, "dash": "dash"}}
    return place | style | {"name": f"{percent(target)} target", "showlegend": True}


def revenue_goal(run: Findings) -> list[Trace]:
    """The band for the revenue budget, if the run has one. A target takes its place."""
    if run.money is None or run.revenue_budget is None or run.target is not None:
        return []
    return [_band(-run.revenue_budget, 0, f"{percent(run.revenue_budget)} {revenue_name(run)} budget", ORANGE)]


def _band(bottom: float, top: float, name: str, colour: str) -> Trace:
    place = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "y0": bottom, "y1": top, "layer": "below"}
    return place | {"fillcolor": colour, "opacity": 0.14, "line": {"width": 0}, "name": name, "showlegend": True}


def as_limit(shape: Trace) -> Trace:
    """A budget's band as a dashed line at its lower edge, for a plot whose bands are intervals. A line stays a line."""
    if shape["type"] == "line":
        return shape
    line = {"color": shape["fillcolor"], "width": 1, "dash": "dash"}
    return shape | {"type": "line", "y1": shape["y0"], "opacity": 1, "line": line}
