"""The kernel against a re-ranker and metrics written straight from their definitions."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greentilt_core import frontier
from greentilt_core.log import Ragged
from rerank import linear
from rerank.candidates import Candidates, Heldout, index_candidates
from rerank.settings import PAPER_LAMBDAS, RerankSettings

ITEMS = 40


def textbook_list(pool, kg, lam, k):
    scores = [score for _, score in pool]

    def scaled(value, among):
        return (value - min(among)) / (max(among) - min(among)) if max(among) > min(among) else 0.0

    ranked = [(item, (1 - lam) * scaled(score, scores) - lam * scaled(kg[item], kg)) for item, score in pool]
    return sorted(ranked, key=lambda entry: -entry[1])[:k]


def textbook_metrics(items, targets, kg, k):
    dcg = sum(1 / math.log2(rank + 2) for rank, item in enumerate(items) if item in targets)
    ideal = sum(1 / math.log2(rank + 2) for rank in range(min(k, len(targets))))
    return dcg / ideal, float(dcg > 0), np.mean([kg[item] for item in items]) if items else 0


def ragged(rows):
    return Ragged(np.cumsum([0, *map(len, rows)]), np.array([*itertools.chain(*rows)], np.int32))


def random_case(seed, queries, levels, user_range=8):
    """Few `levels` give many ties. Pools may be short or empty, and a user may have several queries."""
    random = np.random.default_rng(seed)
    kg = 1 + random.integers(0, levels, ITEMS) * 0.37
    pools = []
    for size in random.integers(0, ITEMS, queries):
        scores = np.sort(random.integers(0, levels, size) / 3 - 5)[::-1]
        pools.append(list(zip(random.permutation(ITEMS)[:size].tolist(), scores.tolist(), strict=True)))
    targets = [random.permutation(ITEMS)[: random.integers(1, 15)].tolist() for _ in pools]
    scores = np.array([score for pool in pools for _, score in pool], np.float64)
    candidates = Candidates(ragged([[item for item, _ in pool] for pool in pools]), scores)
    heldout = Heldout(np.sort(random.integers(0, user_range, queries)), candidates, ragged(targets))
    return pools, targets, kg, linear.scale_carbon(kg, kg.min(), kg.max()), heldout


CASES = st.integers(0, 10**6), st.sampled_from([1, 2, 5, 10**6]), st.sampled_from([1, 3, 10, 50])


@settings(max_examples=150)
@given(*CASES, st.sampled_from(PAPER_LAMBDAS))
def test_lists_equal_the_textbook(seed, levels, k, lam):
    pools, _, kg, carbon, heldout = random_case(seed, 12, levels)
    lists = linear.rerank(heldout.candidates, carbon, lam, k)
    expected = [textbook_list(pool, kg, lam, k) for pool in pools]
    assert lists.ranked.lengths.tolist() == [len(each) for each in expected]
    assert list(zip(lists.ranked.items, lists.scores, strict=True)) == [*itertools.chain(*expected)]


@settings(max_examples=40)
@given(*CASES)
def test_swept_metrics_and_their_errors_equal_the_textbook(seed, levels, k):
    pools, targets, kg, carbon, heldout = random_case(seed, 14, levels)
    points = frontier.points(linear.sweep(heldout, carbon, kg, PAPER_LAMBDAS, k), PAPER_LAMBDAS)
    base = None
    for point, lam in zip(points.to_dict("records"), PAPER_LAMBDAS, strict=True):
        lists = [[item for item, _ in textbook_list(pool, kg, lam, k)] for pool in pools]
        metrics = pd.DataFrame([textbook_metrics(*query, kg, k) for query in zip(lists, targets, strict=True)])
        assert [point["ndcg"], point["hit"], point["kg_co2e"]] == pytest.approx(metrics.mean().tolist())
        per_user = metrics.groupby(heldout.users).sum()
        base = per_user if base is None else base
        for column, name in enumerate(["ndcg_change", "hit_change", "kg_change"]):
            if base[column].sum():
                ratio = per_user[column].sum() / base[column].sum()
                error = (per_user[column] - ratio * base[column]).sem() / base[column].mean()
                assert [point[name], point[f"{name}_se"]] == pytest.approx([ratio - 1, error], abs=1e-7)


@pytest.mark.parametrize("shards", [2, 3, 7, 40])
def test_any_number_of_shards_gives_the_same_bits(shards):
    _, _, kg, carbon, heldout = random_case(0, 600, 10**6, user_range=20 * linear.BLOCK_USERS)

    def swept(count):
        shard_of = heldout.users // linear.BLOCK_USERS * count // 20
        moments = []
        for shard in range(count):
            rows = np.flatnonzero(shard_of == shard)
            part = Heldout(heldout.users[rows], heldout.candidates.take(rows), heldout.targets.take(rows))
            moments.append(linear.sweep(part, carbon, kg, PAPER_LAMBDAS, 10))
        return frontier.points(frontier.Moments.join(moments), PAPER_LAMBDAS)

    pd.testing.assert_frame_equal(swept(shards), swept(1), check_exact=True)


def test_rows_in_any_order_are_ranked_with_ties_in_the_order_given():
    table = pd.DataFrame({"user_id": list("uvuu"), "item_id": list("abcd"), "score": [1.0, 0.0, 2.0, 1.0]})
    candidates, users, items = index_candidates(table)
    assert (list(users), list(items[candidates.ranked.items])) == (["u", "v"], ["c", "a", "d", "b"])


def test_the_largest_scores_scale_without_overflow():
    candidates = Candidates(ragged([[0, 1, 2]]), np.array([1.7e308, 0, -1.7e308]))
    assert linear.rerank(candidates, np.zeros(3), 0, 3).scores.tolist() == [1, 0.5, 0]


def test_every_grid_starts_with_the_untouched_ranking():
    assert RerankSettings(lambdas=[0.5, 0.1]).grid() == [0, 0.1, 0.5]
    assert len(RerankSettings(lambdas="paper").grid()) == 25
    grid = RerankSettings().grid()
    assert (grid[0], grid[-1]) == (0, 1)
    assert sum(0.99 < lam < 1 for lam in grid) > 50
