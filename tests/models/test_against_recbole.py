"""The fast paths against RecBole's own code on the same weights."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from greentilt.data.log import Ragged
from greentilt.evaluation.metrics import ndcg_and_hit
from greentilt.models.batches import event_examples
from greentilt.models.recbole.nets import interaction


def their_batch(log, users, starts, ends, window=8):
    table = torch.zeros(len(users), window, dtype=torch.int64)
    for row, (start, end) in enumerate(zip(starts, ends, strict=True)):
        recent = log.items[start:end][-window:]
        table[row, : len(recent)] = torch.tensor(recent + 1)
    return {"user_id": torch.tensor(users + 1), "item_id_list": table, "item_length": (table > 0).sum(1)}


def their_graph(log):
    links = torch.zeros(log.n_users + log.n_items + 2, log.n_users + log.n_items + 2)
    links[log.train.rows + 1, log.n_users + 2 + log.train.items.astype(np.int64)] = 1
    links = links + links.T
    scale = (links.sum(1) + 1e-7) ** -0.5
    return (scale[:, None] * links * scale).to_sparse()


def assert_same_loss(model, ours, theirs):
    assert ours.item() == pytest.approx(theirs.item(), rel=1e-5)
    gradients = [torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True) for loss in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=2e-5, rtol=1e-3)


@pytest.mark.parametrize(
    ("name", "window", "recbole"),
    [
        ("bpr", 8, {}),
        ("lightgcn", 8, {}),
        ("sasrec", 8, {}),
        ("sasrec", 8, {"n_layers": 1, "n_heads": 4, "hidden_act": "relu"}),
        ("fdsa", 8, {}),
        ("fdsa", 8, {"selected_features": ["category"], "pooling_mode": "max"}),
        ("fearec", 8, {}),
        ("fearec", 9, {"n_layers": 3}),
        ("fearec", 20, {"global_ratio": 0.6, "topk_factor": 2}),
        ("fearec", 20, {"global_ratio": 0.6, "dual_domain": True, "spatial_ratio": 0.5, "std": True}),
    ],
)
def test_scores_equal_recboles(planted, name, window, recbole):
    log = planted.random_log()
    model = planted.scramble(planted.make_model(name, log, window=window, recbole=recbole))
    if name == "lightgcn":
        model.net.norm_adj_matrix = their_graph(log)
    queries = log.heldout("test", True)
    batch = their_batch(log, queries.users, log.offsets[queries.users], queries.history_end, window)
    theirs = model.net.full_sort_predict(batch).view(len(queries), -1)[:, 1:]
    for with_gradient in (True, False):
        with torch.set_grad_enabled(with_gradient):
            torch.testing.assert_close(model.scores(log, queries), theirs, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("hidden", [[12], [128, 64], [24, 12, 6]])
def test_neumf_scores_equal_recboles_and_its_bounds_hold(planted, hidden):
    log = planted.random_log()
    model = planted.scramble(planted.make_model("neumf", log, recbole={"mlp_hidden_size": hidden}))
    states, items = model.factors(log, log.serving_queries(np.arange(log.n_users)))
    users, rows = torch.cartesian_prod(torch.arange(log.n_users), torch.arange(log.n_items)).T + 1
    theirs = model.net(users, rows).view(log.n_users, -1)
    torch.testing.assert_close(model.score(states, items), theirs, atol=1e-4, rtol=1e-4)
    for group in (slice(0, 1), slice(1, 3), slice(None)):
        assert (model.upper_bounds(states[group], items) >= theirs[group]).all()
    assert (model.upper_bounds(states[:1], items) - theirs[:1]).max() < 0.02


@pytest.mark.parametrize("name", ["bpr", "lightgcn", "neumf"])
def test_losses_equal_recboles(planted, name):
    log = planted.random_log()
    model = planted.scramble(planted.make_model(name, log, negatives=1, recency=0, recbole={"reg_weight": 0}))
    batch = model.batches(log, 200, np.random.default_rng(0))[0]
    users, items, negatives = (
        torch.tensor(rows + 1).long() for rows in (batch.users, batch.targets(log), batch.drawn[:, 0])
    )
    columns = {"user_id": users, "item_id": items, "neg_item_id": negatives}
    if name == "neumf":
        labels = (torch.arange(2 * len(users)) < len(users)).float()
        columns = {"user_id": users.repeat(2), "item_id": torch.cat([items, negatives]), "label": labels}
    if name == "lightgcn":
        model.net.norm_adj_matrix = their_graph(log)
    assert_same_loss(model, model.loss(log, batch), model.net.calculate_loss(columns))


@pytest.mark.parametrize("mask_seen", [False, True])
@pytest.mark.parametrize("name", ["sasrec", "fdsa", "fearec"])
def test_one_pass_loss_equals_the_loss_per_prefix(planted, name, mask_seen):
    log = planted.random_log(longest=12)  # at most 9 training events, which a window of 8 covers
    model = planted.scramble(planted.make_model(name, log, precision="float32"))
    (batch,) = model.batches(log, 10_000, np.random.default_rng(0))
    prefixes = event_examples(log, 8)
    columns = their_batch(log, prefixes.users, prefixes.start, prefixes.first)
    logits = model.net.full_sort_predict(columns)
    if mask_seen:
        logits = logits.scatter(1, columns["item_id_list"], -torch.inf)
    theirs = F.cross_entropy(logits[:, 1:], torch.tensor(prefixes.targets(log)).long())
    assert_same_loss(model, model.loss(log, replace(batch, mask_seen=mask_seen)), theirs)


@pytest.mark.parametrize(("contrast", "fredom_type"), [("us", None), ("su", None), ("us_x", "us"), ("us_x", "us_x")])
def test_fearec_contrast_equals_recboles(planted, contrast, fredom_type):
    log = planted.random_log(n_users=12)
    options = {"contrast": contrast, "fredom": True, "fredom_type": fredom_type, "lmd_sem": 0.3}
    model = planted.scramble(planted.make_model("fearec", log, precision="float32", recbole=options))
    (batch,) = model.batches(log, 10_000, np.random.default_rng(0))
    np.testing.assert_array_equal(log.items[batch.drawn[:, 1]], batch.targets(log))
    batch = batch.take(np.unique(batch.targets(log), return_index=True)[1])
    targets = torch.tensor(batch.targets(log) + 1).long()
    model.net.same_item_index = {target: [row] for row, target in enumerate(targets.tolist())}
    model.net.dataset.inter_feat = their_batch(log, batch.users, *batch.drawn.T)
    columns = their_batch(log, batch.users, batch.start, batch.first) | {"item_id": targets}
    model.net.loss_fct.forward = lambda logits, targets: F.cross_entropy(logits[:, 1:], targets - 1)
    assert model.loss(log, batch).item() == pytest.approx(
        model.net.calculate_loss(interaction(columns)).item(), rel=1e-5
    )


def test_metrics_equal_recboles_evaluator(monkeypatch):
    monkeypatch.setattr(np, "float", float, raising=False)  # RecBole uses this removed alias
    from recbole.evaluator import Collector, Evaluator

    rng = np.random.default_rng(0)
    scores = rng.random((200, 40))
    targets = Ragged.from_pairs(np.r_[np.arange(200), rng.integers(0, 50, 600)], rng.integers(0, 40, 800), 200)
    settings = {
        "metrics": ["NDCG", "Hit"],
        "topk": [10],
        "metric_decimal_place": 12,
        "eval_args": {"mode": "full"},
    }
    config = defaultdict(lambda: None, settings)
    collector = Collector(config)
    collector.eval_batch_collect(
        torch.tensor(scores), None, torch.tensor(targets.rows), torch.tensor(targets.items).long()
    )
    theirs = Evaluator(config).evaluate(collector.get_data_struct())
    ndcg, hit = ndcg_and_hit(np.argsort(-scores), targets, 10)
    assert (ndcg.mean(), hit.mean()) == pytest.approx((theirs["ndcg@10"], theirs["hit@10"]))
