"""The calibration and the grid, on scores whose true probabilities are planted."""

import json

import numpy as np
import pandas as pd
import pytest

from greentilt.data.candidates import Candidates, Heldout
from greentilt.data.indicators import Impacts
from greentilt.data.log import Ragged
from greentilt.evaluation import frontier
from greentilt.evaluation.choice import ChoiceSettings
from greentilt.rerank.calibration import Calibration, fit_calibration, hit_probabilities
from greentilt.rerank.methods.fhfrs import Fhfrs
from greentilt.rerank.methods.linear import LambdaRule
from greentilt.rerank.methods.utility import UtilityRule
from greentilt.rerank.pilot import Pilot
from greentilt.rerank.reranker import Reranker, load_reranker
from greentilt.rerank.settings import RerankSettings

USERS, POOL, ITEMS = 4000, 40, 1000
METHODS = Reranker.built_in_names()
RANDOM = np.random.default_rng(0)
IMPACTS = Impacts.of(pd.DataFrame({"kg_co2e": RANDOM.lognormal(1, 1.2, ITEMS + 1)}))
POOLS = (RANDOM.integers(ITEMS, size=(USERS, 1)) + RANDOM.integers(1, 25, (USERS, POOL)).cumsum(axis=1)) % ITEMS
LOGITS = -np.sort(-RANDOM.normal(size=(USERS, POOL)) * RANDOM.uniform(0.3, 1.5, (USERS, 1)), axis=1)
TRUTH = np.exp(LOGITS) / np.exp(LOGITS).sum(axis=1, keepdims=True) / 2  # half of the targets are outside the pool
PLACES = (TRUTH.cumsum(axis=1) < RANDOM.random((USERS, 1))).sum(axis=1)
TARGETS = np.column_stack([POOLS, np.full(USERS, ITEMS)])[np.arange(USERS), PLACES]
OWN_UNITS = 10.0 ** RANDOM.uniform(-30, 30, (USERS, 1))


def sample(scores=LOGITS):
    candidates = Candidates(Ragged(np.arange(USERS + 1) * POOL, POOLS.ravel().astype(np.int32)), scores.ravel())
    return Heldout(np.arange(USERS), candidates, Ragged(np.arange(USERS + 1), TARGETS.astype(np.int32)))


def rule_and_grid(method, validation, impacts, settings):
    rule = Pilot(validation, True, impacts, settings.k).fitted(
        Reranker.named(method).configured(settings, {}), ChoiceSettings()
    )
    return rule, rule.grid(validation, impacts, settings)


def misplaced(calibration, scores, rows=slice(None)):
    """The share of the true probability that the calibration gets wrong."""
    estimate = hit_probabilities(calibration, sample(scores).candidates).reshape(USERS, POOL)
    return np.abs(estimate - TRUTH)[rows].sum() / TRUTH[rows].sum()


@pytest.mark.parametrize(
    ("scores", "most"),
    [
        (LOGITS, 0.1),
        (LOGITS * 1e300, 0.1),
        (LOGITS * 1e-9 - 5, 0.1),
        (TRUTH, 0.1),
        (LOGITS * OWN_UNITS, 0.3),
        (np.round(np.clip(LOGITS + 3, 1, 5)), 0.3),
        (np.tile(-np.arange(POOL), (USERS, 1)), 0.35),
    ],
    ids=["logits", "huge", "tiny and negative", "probabilities", "a unit per user", "ratings", "ranks"],
)
def test_the_calibration_finds_the_planted_probabilities(scores, most):
    calibration = fit_calibration(sample(scores))
    assert misplaced(calibration, scores) < most
    gains = UtilityRule(calibration=calibration).gains(sample(scores).candidates)
    assert (np.diff(gains.reshape(USERS, POOL)) < 0).all()


def test_counts_of_popularity_among_logits_get_ordinary_probabilities():
    cold = np.arange(USERS) % 5 == 0
    scores = np.where(cold[:, None], np.round(LOGITS * 200 + 2000), LOGITS)
    for calibration in (fit_calibration(sample()), fit_calibration(sample(scores))):
        assert misplaced(calibration, scores, cold) < 0.3
        assert misplaced(calibration, scores, ~cold) < 0.12


def test_without_hits_the_rank_alone_counts_and_a_few_change_little():
    assert fit_calibration(sample().take(np.flatnonzero(TARGETS == ITEMS))) == Calibration()
    assert misplaced(fit_calibration(sample().take(np.arange(6))), LOGITS) < 0.8


def test_utility_beats_the_lambda_rule_where_users_differ_in_certainty():
    def loss_at_half(method):
        rule, grid = rule_and_grid(method, sample(), IMPACTS, RerankSettings())
        points = frontier.points(rule.sweep(sample(), IMPACTS, grid, 10), grid)
        return np.interp(0.5, -points["kg_change"], -points["ndcg_change"])

    assert loss_at_half("utility") < 0.8 * loss_at_half("linear")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("unit", [1, 1e-6, 1e4])
def test_the_grid_covers_the_frontier_in_small_steps_of_short_decimals(method, unit):
    heldout = sample(LOGITS * unit)
    rule, grid = rule_and_grid(method, heldout, IMPACTS, RerankSettings())
    assert load_reranker(json.loads(json.dumps(rule.stored()))) == rule
    assert (len(grid), grid[0]) == (1000, 0)
    assert (np.diff(grid) > 0).all()
    assert np.median([len(f"{setting:.14e}".split("e")[0].strip("0").lstrip("9.")) for setting in grid]) <= 5
    furthest = 1 if method in ("linear", "cfars", "purchase") else 1e30
    kg = frontier.points(rule.sweep(heldout, IMPACTS, sorted([*grid, furthest]), 10), [*grid, 0])["kg_co2e"]
    assert (-np.diff(kg) / (kg.iloc[0] - kg.iloc[-1])).max() < 0.005
    assert (np.diff(kg) < 1e-12).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("queries", "levels"), [(0, 5), (1, 2), (20, 1), (20, 3)])
def test_tiny_and_tied_samples_still_give_a_grid(cases, method, queries, levels):
    _, _, impacts, heldout = cases.random(0, queries, levels)
    rule, grid = rule_and_grid(method, heldout, impacts, RerankSettings(lambdas=50))
    assert (len(set(grid)), grid[0], grid) == (50, 0, sorted(grid))
    assert np.isfinite(rule.sweep(heldout, impacts, grid, 10).sums).all()


def test_given_settings_are_kept_and_start_with_the_baseline_ranking():
    settings = RerankSettings(lambdas=[0.5, 0.1], grids={"fhfrs": [0.05]}, gamma=0.95)
    assert rule_and_grid("linear", sample(), IMPACTS, settings) == (LambdaRule(), [0, 0.1, 0.5])
    assert rule_and_grid("fhfrs", sample(), IMPACTS, settings) == (Fhfrs(gamma=0.95), [0, 0.05])
    assert len(LambdaRule().grid(sample(), IMPACTS, RerankSettings(lambdas="paper"))) == 25
    assert LambdaRule().grid(sample(), IMPACTS, RerankSettings(grids={"linear": [0.3]})) == [0, 0.3]
    assert len(Fhfrs().grid(sample(), IMPACTS, RerankSettings(lambdas="paper", grids={"fhfrs": None}))) == 1000


def test_without_footprints_the_only_setting_is_zero(cases):
    assert rule_and_grid("utility", sample(), cases.impacts(np.full(ITEMS + 1, np.nan)), RerankSettings())[1] == [0]
