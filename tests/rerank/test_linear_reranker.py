"""The kernel against the textbook, and its sweep against its own lists."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greentilt.data.candidates import Candidates, Heldout, index_candidates
from greentilt.data.indicators import Impacts, Indicator
from greentilt.errors import InputError
from greentilt.evaluation import frontier
from greentilt.evaluation.metrics import ndcg_and_hit
from greentilt.evaluation.purchases import BLOCK_USERS
from greentilt.rerank import linear_reranker
from greentilt.rerank.calibration import Calibration
from greentilt.rerank.chances import ChanceModel
from greentilt.rerank.linear_reranker import LinearReranker
from greentilt.rerank.methods.cfars import Cfars
from greentilt.rerank.methods.fhfrs import Fhfrs
from greentilt.rerank.methods.folded import FoldedRule
from greentilt.rerank.methods.linear import LambdaRule
from greentilt.rerank.methods.purchase import PurchaseRule
from greentilt.rerank.methods.utility import UtilityRule
from greentilt.rerank.reranker import Reranker
from greentilt.rerank.settings import PAPER_LAMBDAS, RerankSettings

LINEAR = LambdaRule()
METHODS = Reranker.built_in_names()
SCALINGS = "min-max", "log", "rank", "z-score"
SHARED = {"scaling": st.sampled_from(SCALINGS), "like_for_like": st.booleans()}
CALIBRATION = Calibration(intercept=1, confidence=1, softmax=0.5, standard_score=0.2, rank=0.1)
RULES = st.one_of(
    *(st.builds(rule, **SHARED) for rule in (LambdaRule, FoldedRule, Cfars)),
    st.builds(Fhfrs, gamma=st.sampled_from([1.0, 0.7]), **SHARED),
    st.builds(UtilityRule, calibration=st.just(CALIBRATION), **SHARED),
)
ITEMS = 40
CHANCES = ChanceModel(score=1, rank=0)
WITH_PURCHASE = RULES | st.builds(PurchaseRule, chances=st.just(CHANCES), mean_cost=st.just(2.0), **SHARED)
SEEDS, LEVELS, KS = st.integers(0, 10**6), st.sampled_from([1, 2, 5, 10**9]), st.sampled_from([1, 3, 10, 50])


def entries(ranked):
    return list(zip(ranked.ranked.items.tolist(), ranked.scores.tolist(), strict=True))


@settings(max_examples=100)
@given(SEEDS, LEVELS, KS, st.sampled_from(PAPER_LAMBDAS), st.booleans())
def test_the_lambda_rule_equals_the_textbook_to_the_bit(cases, textbook, seed, levels, k, lam, like_for_like):
    pools, _, impacts, heldout = cases.random(seed, 8, levels)
    rule = LambdaRule(like_for_like=like_for_like)
    ranked = rule.rerank(heldout.candidates, impacts, lam, k)
    expected = [textbook.list(rule, lam, pool, impacts, k) for pool in pools]
    assert ranked.ranked.lengths.tolist() == [len(each) for each in expected]
    assert entries(ranked) == [*itertools.chain(*expected)]


@settings(max_examples=80)
@given(RULES, SEEDS, KS, st.sampled_from([0.01, 0.13, 0.5, 0.97]))
def test_every_rule_equals_the_textbook(cases, textbook, rule, seed, k, setting):
    pools, _, impacts, heldout = cases.random(seed, 5, 10**9)
    ranked = rule.rerank(heldout.candidates, impacts, setting, k)
    expected = [entry for pool in pools for entry in textbook.list(rule, setting, pool, impacts, k)]
    assert ranked.ranked.items.tolist() == [item for item, _ in expected]
    assert ranked.scores == pytest.approx([value for _, value in expected])


@given(WITH_PURCHASE, SEEDS, LEVELS, KS)
def test_compiled_and_interpreted_lists_are_the_same_bits(cases, rule, seed, levels, k):
    _, _, impacts, heldout = cases.random(seed, 8, levels)
    interpreted = rule.rerank(heldout.candidates, impacts, 0.3, k)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(linear_reranker, "MAX_INTERPRETED", -1)
        assert entries(rule.rerank(heldout.candidates, impacts, 0.3, k)) == entries(interpreted)


@given(WITH_PURCHASE, SEEDS, LEVELS, KS)
def test_the_values_of_all_candidates_are_those_of_the_lists(cases, rule, seed, levels, k):
    _, _, impacts, heldout = cases.random(seed, 8, levels)
    values = rule.valuation(heldout.candidates, impacts, k)(np.full(8, 0.3))
    lists = rule.rerank(heldout.candidates, impacts, 0.3, k)
    assert (
        values[pd.Index(heldout.candidates.ranked.pairs).get_indexer(lists.ranked.pairs)].tolist()
        == lists.scores.tolist()
    )


@given(WITH_PURCHASE, SEEDS, LEVELS, KS)
def test_a_list_does_not_depend_on_its_batch(cases, rule, seed, levels, k):
    pools, _, impacts, heldout = cases.random(seed, 8, levels)
    alone = [rule.rerank(cases.candidates([pool]), impacts, 0.1, k) for pool in pools]
    assert entries(Candidates.join(alone)) == entries(rule.rerank(heldout.candidates, impacts, 0.1, k))


@settings(max_examples=150)
@given(WITH_PURCHASE, st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=ITEMS), KS)
def test_setting_zero_is_the_baseline_ranking_of_any_scores(cases, rule, scores, k):
    impacts = cases.impacts(np.linspace(9, 1, ITEMS), np.arange(ITEMS) % 4 - 1)
    ranked = rule.rerank(cases.candidates([list(enumerate(sorted(scores, reverse=True)))]), impacts, 0, k)
    assert ranked.ranked.items.tolist() == list(range(min(k, len(scores))))
    assert np.isfinite(ranked.scores).all()


@settings(max_examples=15)
@given(SEEDS, LEVELS, KS, st.booleans())
def test_swept_metrics_and_their_errors_equal_the_textbook(cases, textbook, seed, levels, k, like_for_like):
    pools, targets, impacts, heldout = cases.random(seed, 14, levels)
    rule, grid = LambdaRule(like_for_like=like_for_like), PAPER_LAMBDAS[::3]
    base = None
    for point in frontier.points(rule.sweep(heldout, impacts, grid, k), grid).to_dict("records"):
        shown = [[item for item, _ in textbook.list(rule, point["setting"], pool, impacts, k)] for pool in pools]
        metrics = pd.DataFrame([textbook.metrics(*each, impacts.kg, k) for each in zip(shown, targets, strict=True)])
        assert [point["ndcg"], point["hit"], point["kg_co2e"]] == pytest.approx(metrics.mean().tolist())
        per_user = metrics.groupby(heldout.users).sum()
        base = per_user if base is None else base
        for column, name in enumerate(["ndcg_change", "hit_change", "kg_change"]):
            if base[column].sum():
                ratio = per_user[column].sum() / base[column].sum()
                error = (per_user[column] - ratio * base[column]).sem() / base[column].mean()
                assert [point[name], point[f"{name}_se"]] == pytest.approx([ratio - 1, error], abs=1e-7)


@settings(max_examples=50)
@given(WITH_PURCHASE, SEEDS, st.sampled_from([2, 3, 5, 10, 10**9]), KS, st.sampled_from([1, 1, 1e-305, 8e307]))
def test_a_sweep_jumps_over_no_change_even_where_rounding_decides(cases, rule, seed, levels, k, unit):
    _, _, impacts, heldout = cases.random(seed, 6, levels)
    candidates = Candidates(heldout.candidates.ranked, heldout.candidates.scores * unit)
    heldout = Heldout(heldout.users, candidates, heldout.targets)
    # Tied cases cross at simple fractions, so those are tried with the floats next to them.
    exact = np.concatenate([np.arange(1, 12) / 12, np.arange(1, 5) * 3 / 3.7 / 4])
    grid = np.unique([0, 1e-306, 1e-17, 1 - 1e-16, 1, *(exact + np.spacing(exact) * np.arange(-2, 3)[:, None]).flat])
    swept = rule.sweep(heldout, impacts, grid, k).sums
    one_by_one = np.concatenate([rule.sweep(heldout, impacts, [setting], k).sums for setting in grid], axis=-1)
    for moment in (frontier.SUM, frontier.SQUARE, frontier.WITH_QUERIES):
        np.testing.assert_allclose(swept[:, :, moment], one_by_one[:, :, moment], rtol=1e-11, atol=1e-11)


@given(RULES, SEEDS, LEVELS)
def test_a_sweep_measures_the_lists_that_are_served(cases, rule, seed, levels):
    _, _, impacts, heldout = cases.random(seed, 10, levels)
    grid = np.linspace(0, 1, 1001)
    sums = rule.sweep(heldout, impacts, grid, 5).sums.sum(axis=0)[:, frontier.SUM]
    for step in (0, 7, 250, 500, 999, 1000):
        ranked = rule.rerank(heldout.candidates, impacts, grid[step], 5).ranked
        padded = np.full((10, 5), -1)
        padded[ranked.rows, ranked.positions] = ranked.items
        ndcg, hit = ndcg_and_hit(padded, heldout.targets, 5)
        kg = (impacts.kg[ranked.items] / ranked.lengths[ranked.rows]).sum()
        assert sums[:, step] == pytest.approx([ndcg.sum(), hit.sum(), kg])


@pytest.mark.parametrize("shards", [2, 3, 7, 40])
@pytest.mark.parametrize("rule", [LINEAR, UtilityRule(calibration=Calibration(softmax=1, confidence=1))])
def test_any_number_of_shards_gives_the_same_bits(cases, rule, shards):
    _, _, impacts, heldout = cases.random(0, 600, 10**6, user_range=20 * BLOCK_USERS)

    def swept(count):
        shard_of = heldout.users // BLOCK_USERS * count // 20
        parts = [heldout.take(np.flatnonzero(shard_of == shard)) for shard in range(count)]
        moments = frontier.Moments.join([rule.sweep(part, impacts, PAPER_LAMBDAS, 10) for part in parts])
        return frontier.points(moments, PAPER_LAMBDAS)

    pd.testing.assert_frame_equal(swept(shards), swept(1), check_exact=True)


@given(SEEDS, st.integers(1, 100))
def test_pieces_hold_every_query_once(cases, seed, size):
    candidates = cases.random(seed, 30, 5)[3].candidates
    joined = Candidates.join(list(candidates.pieces(size)))
    assert (entries(joined), list(joined.ranked.offsets)) == (entries(candidates), list(candidates.ranked.offsets))


def test_like_for_like_swaps_within_categories_and_leaves_items_without_one(cases):
    laptop, poster, cable, light_laptop, sticker, light_cable = range(6)
    impacts = cases.impacts([300, 5, 2, 200, 0.1, 1], np.array([0, -1, 1, 0, -1, 1]))
    candidates = cases.candidates([[(item, 6 - item) for item in range(6)]])
    ranked = LambdaRule(like_for_like=True).rerank(candidates, impacts, 1, 3).ranked
    assert ranked.items.tolist() == [light_laptop, poster, light_cable]
    assert LINEAR.rerank(candidates, impacts, 1, 3).ranked.items.tolist() == [sticker, light_cable, cable]
    assert LINEAR.rerank(candidates, impacts, 0, 1).ranked.items.tolist() == [laptop]


def test_the_grace_papers_baselines_by_hand(cases):
    impacts, candidates = cases.impacts([5.0, 1.0, 3.0]), cases.candidates([[(0, 0.9), (1, 0.8), (2, 0.1)]])
    cfars = Cfars().rerank(candidates, impacts, 1 - 0.8, 3)
    assert dict(entries(cfars)) == pytest.approx({1: 0.84, 0: 0.72, 2: 0.18})
    fhfrs = Fhfrs(gamma=0.7).rerank(candidates, impacts, 0.1, 3)
    assert dict(entries(fhfrs)) == pytest.approx({1: 0.56, 0: 0.53, 2: 0.07})
    assert cfars.ranked.items.tolist() == fhfrs.ranked.items.tolist() == [1, 0, 2]


def test_every_measure_is_swept_and_an_unknown_one_spoils_no_other(cases):
    catalog = pd.DataFrame({"health": [1.0, 3.0, 5.0]})
    impacts = Impacts.of(catalog, {"health": Indicator(better="higher")})
    heldout = Heldout(np.array([0]), cases.candidates([[(0, 3), (1, 2), (2, 1)]]), cases.ragged([[0]]))
    points = frontier.points(LINEAR.sweep(heldout, impacts, [0, 1], 2), [0, 1], list(impacts.measures))
    assert points[["ndcg", "health", "burden"]].to_numpy().tolist() == [[1, 2, 0.75], [0, 4, 0.25]]
    assert points["kg_co2e"].isna().all()


@pytest.mark.parametrize("method", METHODS)
def test_a_run_without_footprints_gives_the_baseline(cases, method):
    heldout = Heldout(np.array([0]), cases.candidates([[(2, 3), (1, 2), (0, 1)]]), cases.ragged([[2]]))
    rule, impacts = Reranker.named(method)(), cases.impacts(np.full(3, np.nan))
    assert rule.rerank(heldout.candidates, impacts, 0, 2).ranked.items.tolist() == [2, 1]
    assert frontier.points(rule.sweep(heldout, impacts, [0], 2), [0])["ndcg"].tolist() == [1]


@pytest.mark.parametrize("scaling", SCALINGS)
def test_scalings_keep_the_order_of_costs_with_zeros_among_them(cases, scaling):
    costs = LambdaRule(scaling=scaling).item_costs(cases.impacts([0, 0, 0.001, 2, 2, 1e9]))
    assert np.sign(np.diff(costs)).tolist() == [0, 1, 1, 0, 1]


def test_rows_in_any_order_are_ranked_with_ties_in_the_order_given():
    table = pd.DataFrame({"user_id": list("uvuu"), "item_id": list("abcd"), "score": [1.0, 0.0, 2.0, 1.0]})
    candidates, users, items = index_candidates(table)
    assert (list(users), list(items[candidates.ranked.items])) == (["u", "v"], ["c", "a", "d", "b"])


def test_the_largest_scores_scale_without_overflow(cases):
    candidates = Candidates(cases.ragged([[0, 1, 2]]), np.array([1.7e308, 0, -1.7e308]))
    assert LINEAR.rerank(candidates, cases.impacts(np.ones(3)), 0, 3).scores.tolist() == [1, 0.5, 0]


@pytest.mark.parametrize(("method", "setting"), [("linear", 1.1), ("cfars", 2), ("utility", -1), ("folded", np.nan)])
def test_a_setting_out_of_range_is_refused(method, setting):
    Reranker.named(method)().check_setting(1)
    with pytest.raises(InputError, match="Give"):
        Reranker.named(method)().check_setting(setting)


class SquaredCost(LinearReranker):
    name = "squared"

    def item_costs(self, impacts):
        return impacts.kg**2


def test_a_users_linear_reranker_gets_the_kernel_and_a_placed_grid(cases):
    pools, _, impacts, heldout = cases.random(0, 50, 10**9)
    rule = SquaredCost()
    expected = [sorted(pool, key=lambda entry: 0.1 * impacts.kg[entry[0]] ** 2 - entry[1])[:5] for pool in pools]
    lists = rule.rerank(heldout.candidates, impacts, 0.1, 5)
    assert lists.ranked.items.tolist() == [item for item, _ in itertools.chain(*expected)]
    grid = rule.grid(heldout, impacts, RerankSettings(k=5, lambdas=30))
    assert len(grid) == 30
    assert frontier.points(rule.sweep(heldout, impacts, grid, 5), grid)["kg_change"].iloc[-1] < -0.2


def test_a_users_blend_may_end_at_any_setting(cases):
    class Percent(LambdaRule):
        name = "percent"
        max_setting = 100

    _, _, impacts, heldout = cases.random(0, 50, 10**9)
    grid = Percent().grid(heldout, impacts, RerankSettings(lambdas=30))
    assert (len(grid), grid[0], grid[-1]) == (30, 0, 100)
    at_the_end, lightest = (
        rule.rerank(heldout.candidates, impacts, rule.max_setting, 5) for rule in (Percent(), LINEAR)
    )
    assert at_the_end.ranked.items.tolist() == lightest.ranked.items.tolist()


@pytest.mark.parametrize(
    ("method", "result"),
    [
        ("item_costs", [1, 2]),
        ("item_costs", [1, np.nan, 3]),
        ("gains", [3, 2]),
        ("gains", [3, np.nan, 1]),
        ("gains", [3, 1, 2]),
    ],
)
def test_what_the_kernel_cannot_take_from_a_users_part_is_refused(cases, monkeypatch, method, result):
    monkeypatch.setattr(SquaredCost, method, lambda *_: result)
    with pytest.raises(InputError, match=f"`{method}` of the re-ranker squared"):
        SquaredCost().rerank(cases.candidates([[(0, 3), (1, 2), (2, 1)]]), cases.impacts([1, 2, 3]), 0.5, 2)
