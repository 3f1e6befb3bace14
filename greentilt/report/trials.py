"""The trials of `tune` on validation: their frontier, the effect of each setting, and the best of them."""

import pandas as pd

from greentilt.evaluation.frontier import on_frontier
from greentilt.report import plots, terms
from greentilt.report.curves import cost_names
from greentilt.report.plots import BLUE, GREEN, GREY, INK, STAR, Figure, Trace, change_axis, label, rounded, titled
from greentilt.store.summary import RunSummary, Tuning, change_column

MOST_DOTS = 500
MOST_SETTINGS = 12
MOST_LISTED = 12


def figures(run: RunSummary, tuning: Tuning, trials: pd.DataFrame) -> dict[str, Figure]:
    """The trials' frontier and a plot for each setting searched, by the id of their place on the page."""
    shown = _ranked(run, trials).dropna(subset="ndcg").head(MOST_DOTS)
    each = {f"trials-{at}": _sensitivity(run, shown, name) for at, name in enumerate(tuning.space[:MOST_SETTINGS], 1)}
    return {"trials": _frontier(run, tuning, shown)} | each


def table(run: RunSummary, tuning: Tuning, trials: pd.DataFrame) -> pd.DataFrame:
    """The best trials, as text."""
    best = _ranked(run, trials).head(MOST_LISTED)
    changes = {"Change in accuracy": "ndcg_change", f"Change in {_measure(run)}": change_column(run.saving_measure)}
    status = best["status"].mask(best["winner"], "winner") + best["reason"].map(lambda why: why and f": {why}")
    return pd.DataFrame(
        {"Trial": best["trial"], "Status": status}
        | {name: best[name].map(_value) for name in tuning.space[:MOST_SETTINGS]}
        | {"Steps": best["setting"].map(terms.exact, na_action="ignore")}
        | {name: best[column].map(terms.signed, na_action="ignore") for name, column in changes.items()}
    ).fillna(terms.UNKNOWN)


def _ranked(run: RunSummary, trials: pd.DataFrame) -> pd.DataFrame:
    """The winner, then the greenest of those that could have won."""
    order = trials.assign(lost=~trials["winner"], barred=trials["reason"] != "")
    return order.sort_values(["lost", "barred", run.saving_measure], kind="stable")


def _measure(run: RunSummary) -> str:
    return cost_names(run)[run.saving_measure]


def _value(value: object) -> str:
    if pd.isna([value])[0]:
        return "default"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _frontier(run: RunSummary, tuning: Tuning, trials: pd.DataFrame) -> Figure:
    x = change_column(run.saving_measure)

    def dots(rows: pd.DataFrame, name: str, **marker: object) -> Trace:
        place = {"x": rounded(rows[x]), "y": rounded(rows["ndcg_change"]), "name": name, "mode": "markers"}
        text = {"text": [f"trial {number}" for number in rows["trial"]], "hoverinfo": "text+x+y"}
        return place | text | {"marker": {"size": 9} | marker}

    eligible, stopped = trials[~trials["barred"]], trials["status"] == "stopped"
    best = eligible[on_frontier(eligible["ndcg"].to_numpy(), eligible[run.saving_measure].to_numpy())].sort_values(x)
    data = [
        dots(best, "frontier") | {"mode": "lines", "line": {"color": GREY, "width": 1}},
        dots(trials[~trials["barred"] & ~stopped], "ran to the end", color=GREEN),
        dots(trials[~trials["barred"] & stopped], "stopped early", color=GREEN, symbol="circle-open"),
        dots(trials[trials["barred"]], "outside the budget", color=GREY, symbol="x"),
        dots(trials[trials["winner"]], "winner", **STAR, color=INK),
    ]
    # A winner with a backbone of its own was run with what was left of the budget, which is not the trials' budget.
    shapes = [] if "choice.budget" in tuning.winner else [plots.goal(run.budget, run.target, "x")]
    axes = change_axis(f"Change in {label(_measure(run))} (lower is greener)"), change_axis("Change in accuracy (NDCG)")
    return plots.figure(data, *axes, shapes=shapes)


def _sensitivity(run: RunSummary, trials: pd.DataFrame, setting: str) -> Figure:
    """As Figure 4 of the GRACE paper: accuracy and the objective against one setting."""
    values = trials[setting]
    if values.dtype.kind in "if" and values.notna().all():
        is_log = str(run.config.tune_space.get(setting)).endswith("log")
        axis = titled(label(setting), **({"type": "log", "dtick": "D2", "tickformat": "~g"} if is_log else {}))
    else:
        codes, names = values.map(_value).factorize(sort=True)
        values, axis = pd.Series(codes, values.index), plots.named_axis(names) | titled(label(setting))
    saving = change_column(run.saving_measure)
    columns = {"ndcg_change": ("accuracy (NDCG)", BLUE), saving: (label(_measure(run)), GREEN)}
    data: list[Trace] = [
        {"x": rounded(values), "y": rounded(trials[column]), "name": name, "mode": "markers"}
        | {"marker": {"size": 7, "color": colour}}
        for column, (name, colour) in columns.items()
    ]
    winner = {"x": rounded(values.iloc[[0, 0]]), "y": rounded(trials[list(columns)].iloc[0]), "name": "winner"}
    data.append(winner | {"mode": "markers", "marker": STAR | {"color": INK}})
    return plots.figure(data, axis, change_axis("Change"), height=300)
