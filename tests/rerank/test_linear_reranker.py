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
from greentilt.rerank import lists
from greentilt.rerank.costs import item_costs
from greentilt.rerank.lists import BLOCK_USERS, rerank, sweep
from greentilt.rerank.rule import Calibration, Rule, check_setting
from greentilt.rerank.settings import PAPER_LAMBDAS
from tests.rerank.textbook import ITEMS, candidates_of, impacts_of, ragged, random_case, textbook_list, textbook_metrics

LINEAR = Rule(method="linear")
METHODS = "linear", "utility", "folded", "cfars", "fhfrs"
SCALINGS = "min-max", "log", "rank", "z-score"
RULES = st.builds(
    Rule,
    method=st.sampled_from(METHODS),
    scaling=st.sampled_from(SCALINGS),
    like_for_like=st.booleans(),
    gamma=st.sampled_from([1.0, 0.7]),
    calibration=st.just(Calibration(intercept=1, confidence=1, softmax=0.5, standard_score=0.2, rank=0.1)),
)
SEEDS, LEVELS, KS = st.integers(0, 10**6), st.sampled_from([1, 2, 5, 10**9]), st.sampled_from([1, 3, 10, 50])


def entries(ranked):
    return list(zip(ranked.ranked.items.tolist(), ranked.scores.tolist(), strict=True))


@settings(max_examples=100)
@given(SEEDS, LEVELS, KS, st.sampled_from(PAPER_LAMBDAS), st.booleans())
def test_the_lambda_rule_equals_the_textbook_to_the_bit(seed, levels, k, lam, like_for_like):
    pools, _, impacts, heldout = random_case(seed, 8, levels)
    rule = Rule(method="linear", like_for_like=like_for_like)
    ranked = rerank(rule, lam, heldout.candidates, impacts, k)
    expected = [textbook_list(rule, lam, pool, impacts, k) for pool in pools]
    assert ranked.ranked.lengths.tolist() == [len(each) for each in expected]
    assert entries(ranked) == [*itertools.chain(*expected)]


@settings(max_examples=80)
@given(RULES, SEEDS, KS, st.sampled_from([0.01, 0.13, 0.5, 0.97]))
def test_every_rule_equals_the_textbook(rule, seed, k, setting):
    pools, _, impacts, heldout = random_case(seed, 5, 10**9)
    ranked = rerank(rule, setting, heldout.candidates, impacts, k)
    expected = [entry for pool in pools for entry in textbook_list(rule, setting, pool, impacts, k)]
    assert ranked.ranked.items.tolist() == [item for item, _ in expected]
    assert ranked.scores == pytest.approx([value for _, value in expected])


@given(RULES, SEEDS, LEVELS, KS)
def test_compiled_and_interpreted_lists_are_the_same_bits(rule, seed, levels, k):
    _, _, impacts, heldout = random_case(seed, 8, levels)
    interpreted = rerank(rule, 0.3, heldout.candidates, impacts, k)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lists, "INTERPRETED", -1)
        assert entries(rerank(rule, 0.3, heldout.candidates, impacts, k)) == entries(interpreted)


@given(RULES, SEEDS, LEVELS, KS)
def test_a_list_does_not_depend_on_its_batch(rule, seed, levels, k):
    pools, _, impacts, heldout = random_case(seed, 8, levels)
    alone = [rerank(rule, 0.1, candidates_of([pool]), impacts, k) for pool in pools]
    assert entries(Candidates.join(alone)) == entries(rerank(rule, 0.1, heldout.candidates, impacts, k))


@settings(max_examples=150)
@given(RULES, st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=ITEMS), KS)
def test_setting_zero_is_the_untouched_ranking_of_any_scores(rule, scores, k):
    impacts = impacts_of(np.linspace(9, 1, ITEMS), np.arange(ITEMS) % 4 - 1)
    ranked = rerank(rule, 0, candidates_of([list(enumerate(sorted(scores, reverse=True)))]), impacts, k)
    assert ranked.ranked.items.tolist() == list(range(min(k, len(scores))))
    assert np.isfinite(ranked.scores).all()


