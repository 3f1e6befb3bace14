"""The changes against a method's setting on validation, where the choice was made."""

from itertools import cycle
from typing import Any

import pandas as pd

from greentilt.config.files import dotted
from greentilt.data.intervals import Z_95
from greentilt.report import terms
from greentilt.report.curves import Curves, mode
from greentilt.report.plots import (
    BLUE,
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
from greentilt.store.row_names import BASELINE, CONTROL
from greentilt.store.summary import Summary, change_column

MOST_MEASURES = 5
MOST_VIEWS = 60
WIDE = 30  # settings whose largest is this many times their median get a log axis


def views(run: Summary, curves: Curves) -> dict[str, Figure]:
    """By backbone and method, the decision's first."""
    decided = run["decision"]["backbone"], run["decision"]["method"]
    keys = sorted((key for key in curves if key[1] not in (BASELINE, CONTROL)), key=lambda key: key != decided)
    return {terms.curve_name(*key): sensitivity(run, curves, *key) for key in keys[:MOST_VIEWS]}


def sensitivity(run: Summary, curves: Curves, backbone: str, method: str) -> Figure:
    curve, objective = curves[backbone, method], change_column(run["objective"])
    x, reach = numbers(curve["setting"]), Z_95 * curve["ndcg_change_se"]
    edge = {"x": x, "mode": "lines", "line": {"width": 0}, "showlegend": False, "hoverinfo": "skip"}
    data = [
        edge | {"y": rounded(curve["ndcg_change"] + reach)},
        edge | {"y": rounded(curve["ndcg_change"] - reach), "fill": "tonexty", "fillcolor": BLUE + "22"},
        _line(curve, "ndcg_change", "accuracy (NDCG)", color=BLUE),
    ]
    directions = list(terms.directions(run).items())[:MOST_MEASURES]
    for (measure, better), colour in zip(directions, cycle(PALETTE[1:])):
        name = label(terms.measure_name(measure)) + " (higher is better)" * (better == "higher")
        data.append(_line(curve, change_column(measure), name, color=colour))
    if method == terms.GRACE and (backbone, CONTROL) in curves:
        control, name = curves[backbone, CONTROL], label(terms.measure_name(run["objective"]))
        data.append(_line(control, "ndcg_change", "control: accuracy", color=BLUE, dash="dot"))
        data.append(_line(control, objective, f"control: {name}", color=PALETTE[1], dash="dot"))
    chosen = curve[curve["chosen"]].iloc[0]
    place = {"x": [chosen["setting"]] * 2, "y": rounded(chosen[["ndcg_change", objective]])}
    name = f"chosen: {terms.exact(chosen['setting'])}"
    data.append(place | {"name": name, "mode": "markers", "marker": STAR | {"color": INK}, "hoverinfo": "skip"})
    return figure(
        data,
        setting_axis(terms.kind_of(run, method).setting, curve["setting"]),
        change_axis("Change from the untouched lists"),
        shapes=_goal(run, method),
        hovermode="x unified",
    )


def setting_axis(name: str, values: pd.Series) -> dict[str, Any]:
    positive = values[values > 0]
    if positive.max() > WIDE * positive.median():
        return titled(f"{label(name)} (log scale)", type="log", exponentformat="power", dtick=1)
    return titled(label(name))


def _line(curve: pd.DataFrame, column: str, name: str, **line: str) -> Trace:
    return {
        "x": numbers(curve["setting"]),
        "y": rounded(curve[column]),
        "name": name,
        "mode": mode(curve),
        "line": line,
    }


def _goal(run: Summary, method: str) -> list[dict[str, Any]]:
    """The budget or the target. A variant may have its own, or neither."""
    own = {} if method in terms.METHODS else dotted(run["config"]["variants"][method])
    if own.get("choice.rule") == "ndcg":
        return []
    goal = {"choice.budget": run["budget"], "choice.target": run["target"]} | own
    budget, target = goal["choice.budget"], goal["choice.target"]
    return [budget_band(budget) if target is None else target_line(target, "y")]
