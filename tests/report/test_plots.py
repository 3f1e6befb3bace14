"""What the plots draw, read from the figures in the page."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from greentilt.report import benchmark, terms
from greentilt.report.curves import thinned
from greentilt.report.page import render
from greentilt.store.locations import Location
from greentilt.store.summary import read_summary
from tests.report.examples import HOSTILE, STORED, figures_of, trace, words_of


def stars(figure):
    """The x and the y of the decision in each panel."""
    return [value for each in figure["data"] if each["name"] == "the decision" for value in each["x"] + each["y"]]


def limits(figure):
    return {shape["name"]: (shape.get("yref", "y"), shape["y0"]) for shape in figure["layout"]["shapes"]}


def test_the_plots_mark_the_decision_on_purchases_with_revenue_and_on_what_is_shown(run):
    figures, row = figures_of(run.report().decode()), run.summary["decision"]
    for figure, columns in (
        (figures["frontier"][0], "bought_kg ndcg bought_kg revenue_change"),
        (figures["close-up"][0], "bought_kg_change ndcg_change bought_kg_change revenue_change"),
        (figures["close-up"][1], "kg_change ndcg_change"),
    ):
        assert stars(figure) == pytest.approx([row[column] for column in columns.split()], rel=1e-4)
    assert limits(figures["close-up"][0]) == {"5% accuracy budget": ("y", -0.05), "2% revenue budget": ("y2", -0.02)}


def test_the_plot_of_the_choice_shows_the_curves_that_it_read(run):
    figure, row = figures_of(run.report().decode())["sensitivity"][0], run.summary["decision"]
    chosen = run.points.query("chosen and split == 'validation' and method == @row['method']").iloc[0]
    columns = ["ndcg_change", "bought_kg_change", "revenue_change"]
    read = [chosen[f"smoothed_{column}"] for column in columns]
    assert read != pytest.approx(chosen[columns].tolist(), rel=1e-3)
    assert trace(figure, f"chosen: {terms.exact(row['setting'])}")["y"] == pytest.approx(read, rel=1e-4)
    for name, column in (("revenue", "smoothed_revenue_change"), ("revenue, before smoothing", "revenue_change")):
        line = trace(figure, name)
        assert line["y"][line["x"].index(row["setting"])] == pytest.approx(chosen[column], rel=1e-4)
    assert limits(figure) == {"5% accuracy budget": ("y", -0.05), "2% revenue budget": ("y", -0.02)}


def test_a_run_from_before_purchases_were_counted_is_plotted_on_what_is_shown():
    summary = read_summary(Location.parse(STORED / "format-3"))
    points, row = pd.read_parquet(STORED / "format-3" / "points.parquet"), summary.decision
    figures = figures_of(render(summary, points, None))
    assert stars(figures["frontier"][0]) == pytest.approx([row.level(summary.objective), row.level("ndcg")], rel=1e-4)
    assert not re.search("purchase|revenue", json.dumps(figures))


@given(st.floats(0, 1e6).map(lambda setting: float(f"{setting:.6g}")))
def test_a_setting_is_spelled_so_that_it_can_be_pasted(setting):
    assert re.fullmatch(r"\d+(\.\d*[1-9])?", terms.exact(setting))
    assert float(terms.exact(setting)) == setting


def test_a_rule_goes_by_the_name_that_a_command_takes_and_its_setting_is_no_price(run):
    names = terms.Names(read_summary(run.folder))
    assert [names.words(name).label for name in run.summary["methods"]] == ["purchase", "linear", "utility"]
    assert names.setting("utility", 7.8e-05) == "a strength of 0.000078"


def test_the_benchmark_page_opens_with_the_estimator_on_the_capped_products():
    names = [(name, scope) for name in ("mine", "neighbours", "constant") for scope in ("all", "up to 10,000 kg")]
    scores = pd.DataFrame(names, columns=["estimator", "scope"]).assign(n=[1300, 1200] * 3)
    scores = scores.assign(**dict.fromkeys(terms.ERRORS, np.arange(1.0, 7)))
    kg = dict.fromkeys(("true_kg_co2e", "kg_co2e", "neighbour_kg_co2e"), (1.0, 2.0))
    page = benchmark.render(scores, pd.DataFrame({"title": HOSTILE, "category": HOSTILE} | kg), "company-out")
    assert "On 1,200 products of up to 10,000 kg, the mine estimator is typically off by a factor of 2.00" in words_of(
        page
    )
    assert "<i>" not in json.dumps(figures_of(page))


@given(size=st.integers(1, 400), count=st.integers(2, 50), seed=st.integers(0, 99))
def test_thinning_keeps_the_ends_the_choice_and_the_shape(size, count, seed):
    random = np.random.default_rng(seed)
    curve = pd.DataFrame({"kg_change": -random.lognormal(size=size, sigma=2).cumsum(), "ndcg_change": 0.0})
    curve["chosen"] = curve.index == random.integers(size)
    kept = thinned(curve, "kg_co2e", count)
    assert {0, size - 1, curve["chosen"].argmax()} <= set(kept.index)
    assert len(kept) <= count + 2
    skipped = kept["kg_change"].reindex(curve.index).ffill() - curve["kg_change"]
    assert skipped.max() <= np.ptp(curve["kg_change"]) / (count - 1) * (1 + 1e-9)
