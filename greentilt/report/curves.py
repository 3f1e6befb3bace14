"""Which of a run's points are drawn, and in what style."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from greentilt.report.plots import GREY, PALETTE
from greentilt.report.terms import METHODS
from greentilt.store.row_names import BASELINE, CONTROL
from greentilt.store.summary import Summary, change_column

MOST_METHODS = 20  # of a run; only variants make it more than seven
MOST_POINTS = 300  # of a curve
FEW_POINTS = 30  # up to here, a curve shows its dots

Curves = dict[tuple[str, str], pd.DataFrame]  # by backbone and method


def methods_shown(methods: Iterable[str]) -> list[str]:
    """The built-in methods in their own order, then the variants."""
    named = dict.fromkeys(methods)
    ordered = [name for name in METHODS if name in named] + [name for name in named if name not in METHODS]
    return ordered[:MOST_METHODS]


def curves_of(run: Summary, points: pd.DataFrame, split: str, allowance: int) -> Curves:
    """The decision's backbone first, and about `allowance` points in all."""
    points = points[(points["split"] == split) & points["method"].isin(methods_shown(points["method"].unique()))]
    groups: Any = points.groupby(["backbone", "method"], sort=False)
    count = min(allowance // groups.ngroups, MOST_POINTS)
    ordered = sorted(groups, key=lambda group: group[0][0] != run["decision"]["backbone"])
    return {key: thinned(curve, run["objective"], count) for key, curve in ordered}


def thinned(curve: pd.DataFrame, objective: str, count: int) -> pd.DataFrame:
    """At most `count` points at about equal distances along the curve, and always its ends and the chosen one."""
    if len(curve) <= count:
        return curve
    steps = curve[["ndcg_change", change_column(objective)]].diff().fillna(0).to_numpy()
    distance = np.linalg.norm(steps, axis=1).cumsum()
    kept = curve["chosen"].to_numpy(copy=True)
    kept[[0, -1, *np.searchsorted(distance, np.linspace(0, distance[-1], count))]] = True
    return curve[kept]


def line_styles(curves: Curves) -> dict[str, dict[str, str]]:
    """By method. A built-in method has the same colour in every report."""
    methods = methods_shown(method for _, method in curves)
    order = [name for name in dict.fromkeys([*METHODS, *methods]) if name not in (BASELINE, CONTROL)]
    styles = {
        name: {"color": PALETTE[at % len(PALETTE)], "dash": "solid" if at < len(PALETTE) else "dashdot"}
        for at, name in enumerate(order)
    } | {CONTROL: {"color": GREY, "dash": "dot"}}
    return {name: styles[name] for name in methods if name != BASELINE}


def mode(curve: pd.DataFrame) -> str:
    return "lines+markers" if len(curve) <= FEW_POINTS else "lines"
