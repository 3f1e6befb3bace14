"""The search: its space, its order, its trials, and then all of it under Ray Tune."""

import os
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from greentilt import Config, InputError
from greentilt.config.files import parse_override
from greentilt.errors import JobError
from greentilt.evaluation.choice import ChoiceSettings, choose
from greentilt.grace.stopping import is_hopeless
from greentilt.jobs.stages.finetuning import finetune_stage
from greentilt.jobs.tune.history import History, Outcome
from greentilt.jobs.tune.settings import Range
from greentilt.jobs.tune.space import checked_space, suggest
from greentilt.jobs.tune.stage import tune_stage
from greentilt.jobs.tune.trial import TrialJob, remaining_budget
from greentilt.store.locations import Location
from tests.jobs.tiny_run import CONFIG, finetuned, tiny_run


def test_a_space_reads_the_same_from_yaml_and_from_flags():
    text = """
    grace: {alpha: 0..1, top_n: 5..50}
    grace.learning_rate: 1e-5..1e-3 log
    train.l2: [1e-2, 1, 1.0]
    train.recbole.mlp_hidden_size: [[32], [32, 16]]
    """
    space = checked_space(Config(tune={"space": yaml.safe_load(text)}))
    assert space == {
        "grace.alpha": Range(0, 1, False),
        "grace.top_n": Range(5, 50, False),
        "grace.learning_rate": Range(1e-5, 1e-3, True),
        "train.l2": [0.01, 1.0],
        "train.recbole.mlp_hidden_size": [[32], [32, 16]],
    }
    assert space["grace.top_n"].is_whole
    assert not space["grace.alpha"].is_whole
    flags = dict(map(parse_override, ["tune.space.grace.top_n=5..50", "tune.space.train.l2=[0.01, 1]"]))
    assert checked_space(Config.load(None, flags)) == {name: space[name] for name in ("grace.top_n", "train.l2")}
    assert list(checked_space(Config())) == ["grace.tau", "grace.alpha", "grace.top_n"]


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({}, "at least one setting"),
        ({"grace.alpha": 0.5}, "Write a range"),
        ({"grace.alpha": []}, "Write a range"),
        ({"grace.alpha": {"low": 0, "high": 1}}, "grace.alpha is .* Write a range"),
        ({"grace.alpha": "0.9..0.1"}, "lower end"),
        ({"grace.alpha": "0..1 log"}, "above 0"),
        ({"grace.alpha": "-1..1"}, "cannot be -1"),
        ({"grace.tau": "1..1e999"}, "cannot be inf"),
        ({"grace.top_n": "1.5..4"}, "cannot be 1.5"),
        ({"train.precision": ["float32", "half"]}, "cannot be 'half'"),
        ({"grace.alhpa": "0..1"}, "Did you mean 'alpha'"),
        ({"alpha": "0..1"}, "Did you mean 'grace.alpha'"),
        ({"grace": [{"tau": 1}]}, "group of settings"),
        ({"seed": [1, 2]}, "luck"),
        ({"rerank.pool": [50, 100]}, "no effect"),
        *(({name: [1, 2]}, "measured by") for name in ("data.mask_seen", "choice.budget", "rerank.k", "items")),
    ],
)
def test_a_bad_space_is_refused_with_the_reason(space, message):
    with pytest.raises(InputError, match=message):
        checked_space(Config(tune={"space": space}))


def test_an_imported_model_cannot_be_trained_again():
    with pytest.raises(InputError, match="not trained here"):
        checked_space(Config(checkpoint={"file": "a.pth", "ids": "a.json"}, tune={"space": {"train.size": [8, 16]}}))


@given(st.floats(1e-9, 1e3), st.floats(1.0001, 1e4), st.booleans(), st.integers(0, 2**32 - 1))
def test_rounded_suggestions_stay_in_their_range(low, ratio, log, seed):
    assert low <= suggest({"x": Range(low, low * ratio, log)}, [], [], [seed])["x"] <= low * ratio


def bowl(folder, count, parallel=2, pick=min, space=None, seed=0):
    """A search for the bottom of a bowl, at x = 0.3. Beyond 0.8 trials fail. `pick` says which one ends next."""
    space = space or {"x": Range(0.0, 1.0, False)}
    history = History(Location.parse(folder), space, {"x": 2}, "kg", count, parallel, seed)
    while history.missing:
        plan = history.plan(pick(history.ready))
        x = plan.values["x"]
        outcome = Outcome(plan.values, "finished", best={"kg": abs(x - 0.3), "rival": plan.rival})
        (Outcome(plan.values, "failed", "diverged") if 0.8 < x < 1 else outcome).write(history.folder, plan.number)
        history.collect(plan.number)
    return [(history.outcomes[n].values["x"], history.outcomes[n].best.get("rival")) for n in range(history.count)]


