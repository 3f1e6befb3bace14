import subprocess
import sys
from dataclasses import fields

import numpy as np
import pytest
import safetensors.torch
import torch
from ray import cloudpickle

from greentilt.config.tree import Config
from greentilt.errors import InputError, JobError
from greentilt.grace.gradients import flatten
from greentilt.grace.settings import GraceSettings
from greentilt.models.ranking import top_k
from greentilt.models.trained_ids import TrainedIds

PAPER = {"preset": "paper", "noise": 0, "dropout": False, "learning_rate": 0.1}


@pytest.fixture(scope="module")
def log(planted):
    return planted.random_log(n_users=40)


def finish(finetuner):
    while not finetuner.finished:
        finetuner.advance()
    return finetuner.model


@pytest.fixture
def weights_after(make_finetuner, log):
    return lambda name="bpr", **settings: flatten(list(finish(make_finetuner(name, log, **settings)).parameters()))


@pytest.mark.parametrize("name", ["bpr", "lightgcn", "neumf", "sasrec", "fdsa", "fearec", "grape", "GRU4Rec"])
def test_every_backbone_gets_greener_and_stays_an_ordinary_model(planted, make_finetuner, greenness_of, log, name):
    def shown_greenness(model):
        return greenness_of(log)[top_k(model, log, log.heldout("validation", True), 10).items].mean()

    finetuner = make_finetuner(name, log, first_slack=1, learning_rate=0.5, averaging=0)
    before = shown_greenness(finetuner.model)
    plain = planted.make_model(name, log)
    plain.load_weights(finish(finetuner).weights())
    assert not finetuner.model.training
    assert shown_greenness(plain) == shown_greenness(finetuner.model) > before + 0.02


def test_a_step_of_the_paper_is_equations_18_to_20(planted, textbook, make_finetuner, greenness_of):
    log = planted.random_log(n_users=6)
    settings = {"preset": "paper", "noise": 0, "learning_rate": 0.5, "alpha": 0.3, "steps": 1, "batch_size": 999}
    finetuner = make_finetuner("bpr", log, double=True, **settings)
    model, train = finetuner.model, log.train
    parameters = list(model.parameters())
    shown = np.ones((log.n_users, log.n_items), bool)
    shown[train.rows, train.items] = False
    shown = shown[train.rows] | (np.arange(log.n_items) == train.items[:, None])
    scores = model.scores(log, log.serving_queries(train.rows))
    losses = textbook.summed_losses(
        scores, shown, train.items, greenness_of(log), 0 * scores, GraceSettings(**settings)
    )
    accuracy, green = (textbook.gradient(loss / len(scores), parameters) for loss in losses)
    projected = green - (green @ accuracy) / (accuracy @ accuracy + 1e-8) * accuracy
    expected = flatten(parameters) - 0.5 * (
        accuracy + min(1, 0.3 * accuracy.norm() / (projected.norm() + 1e-8)) * projected
    )
    finetuner.advance()
    torch.testing.assert_close(flatten(parameters), expected, atol=1e-9, rtol=0)


def test_alpha_0_and_a_hard_green_score_are_the_accuracy_loss_alone(weights_after):
    alone = weights_after(green="none")
    assert weights_after(alpha=0).equal(alone)
    assert weights_after(green="hard").equal(alone)


def test_every_setting_and_ablation_gives_its_own_model(weights_after):
    changes = [{}, {"tau": 1}, {"alpha": 0.5}, {"top_n": 5}, {"scores": "l2"}, {"noise": 1}, {"tuned": "all"}]
    changes += [{"anchor": anchor} for anchor in ("events", "backbone", "none")]
    changes += [{"combine": way} for way in ("sum", "gradnorm", "mgda")]
    results = torch.stack([weights_after(**change) for change in changes])
    assert torch.pdist(results).min() > 1e-4


def test_by_default_the_scale_of_greenness_does_not_matter(weights_after, greenness_of, log):
    torch.testing.assert_close(weights_after(greenness=1 - 1e-6 * (1 - greenness_of(log))), weights_after())