@settings(max_examples=15)
@given(SEEDS, LEVELS, KS, st.booleans())
def test_swept_metrics_and_their_errors_equal_the_textbook(seed, levels, k, like_for_like):
    pools, targets, impacts, heldout = random_case(seed, 14, levels)
    rule, grid = Rule(method="linear", like_for_like=like_for_like), PAPER_LAMBDAS[::3]
    base = None
    for point in frontier.points(sweep(rule, grid, heldout, impacts, k), grid).to_dict("records"):
        shown = [[item for item, _ in textbook_list(rule, point["setting"], pool, impacts, k)] for pool in pools]
        metrics = pd.DataFrame([textbook_metrics(*each, impacts.kg, k) for each in zip(shown, targets, strict=True)])
        assert [point["ndcg"], point["hit"], point["kg_co2e"]] == pytest.approx(metrics.mean().tolist())
        per_user = metrics.groupby(heldout.users).sum()
        base = per_user if base is None else base
        for column, name in enumerate(["ndcg_change", "hit_change", "kg_change"]):
            if base[column].sum():
                ratio = per_user[column].sum() / base[column].sum()
                error = (per_user[column] - ratio * base[column]).sem() / base[column].mean()
                assert [point[name], point[f"{name}_se"]] == pytest.approx([ratio - 1, error], abs=1e-7)


@settings(max_examples=50)
@given(RULES, SEEDS, st.sampled_from([2, 3, 5, 10, 10**9]), KS, st.sampled_from([1, 1, 1e-305, 8e307]))
def test_a_sweep_jumps_over_no_change_even_where_rounding_decides(rule, seed, levels, k, unit):
    _, _, impacts, heldout = random_case(seed, 6, levels)
    candidates = Candidates(heldout.candidates.ranked, heldout.candidates.scores * unit)
    heldout = Heldout(heldout.users, candidates, heldout.targets)
    # Tied cases cross at simple fractions, so those are tried with the floats next to them.
    exact = np.concatenate([np.arange(1, 12) / 12, np.arange(1, 5) * 3 / 3.7 / 4])
    grid = np.unique([0, 1e-306, 1e-17, 1 - 1e-16, 1, *(exact + np.spacing(exact) * np.arange(-2, 3)[:, None]).flat])
    swept = sweep(rule, grid, heldout, impacts, k).sums
    one_by_one = np.concatenate([sweep(rule, [setting], heldout, impacts, k).sums for setting in grid], axis=-1)
    for moment in (frontier.SUM, frontier.SQUARE, frontier.WITH_QUERIES):
        np.testing.assert_allclose(swept[:, :, moment], one_by_one[:, :, moment], rtol=1e-11, atol=1e-11)


@given(RULES, SEEDS, LEVELS)
def test_a_sweep_measures_the_lists_that_are_served(rule, seed, levels):
    _, _, impacts, heldout = random_case(seed, 10, levels)
    grid = np.linspace(0, 1, 1001)
    sums = sweep(rule, grid, heldout, impacts, 5).sums.sum(axis=0)[:, frontier.SUM]
    for step in (0, 7, 250, 500, 999, 1000):
        ranked = rerank(rule, grid[step], heldout.candidates, impacts, 5).ranked
        padded = np.full((10, 5), -1)
        padded[ranked.rows, ranked.positions] = ranked.items
        ndcg, hit = ndcg_and_hit(padded, heldout.targets, 5)
        kg = (impacts.kg[ranked.items] / ranked.lengths[ranked.rows]).sum()
        assert sums[:, step] == pytest.approx([ndcg.sum(), hit.sum(), kg])


@pytest.mark.parametrize("shards", [2, 3, 7, 40])
@pytest.mark.parametrize("rule", [LINEAR, Rule(method="utility", calibration=Calibration(softmax=1, confidence=1))])
def test_any_number_of_shards_gives_the_same_bits(rule, shards):
    _, _, impacts, heldout = random_case(0, 600, 10**6, user_range=20 * BLOCK_USERS)

    def swept(count):
        shard_of = heldout.users // BLOCK_USERS * count // 20
        parts = [heldout.take(np.flatnonzero(shard_of == shard)) for shard in range(count)]
        moments = frontier.Moments.join([sweep(rule, PAPER_LAMBDAS, part, impacts, 10) for part in parts])
        return frontier.points(moments, PAPER_LAMBDAS)

    pd.testing.assert_frame_equal(swept(shards), swept(1), check_exact=True)


@given(SEEDS, st.integers(1, 100))
def test_pieces_hold_every_query_once(seed, size):
    candidates = random_case(seed, 30, 5)[3].candidates
    joined = Candidates.join(list(candidates.pieces(size)))
    assert (entries(joined), list(joined.ranked.offsets)) == (entries(candidates), list(candidates.ranked.offsets))


