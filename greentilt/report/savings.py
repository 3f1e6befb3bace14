"""Figures of what lies behind a saving: its two parts, and the back-test."""

from greentilt.report.plots import BLUE, GREEN, GREY, INK, Figure, change_axis, figure, named_axis
from greentilt.report.terms import signed
from greentilt.store.summary import RunSummary

SHORT = {"height": 190, "showlegend": False, "margin": {"l": 60, "r": 20, "t": 10, "b": 50}}


def split(run: RunSummary) -> Figure | None:
    """Bars for the two parts of the saving and their sum. None where there is no saving to split."""
    if not (run.mix and run.decision.setting):
        return None
    changes = [run.mix.within, run.mix.mix, run.mix.within + run.mix.mix]
    bars = {"type": "bar", "orientation": "h", "x": changes, "marker": {"color": [GREEN, BLUE, GREY]}}
    text = {"text": list(map(signed, changes)), "textposition": "outside", "cliponaxis": False, "hoverinfo": "skip"}
    names = "Other items of the same category", "Another mix of categories", "Together"
    rows = named_axis(names, autorange="reversed")
    return figure([bars | text], change_axis("Change in footprint", range=_span(changes)), rows, **SHORT)


def back_test(run: RunSummary) -> Figure | None:
    """The claimed change with its interval, above the true one. None where the back-test has no result."""
    if run.back_test is None or run.back_test.true is None:
        return None
    claimed, true = run.back_test.claimed or 0.0, run.back_test.true
    interval = [run.back_test.low or 0.0, run.back_test.high or 0.0]
    dot = {"mode": "markers+text", "textposition": "top center", "hoverinfo": "skip"}
    data = [
        {"x": interval, "y": [0, 0], "mode": "lines", "hoverinfo": "x", "line": {"color": BLUE + "55", "width": 8}},
        dot | {"x": [claimed], "y": [0], "text": [signed(claimed)], "marker": {"size": 13, "color": BLUE}},
        dot | {"x": [true], "y": [1], "text": [signed(true)], "marker": {"size": 13, "color": INK}},
    ]
    rows = named_axis(["Claimed, with its 95% interval", "True, by the measurements"], range=[1.5, -0.8])
    return figure(data, change_axis("Change in footprint", range=_span([*interval, claimed, true])), rows, **SHORT)


def _span(changes: list[float]) -> list[float]:
    """An axis range that holds the changes and zero, and leaves room for the labels."""
    low, high = min(0, *changes), max(0, *changes)
    room = (high - low or 0.01) * 0.12
    return [low - room, high + room * (1 if high else 0.1)]
