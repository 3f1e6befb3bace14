"""Which of a run's points are drawn, and in what style."""

from typing import Any

import numpy as np
import pandas as pd

from greentilt.report import changes
from greentilt.report.plots import GREY, PALETTE
from greentilt.report.terms import Names
from greentilt.store.row_names import BASELINE, CONTROL, GRACE
from greentilt.store.summary import Findings, change_column

FEWEST_POINTS, MOST_POINTS = 20, 300  # of a curve. Curves that would get fewer are left out
MOST_CURVES = 80
FEW_POINTS = 30  # up to here, a curve shows its dots
GRACE_COLOUR = 5  # its place in the palette, after the re-rankers' and before the variants'

Curves = dict[tuple[str, str], pd.DataFrame]  # by backbone and method


def curves_of(run: Findings, points: pd.DataFrame, split: str, allowance: int) -> Curves:
    """A split's curves, the decision's and then its backbone's first, with about `allowance` points in all."""
    points = points[(points["split"] == split) & points["method"].isin(Names(run).shown(points["method"].unique()))]
    groups: Any = points.groupby(["backbone", "method"], sort=False)
    backbone, method = run.decision.backbone, run.decision.method
    ordered = sorted(groups, key=lambda group: (group[0][0] != backbone, group[0] != (backbone, method)))
    ordered = ordered[: min(allowance // FEWEST_POINTS, MOST_CURVES)]
    most = min(allowance // len(ordered), MOST_POINTS)
    return {key: thinned(curve, run.saving_measure, most) for key, curve in ordered}


def cost_names(run: Findings) -> dict[str, str]:
    """The measures that accuracy is plotted against, with their names: the headline's, then the one shown."""
    return {run.saving_measure: changes.saving_name(run)} | {run.objective: f"{changes.objective_name(run)} shown"}


def thinned(curve: pd.DataFrame, measure: str, most: int) -> pd.DataFrame:
    """At most `most` points at about equal distances along the curve, and always its ends and the chosen one."""
    if len(curve) <= most:
        return curve
    steps = curve[["ndcg_change", change_column(measure)]].diff().fillna(0).to_numpy()
    distance = np.linalg.norm(steps, axis=1).cumsum()
    kept = curve["chosen"].to_numpy(copy=True)
    kept[[0, -1, *np.searchsorted(distance, np.linspace(0, distance[-1], most))]] = True
    return curve[kept]


def line_styles(run: Findings, curves: Curves) -> dict[str, dict[str, str]]:
    """Each method's line. The re-rankers take the palette's colours in the order of the summary's `methods`."""
    methods = [name for name in Names(run).shown(method for _, method in curves) if name != BASELINE]
    unused = [None] * (GRACE_COLOUR - len(run.methods))
    places = [*run.methods, *unused, GRACE, *(name for name in methods if name not in (*run.methods, GRACE, CONTROL))]
    styles = {
        name: {"color": PALETTE[at % len(PALETTE)], "dash": "solid" if at < len(PALETTE) else "dashdot"}
        for at, name in enumerate(places)
    } | {CONTROL: {"color": GREY, "dash": "dot"}}
    return {name: styles[name] for name in methods}


def mode(curve: pd.DataFrame) -> str:
    """Plotly's drawing mode for a curve."""
    return "lines+markers" if len(curve) <= FEW_POINTS else "lines"
