"""Which of a run's points are drawn, and in what style."""

from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from greentilt.report.plots import GREY, PALETTE
from greentilt.report.terms import Names
from greentilt.store.row_names import BASELINE, CONTROL
from greentilt.store.summary import Findings, change_column

MOST_POINTS = 300  # of a curve
FEW_POINTS = 30  # up to here, a curve shows its dots
FIRST_VARIANT_COLOUR = 6  # the palette's earlier colours are those of re-rankers and GRACE

Curves = dict[tuple[str, str], pd.DataFrame]  # by backbone and method


def curves_of(run: Findings, points: pd.DataFrame, split: str, allowance: int) -> Curves:
    """A split's curves, those of the decision's backbone first, with about `allowance` points in all."""
    points = points[(points["split"] == split) & points["method"].isin(Names(run).shown(points["method"].unique()))]
    groups: Any = points.groupby(["backbone", "method"], sort=False)
    ordered = sorted(groups, key=lambda group: group[0][0] != run.decision.backbone)
    return {key: thinned(curve, run.objective, min(allowance // groups.ngroups, MOST_POINTS)) for key, curve in ordered}


def thinned(curve: pd.DataFrame, objective: str, most: int) -> pd.DataFrame:
    """At most `most` points at about equal distances along the curve, and always its ends and the chosen one."""
    if len(curve) <= most:
        return curve
    steps = curve[["ndcg_change", change_column(objective)]].diff().fillna(0).to_numpy()
    distance = np.linalg.norm(steps, axis=1).cumsum()
    kept = curve["chosen"].to_numpy(copy=True)
    kept[[0, -1, *np.searchsorted(distance, np.linspace(0, distance[-1], most))]] = True
    return curve[kept]


def line_styles(names: Names, curves: Curves) -> dict[str, dict[str, str]]:
    """Each method's line. A method with a `position` has the same colour in every report; others take a free one."""
    places = {name: words.position for name, words in names.methods.items() if words.position is not None}
    styles = {}
    for name in names.shown(method for _, method in curves):
        if name == CONTROL:
            styles[name] = {"color": GREY, "dash": "dot"}
        elif name != BASELINE:
            first = 0 if name in names.methods else FIRST_VARIANT_COLOUR
            at = places.setdefault(name, next(free for free in count(first) if free not in places.values()))
            styles[name] = {"color": PALETTE[at % len(PALETTE)], "dash": "solid" if at < len(PALETTE) else "dashdot"}
    return styles


def mode(curve: pd.DataFrame) -> str:
    """Plotly's drawing mode for a curve."""
    return "lines+markers" if len(curve) <= FEW_POINTS else "lines"
