"""What every backbone promises."""

import numpy as np
import pytest
import safetensors.torch
import torch

from greentilt.data.log import Queries, Ragged
from greentilt.evaluation.metrics import ndcg_and_hit
from greentilt.models.backbone import Backbone
from greentilt.models.ranking import top_k

OWN = [name for name in Backbone.built_in_names() if Backbone.named(name).has_gradients]
pytestmark = pytest.mark.parametrize("name", [*OWN, "GRU4Rec", "NGCF"])


def through_bytes(tensors):
    return safetensors.torch.load(safetensors.torch.save(tensors))


def test_learns_a_planted_answer(planted, name):
    log = planted.ring_log()
    rate = {} if name in OWN else {"learning_rate": 0.02}
    model = planted.fit(planted.make_trainer(name, log, epochs=10 if Backbone.named(name).sequential else 20, **rate))
    queries = log.heldout("test", Backbone.named(name).sequential)
    hits = ndcg_and_hit(top_k(model, log, queries, 5).items, queries.targets, 5)[1]
    assert hits.mean() > 0.9  # chance is 0.06


def test_scores_pass_the_right_gradient(planted, name):
    log = planted.random_log()
    model = planted.scramble(planted.make_model(name, log)).double()
    queries = log.heldout("test", True).take(np.arange(6))
    generator = torch.Generator().manual_seed(0)
    mix = torch.randn(len(queries), log.n_items, generator=generator, dtype=torch.float64)
    parameters = list(model.parameters())
    gradients = torch.autograd.grad((model.scores(log, queries) * mix).sum(), parameters, materialize_grads=True)
    direction = [torch.randn(p.shape, generator=generator, dtype=torch.float64) for p in parameters]
    for embedding in model.modules():  # a padding row is read, but by design never trained
        if getattr(embedding, "padding_idx", None) == 0:
            next(d for p, d in zip(parameters, direction, strict=True) if p is embedding.weight)[0] = 0

    @torch.no_grad()
    def moved(step):
        for parameter, change in zip(parameters, direction, strict=True):
            parameter += step * change
        return (model.scores(log, queries) * mix).sum()

    slope = (moved(1e-7) - moved(-2e-7)) / 2e-7
    assert sum((g * d).sum() for g, d in zip(gradients, direction, strict=True)).item() == pytest.approx(
        slope.item(), rel=1e-4
    )


def test_score_each_agrees_with_score(planted, name):
    log = planted.random_log()
    model = planted.scramble(planted.make_model(name, log))
    states, items = model.factors(log, log.heldout("test", True))
    chosen = torch.randint(log.n_items, (len(states), 4), generator=torch.Generator().manual_seed(0))
    expected = model.score(states, items).gather(1, chosen)
    torch.testing.assert_close(model.score_each(states, items[chosen]), expected, atol=1e-4, rtol=1e-4)


def test_reloads_exactly(planted, name):
    log = planted.random_log()
    queries = log.serving_queries(np.arange(log.n_users))
    model = planted.fit(planted.make_trainer(name, log, epochs=1))
    other = planted.make_model(name, log, seed=1)
    top_k(other, log, queries, 10)  # whatever this caches must not outlive the load
    other.load_weights(through_bytes(model.weights()))
    first, *later = (top_k(each, log, queries, 10) for each in (model, model, other))
    for pools in later:
        np.testing.assert_array_equal(pools.items, first.items)
        np.testing.assert_array_equal(pools.scores, first.scores)


def test_resuming_equals_an_unbroken_run(planted, name):
    log = planted.random_log(n_users=30)
    settings = {"epochs": 3, "validate_every": 1, "batch_size": 64, "sampled_softmax": 8}
    unbroken, broken, resumed = (planted.make_trainer(name, log, **settings) for _ in range(3))
    epochs = [unbroken.run_epoch() for _ in range(3)]
    broken.run_epoch()
    resumed.restore(through_bytes(broken.state()))
    for expected in epochs[1:]:
        epoch = resumed.run_epoch()
        assert (epoch.number, epoch.loss, epoch.ndcg) == (expected.number, expected.loss, expected.ndcg)
    assert resumed.finished
    torch.testing.assert_close(resumed.state(), unbroken.state(), atol=0, rtol=0)


def test_top_k_is_the_sorted_unseen_scores(planted, name):
    log = planted.random_log(n_items=150)
    model = planted.scramble(planted.make_model(name, log))
    model.tile = (model.tile[0], 64)
    queries = log.heldout("test", True)
    allowed = np.arange(log.n_items) % 3 > 0
    scores = np.where(allowed, model.scores(log, queries).detach().numpy(), -np.inf)
    seen = Ragged.from_spans(log.items, log.offsets[queries.users], queries.history_end)
    scores[seen.rows, seen.items] = -np.inf
    pools = top_k(model, log, queries, 7, allowed=allowed)
    np.testing.assert_allclose(pools.scores, -np.sort(-scores)[:, :7], atol=1e-4, rtol=1e-4)
    np.testing.assert_allclose(pools.scores, np.take_along_axis(scores, pools.items, 1), atol=1e-4, rtol=1e-4)


def test_a_list_does_not_depend_on_the_other_queries(planted, name):
    log = planted.random_log(n_users=300, n_items=203)
    model = planted.scramble(planted.make_model(name, log, size=64, window=9), 0.1)
    queries = log.heldout("test", True)
    whole = top_k(model, log, queries, 20)
    for rows in (np.array([171]), np.arange(3, 300, 7), np.arange(129, 300)):
        part = top_k(model, log, queries.take(rows), 20)
        np.testing.assert_array_equal(part.items, whole.items[rows])
        np.testing.assert_array_equal(part.scores, whole.scores[rows])


def test_short_lists_empty_histories_and_no_queries(planted, name):
    log = planted.make_log([[0, 1, 2], [0, 1, 2], [3, 1, 0, 2], [1]], held_out=0)
    model = planted.fit(planted.make_trainer(name, log, epochs=1))
    everyone = log.serving_queries(np.arange(4))
    assert top_k(model, log, everyone, 3).items[:3].tolist() == [[3, -1, -1], [3, -1, -1], [-1, -1, -1]]
    assert sorted(top_k(model, log, everyone, 4, mask_seen=False).items[2]) == [0, 1, 2, 3]
    newcomers = top_k(model, log, Queries(everyone.users, log.offsets[:-1], everyone.targets), 4)
    assert (newcomers.items >= 0).all()
    assert np.isfinite(newcomers.scores).all()
    assert top_k(model, log, everyone.take(np.arange(0)), 3).items.shape == (0, 3)
