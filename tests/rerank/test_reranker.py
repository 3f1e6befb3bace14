"""Users' own re-rankers: their lists and points beside the kernel's, their faults, and how a run stores them."""

import importlib
import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greentilt.data.indicators import Impacts, Indicator
from greentilt.errors import InputError
from greentilt.evaluation import frontier
from greentilt.registry import register
from greentilt.rerank.methods.fhfrs import Fhfrs
from greentilt.rerank.methods.linear import LambdaRule
from greentilt.rerank.reranker import Reranker, check_grids, load_reranker
from greentilt.rerank.settings import PAPER_LAMBDAS, RerankSettings

SEEDS, LEVELS, KS = st.integers(0, 10**6), st.sampled_from([1, 2, 5, 10**9]), st.sampled_from([1, 3, 10, 50])
SCALINGS = st.sampled_from(["min-max", "log", "rank", "z-score"])


class OwnLambdaRule(Reranker):
    name = "own-lambda"

    def select(self, pool, strength, k):
        relevance = (pool.scores - pool.scores[-1]) / (np.ptp(pool.scores) or 1)
        return np.argsort(strength * pool.scaled_cost - (1 - strength) * relevance, kind="stable")[:k]


class MMR(Reranker):
    """Maximal marginal relevance with a cost. It overwrites the pool's scores, as a user's code may."""

    name = "mmr"
    diversity: float = 0.5

    def select(self, pool, strength, k):
        chosen = []
        for _ in range(k):
            similarity = np.isin(pool.categories, pool.categories[chosen]) & (pool.categories >= 0)
            penalty = self.diversity * similarity + (1 - self.diversity) * pool.scaled_cost
            values = (1 - strength) * pool.scores - strength * penalty
            values[chosen] = -np.inf
            chosen.append(values.argmax())
        pool.scores[:] = np.nan
        return chosen


def lists_of(candidates):
    return [row.tolist() for row in np.split(candidates.ranked.items, candidates.ranked.offsets[1:-1])]


@given(SEEDS, LEVELS, KS, SCALINGS, st.sampled_from(PAPER_LAMBDAS))
def test_a_users_lambda_rule_gives_the_kernels_lists(cases, seed, levels, k, scaling, lam):
    _, _, impacts, heldout = cases.random(seed, 8, levels)
    own = OwnLambdaRule(scaling=scaling).rerank(heldout.candidates, impacts, lam, k)
    assert lists_of(own) == lists_of(LambdaRule(scaling=scaling).rerank(heldout.candidates, impacts, lam, k))


@settings(max_examples=25)
@given(SEEDS, LEVELS, KS, st.sampled_from([8, 2000]))
def test_a_users_lambda_rule_gives_the_kernels_points(cases, seed, levels, k, user_range):
    _, _, impacts, heldout = cases.random(seed, 14, levels, user_range)
    grid = PAPER_LAMBDAS[::3]
    own, kernel = (rule.sweep(heldout, impacts, grid, k) for rule in (OwnLambdaRule(), LambdaRule()))
    np.testing.assert_allclose(own.sums.sum(axis=0), kernel.sums.sum(axis=0), rtol=1e-11, atol=1e-11)
    pd.testing.assert_frame_equal(frontier.points(own, grid), frontier.points(kernel, grid), rtol=1e-9, atol=1e-7)


def test_mmr_by_hand(cases):
    """The scaled costs are 1, 0.5, 0.75 and 0, and the first two items share a category.

    At strength 0.2 the values are 0.70, 0.67, 0.605 and 0.32. Item 1 falls to 0.57 once item 0 is shown.
    At 0.5 they are 0.25, 0.325, 0.2375 and 0.2. Item 0 falls to 0 once item 1 is shown.
    """
    impacts = cases.impacts([5, 3, 4, 1], np.array([0, 0, 1, 2]))
    candidates = cases.candidates([[(0, 1.0), (1, 0.9), (2, 0.85), (3, 0.4)]])
    lists = {strength: MMR().rerank(candidates, impacts, strength, 3) for strength in (0, 0.2, 0.5)}
    assert [lists_of(each) for each in lists.values()] == [[[0, 1, 2]], [[0, 2, 1]], [[1, 2, 3]]]
    assert lists[0.2].scores.tolist() == [1.0, 0.85, 0.9]


