"""An estimator's benchmark as a table and as a page of diagnostic plots."""

import html
from typing import Any

import pandas as pd

from greentilt.report.page import fill, single_views
from greentilt.report.plots import BLUE, GREEN, GREY, Figure, figure, numbers
from greentilt.report.terms import ERRORS

MOST_CATEGORIES = 12
MOST_DOTS = 5000


def scores_table(scores: pd.DataFrame) -> pd.DataFrame:
    """A benchmark's `scores` as text."""
    scores = _capped_first(scores)
    shown = {name: scores[key].map(form.format, na_action="ignore") for key, (name, form) in ERRORS.items()}
    table = pd.DataFrame({"Products": scores["scope"], "Estimator": scores["estimator"], "n": scores["n"], **shown})
    return table.astype(object).fillna("n/a")


def render(scores: pd.DataFrame, predictions: pd.DataFrame, protocol: str) -> str:
    """The benchmark as one HTML page.

    Args:
        scores: A row for each estimator and scope. The estimator under test comes first.
        predictions: A row for each product, with its measured and its estimated footprints.
        protocol: `leave-one-out` or `company-out`.
    """
    # Plotly reads tags in labels.
    categories = predictions["category"].str[:40].replace("", "(none)").map(html.escape)
    products = predictions.assign(title=predictions["title"].str[:80].map(html.escape), category=categories)
    figures = {"scatter": _against_truth(products)}
    figures |= {key: _bars(scores, key) for key in ("rmse", "mae", "median_ae", "spearman")}
    figures |= {"spread": _spread_by_category(products), "heaviest": _heaviest_categories(products)}
    headline, table = _capped_first(scores).iloc[0], scores_table(scores)
    return fill("benchmark.html", single_views(figures), headline=headline, protocol=protocol, table=table)


def _capped_first(scores: pd.DataFrame) -> pd.DataFrame:
    """The scope of the products of up to 10,000 kg, then that of all products."""
    return scores.sort_values("scope", ascending=False, kind="stable")


def _kg_axis(title: str) -> dict[str, Any]:
    return {"title": {"text": title}, "type": "log", "dtick": 1}


def _against_truth(products: pd.DataFrame) -> Figure:
    shown = products.sample(min(len(products), MOST_DOTS), random_state=0)
    ends = [float(products["true_kg_co2e"].min()), float(products["true_kg_co2e"].max())]
    dots = {"x": numbers(shown["true_kg_co2e"]), "text": shown["title"].tolist(), "mode": "markers"}
    data = [
        dots
        | {"y": numbers(shown["neighbour_kg_co2e"]), "name": "neighbour mean", "marker": {"color": GREY, "size": 4}},
        dots | {"y": numbers(shown["kg_co2e"]), "name": "estimate", "marker": {"color": GREEN, "size": 5}},
        {"x": ends, "y": ends, "mode": "lines", "name": "exact", "line": {"color": "#1d2521", "width": 1}},
    ]
    return figure(data, _kg_axis("measured kg CO2e"), _kg_axis("estimated kg CO2e"))


def _bars(scores: pd.DataFrame, metric: str) -> Figure:
    data = []
    for (name, rows), colour in zip(scores.groupby("estimator", sort=False), (GREEN, BLUE, GREY), strict=True):
        bars = {"type": "bar", "x": rows["scope"].tolist(), "y": numbers(rows[metric])}
        data.append(bars | {"name": name, "marker": {"color": colour}})
    axis = {"title": {"text": ERRORS[metric][0]}} if metric == "spearman" else _kg_axis(f"{ERRORS[metric][0]}, kg")
    return figure(data, {}, axis, height=280, margin={"l": 60, "r": 20, "t": 60, "b": 30})


def _spread_by_category(products: pd.DataFrame) -> Figure:
    common = products["category"].isin(products["category"].value_counts().index[:MOST_CATEGORIES])
    data = []
    for column, name, colour in (("true_kg_co2e", "measured", GREY), ("kg_co2e", "estimated", GREEN)):
        quantiles = products[common].groupby("category")[column].quantile([0, 0.25, 0.5, 0.75, 1]).unstack()
        parts = zip(("lowerfence", "q1", "median", "q3", "upperfence"), quantiles.columns, strict=True)
        box = {"type": "box", "orientation": "h", "y": quantiles.index.tolist(), "name": name}
        data.append(box | {part: numbers(quantiles[at]) for part, at in parts} | {"marker": {"color": colour}})
    return figure(data, _kg_axis("kg CO2e"), {"type": "category"}, boxmode="group")


def _heaviest_categories(products: pd.DataFrame) -> Figure:
    means = products.groupby("category")[["true_kg_co2e", "kg_co2e"]].mean().nlargest(MOST_CATEGORIES, "kg_co2e")[::-1]
    bar = {"type": "bar", "orientation": "h", "y": means.index.tolist()}
    data = [
        bar | {"x": numbers(means["true_kg_co2e"]), "name": "measured", "marker": {"color": GREY}},
        bar | {"x": numbers(means["kg_co2e"]), "name": "estimated", "marker": {"color": GREEN}},
    ]
    return figure(data, _kg_axis("mean kg CO2e"), {"type": "category"})
