"""The calibration and the grid, on scores whose true probabilities are planted."""

import numpy as np
import pytest

from greentilt.data.candidates import Candidates, Heldout
from greentilt.data.log import Ragged
from greentilt.evaluation import frontier
from greentilt.rerank.calibration import gains, probabilities
from greentilt.rerank.fitting import fit
from greentilt.rerank.lists import sweep
from greentilt.rerank.plan import plan
from greentilt.rerank.rule import Calibration, Rule
from greentilt.rerank.settings import RerankSettings
from tests.rerank.textbook import impacts_of, random_case

USERS, POOL, ITEMS = 4000, 40, 1000
METHODS = "linear", "utility", "folded", "cfars", "fhfrs"
RANDOM = np.random.default_rng(0)
IMPACTS = impacts_of(RANDOM.lognormal(1, 1.2, ITEMS + 1))
POOLS = (RANDOM.integers(ITEMS, size=(USERS, 1)) + RANDOM.integers(1, 25, (USERS, POOL)).cumsum(axis=1)) % ITEMS
LOGITS = -np.sort(-RANDOM.normal(size=(USERS, POOL)) * RANDOM.uniform(0.3, 1.5, (USERS, 1)), axis=1)
TRUTH = np.exp(LOGITS) / np.exp(LOGITS).sum(axis=1, keepdims=True) / 2  # half of the targets are outside the pool
PLACES = (TRUTH.cumsum(axis=1) < RANDOM.random((USERS, 1))).sum(axis=1)
TARGETS = np.column_stack([POOLS, np.full(USERS, ITEMS)])[np.arange(USERS), PLACES]
OWN_UNITS = 10.0 ** RANDOM.uniform(-30, 30, (USERS, 1))


def sample(scores=LOGITS):
    candidates = Candidates(Ragged(np.arange(USERS + 1) * POOL, POOLS.ravel().astype(np.int32)), scores.ravel())
    return Heldout(np.arange(USERS), candidates, Ragged(np.arange(USERS + 1), TARGETS.astype(np.int32)))


def misplaced(calibration, scores, rows=slice(None)):
    """The share of the true probability that the calibration gets wrong."""
    estimate = probabilities(calibration, sample(scores).candidates).reshape(USERS, POOL)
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
    calibration = fit(sample(scores))
    assert misplaced(calibration, scores) < most
    assert (np.diff(gains(calibration, sample(scores).candidates).reshape(USERS, POOL)) < 0).all()


def test_counts_of_popularity_among_logits_get_ordinary_probabilities():
    cold = np.arange(USERS) % 5 == 0
    scores = np.where(cold[:, None], np.round(LOGITS * 200 + 2000), LOGITS)
    for calibration in (fit(sample()), fit(sample(scores))):
        assert misplaced(calibration, scores, cold) < 0.3
        assert misplaced(calibration, scores, ~cold) < 0.12


def test_without_hits_the_rank_alone_counts_and_a_few_change_little():
    assert fit(sample().take(np.flatnonzero(TARGETS == ITEMS))) == Calibration()
    assert misplaced(fit(sample().take(np.arange(6))), LOGITS) < 0.8


def test_utility_beats_the_lambda_rule_where_users_differ_in_certainty():
    def loss_at_half(method):
        rule, grid = plan(method, sample(), IMPACTS, RerankSettings())
        points = frontier.points(sweep(rule, grid, sample(), IMPACTS, 10), grid)
        return np.interp(0.5, -points["kg_change"], -points["ndcg_change"])

    assert loss_at_half("utility") < 0.8 * loss_at_half("linear")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("unit", [1, 1e-6, 1e4])
def test_the_grid_covers_the_frontier_in_small_steps_of_short_decimals(method, unit):
    heldout = sample(LOGITS * unit)
    rule, grid = plan(method, heldout, IMPACTS, RerankSettings())
    assert Rule.model_validate_json(rule.model_dump_json()) == rule
    assert (len(grid), grid[0]) == (1000, 0)
    assert (np.diff(grid) > 0).all()
    assert np.median([len(f"{setting:.14e}".split("e")[0].strip("0").lstrip("9.")) for setting in grid]) <= 5
    furthest = 1 if method in ("linear", "cfars") else 1e30
    kg = frontier.points(sweep(rule, sorted([*grid, furthest]), heldout, IMPACTS, 10), [*grid, 0])["kg_co2e"]
    assert (-np.diff(kg) / (kg.iloc[0] - kg.iloc[-1])).max() < 0.005
    assert (np.diff(kg) < 1e-12).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("queries", "levels"), [(0, 5), (1, 2), (20, 1), (20, 3)])
def test_tiny_and_tied_samples_still_give_a_grid(method, queries, levels):
    _, _, impacts, heldout = random_case(0, queries, levels)
    rule, grid = plan(method, heldout, impacts, RerankSettings(lambdas=50))
    assert (len(set(grid)), grid[0], grid) == (50, 0, sorted(grid))
    assert np.isfinite(sweep(rule, grid, heldout, impacts, 10).sums).all()


def test_given_settings_are_kept_and_start_with_the_untouched_ranking():
    settings = RerankSettings(lambdas=[0.5, 0.1], grids={"fhfrs": [0.05]}, gamma=0.95)
    assert plan("linear", sample(), IMPACTS, settings) == (Rule(method="linear"), [0, 0.1, 0.5])
    assert plan("fhfrs", sample(), IMPACTS, settings) == (Rule(method="fhfrs", gamma=0.95), [0, 0.05])
    assert len(RerankSettings(lambdas="paper").grid("linear")) == 25


def test_without_footprints_the_only_setting_is_zero():
    assert plan("utility", sample(), impacts_of(np.full(ITEMS + 1, np.nan)), RerankSettings())[1] == [0]
