import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from greentilt.rerank.folded import contenders


@pytest.fixture(scope="module")
def log(planted):
    return planted.random_log()


@pytest.fixture(scope="module")
def queries(log):
    return log.heldout("test", per_event=True)


@pytest.fixture(scope="module")
def model(planted, log):
    """With whole-number weights, so that scores are exact and often tie."""
    bpr = planted.scramble(planted.make_model("bpr", log, size=3), 1.5)
    for parameter in bpr.parameters():
        parameter.data.round_()
    bpr.tile = 16, 20
    return bpr


@settings(max_examples=25)
@given(seed=st.integers(0, 999), k=st.integers(1, 50), price=st.sampled_from([0, 0.25, 1, 64]), mask_seen=st.booleans())
def test_the_contenders_hold_the_top_k_of_the_whole_catalog_at_any_price(
    model, log, queries, seed, k, price, mask_seen
):
    random = np.random.default_rng(seed)
    cost, allowed = random.integers(0, 6, log.n_items).astype(float), random.random(log.n_items) < 0.8
    found = contenders(model, log, queries, cost, k, mask_seen, allowed)
    with torch.no_grad():
        scores = model.scores(log, queries).numpy()
    for query, user in enumerate(queries.users):
        seen = set(log.items[log.offsets[user] : queries.history_end[query]]) if mask_seen else set()
        row, own = scores[query], found.take(np.array([query]))
        by_score = sorted(set(np.flatnonzero(allowed)) - seen, key=lambda item: (-row[item], item))
        assert own.scores.tolist() == row[own.ranked.items].tolist()
        tops = [
            sorted(items, key=lambda item: price * cost[item] - row[item])[:k] for items in (own.ranked.items, by_score)
        ]
        assert tops[0] == tops[1]


def test_few_items_contend(model, log, queries):
    found = contenders(model, log, queries, np.arange(log.n_items, dtype=float), 2, True, None)
    assert found.ranked.lengths.mean() < 2 * (1 + np.log(log.n_items))
