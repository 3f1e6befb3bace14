"""A pinned item keeps its slot, and the other slots are as without it."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greentilt.data.candidates import Candidates
from greentilt.evaluation.frontier import SUM
from greentilt.rerank.reranker import Reranker

K = 4


class Lightest(Reranker):
    name = "lightest"

    def select(self, pool, strength, k):
        return np.argsort(pool.kg, kind="stable")[:k]


def with_pins(candidates, seed):
    pins = np.random.default_rng(seed).choice([0, 1, 2, K + 1], len(candidates))
    return replace(candidates, pinned=candidates.ranked.positions < pins[candidates.ranked.rows])


@settings(max_examples=30)
@given(
    st.integers(0, 10**6),
    st.sampled_from(["linear", "utility", "cfars", "fhfrs", "lightest"]),
    st.booleans(),
    st.sampled_from([0, 0.01, 0.4, 1]),
)
def test_the_other_slots_are_as_without_the_pins(cases, seed, name, like_for_like, setting):
    rule = Lightest() if name == "lightest" else Reranker.named(name)(like_for_like=like_for_like)
    pools, _, impacts, heldout = cases.random(seed, 6, 50)
    candidates = with_pins(heldout.candidates, seed)
    lists = rule.rerank(candidates, impacts, setting, K)
    assert np.isfinite(lists.scores).all()
    for query, (pool, pins) in enumerate(zip(pools, np.minimum(candidates.pins, K), strict=True)):
        rest = rule.rerank(cases.candidates([pool[pins:]]), impacts, setting, K - pins).ranked.items if pins < K else []
        assert lists.ranked.take(np.array([query])).items.tolist() == [*(item for item, _ in pool[:pins]), *rest]


@pytest.mark.parametrize("like_for_like", [False, True])
@pytest.mark.parametrize("name", ["linear", "utility"])
def test_a_sweep_measures_the_lists_with_their_pins(cases, name, like_for_like):
    rule, grid = Reranker.named(name)(like_for_like=like_for_like), [0, 0.002, 0.01, 0.3, 0.7, 1]
    _, _, impacts, heldout = cases.random(1, 60, 50)
    heldout = replace(heldout, candidates=with_pins(heldout.candidates, 1))
    fast, plain = rule.sweep(heldout, impacts, grid, K), Reranker.sweep(rule, heldout, impacts, grid, K)
    assert fast.sums.sum(axis=0)[:, SUM] == pytest.approx(plain.sums.sum(axis=0)[:, SUM])


def test_pins_are_stored_and_take_no_room_in_the_pool(cases):
    plain = cases.candidates([[(1, 3), (2, 3), (3, 1)]])
    joined = Candidates.join([plain, replace(plain, pinned=np.array([True, False, False]))])
    pooled = Candidates.from_arrays(joined.arrays()).pooled(1)
    assert (pooled.ranked.items.tolist(), pooled.pins.tolist()) == ([1, 1, 2], [0, 1])
    assert "pinned" not in plain.arrays()