@settings(max_examples=20)
@given(SEEDS, LEVELS, st.sampled_from([1, 3, 10]))
def test_the_points_of_mmr_are_the_textbook_metrics_of_its_lists(cases, textbook, seed, levels, k):
    pools, targets, impacts, heldout = cases.random(seed, 8, levels)
    grid = [0, 0.4, 1]
    for point in frontier.points(MMR().sweep(heldout, impacts, grid, k), grid).itertuples():
        alone = [lists_of(MMR().rerank(cases.candidates([pool]), impacts, point.setting, k))[0] for pool in pools]
        metrics = [textbook.metrics(*query, impacts.kg, k) for query in zip(alone, targets, strict=True)]
        assert [point.ndcg, point.hit, point.kg_co2e] == pytest.approx(np.mean(metrics, axis=0))


def test_a_shard_without_queries_adds_nothing(cases):
    _, _, impacts, heldout = cases.random(0, 9, 5)
    whole, empty = (MMR().sweep(part, impacts, [0, 1], 3) for part in (heldout, heldout.take(np.arange(0))))
    joined = frontier.Moments.join([empty, whole])
    pd.testing.assert_frame_equal(frontier.points(joined, [0, 1]), frontier.points(whole, [0, 1]), check_exact=True)


def test_a_pool_describes_its_own_candidates(cases):
    calls = []

    class Spy(Reranker):
        name = "spy"

        def select(self, pool, strength, k):
            calls.append(({name: column.tolist() for name, column in vars(pool).items()}, strength, k))
            return range(k)

    catalog = pd.DataFrame({"kg_co2e": [1.0, 2, 3], "water": [50.0, 10, 20]})
    impacts = Impacts.of(catalog, {"water": Indicator()}, categories=np.array([4, 5, -1]))
    impacts = replace(impacts, item_ids=np.array(["a", "b", "c"], object))
    candidates = cases.candidates([[], [(2, 7), (1, 6)]])
    assert lists_of(Spy().rerank(candidates, impacts, 0, 1)) == [[], [2]]
    assert not calls
    Spy().rerank(candidates, impacts, 0.3, 10)
    costs = {"kg": [3, 2], "cost": [20, 10], "scaled_cost": [0.25, 0]}
    assert calls == [({"scores": [7, 6], "item_ids": ["c", "b"], **costs, "categories": [-1, 5]}, 0.3, 2)]


@pytest.mark.parametrize(
    "selected",
    [
        None,
        [],
        [0],
        [0, 1, 2],
        [1, 1],
        [0, 3],
        [0, -1],
        [0.0, 1.0],
        [True, False],
        ["a", "b"],
        [[0, 1]],
        [0, [1]],
        {0, 1},
    ],
    ids=repr,
)
def test_a_faulty_selection_is_refused_with_the_parts_name(cases, monkeypatch, selected):
    monkeypatch.setattr(MMR, "select", lambda *_: selected)
    with pytest.raises(InputError, match=r"re-ranker mmr selected .* 2 distinct positions from 0 to 2"):
        MMR().rerank(cases.candidates([[(0, 3), (1, 2), (2, 1)]]), cases.impacts([1, 2, 3]), 0.5, 2)


def test_a_part_without_select_cannot_be_registered():
    class Empty(Reranker):
        name = "empty"

    with pytest.raises(InputError, match="must define select"):
        register(Empty)


@pytest.mark.usefixtures("forget_users_parts")
def test_a_users_grid_is_short_unless_it_is_given(cases):
    _, _, impacts, heldout = cases.random(0, 3, 5)
    register(MMR)
    assert MMR().grid(heldout, impacts, RerankSettings()) == [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]
    assert MMR().grid(heldout, impacts, RerankSettings(grids={"mmr": [0.5, 0.25]})) == [0, 0.25, 0.5]
    assert MMR().grid(heldout, cases.impacts(np.full(40, np.nan)), RerankSettings()) == [0]
    with pytest.raises(InputError, match=r"rerank\.grids\.mmr is 1\.5\. Give mmr a number from 0 .* to 1"):
        MMR().grid(heldout, impacts, RerankSettings(grids={"mmr": [1.5]}))