def test_a_search_is_the_same_in_any_order_and_after_any_interruption(tmp_path):
    unbroken = bowl(tmp_path / "a", 12, 3)
    assert bowl(tmp_path / "b", 12, 3, pick=max) == unbroken
    assert bowl(tmp_path / "c", 7, 3) == unbroken[:7]
    (tmp_path / "c" / "5.json").unlink()  # it was still running
    assert bowl(tmp_path / "c", 12, 3) == unbroken
    assert bowl(tmp_path / "d", 12, 3, seed=1) != unbroken


def test_the_searcher_learns_where_to_look(tmp_path):
    late = np.array([x for seed in range(3) for x, _ in bowl(tmp_path / str(seed), 24, seed=seed)[12:]])
    assert np.mean(abs(late - 0.3) < 0.15) > 0.55  # at random, 0.3


def test_a_small_space_is_tried_once_over(tmp_path):
    assert sorted(x for x, _ in bowl(tmp_path, 16, space={"x": [0.1, 0.3, 0.5]})) == [0.1, 0.3, 0.5, 2]


def test_with_a_target_the_most_accurate_trial_that_reaches_it_wins(tmp_path):
    folder = Location.parse(tmp_path)
    for number, (kg, ndcg) in enumerate([(9, 0.5), (5, 0.3), (7, 0.4)]):
        Outcome({"x": number}, "finished", best={"kg": kg, "kg_change": kg / 10 - 1, "ndcg": ndcg}).write(
            folder, number
        )
    for target, winner in ((None, 1), (0.2, 2), (0.9, 1)):
        assert History(folder, {"x": [0, 1, 2]}, {"x": 0}, "kg", 3, 1, 0, target).best(before=3) == winner


def curve(kg, ndcg):
    return pd.DataFrame({"kg": kg, "ndcg": ndcg, "ndcg_change_se": [0] + [0.005] * (len(kg) - 1)})


@pytest.mark.parametrize(
    ("trial", "left", "hopeless"),
    [
        (curve([10, 9.8, 9.6, 9.4], [1, 1, 1, 1]), 12, False),  # gentle
        (curve([10, 9.8, 9.6, 9.4], [1, 1, 1, 1]), 4, True),  # it can reach 7.8 at best
        (curve([10, 9.5, 9, 8.5], [1, 0.99, 0.975, 0.97]), 12, True),  # the rival paid 0.005 and 0.0075 for those
        (curve([10, 9.5, 9, 8.5], [1, 0.99, 0.995, 0.97]), 12, False),  # one bad point
        (curve([10, 9.5, 9], [1, 0.97, 0.96]), 12, False),  # too soon
        (curve([10, 8, 7, 5], [1, 0.97, 0.96, 0.95]), 12, False),  # greener already
    ],
)
def test_trials_are_compared_at_equal_cost(trial, left, hopeless):
    assert is_hopeless(trial, curve([10, 8, 6], [1, 0.99, 0.97]), "kg", left) is hopeless


def test_a_start_as_slow_as_the_rivals_is_no_reason_to_stop():
    rival = curve([10, 9.99, 9.96, 9.9, 9.5, 8, 6], [1] * 7)
    assert not is_hopeless(rival.head(4), rival, "kg", 3)


def test_another_backbone_gets_what_is_left_of_the_budget():
    choice = ChoiceSettings(budget=0.05, margin=2)  # with an error of 0.02, it must keep 0.99 of the baseline
    assert remaining_budget({"ndcg_change": 0.2375, "ndcg_change_se": 0.02}, choice) == pytest.approx(0.2, abs=1.1e-4)
    assert remaining_budget({"ndcg_change": -0.02, "ndcg_change_se": 0.02}, choice) < 0
    assert remaining_budget({"ndcg_change": -1, "ndcg_change_se": 0}, choice) < 0


@pytest.fixture
def trials_run(monkeypatch):
    """Trials run in this process, and are listed."""
    numbers = []

    def run_here(history, job, scratch, cluster, on_end):
        for number in history.missing:
            numbers.append(number)
            list(job.run(history.plan(number), "cpu"))
            history.collect(number)
            on_end(number)

    monkeypatch.setattr("greentilt.jobs.tune.runner.run_trials", run_here)
    return numbers


def trials_of(stage):
    return (stage.folder / "trials.parquet").read_frame()


def chosen_point(folder, config):
    validation = (folder / "points.parquet").read_frame().query("split == 'validation'")
    return validation.iloc[choose(validation, config.choice)]


def test_poor_trials_stop_and_diverging_ones_fail(trials_run, tmp_path):
    settings = {"tune.space": {"grace.learning_rate": [1e-6, 1e30]}, "tune.parallel": 1}
    stage = tune_stage(*tiny_run().arguments(tmp_path, settings))
    trials = trials_of(stage).set_index("grace.learning_rate")
    assert trials["status"].to_dict() == {0.2: "finished", 1e-6: "stopped", 1e30: "failed"}
    assert trials.loc[1e-6, "checkpoints"] < CONFIG.grace.checkpoints
    assert "diverged" in trials.loc[1e30, "reason"]
    assert stage.facts["winner"] == {"grace.learning_rate": 0.2}
    logs = Path(stage.folder.path, stage.facts["tensorboard"])
    assert len(list(logs.glob("*/events.out.tfevents.*"))) == 3


