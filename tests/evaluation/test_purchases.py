"""The figures on purchases against a slow replay, and their intervals against fresh samples and draws."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greentilt.data.candidates import Candidates, Heldout
from greentilt.data.indicators import Impacts, Indicator
from greentilt.data.intervals import Z_80
from greentilt.data.log import Ragged
from greentilt.evaluation.frontier import Moments, all_points
from greentilt.evaluation.metrics import moments_of_lists
from greentilt.rerank import linear_reranker
from greentilt.rerank.methods.linear import LambdaRule
from greentilt.rerank.methods.purchase import PurchaseRule

ITEMS, POOL, K = 60, 25, 5
GRID = [0, 0.05, 0.1, 0.3, 0.6, 1]
FIGURES = "bought_kg", "revenue", "kg_per_revenue"


def shop(seed=0):
    random = np.random.default_rng(seed)
    kg = random.lognormal(size=ITEMS)
    impacts = Impacts.of(pd.DataFrame({"kg_co2e": kg}), categories=random.integers(-1, 3, ITEMS))
    return replace(impacts, revenue=kg * random.lognormal(size=ITEMS))


def queries(random, count, users=None):
    items = random.random((count, ITEMS)).argsort(axis=1)[:, :POOL].astype(np.int32)
    candidates = Candidates(Ragged(np.arange(count + 1) * POOL, items.ravel()), np.tile(np.linspace(1, 0, POOL), count))
    is_bought = random.random((count, POOL)) < 0.5 * 0.85 ** np.arange(POOL)
    is_bought[:, -1] = True
    owners = np.arange(count) if users is None else np.sort(random.integers(users, size=count))
    return Heldout(owners, candidates, candidates.ranked.where(is_bought.ravel()))


def rows_of(ragged):
    return np.split(ragged.items, ragged.offsets[1:-1])


def replayed(lists, heldout, impacts):
    """Each user's weighted hits, and their kg and revenue."""
    sums = dict.fromkeys(heldout.users, 0.0 * np.ones(3))
    for user, shown, targets in zip(heldout.users, rows_of(lists), rows_of(heldout.targets), strict=True):
        for rank, item in enumerate(shown, 1):
            if item in targets:
                sums[user] = sums[user] + np.array([1, impacts.kg[item], impacts.revenue[item]]) / math.log2(1 + rank)
    return np.array(list(sums.values()))


def levels(sums, count):
    weight, kg, revenue = sums.sum(axis=0)
    return np.array([kg / weight, revenue / count, kg / revenue])


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.booleans(), st.booleans())
def test_the_figures_and_their_errors_equal_a_replay_of_the_lists(seed, is_purchase, like_for_like):
    heldout, impacts = queries(np.random.default_rng(seed), 30, users=12), shop(seed)
    rule = PurchaseRule(revenue_weight=0.7) if is_purchase else LambdaRule()
    rule = rule.model_copy(update={"like_for_like": like_for_like})
    lists = [rule.rerank(heldout.candidates, impacts, setting, K).ranked for setting in GRID]
    points = all_points(rule.sweep(heldout, impacts, GRID, K), GRID, impacts)
    from_lists = all_points(moments_of_lists(lists, heldout.targets, heldout.users, impacts, K), GRID, impacts)
    pd.testing.assert_frame_equal(points, from_lists, atol=1e-6)
    before = replayed(lists[0], heldout, impacts)
    for point, shown in zip(points.to_dict("records"), lists, strict=True):
        after = replayed(shown, heldout, impacts)
        if not after.any():
            continue

        def changes(weights, after=after):
            return levels(after * weights[:, None], 30) / levels(before * weights[:, None], 30) - 1

        ones = np.ones(len(after))
        influences = np.array(
            [(changes(ones + step) - changes(ones - step)) / 2e-6 for step in 1e-6 * np.eye(len(ones))]
        )
        errors = np.sqrt((influences**2).sum(axis=0) * len(ones) / (len(ones) - 1))
        assert [point[name] for name in FIGURES] == pytest.approx(levels(after, 30))
        assert [point[f"{name}_change"] for name in FIGURES] == pytest.approx(changes(ones), abs=1e-9)
        assert [point[f"{name}_change_se"] for name in FIGURES] == pytest.approx(errors, abs=1e-5)