def test_equal_footprints_leave_the_accuracy_loss_alone(weights_after, log):
    torch.testing.assert_close(weights_after(greenness=np.ones(log.n_items)), weights_after(alpha=0))


@pytest.mark.parametrize("settings", [{}, {"preset": "paper", "learning_rate": 0.1, "combine": "gradnorm"}])
def test_resuming_is_exact(make_finetuner, weights_after, log, settings):
    settings = settings | {"batch_size": 60, "steps": 2}  # an epoch ends within the run
    first, second = (make_finetuner("sasrec", log, **settings) for _ in range(2))
    first.advance()
    first.advance(until=3)
    second.restore(safetensors.torch.load(safetensors.torch.save(first.state())))
    assert second.setting == 3
    assert flatten(list(finish(second).parameters())).equal(weights_after("sasrec", **settings))


def test_what_an_imported_model_never_met_is_left_alone(make_finetuner, log):
    known = TrainedIds(np.arange(log.n_users) > 9, np.arange(log.n_items) > 4)
    finetuner = make_finetuner("bpr", log, known, tuned="all")
    before, after = finetuner.model.weights(), finish(finetuner).weights()
    for name, met in (("user_embedding.weight", known.users), ("item_embedding.weight", known.items)):
        assert (before[name] != after[name]).any(1)[1:].tolist() == met.tolist()
    with pytest.raises(InputError, match="knows no user"):
        make_finetuner("bpr", log, TrainedIds(known.users & False, known.items))


def test_a_user_who_has_seen_everything_does_no_harm(planted, make_finetuner):
    log = planted.make_log([[0, 1, 2], [0], [1]], held_out=0)
    assert flatten(list(finish(make_finetuner("bpr", log)).parameters())).isfinite().all()


def test_divergence_names_the_remedy(weights_after):
    with pytest.raises(JobError, match=r"Lower grace\.learning_rate"):
        weights_after(learning_rate=1e30)


def test_a_given_setting_wins_over_the_preset():
    settings = Config.load(None, {"grace.preset": "paper", "grace.tau": 0.5}).grace
    assert (settings.tau, settings.scores, settings.optimizer) == (0.5, "l2", "sgd")
    assert GraceSettings(**settings.model_dump()) == settings


def test_the_shipped_configs_load(request):
    paper, greenrec = (Config.load(request.config.rootpath / f"configs/{n}.yaml") for n in ("grace_paper", "greenrec"))
    assert paper.grace == GraceSettings(preset="paper")
    assert greenrec.indicator_headers == {"EIS": "env_score", "NIS": "nutri_score", "HMI": "meal_score"}


@pytest.mark.slow
def test_two_workers_make_the_update_of_one(planted, make_finetuner, tmp_path, monkeypatch, request):
    cases = [
        ("sasrec", {}),
        ("bpr", {}),
        ("sasrec", PAPER),
        ("lightgcn", PAPER | {"combine": "gradnorm"}),
        ("neumf", PAPER | {"combine": "mgda"}),
        ("bpr", {"batch_size": 1}),  # one worker has nothing to do
    ]
    log = planted.random_log(n_users=21)
    finetuners = [make_finetuner(name, log, double=True, **settings) for name, settings in cases]
    arguments = [[getattr(finetuner, field.name) for field in fields(finetuner)] for finetuner in finetuners]
    (tmp_path / "cases.pickle").write_bytes(cloudpickle.dumps(arguments))  # RecBole's classes cannot be imported
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    command = [sys.executable, request.path.with_name("two_workers.py"), tmp_path]
    workers = [subprocess.Popen([*command, str(rank)]) for rank in (0, 1)]
    try:
        assert [worker.wait(180) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    first, second = (safetensors.torch.load_file(tmp_path / f"{rank}.safetensors") for rank in (0, 1))
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    for case, finetuner in enumerate(finetuners):
        before = flatten(list(finetuner.model.parameters()))
        finetuner.advance()
        alone = flatten(list(finetuner.model.parameters()))
        assert (first[str(case)] - alone).norm() < 1e-6 * (alone - before).norm(), cases[case]
