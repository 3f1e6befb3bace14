import copy
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch

from greentilt.errors import InputError, JobError
from greentilt.models.backbone import Backbone
from greentilt.models.optimizer import AveragedAdam
from greentilt.models.settings import TrainSettings


def build_backbone(name, settings, log, catalog, seed):
    backbone = Backbone.named(name)()
    return backbone.build(settings, log, backbone.features(catalog), seed)


def test_stops_early_and_keeps_the_best_epoch(planted):
    log = planted.random_log()
    trainer = planted.make_trainer("bpr", log, epochs=200, patience=3, validate_every=1)
    ndcgs = []
    while not trainer.finished:
        ndcgs.append(trainer.run_epoch().ndcg)
    assert trainer.best_epoch == np.argmax(ndcgs) + 1 == len(ndcgs) - 3
    shorter = planted.fit(planted.make_trainer("bpr", log, epochs=trainer.best_epoch, validate_every=1000))
    torch.testing.assert_close(shorter.weights(), trainer.best_weights(), atol=0, rtol=0)


def test_without_validation_every_epoch_runs(planted):
    trainer = planted.make_trainer("bpr", planted.random_log().unsplit(), epochs=7, patience=1, validate_every=1)
    planted.fit(trainer)
    assert trainer.best_epoch == trainer.epochs_done == 7


@pytest.mark.parametrize("name", ["bpr", "lightgcn", "neumf", "sasrec", "fearec"])
def test_held_out_events_never_reach_the_weights(planted, name):
    log, other = planted.random_log(), planted.random_log()
    other.items[other.train_end] = other.items[other.validation_end] = 0
    weights = [planted.fit(planted.make_trainer(name, each, epochs=1)).weights() for each in (log, other)]
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_seeds_differ_and_the_callers_generator_is_untouched(planted):
    before = torch.get_rng_state()
    losses = [planted.make_trainer("sasrec", planted.random_log(), seed).run_epoch().loss for seed in (0, 1)]
    assert losses[0] != losses[1]
    assert torch.equal(torch.get_rng_state(), before)


def test_the_optimizer_is_adam_with_a_weighted_mean(planted):
    ours = planted.scramble(torch.nn.Linear(3, 2, bias=False))
    theirs = copy.deepcopy(ours)
    optimizer, reference = (
        AveragedAdam(ours, 0.1, 0.2),
        torch.optim.Adam(theirs.parameters(), 0.1, weight_decay=0.2),
    )
    visited = []
    for _ in range(3):
        optimizer.step([ours.weight.detach().cos()])
        optimizer.update_average(0.5)
        theirs.weight.grad = theirs.weight.detach().cos()
        reference.step()
        visited.append(theirs.weight.detach().clone())
    with optimizer.averaged():
        torch.testing.assert_close(ours.weight, (visited[0] + 2 * visited[1] + 4 * visited[2]) / 7)
    torch.testing.assert_close(ours.weight, theirs.weight)


def test_divergence_names_the_remedy(planted):
    with pytest.raises(JobError, match="learning_rate"):
        planted.fit(planted.make_trainer("bpr", planted.random_log(), learning_rate=1e30))


@pytest.mark.parametrize("contrast", [None, "us_x"])
def test_fearec_ends_on_identical_histories(planted, contrast):
    log = planted.make_log([[0, 1, 2], [0, 1, 2]], held_out=0)
    assert np.isfinite(planted.make_trainer("fearec", log, recbole={"contrast": contrast}).run_epoch().loss)


def test_fdsa_trains_on_prices_alone_and_names_a_missing_feature(planted):
    log = planted.random_log()
    catalog = pd.DataFrame({"category": "", "brand": "", "price": np.r_[np.nan, np.arange(1, log.n_items)]})
    model = build_backbone("fdsa", TrainSettings(), log, catalog, 0)
    assert model.loss(log, model.batches(log, 50, np.random.default_rng(0))[0]).isfinite()
    with pytest.raises(InputError, match="category or brand or price"):
        build_backbone("fdsa", TrainSettings(), log, catalog.assign(price=np.nan, indicator=1.0), 0)