def test_a_sweep_whose_hits_outgrow_their_room_is_repeated(monkeypatch):
    heldout, impacts, grid = queries(np.random.default_rng(0), 50), shop(), np.linspace(0, 1, 200)
    whole = all_points(LambdaRule().sweep(heldout, impacts, grid, K), grid, impacts)
    monkeypatch.setattr(linear_reranker, "SPELLS_PER_TARGET", 0)
    assert all_points(LambdaRule().sweep(heldout, impacts, grid, K), grid, impacts).equals(whole)


def test_shards_of_users_add_up():
    heldout, impacts = queries(np.random.default_rng(0), 50), shop()
    parts = [heldout.take(rows) for rows in np.split(np.arange(50), [0, 20])]
    joined = Moments.join([LambdaRule().sweep(part, impacts, GRID, K) for part in parts])
    whole = LambdaRule().sweep(heldout, impacts, GRID, K)
    pd.testing.assert_frame_equal(all_points(joined, GRID, impacts), all_points(whole, GRID, impacts), atol=1e-7)


def test_the_standard_errors_match_the_spread_over_fresh_samples():
    random, impacts, grid = np.random.default_rng(0), shop(), [0, 0.6]
    sweeps = (LambdaRule().sweep(queries(random, 500), impacts, grid, K) for _ in range(150))
    samples = pd.DataFrame([all_points(moments, grid, impacts).iloc[1] for moments in sweeps])
    for name in FIGURES:
        assert samples[f"{name}_change_se"].mean() == pytest.approx(samples[f"{name}_change"].std(), rel=0.15)


def test_what_a_run_lacks_is_undefined():
    heldout, impacts = queries(np.random.default_rng(0), 50), replace(shop(), revenue=None)
    points = all_points(LambdaRule().sweep(heldout, impacts, GRID, K), GRID, impacts)
    assert points.filter(like="revenue").isna().all(axis=None)
    assert points.filter(like="bought_kg").notna().all(axis=None)


@pytest.mark.parametrize("combined", [False, True])
def test_the_interval_carries_the_footprints_errors(combined):
    """Every shopper buys a heavy item before and a light one after, so only the two estimates are uncertain."""
    kg, sigma, count = np.array([10.0, 5.0]), 0.3, 40
    indicators = {"kg_co2e": Indicator()} | ({"salt": Indicator()} if combined else {})
    impacts = Impacts.of(pd.DataFrame({"kg_co2e": [*kg, 0, 20], "salt": [1, 1, 0, 2]}), indicators, np.arange(2))
    ends = {"kg_low": kg * np.exp(-Z_80 * sigma), "kg_high": kg * np.exp(Z_80 * sigma)}
    uncertainty = pd.DataFrame({"kg_expected": kg, **ends, "product_type": ["pan", "mug"], "catalog_doubt": 0.0})
    impacts = replace(impacts, uncertainty=uncertainty, revenue=np.ones(2))
    lists = [Ragged(np.arange(count + 1), np.full(count, item)) for item in (0, 1)]
    targets = Ragged(np.arange(count + 1) * 2, np.tile([0, 1], count))
    point = all_points(moments_of_lists(lists, targets, np.arange(count), impacts, 1), [0, 1], impacts).iloc[1]
    drawn = kg * np.random.default_rng(1).lognormal(-(sigma**2) / 2, sigma, (100_000, 2))
    names, values = (["bought_burden"], drawn / 40 + 0.25) if combined else (["bought_kg", "kg_per_revenue"], drawn)
    for name in names:
        interval = point[[f"{name}_change_low", f"{name}_change_high"]].to_numpy() + 1
        assert interval == pytest.approx(np.quantile(values[:, 1] / values[:, 0], [0.025, 0.975]), rel=0.1)
    assert point["revenue_change_low"] == point["revenue_change_high"] == 0
