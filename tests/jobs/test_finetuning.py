"""GRACE's stages: what a worker does, and then the same under Ray Train."""

import contextlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from greentilt.data.stored_log import load_log
from greentilt.evaluation.choice import choose
from greentilt.grace.finetuner import Finetuner
from greentilt.jobs.stages.finetuning import Control
from greentilt.models import checkpointing
from greentilt.models import folder as models
from greentilt.models.trained_ids import best_items
from greentilt.store.cache import EXTRA, StageCache
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact, hash_of_json

WEIGHTS = models.VALIDATED, models.REFITTED
CONTROL_POINTS = f"{EXTRA}/points.parquet"


@pytest.fixture(scope="module")
def unbroken(tiny_run, tmp_path_factory):
    return tiny_run.build_here(tiny_run.finetune(with_control=True), tmp_path_factory.mktemp("unbroken"))


def points(result, split, name="points.parquet"):
    return (result.folder / name).read_frame().query("split == @split").reset_index(drop=True)


def lists_of(weights, log, queries, allowed=None):
    """Each query's top 10 by the stored model."""
    model, trained_ids = models.trained_model(weights, log, "cpu"), models.read_trained_ids(weights.parent, log)
    return best_items(model, trained_ids, log, queries, 10, True, allowed).items


def served_kg_change(run, result):
    log = load_log(run.log.folder).log.unsplit()
    queries = log.serving_queries(np.arange(log.n_users))
    before, after = (lists_of(each.folder / models.REFITTED, log, queries) for each in (run.model(), result))
    return run.impacts.kg[after].mean() / run.impacts.kg[before].mean() - 1


def test_the_stored_model_is_the_chosen_checkpoint(tiny_run, unbroken):
    log, chosen = load_log(tiny_run.log.folder).log, choose(points(unbroken, "validation"), tiny_run.finetune().choice)
    assert unbroken.facts.chosen == chosen > 0
    for split in ("validation", "test"):
        queries, point = log.heldout(split, False), points(unbroken, split).iloc[chosen]
        lists = lists_of(unbroken.folder / models.VALIDATED, log, queries)
        assert point["setting"] == unbroken.facts.setting
        assert point["kg_co2e"] == pytest.approx(tiny_run.impacts.kg[lists].mean())
        assert point["hit"] == pytest.approx((lists == queries.targets.items[:, None]).any(axis=1).mean())


def test_the_refit_that_serves_saves_about_as_much(tiny_run, unbroken):
    measured = points(unbroken, "validation")["kg_change"][unbroken.facts.chosen]
    assert measured < -0.05
    assert served_kg_change(tiny_run, unbroken) == pytest.approx(measured, rel=0.4)


def test_the_control_has_as_many_checkpoints_and_saves_little(unbroken):
    green, control = points(unbroken, "test"), points(unbroken, "test", CONTROL_POINTS)
    assert control["setting"].tolist() == green["setting"].tolist()
    assert abs(control["kg_change"].iloc[-1]) < abs(green["kg_change"].iloc[-1]) / 3


def test_a_point_between_checkpoints_is_replayed_and_controlled(tiny_run, tmp_path):
    stage = tiny_run.finetune({"checkpoints": 1, "steps": 32}, with_control=True)
    result = tiny_run.build_here(stage, tmp_path)
    assert 0 < result.facts.setting < 32
    assert result.facts.setting in points(result, "test", CONTROL_POINTS)["setting"].tolist()
    chosen, whole = points(result, "validation")["kg_change"].iloc[1:]
    served = served_kg_change(tiny_run, result)
    assert abs(served - chosen) < abs(served - whole)


def changed_log(run, folder, **arrays):
    """A copy of the run's log with other arrays."""
    folder = Location.parse(folder)
    for file in run.log.folder.files():
        (folder / file.name).write_bytes(file.read_bytes())
    (folder / "log.safetensors").write_arrays((folder / "log.safetensors").read_arrays() | arrays)
    return Artifact(folder, "changed", None)


def test_the_test_split_has_no_say(tiny_run, unbroken, tmp_path):
    log = load_log(tiny_run.log.folder).log
    items = log.items.copy()
    items[log.validation_end] = np.roll(log.items[log.validation_end], 1)
    result = tiny_run.build_here(tiny_run.finetune(log=changed_log(tiny_run, tmp_path / "log", items=items)), tmp_path)
    assert (result.folder / models.VALIDATED).read_bytes() == (unbroken.folder / models.VALIDATED).read_bytes()
    assert points(result, "validation").equals(points(unbroken, "validation"))
    assert not points(result, "test").equals(points(unbroken, "test"))


@pytest.mark.parametrize("per_event", [False, True])
def test_the_run_decides_whether_queries_are_per_event(tiny_run, tmp_path, per_event):
    log = load_log(tiny_run.log.folder).log
    longer = changed_log(tiny_run, tmp_path / "log", train_end=np.maximum(log.train_end - 1, log.offsets[:-1] + 1))
    stage = tiny_run.finetune({"checkpoints": 1, "steps": 1}, log=longer, per_event=per_event)
    baseline = points(tiny_run.build_here(stage, tmp_path), "validation").iloc[0]
    log = load_log(longer.folder).log
    assert len(log.heldout("validation", True)) > len(log.heldout("validation", False))
    assert baseline["hits"] / baseline["hit"] == pytest.approx(len(log.heldout("validation", per_event)))


