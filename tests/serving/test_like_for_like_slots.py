"""Slots that are open only to their item's substitutes, on seeded random pools."""

import numpy as np
import pandas as pd
import pytest

from greentilt.data.candidates import Candidates
from greentilt.data.indicators import Impacts
from greentilt.data.log import Ragged, offsets_of
from greentilt.rerank.methods.linear import LambdaRule
from greentilt.rerank.reranker import Reranker
from greentilt.serving.substitutes.slots import with_substitutes

ITEMS, K = 30, 4


class GreenestOfEach(Reranker):
    name = "greenest-of-each"
    keeps_categories = True

    def select(self, pool, strength, k):
        return [np.where(pool.categories == pool.categories[slot], pool.cost, np.inf).argmin() for slot in range(k)]


def ragged(rows):
    return Ragged(offsets_of(np.array([len(row) for row in rows])), np.concatenate(rows).astype(np.int32))


def rows_of(lists):
    return [row.tolist() for row in np.split(lists.items, lists.offsets[1:-1])]


def top_slots(candidates):
    positions = np.arange(K)
    return np.where(
        positions < candidates.ranked.lengths[:, None], candidates.ranked.offsets[:-1, None] + positions, -1
    )


@pytest.mark.parametrize("seed", range(5))
def test_each_slot_gets_its_item_or_a_substitute_of_it(seed):
    random = np.random.default_rng(seed)
    impacts = Impacts.of(pd.DataFrame({"kg_co2e": random.lognormal(size=ITEMS)}))
    substitutes = [random.permutation(np.delete(np.arange(ITEMS), n))[: random.integers(5)] for n in range(ITEMS)]
    drawn = [random.permutation(ITEMS) for _ in range(60)]
    pools, seen = [each[: random.integers(9)] for each in drawn], [each[-8:] for each in drawn]
    ranked = ragged(pools)
    candidates = Candidates(ranked, -ranked.positions.astype(float), (ranked.positions == 0) & (ranked.rows % 3 == 0))

    def opened(queries):
        some = candidates.take(queries)
        return with_substitutes(some, top_slots(some), ragged(substitutes), impacts.cost, ragged(seen).take(queries))

    whole, rule = opened(np.arange(60)), LambdaRule(like_for_like=True)
    assert rows_of(rule.rerank(whole, impacts, 0, K).ranked) == rows_of(candidates.head(K).ranked)
    lists = rows_of(rule.rerank(whole, impacts, 1, K).ranked)
    assert rows_of(GreenestOfEach(like_for_like=True).rerank(whole, impacts, 1, K).ranked) == lists
    for query, (pool, after) in enumerate(zip(pools, lists, strict=True)):
        before = pool[:K].tolist()
        assert rows_of(rule.rerank(opened(np.array([query])), impacts, 1, K).ranked) == [after]
        assert len(set(after)) == len(after) == len(before)
        for slot, (old, new) in enumerate(zip(before, after, strict=True)):
            is_open = len(before) == K and (slot or query % 3)
            offers = set(substitutes[old]) - set(before) - set(seen[query]) if is_open else set()
            assert new == old or (new in offers and impacts.cost[new] < impacts.cost[old])
            uncontested = offers.difference(*(substitutes[other] for other in before if other != old))
            assert all(impacts.cost[new] <= impacts.cost[offer] for offer in uncontested)
    assert any(not set(after) <= set(pool) for pool, after in zip(pools, lists, strict=True))


def test_a_shared_substitute_goes_where_it_is_greener_and_comes_last():
    candidates = Candidates(ragged([[0, 1, 2]]), np.array([9.0, 8.0, 3.0]))
    substitutes, cost = ragged([[3], [2, 3], [], []]), np.array([1.0, 5.0, 4.0, 2.0])
    opened = with_substitutes(candidates, np.array([[0, 1]]), substitutes, cost, None)
    assert opened.ranked.items.tolist() == [0, 1, 2, 3]
    assert (opened.scores.tolist(), opened.groups.tolist()) == ([9, 8, 3, 3], [0, 1, 1, 1])
