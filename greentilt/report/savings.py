"""Figures of what lies behind a saving: its two parts, and the back-test."""

from greentilt.report.plots import BLUE, GREEN, GREY, INK, Figure, change_axis, figure, named_axis
from greentilt.report.terms import signed

SHORT = {"height": 190, "showlegend": False, "margin": {"l": 60, "r": 20, "t": 10, "b": 50}}


def split(parts: dict[str, float]) -> Figure:
    changes = [parts["within"], parts["mix"], parts["within"] + parts["mix"]]
    bars = {"type": "bar", "orientation": "h", "x": changes, "marker": {"color": [GREEN, BLUE, GREY]}}
    text = {"text": list(map(signed, changes)), "textposition": "outside", "cliponaxis": False, "hoverinfo": "skip"}
    names = "Other items of the same category", "Another mix of categories", "Together"
    rows = named_axis(names, autorange="reversed")
    return figure([bars | text], change_axis("Change in footprint", range=_span(changes)), rows, **SHORT)


def back_test(test: dict[str, float]) -> Figure:
    claimed, true = test["claimed"], test["true"]
    dot = {"mode": "markers+text", "textposition": "top center", "hoverinfo": "skip"}
    data = [
        {"x": [test["low"], test["high"]], "y": [0, 0], "mode": "lines", "hoverinfo": "x"}
        | {"line": {"color": BLUE + "55", "width": 8}},
        dot | {"x": [claimed], "y": [0], "text": [signed(claimed)], "marker": {"size": 13, "color": BLUE}},
        dot | {"x": [true], "y": [1], "text": [signed(true)], "marker": {"size": 13, "color": INK}},
    ]
    rows = named_axis(["Claimed, with its 95% interval", "True, by the measurements"], range=[1.5, -0.8])
    changes = change_axis("Change in footprint", range=_span([test["low"], test["high"], claimed, true]))
    return figure(data, changes, rows, **SHORT)


def _span(changes: list[float]) -> list[float]:
    """With zero, and room for the labels."""
    low, high = min(0, *changes), max(0, *changes)
    room = (high - low or 0.01) * 0.12
    return [low - room, high + room * (1 if high else 0.1)]