@pytest.mark.parametrize(
    ("grids", "message"),
    [({"cfar": [0.1]}, "Did you mean 'cfars'"), ({"cfars": [2]}, "to 1"), ({"fhfrs": [-1]}, "or a larger number")],
)
def test_faulty_grids_are_refused(grids, message):
    with pytest.raises(InputError, match=message):
        check_grids(RerankSettings(grids=grids))


def test_only_shared_settings_reach_a_part_and_its_options_win():
    class Own(MMR):
        threshold: float = 7

    given = RerankSettings(scaling="log", gamma=0.9, threshold=0.2)
    assert Own.configured(given, {"diversity": 0.1}) == Own(scaling="log", diversity=0.1, threshold=7)
    assert Fhfrs.configured(given, {"gamma": 0.5}) == Fhfrs(scaling="log", gamma=0.5, threshold=0.2)


def test_like_for_like_needs_a_part_that_keeps_categories():
    alike = RerankSettings(like_for_like=True)
    assert LambdaRule.configured(alike, {}).swaps_within_categories
    for part in (MMR, Reranker.named("folded")):
        with pytest.raises(InputError, match=f"{part.name} does not support"):
            part.configured(alike, {})


def test_a_field_cannot_take_the_key_of_the_stored_name():
    class Own(MMR):
        method: str = "cosine"

    with pytest.raises(InputError, match="Rename the field `method`"):
        Own.configured(RerankSettings(), {})


def test_the_words_have_defaults():
    class Steeper(LambdaRule):
        name = "steeper"

    assert (MMR.words().label, MMR.words().setting_phrase.format(0.2)) == ("mmr", "a strength of 0.2")
    assert (Steeper.words().label, Steeper.words().setting_phrase) == ("steeper", "lambda = {}")
    assert (Fhfrs.words().label, Fhfrs.words().setting_phrase) == ("FHFRS", "a penalty of {}")


def test_the_rules_of_a_released_summary_load():
    summary = json.loads((Path(__file__).parents[1] / "stored" / "format-2" / "summary.json").read_text())
    rules = [policy["rule"] for policies in summary["policies"].values() for policy in policies.values()]
    rules = [rule for rule in rules if rule]
    assert {rule["method"] for rule in rules} == set(Reranker.built_in_names()) - {"purchase"}
    for rule in rules:
        assert load_reranker(rule).stored().items() <= rule.items()


@pytest.mark.usefixtures("forget_users_parts")
def test_a_later_process_finds_a_users_part_by_its_stored_path(tmp_path, monkeypatch):
    (tmp_path / "shop_parts.py").write_text(
        "from greentilt.rerank.reranker import Reranker\n"
        "class First(Reranker):\n"
        "    name = 'first'\n"
        "    depth: int = 1\n"
        "    def select(self, pool, strength, k): return range(k)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    stored = importlib.import_module("shop_parts").First(depth=3).stored()
    del sys.modules["shop_parts"]
    code = (
        "import sys; from greentilt.rerank.reranker import *\n"
        "[Reranker.named(name) for name in Reranker.names()]\n"
        f"print(load_reranker({stored}).depth, {{'torch', 'ray', 'numba'}} & set(sys.modules))"
    )
    printed = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert printed.stdout == "3 set()\n", printed.stderr


@pytest.mark.usefixtures("forget_users_parts")
def test_a_part_that_cannot_be_imported_must_be_registered_first():
    class Scripted(MMR):
        __module__ = "__main__"
        name = "scripted"

    stored = Scripted(diversity=0.2).stored()
    assert "class" not in stored
    for path in ({}, {"class": "no_such_module.Scripted"}):
        with pytest.raises(InputError, match=r"re-ranks with scripted\. Register that re-ranker first"):
            load_reranker(stored | path)
    register(Scripted)
    assert load_reranker(stored | {"class": "no_such_module.Scripted"}) == Scripted(diversity=0.2)
    with pytest.raises(InputError, match="do not fit the re-ranker scripted"):
        load_reranker(stored | {"diversity": "much"})
