"""GRACE's stages: what a worker does, and then the same under Ray Train."""

import contextlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from greentilt.data.stored_log import load_log
from greentilt.evaluation.choice import choose
from greentilt.grace.finetuner import Finetuner
from greentilt.jobs.placement import train_runner
from greentilt.jobs.stages import finetuning
from greentilt.jobs.stages.finetuning import control_stage, finetune_stage
from greentilt.models import checkpointing
from greentilt.models import folder as models
from greentilt.serving.scorers import BackboneScorer
from greentilt.store.locations import Location
from tests.jobs.tiny_run import CONFIG, finetuned, tiny_run

WEIGHTS = models.VALIDATED, models.REFITTED


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return finetuned(tiny_run().job(), tmp_path_factory.mktemp("unbroken"), control=True)


@pytest.fixture
def jobs_run(monkeypatch):
    """The stages' jobs run in this process, and are listed."""
    labels = []

    def run_here(label, folder, cluster, job):
        labels.append(label)
        job(train_runner.Worker(folder / "work"))

    monkeypatch.setattr(finetuning, "run_on_workers", run_here)
    return labels


def points(folder, split, name="points.parquet"):
    return (folder / name).read_frame().query("split == @split").reset_index(drop=True)


def served_kg(model):
    run = tiny_run()
    candidates, _ = BackboneScorer("bpr", run.log.folder, model, 10, True).serve(np.arange(1000), None)
    return run.impacts.kg[candidates.ranked.items].mean()


def test_the_stored_model_is_the_chosen_checkpoint(unbroken):
    run, chosen = tiny_run(), choose(points(unbroken, "validation"), CONFIG.choice)
    assert chosen > 0
    scorer = BackboneScorer("bpr", run.log.folder, unbroken, 10, True)
    for split in ("validation", "test"):
        heldout, _ = scorer.heldout(split, range(1000), per_event=False)
        lists, point = heldout.candidates.ranked.items.reshape(-1, 10), points(unbroken, split).iloc[chosen]
        assert point["kg_co2e"] == pytest.approx(run.impacts.kg[lists].mean())
        assert point["hit"] == pytest.approx((lists == heldout.targets.items[:, None]).any(axis=1).mean())


def test_the_refit_that_serves_saves_about_as_much(unbroken):
    measured = points(unbroken, "validation").iloc[choose(points(unbroken, "validation"), CONFIG.choice)]["kg_change"]
    served = served_kg(unbroken) / served_kg(tiny_run().model.folder) - 1
    assert measured < -0.05
    assert served == pytest.approx(measured, rel=0.4)


def test_the_control_has_as_many_checkpoints_and_saves_little(unbroken):
    green, control = points(unbroken, "test"), points(unbroken, "test", "control.parquet")
    assert control["setting"].tolist() == green["setting"].tolist()
    assert abs(control["kg_change"].iloc[-1]) < abs(green["kg_change"].iloc[-1]) / 3


def test_a_point_between_checkpoints_is_replayed_and_controlled(tmp_path):
    job = tiny_run().job({"grace.checkpoints": 1, "grace.steps": 32, "choice.budget": 0.08})
    folder = finetuned(job, tmp_path, control=True)
    setting = (folder / "work" / "outcome.json").read_json()["setting"]
    assert 0 < setting < 32
    assert setting in points(folder, "test", "control.parquet")["setting"].tolist()
    chosen, whole = points(folder, "validation")["kg_change"].iloc[1:]
    served = served_kg(folder) / served_kg(job.original) - 1
    assert abs(served - chosen) < abs(served - whole)


def test_the_test_split_has_no_say(unbroken, tmp_path):
    job, other = tiny_run().job(), Location.parse(tmp_path / "log")
    for file in job.log_folder.files():
        (other / file.name).write_bytes(file.read_bytes())
    log, arrays = load_log(job.log_folder).log, (other / "log.safetensors").read_arrays()
    arrays["items"] = log.items.copy()
    arrays["items"][log.validation_end] = np.roll(log.items[log.validation_end], 1)
    (other / "log.safetensors").write_arrays(arrays)

    folder = finetuned(replace(job, log_folder=other), tmp_path / "model")
    assert (folder / models.VALIDATED).read_bytes() == (unbroken / models.VALIDATED).read_bytes()
    assert points(folder, "validation").equals(points(unbroken, "validation"))
    assert not points(folder, "test").equals(points(unbroken, "test"))