def test_like_for_like_swaps_within_categories_and_leaves_items_without_one():
    laptop, poster, cable, light_laptop, sticker, light_cable = range(6)
    impacts = impacts_of([300, 5, 2, 200, 0.1, 1], np.array([0, -1, 1, 0, -1, 1]))
    candidates = candidates_of([[(item, 6 - item) for item in range(6)]])
    ranked = rerank(Rule(method="linear", like_for_like=True), 1, candidates, impacts, 3).ranked
    assert ranked.items.tolist() == [light_laptop, poster, light_cable]
    assert rerank(LINEAR, 1, candidates, impacts, 3).ranked.items.tolist() == [sticker, light_cable, cable]
    assert rerank(LINEAR, 0, candidates, impacts, 1).ranked.items.tolist() == [laptop]


def test_the_grace_papers_baselines_by_hand():
    impacts, candidates = impacts_of([5.0, 1.0, 3.0]), candidates_of([[(0, 0.9), (1, 0.8), (2, 0.1)]])
    cfars = rerank(Rule(method="cfars"), 1 - 0.8, candidates, impacts, 3)
    assert dict(entries(cfars)) == pytest.approx({1: 0.84, 0: 0.72, 2: 0.18})
    fhfrs = rerank(Rule(method="fhfrs", gamma=0.7), 0.1, candidates, impacts, 3)
    assert dict(entries(fhfrs)) == pytest.approx({1: 0.56, 0: 0.53, 2: 0.07})
    assert cfars.ranked.items.tolist() == fhfrs.ranked.items.tolist() == [1, 0, 2]


def test_every_measure_is_swept_and_an_unknown_one_spoils_no_other():
    catalog = pd.DataFrame({"health": [1.0, 3.0, 5.0]})
    impacts = Impacts.of(catalog, {"health": Indicator(better="higher")})
    heldout = Heldout(np.array([0]), candidates_of([[(0, 3), (1, 2), (2, 1)]]), ragged([[0]]))
    points = frontier.points(sweep(LINEAR, [0, 1], heldout, impacts, 2), [0, 1], list(impacts.measures))
    assert points[["ndcg", "health", "burden"]].to_numpy().tolist() == [[1, 2, 0.75], [0, 4, 0.25]]
    assert points["kg_co2e"].isna().all()


@pytest.mark.parametrize("method", METHODS)
def test_a_run_without_footprints_is_measured_untouched(method):
    heldout = Heldout(np.array([0]), candidates_of([[(2, 3), (1, 2), (0, 1)]]), ragged([[2]]))
    rule, impacts = Rule(method=method), impacts_of(np.full(3, np.nan))
    assert rerank(rule, 0, heldout.candidates, impacts, 2).ranked.items.tolist() == [2, 1]
    assert frontier.points(sweep(rule, [0], heldout, impacts, 2), [0])["ndcg"].tolist() == [1]


@pytest.mark.parametrize("scaling", SCALINGS)
def test_scalings_keep_the_order_of_costs_with_zeros_among_them(scaling):
    costs = item_costs(Rule(method="linear", scaling=scaling), impacts_of([0, 0, 0.001, 2, 2, 1e9]))
    assert np.sign(np.diff(costs)).tolist() == [0, 1, 1, 0, 1]


def test_rows_in_any_order_are_ranked_with_ties_in_the_order_given():
    table = pd.DataFrame({"user_id": list("uvuu"), "item_id": list("abcd"), "score": [1.0, 0.0, 2.0, 1.0]})
    candidates, users, items = index_candidates(table)
    assert (list(users), list(items[candidates.ranked.items])) == (["u", "v"], ["c", "a", "d", "b"])


def test_the_largest_scores_scale_without_overflow():
    candidates = Candidates(ragged([[0, 1, 2]]), np.array([1.7e308, 0, -1.7e308]))
    assert rerank(LINEAR, 0, candidates, impacts_of(np.ones(3)), 3).scores.tolist() == [1, 0.5, 0]


@pytest.mark.parametrize(("method", "setting"), [("linear", 1.1), ("cfars", 2), ("utility", -1), ("folded", np.nan)])
def test_a_setting_out_of_range_is_refused(method, setting):
    check_setting(Rule(method=method), 1)
    with pytest.raises(InputError, match="Give"):
        check_setting(Rule(method=method), setting)