@pytest.mark.parametrize("name", ["fdsa", "grape"])
def test_weights_carry_the_features_they_were_trained_on(planted, name):
    log = planted.random_log()
    model, queries = planted.scramble(planted.make_model(name, log)), log.heldout("test", True)
    changed = planted.make_catalog(log).assign(category="", price=3.0, indicator=1.0)
    other = build_backbone(name, TrainSettings(size=16, window=8), log, changed, 0)
    other.load_weights(model.weights())
    assert torch.equal(other.scores(log, queries), model.scores(log, queries))


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("sasrec", {"recbole": {"n_head": 2}}, "Did you mean 'n_heads'"),
        ("sasrec", {"size": 15}, "multiple"),
        ("grape", {"size": 15}, "multiple"),
        ("sasrec", {"recbole": {"loss_type": "BPR"}}, "cross-entropy"),
        ("fearec", {"window": 2}, "window"),
        ("fdsa", {"recbole": {"selected_features": ["brnd"]}}, "Did you mean 'brand'"),
        ("SASRecF", {}, "cannot be built"),
        ("popular", {}, "Unknown backbone"),
    ],
)
def test_bad_settings_are_refused_before_training(planted, name, settings, message):
    with pytest.raises(InputError, match=message):
        planted.make_model(name, planted.random_log(), **settings)


def test_too_few_events_and_foreign_weights_are_refused(planted):
    with pytest.raises(InputError, match="two training events"):
        planted.make_model("sasrec", planted.make_log([[0], [1]]))
    with pytest.raises(InputError, match="do not fit"):
        planted.make_model("bpr", planted.random_log()).load_weights(
            planted.make_model("bpr", planted.random_log(), size=8).weights()
        )


@pytest.mark.slow
def test_two_workers_match_one(planted, tmp_path, monkeypatch, request):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setenv("PYTHONPATH", str(request.config.rootpath))
    script = str(Path(__file__).with_name("two_workers.py"))
    command = [sys.executable, script, str(tmp_path)]
    workers = [subprocess.Popen([*command, str(rank)], cwd=request.config.rootpath) for rank in (0, 1)]
    try:
        assert [worker.wait(180) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    first, second = (safetensors.torch.load_file(tmp_path / f"{rank}.safetensors") for rank in (0, 1))
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    torch.testing.assert_close(first, runpy.run_path(script)["results"](planted), atol=1e-4, rtol=1e-4)


def test_later_events_weigh_more(planted):
    log = planted.make_log([[0, 1, 2]], n_items=4, held_out=0)
    plain, weighted = (planted.scramble(planted.make_model("bpr", log, recency=recency)) for recency in (0, 1))
    (batch,) = plain.batches(log, 3, np.random.default_rng(0))
    losses = [plain.loss(log, batch.take(batch.first == place)).item() for place in range(3)]
    assert weighted.loss(log, batch).item() == pytest.approx(np.average(losses, weights=[1 / 3, 1 / 2, 1]))


def test_fdsa_reads_the_indicator_only_where_the_catalog_has_nothing_else(planted):
    log = planted.ring_log(n_users=20)
    bare = pd.DataFrame({"category": "", "brand": "", "price": np.nan, "indicator": np.arange(log.n_items) % 2})

    def tokens(catalog):
        weights = build_backbone("fdsa", TrainSettings(size=4), log, catalog, 0).weights()
        return [len(value[1:].unique()) for name, value in weights.items() if name.endswith(".tokens")]

    assert tokens(bare) == [2]
    assert tokens(bare.assign(brand="one")) == [1]
    with pytest.raises(InputError, match="needs an item feature"):
        tokens(bare.assign(indicator=np.nan))