@pytest.mark.slow
def test_a_job_that_keeps_being_lost_ends_as_an_unbroken_one(tiny_run, unbroken, tmp_path, monkeypatch):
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
            result = tiny_run.build_here(tiny_run.finetune(with_control=True), tmp_path)
            break
    for name in (*WEIGHTS, "points.parquet", CONTROL_POINTS):
        assert (result.folder / name).read_bytes() == (unbroken.folder / name).read_bytes(), name


def test_without_a_checkpoint_in_the_budget_the_original_is_kept(tiny_run, tmp_path):
    result = tiny_run.build_here(tiny_run.finetune({"learning_rate": 10}, {"budget": 0}), tmp_path)
    assert (result.facts.setting, result.facts.chosen) == (0.0, 0)
    for name in WEIGHTS:
        assert (result.folder / name).read_bytes() == (tiny_run.model().folder / name).read_bytes()


def test_what_an_imported_model_never_met_carries_over(tiny_run, tmp_path):
    original, imported = tiny_run.model().folder, Location.parse(tmp_path / "imported")
    log = load_log(tiny_run.log.folder).log
    models.copy_description(original, imported)
    (imported / models.VALIDATED).write_bytes((original / models.VALIDATED).read_bytes())
    known = {"users": np.arange(log.n_users) > 9, "items": np.arange(log.n_items) % 5 > 0}
    (imported / models.KNOWN).write_arrays(known)

    folder = tiny_run.build_here(tiny_run.finetune(model=Artifact(imported, "imported", None)), tmp_path).folder
    queries = log.serving_queries(np.arange(100))
    assert models.read_trained_ids(folder, log).cold(log, queries).tolist() == [True] * 10 + [False] * 90
    assert known["items"][lists_of(folder / models.VALIDATED, log, queries)[10:]].all()


def test_only_what_changes_the_result_changes_the_key(tiny_run):
    def key(**changes):
        return hash_of_json(tiny_run.finetune(**changes).recipe())

    impacts = tiny_run.impacts
    unread = replace(impacts, categories=impacts.categories + 1, catalog_costs=impacts.catalog_costs + 1)
    assert key() == key(cluster={"train_workers": 2}) == key(with_control=True) == key(impacts=unread)
    changes = [{}, {"grace": {"tau": 0.31}}, {"choice": {"margin": 0}}, {"seed": 1}, {"k": 5}, {"mask_seen": False}]
    changes += [{"per_event": True}, {"model": replace(tiny_run.model(), content_hash="other")}]
    for change in ({"greenness": impacts.greenness**2}, {"measures": {"kg_co2e": impacts.kg + 1}}, {"objective": "x"}):
        changes.append({"impacts": replace(impacts, **change)})
    assert len({key(**change) for change in changes}) == len(changes)


def test_a_control_is_shared_by_finetunes_that_differ_only_in_what_it_ignores(tiny_run, unbroken):
    same, other = tiny_run.finetune({"alpha": 0.5}, {"margin": 0}), tiny_run.finetune({"learning_rate": 0.1})
    recipe = Control.of(tiny_run.finetune(), unbroken).recipe()
    assert Control.of(same, unbroken).recipe() == recipe != Control.of(other, unbroken).recipe()


@pytest.mark.parametrize(("with_control", "expected_jobs"), [(False, 2), (True, 1)])
def test_the_control_is_the_same_alone_and_with_the_finetune(tiny_run, unbroken, tmp_path, with_control, expected_jobs):
    stage, jobs = tiny_run.finetune(with_control=with_control), []
    finetuned = tiny_run.build_here(stage, tmp_path, jobs)
    control = tiny_run.build_here(Control.of(stage, finetuned), tmp_path, jobs)
    assert len(jobs) == expected_jobs
    assert finetuned.content_hash == unbroken.content_hash
    assert (control.folder / "points.parquet").read_bytes() == (unbroken.folder / CONTROL_POINTS).read_bytes()


@pytest.mark.slow
def test_two_ray_workers_finetune_as_one_process_does(tiny_run, unbroken, tmp_path):
    cache, stage = StageCache(Location.parse(tmp_path)), tiny_run.finetune(cluster={"train_workers": 2})
    finetuned = cache.get(replace(stage, with_control=True))
    assert finetuned.facts == unbroken.facts
    for name in WEIGHTS:
        two, one = (finetuned.folder / name).read_arrays(), (unbroken.folder / name).read_arrays()
        for key in one:
            np.testing.assert_allclose(two[key], one[key], atol=1e-3)
    columns = ["setting", "ndcg", "kg_co2e", "users"]
    for result, name in ((finetuned, "points.parquet"), (cache.get(Control.of(stage, finetuned)), CONTROL_POINTS)):
        expected = points(unbroken, "test", name)[columns]
        pd.testing.assert_frame_equal(points(result, "test")[columns], expected, rtol=0.01)


def test_checkpoints_are_measured_on_the_allowed_items(tiny_run, tmp_path):
    allowed, log = tiny_run.impacts.kg < np.median(tiny_run.impacts.kg), load_log(tiny_run.log.folder).log
    result = tiny_run.build_here(tiny_run.finetune({"checkpoints": 1}, allowed=allowed), tmp_path)
    lists = lists_of(result.folder / models.VALIDATED, log, log.heldout("test", False), allowed)
    assert points(result, "test")["kg_co2e"][result.facts.chosen] == pytest.approx(tiny_run.impacts.kg[lists].mean())
