import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from greentilt.rerank.folded import contenders
from tests.fixtures.planted import make_model, random_log, scramble

LOG = random_log()
QUERIES = LOG.heldout("test", per_event=True)


@pytest.fixture(scope="module")
def model():
    """With whole-number weights, so that scores are exact and often tie."""
    bpr = scramble(make_model("bpr", LOG, size=3), 1.5)
    for parameter in bpr.parameters():
        parameter.data.round_()
    bpr.tile = 16, 20
    return bpr


@settings(max_examples=25)
@given(seed=st.integers(0, 999), k=st.integers(1, 50), price=st.sampled_from([0, 0.25, 1, 64]), mask_seen=st.booleans())
def test_the_contenders_hold_the_top_k_of_the_whole_catalog_at_any_price(model, seed, k, price, mask_seen):
    random = np.random.default_rng(seed)
    cost, allowed = random.integers(0, 6, LOG.n_items).astype(float), random.random(LOG.n_items) < 0.8
    found = contenders(model, LOG, QUERIES, cost, k, mask_seen, allowed)
    with torch.no_grad():
        scores = model.scores(LOG, QUERIES).numpy()
    for query, user in enumerate(QUERIES.users):
        seen = set(LOG.items[LOG.offsets[user] : QUERIES.history_end[query]]) if mask_seen else set()
        row, own = scores[query], found.take(np.array([query]))
        by_score = sorted(set(np.flatnonzero(allowed)) - seen, key=lambda item: (-row[item], item))
        assert own.scores.tolist() == row[own.ranked.items].tolist()
        tops = [
            sorted(items, key=lambda item: price * cost[item] - row[item])[:k] for items in (own.ranked.items, by_score)
        ]
        assert tops[0] == tops[1]


def test_few_items_contend(model):
    found = contenders(model, LOG, QUERIES, np.arange(LOG.n_items, dtype=float), 2, True, None)
    assert found.ranked.lengths.mean() < 2 * (1 + np.log(LOG.n_items))
