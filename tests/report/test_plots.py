"""What the plots draw, read from the figures in the page."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from greentilt.report import benchmark, terms
from greentilt.report.curves import thinned
from tests.report.examples import HOSTILE, figures_of, trace, words_of


def test_the_plots_mark_the_decision_where_the_summary_has_it(run):
    figures, row = figures_of(run.report().decode()), run.summary["decision"]
    for name, x, y in (("frontier", "kg_co2e", "ndcg"), ("close-up", "kg_change", "ndcg_change")):
        star = trace(figures[name][0], "the decision")
        assert star["x"] + star["y"] == pytest.approx([row[x], row[y]], rel=1e-4)
    chosen = run.points.query("chosen and split == 'validation' and method == @row['method']").iloc[0]
    star = trace(figures["sensitivity"][0], f"chosen: {row['setting']:.12g}")
    assert star["y"] == pytest.approx([chosen["ndcg_change"], chosen["kg_change"]], rel=1e-4)
    assert [figures["sensitivity"][0]["layout"]["shapes"][0][edge] for edge in ("y0", "y1")] == [-0.05, 0]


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
