import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from greentilt.data.candidates import Candidates, Heldout
from greentilt.data.indicators import Impacts
from greentilt.data.log import Ragged
from greentilt.evaluation import frontier, uncertainty
from greentilt.evaluation.choice import ChoiceSettings, choose, clearly_greener, goal_met
from greentilt.rerank.methods.linear import LambdaRule


def curve(changes, error=0.0, hits=10_000):
    columns = {"ndcg_change": changes, "ndcg_change_se": error, "revenue": np.nan, "hits": hits}
    return pd.DataFrame(columns).assign(bought_kg_change=np.linspace(0, -0.9, len(changes)))


def test_the_choice_keeps_a_margin():
    changes = [0, -0.01, -0.03, -0.045, -0.2]
    assert choose(curve(changes, 0.01), ChoiceSettings()) == 2
    assert choose(curve(changes, 0.01), ChoiceSettings(margin=0)) == 3


def test_the_choice_keeps_the_revenue_budget_too():
    points = curve([0, 0, 0, 0]).assign(revenue=1, revenue_change=[0, -0.005, -0.015, -0.1], revenue_change_se=0.005)
    budgets = 0.02, 0.03, None
    assert [choose(points, ChoiceSettings(revenue_budget=budget)) for budget in budgets] == [1, 2, 3]


def test_the_choice_reads_a_smoothed_curve_and_can_count_what_is_shown():
    points = curve([0, -0.01, -0.04, -0.04], 0.01).assign(kg_change=[0, -0.5, -0.1, -0.2])
    smoothed = points.assign(smoothed_ndcg_change=[0, -0.01, -0.02, np.nan])
    assert [choose(points, ChoiceSettings()), choose(smoothed, ChoiceSettings())] == [1, 2]
    assert choose(smoothed, ChoiceSettings(counted_on="shown")) == 1


def test_a_lucky_point_beyond_a_failing_one_is_not_taken():
    assert choose(curve([0, -0.01, -0.09, -0.01]), ChoiceSettings()) == 1


def test_a_handful_of_hits_proves_nothing():
    assert choose(curve([0, 0, 0], hits=5), ChoiceSettings()) == 0
    assert choose(curve([np.nan] * 3, np.nan, hits=0), ChoiceSettings()) == 0


def test_lambda_stays_zero_where_nothing_is_saved():
    assert choose(curve([0, 0, 0]).assign(bought_kg_change=0.0), ChoiceSettings()) == 0


def test_a_cost_of_zero_that_rounds_below_it_is_still_the_greenest():
    assert choose(curve([0, 0, 0]).assign(bought_kg_change=[0, -1 + 1e-16, -1 - 1e-15]), ChoiceSettings()) == 1


def test_a_rival_method_must_lead_by_more_than_the_margin():
    usual = curve([0, -0.02, -0.04, -0.06], 0.01).assign(bought_kg_change=[0, -0.3, -0.4, -0.5])
    for saving, wins in [(0.35, False), (0.45, True)]:
        rival = curve([0, -0.02], 0.01).assign(bought_kg_change=[0, -saving])
        assert clearly_greener(rival, usual, ChoiceSettings()) == wins


def test_a_target_takes_the_most_accurate_point_that_reaches_it_or_else_the_greenest():
    points = pd.DataFrame({"ndcg": [1, 0.99, 0.9, 0.95, 0.95, 0.5], "burden": [10, 8, 7, 6, 5, 4]})
    points = points.assign(bought_burden_change=points["burden"] / 10 - 1, ndcg_change=points["ndcg"] - 1)
    for target, position, met in [(0.2, 1, True), (0.3, 4, True), (0.6, 5, True), (0.7, 5, False)]:
        settings = ChoiceSettings(target=target)
        assert (choose(points, settings, "burden"), goal_met(points, settings, "burden")) == (position, met)
    assert goal_met(points, ChoiceSettings(), "burden")


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=12, unique=True))
def test_the_frontier_is_what_nothing_dominates(points):
    expected = [not any(o != p and o[0] >= p[0] and o[1] <= p[1] for o in points) for p in points]
    assert frontier.on_frontier(*np.array(points, float).T).tolist() == expected


def test_the_standard_error_matches_the_spread_over_fresh_samples():
    random, users, pool = np.random.default_rng(0), 400, 20
    kg = random.lognormal(size=200)

    def sample():
        items = random.random((users, 200)).argsort(axis=1)[:, :pool].astype(np.int32)
        scores = np.tile(np.linspace(1, 0, pool), users)
        targets = items[np.arange(users), np.minimum(random.geometric(0.15, users), pool) - 1]
        candidates = Candidates(Ragged(np.arange(users + 1) * pool, items.ravel()), scores)
        heldout = Heldout(np.arange(users), candidates, Ragged(np.arange(users + 1), targets))
        moments = LambdaRule().sweep(heldout, Impacts.of(pd.DataFrame({"kg_co2e": kg})), [0, 0.7], 10)
        return frontier.points(moments, [0, 0.7]).iloc[1]

    samples = pd.DataFrame([sample() for _ in range(200)])
    for name in ("ndcg", "ndcg_change", "kg_change"):
        assert samples[f"{name}_se"].mean() == pytest.approx(samples[name].std(), rel=0.15)


def footprints(width, types=("", "")):
    kg = np.array([10.0, 5.0])
    return pd.DataFrame({"kg_expected": kg, "kg_low": kg / width, "kg_high": kg * width, "product_type": types})


BEFORE, AFTER = np.array([100.0, 0]), np.array([0, 100.0])


def test_measured_footprints_leave_only_the_sampling_error():
    interval = uncertainty.change_interval(BEFORE, AFTER, footprints(1), 0.01, seed=0)
    assert interval == pytest.approx((-0.5196, -0.4804), abs=1e-4)


@pytest.mark.parametrize(("types", "independent_share"), [(("mug", "pan"), 1), (("mug", "mug"), 0.5)])
def test_a_swap_of_two_estimates_has_the_interval_of_a_log_normal_ratio(types, independent_share):
    sigma = np.log(1.5) / stats.norm.ppf(0.9) * np.sqrt(2 * independent_share)
    interval = uncertainty.change_interval(BEFORE, AFTER, footprints(1.5, types).assign(catalog_doubt=0), 0, 0)
    assert np.add(interval, 1) == pytest.approx(stats.lognorm(sigma, scale=0.5).interval(0.95), rel=0.1)