def test_a_search_without_any_result_says_why(trials_run, tmp_path):
    with pytest.raises(JobError, match=r"No trial .* diverged"):
        tune_stage(*tiny_run().arguments(tmp_path, {"grace.learning_rate": 1e30, "tune.trials": 2}))


def test_more_trials_keep_the_finished_ones(trials_run, tmp_path):
    few, more = (tune_stage(*tiny_run().arguments(tmp_path, {"tune.trials": count})) for count in (2, 3))
    assert trials_run == [0, 1, 2]
    assert trials_of(more).drop(columns="winner").head(2).equals(trials_of(few).drop(columns="winner"))
    assert trials_of(more).loc[0, ["grace.tau", "grace.alpha"]].tolist() == [CONFIG.grace.tau, CONFIG.grace.alpha]
    assert trials_of(more)["winner"].idxmax() == trials_of(more)["kg_co2e"].idxmin()


def test_backbones_are_judged_against_one_baseline_and_the_winner_repeats(trials_run, tmp_path):
    space = {"train.epochs": [1, 10], "grace.learning_rate": [0.2]}
    settings = {"train.epochs": 2, "grace.learning_rate": 1e-6, "tune.space": space}
    run = tiny_run().retrained(CONFIG.with_overrides(settings))
    *arguments, config = run.arguments(tmp_path, settings)
    stage = tune_stage(*arguments, config)
    trials = trials_of(stage).set_index("train.epochs")
    for level, change in (("ndcg", "ndcg_change"), ("kg_co2e", "kg_change")):
        baselines = trials[level] / (1 + trials[change])
        np.testing.assert_allclose(baselines, baselines[2])
    assert "outside the budget" in trials.loc[1, "reason"]
    won = trials.loc[10]
    assert won["winner"]
    assert won["ndcg_change"] - config.choice.margin * won["ndcg_change_se"] >= -config.choice.budget

    job = tiny_run().job(stage.facts["winner"])
    assert job.config.choice.budget > config.choice.budget
    columns = ["setting", "ndcg", "kg_co2e"]
    assert chosen_point(finetuned(job, tmp_path / "again"), job.config)[columns].tolist() == won[columns].tolist()


@dataclass(frozen=True)
class Doomed(TrialJob):
    """Notes its process, which dies in the middle of trial 1 while there is a token for it. Trial 2 is slow."""

    def run(self, plan, device):
        notes = Path(self.outcomes.path).parents[2]
        with open(notes / "runs.txt", "a") as file:
            print(plan.number, os.getpid(), file=file)
        for point in super().run(plan, device):
            if plan.number == 1 and (token := next(notes.glob("death-*"), None)):
                token.unlink()
                os._exit(1)
            time.sleep(plan.number == 2)
            yield point


@pytest.mark.slow
def test_ray_tune_outlives_ctrl_c_and_lost_workers_and_its_winner_repeats(tmp_path, monkeypatch, capsys):
    import ray.cloudpickle

    ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])
    monkeypatch.setattr("greentilt.jobs.tune.stage.TrialJob", Doomed)
    for death in range(2):
        (tmp_path / f"death-{death}").touch()
    alone = tiny_run().arguments(tmp_path, {"tune.trials": 6, "cluster.retries": 0, "cluster.workers": 1})
    with monkeypatch.context() as patch:
        patch.setattr(
            "greentilt.jobs.tune.stage.write_events", lambda *_: signal.raise_signal(signal.SIGINT)
        )  # when trial 0 ends
        with pytest.raises(KeyboardInterrupt):
            tune_stage(*alone)
    with pytest.raises(JobError, match=r"Tuning failed\. \S.*\n.*repeat the command"):
        tune_stage(*alone)
    *arguments, config = tiny_run().arguments(tmp_path, {"tune.trials": 6})
    stage = tune_stage(*arguments, config)

    assert capsys.readouterr().out == ""
    numbers, processes = np.loadtxt(tmp_path / "runs.txt", int).T
    assert sorted(numbers) == [0, 1, 1, 1, 2, 3, 4, 5]
    assert len(set(processes)) <= 5  # one interrupted, two that died, and two that are reused
    assert not [file for file in tmp_path.rglob("*") if file.suffix == ".pkl"]
    assert not (Path.home() / "ray_results").exists()

    winner, won = config.with_overrides(stage.facts["winner"]), trials_of(stage).query("winner").iloc[0]
    point = chosen_point(finetune_stage(*arguments, winner).folder, winner)
    columns = ["setting", "ndcg", "ndcg_change", "kg_co2e", "kg_change"]
    assert point[columns].tolist() == won[columns].tolist()