@pytest.mark.slow
def test_a_job_that_keeps_being_lost_ends_as_an_unbroken_one(unbroken, tmp_path, monkeypatch):
    advance, calls = Finetuner.advance, []

    def every_second_is_lost(self, **until):
        calls.append(self.checkpoints_done)
        if len(calls) % 2 == 0:
            raise ConnectionError
        advance(self, **until)

    monkeypatch.setattr(Finetuner, "advance", every_second_is_lost)
    monkeypatch.setattr(checkpointing, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(checkpointing, "WORK_PER_STORING", 0)
    for _ in range(3 * len(points(unbroken, "test")) - 3):  # enough only if nothing is done twice
        with contextlib.suppress(ConnectionError):
            folder = finetuned(tiny_run().job(), tmp_path, control=True)
            break
    for name in (*WEIGHTS, "points.parquet", "control.parquet"):
        assert (folder / name).read_bytes() == (unbroken / name).read_bytes(), name


def test_without_a_checkpoint_in_the_budget_the_original_is_kept(jobs_run, tmp_path, capsys):
    run = tiny_run()
    for _ in range(2):
        stage = finetune_stage(*run.arguments(tmp_path, {"choice.budget": 0, "grace.learning_rate": 10}))
        assert "the original model is kept" in capsys.readouterr().err
    assert stage.facts["setting"] == 0.0
    for name in WEIGHTS:
        assert (stage.folder / name).read_bytes() == (run.model.folder / name).read_bytes()


def test_what_an_imported_model_never_met_carries_over(tmp_path):
    job, imported = tiny_run().job(), Location.parse(tmp_path / "imported")
    models.copy_description(job.original, imported)
    (imported / models.VALIDATED).write_bytes((job.original / models.VALIDATED).read_bytes())
    known = {"users": np.arange(job.log.n_users) > 9, "items": np.arange(job.log.n_items) % 5 > 0}
    (imported / models.KNOWN).write_arrays(known)

    folder = finetuned(replace(job, original=imported), tmp_path / "model")
    candidates, fallback = BackboneScorer("bpr", job.log_folder, folder, 10, True).serve(np.arange(100), None)
    assert fallback.tolist() == [True] * 10 + [False] * 90
    assert known["items"][candidates.ranked.items[100:]].all()


@pytest.mark.slow
def test_only_what_changes_the_result_runs_it_again(jobs_run, tmp_path):
    run, brief = tiny_run(), {"grace.checkpoints": 1, "grace.steps": 1}
    for same in ({}, {"cluster.train_workers": 2}, {"tune.trials": 3}, {"label": "other"}):
        finetune_stage(*run.arguments(tmp_path, brief | same))
    assert len(jobs_run) == 1
    changes = [{"grace.tau": 0.31}, {"choice.margin": 0}, {"seed": 1}, {"rerank.k": 5}, {"data.mask_seen": False}]
    for change in changes:
        finetune_stage(*run.arguments(tmp_path, brief | change))
    for change in ({"greenness": run.impacts.greenness**2}, {"measures": {"kg_co2e": run.impacts.kg + 1}}):
        finetune_stage(*replace(run, impacts=replace(run.impacts, **change)).arguments(tmp_path, brief))
    assert len(jobs_run) == 1 + len(changes) + 2


@pytest.mark.parametrize("with_control", [False, True])
def test_the_control_is_the_same_alone_and_with_the_finetune(unbroken, jobs_run, tmp_path, with_control):
    arguments = tiny_run().arguments(tmp_path)
    control = control_stage(*arguments, finetune_stage(*arguments, with_control=with_control))
    assert len(jobs_run) == 2 - with_control
    assert (control.folder / "points.parquet").read_bytes() == (unbroken / "control.parquet").read_bytes()


@pytest.mark.slow
def test_two_ray_workers_finetune_as_one_process_does(unbroken, tmp_path):
    arguments = tiny_run().arguments(tmp_path, {"cluster.train_workers": 2})
    stage = finetune_stage(*arguments, with_control=True)
    assert stage.facts["setting"] == (unbroken / "work" / "outcome.json").read_json()["setting"]
    for name in WEIGHTS:
        two, one = (stage.folder / name).read_arrays(), (unbroken / name).read_arrays()
        for key in one:
            np.testing.assert_allclose(two[key], one[key], atol=1e-3)
    columns = ["setting", "ndcg", "kg_co2e", "users"]
    for folder, name in (
        (stage.folder, "points.parquet"),
        (control_stage(*arguments, stage).folder, "control.parquet"),
    ):
        pd.testing.assert_frame_equal(
            points(folder, "test")[columns], points(unbroken, "test", name)[columns], rtol=0.01
        )
