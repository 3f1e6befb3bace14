import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from greentilt.errors import JobError
from greentilt.models.popularity import popular_pools
from greentilt.models.ranking import top_k
from greentilt.models.selection import empty_keys, merge_tile, pools_from_keys


def sorted_unseen(scores, seen, pool):
    items = sorted((i for i in range(len(scores)) if i not in seen and scores[i] > -np.inf), key=lambda i: -scores[i])
    return (items + [-1] * pool)[:pool]


@given(
    st.integers(1, 1500),
    st.sampled_from([1, 3, 10, 100, 400]),
    st.sampled_from([7, 500, 2000]),
    st.sampled_from(["distinct", "ties", "equal", "ascending", "extreme"]),
    st.integers(0, 99),
)
def test_tiles_merge_to_a_stable_sort(n_items, pool, width, kind, seed):
    rng = np.random.default_rng(seed)
    limits = np.finfo(np.float32)
    scores = {
        "distinct": rng.normal(size=n_items),
        "ties": rng.normal(size=n_items).round(),  # including 0.0 and -0.0
        "equal": np.full(n_items, -2.0),
        "ascending": np.arange(n_items) - 700,
        "extreme": rng.choice([limits.min, limits.max, -np.inf, np.nan, 1e-44, -1e-44], n_items),
    }[kind].astype(np.float32)
    seen = rng.integers(0, n_items, 20).astype(np.int32)
    keys = empty_keys(1, pool)
    for first in range(0, n_items, width):
        merge_tile(keys, scores[None, first : first + width].copy(), first, seen, np.array([[0, 20]]))
    pools, expected = pools_from_keys(keys), sorted_unseen(scores, set(seen), pool)
    assert pools.items[0].tolist() == expected
    assert pools.scores[0].tolist() == [scores[item] if item >= 0 else 0 for item in expected]


@pytest.mark.parametrize("mask_seen", [True, False])
def test_popularity_counts_training_events(planted, mask_seen):
    log = planted.random_log()
    queries, allowed = log.heldout("test", True), np.arange(log.n_items) % 4 > 0
    counts = np.array([(log.train.items == item).sum() for item in range(log.n_items)])
    pools = popular_pools(log, queries, 30, mask_seen, allowed)
    for row, (user, end) in enumerate(zip(queries.users, queries.history_end, strict=True)):
        seen = set(log.items[log.offsets[user] : end]) if mask_seen else set()
        expected = sorted_unseen(np.where(allowed, counts, -np.inf), seen, 30)
        assert pools.items[row].tolist() == expected
        assert pools.scores[row].tolist() == [counts[item] if item >= 0 else 0 for item in expected]


def test_settings_and_popularity_import_no_torch():
    code = (
        "import sys; from greentilt.models.backbone import Backbone; Backbone.named('gru4rec'); "
        "assert 'numpy' not in sys.modules; "
        "[Backbone.named(name)().code_version() for name in Backbone.built_in_names()]; "
        "import greentilt.models.popularity, greentilt.models.imported, greentilt.models.fit; "
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def with_scores(planted, log, scores):
    model = planted.make_model("bpr", log, size=1)
    model.net.user_embedding.weight.data[:] = 1
    model.net.item_embedding.weight.data[1:, 0] = model.net.item_embedding.weight.new_tensor(scores)
    return model


def test_the_target_is_first_once_the_history_is_masked(planted):
    log = planted.make_log([[0, 1, 2, 3, 4]], n_items=6)
    model = with_scores(planted, log, [6, 5, 4, 3, 2, 1])
    assert top_k(model, log, log.heldout("test", False), 2).items.tolist() == [[4, 5]]


def test_a_repeat_can_be_recommended(planted):
    milk, bread = 0, 1
    log = planted.make_log([[milk, bread, milk]])
    assert top_k(with_scores(planted, log, [2, 1]), log, log.heldout("test", True), 1, mask_seen=False).items == [
        [milk]
    ]


def test_weights_that_are_not_finite_are_refused(planted):
    log = planted.make_log([[0, 1, 2]])
    with pytest.raises(JobError, match="not finite"):
        top_k(with_scores(planted, log, [1, np.nan, 3]), log, log.heldout("test", True), 1)


@pytest.mark.parametrize("spread", [0, 0.02, 0.2])
def test_pruning_keeps_neumfs_exact_pool(planted, spread, monkeypatch):
    log = planted.random_log(n_users=200, n_items=2000)
    model = planted.scramble(planted.make_model("neumf", log))
    model.net.user_mlp_embedding.weight.data *= spread
    queries = log.heldout("test", False)
    scores = model.scores(log, queries).detach().numpy()
    for row, (user, end) in enumerate(zip(queries.users, queries.history_end, strict=True)):
        scores[row, log.items[log.offsets[user] : end]] = -np.inf
    scored, score_each = [], model.score_each
    monkeypatch.setattr(model, "score_each", lambda *pair: scored.append(len(pair[0])) or score_each(*pair))
    np.testing.assert_allclose(top_k(model, log, queries, 10).scores, -np.sort(-scores)[:, :10], atol=1e-5)
    assert spread > 0.1 or sum(scored) < scores.size / 10
