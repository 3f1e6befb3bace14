"""The search: the order of its trials, the trials themselves, and then all of it under Ray Tune."""

import os
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

from greentilt.errors import JobError
from greentilt.evaluation.choice import choose
from greentilt.grace.tuning import trial
from greentilt.grace.tuning.outcomes import Outcome
from greentilt.grace.tuning.settings import Range, TuneSettings
from greentilt.jobs.tune import runner
from greentilt.jobs.tune.searcher import OrderedOptunaSearch
from greentilt.jobs.tune.stage import Tune, tune
from greentilt.store.cache import StageCache
from greentilt.store.locations import Location


def drive(searcher, run, pick=min):
    """Do what Tune does with a searcher. `pick` says which of the running trials ends next. Returns all plans."""
    plans = []
    while len(searcher.outcomes) < searcher.count:
        while isinstance(config := searcher.suggest(str(len(plans))), dict):
            plans.append(config["plan"])
        number = pick(searcher.running.values())
        searcher.on_trial_complete(str(number), {"outcome": run(plans[number])})
    return plans


def bowl(count, parallel=2, pick=min, space=None, first=2, seed=0, workers=None):
    """A search for the bottom of a bowl, at x = 0.3. Trials between 0.8 and 1 fail."""

    def run(plan):
        x = np.sum(plan.values["x"])
        if 0.8 < x < 1:
            return Outcome(plan.values, "failed", "diverged")
        return Outcome(plan.values, "finished", points=[{"trial": plan.number}], score=float(abs(x - 0.3)))

    space, settings = {"x": space or Range(0.0, 1.0, False)}, TuneSettings(trials=count, parallel=parallel)
    return drive(OrderedOptunaSearch(space, {"x": first}, settings, seed, workers), run, pick)


def test_a_search_is_the_same_in_any_order_on_any_number_of_workers_and_at_any_length():
    plans = bowl(12, 3)
    assert bowl(12, 3, pick=max) == bowl(12, 3, workers=1) == bowl(12, 3, pick=max, workers=2) == plans
    assert bowl(7, 3) == plans[:7]
    assert bowl(12, 3, seed=1) != plans


def test_a_trials_rival_is_the_best_that_it_may_know_of():
    plans = bowl(12, 3)
    assert [plan.rival for plan in plans[:3]] == [None] * 3
    for plan in plans[3:]:
        able = [earlier for earlier in plans[: plan.number - 2] if not 0.8 < earlier.values["x"] < 1]
        assert plan.rival == [{"trial": min(able, key=lambda each: abs(each.values["x"] - 0.3)).number}]


def test_the_searcher_learns_where_to_look():
    late = np.array([plan.values["x"] for seed in range(3) for plan in bowl(24, seed=seed)[12:]])
    assert np.mean(abs(late - 0.3) < 0.15) > 0.55  # at random, 0.3


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    ("space", "first", "tried"),
    [
        ([0.1, 0.3, 0.5], 2, [0.1, 0.3, 0.5, 2]),
        (Range(1, 9, True), 2, list(range(1, 10))),
        ([[size] for size in range(9)], [2], [[size] for size in range(9)]),
    ],
)
def test_a_small_space_is_tried_once_over(space, first, tried):
    values = [plan.values["x"] for plan in bowl(16, space=space, first=first)]
    assert values[0] == first
    assert sorted(values) == tried
    assert {type(value) for value in values[1:]} == {type(tried[0])}


@pytest.fixture
def cache(tmp_path):
    return StageCache(Location.parse(tmp_path))


@pytest.fixture
def trials_run(monkeypatch):
    """Trials run in this process. The numbers of those that are not found stored are listed."""
    numbers, real_run = [], trial._run

    def listed_run(baseline, plan, *rest):
        numbers.append(plan.number)
        return real_run(baseline, plan, *rest)

    def run_here(searcher, run, *_):
        drive(searcher, lambda plan: run(plan, "cpu", lambda point: None))

    monkeypatch.setattr(trial, "_run", listed_run)
    monkeypatch.setattr(runner, "run_trials", run_here)
    return numbers


def trials_of(result):
    return (result.folder / "trials.parquet").read_frame()


def chosen_point(result, choice):
    validation = (result.folder / "points.parquet").read_frame().query("split == 'validation'")
    return validation.iloc[choose(validation, choice)]


def test_poor_trials_stop_and_diverging_ones_fail(tiny_run, trials_run, cache):
    result = tune(cache, tiny_run.finetune(), TuneSettings(space={"grace.learning_rate": [1e-6, 1e30]}, parallel=1))
    trials = trials_of(result).set_index("grace.learning_rate")
    assert trials["status"].to_dict() == {0.2: "finished", 1e-6: "stopped", 1e30: "failed"}
    assert trials.loc[1e-6, "checkpoints"] < tiny_run.finetune().grace.checkpoints
    assert "diverged" in trials.loc[1e30, "reason"]
    assert result.facts.winner == {"grace.learning_rate": 0.2}
    assert (result.facts.trials, result.facts.statuses) == (3, {"finished": 1, "stopped": 1, "failed": 1})


def test_a_search_without_any_result_says_why(tiny_run, trials_run, cache):
    with pytest.raises(JobError, match=r"No trial .* diverged"):
        tune(cache, tiny_run.finetune({"learning_rate": 1e30}), TuneSettings(trials=2))


def test_more_trials_keep_the_finished_ones_unless_they_are_damaged(tiny_run, trials_run, cache, tmp_path):
    finetune = tiny_run.finetune()
    few = trials_of(tune(cache, finetune, TuneSettings(trials=2)))
    (stored,) = tmp_path.glob("stages/trials-*/outcomes/1-*.json")
    stored.write_text(stored.read_text().replace('"setting": 3', '"setting": 4'))
    more = trials_of(tune(cache, finetune, TuneSettings(trials=3)))
    assert trials_run == [0, 1, 1, 2]
    assert more.drop(columns="winner").head(2).equals(few.drop(columns="winner"))
    assert more.loc[0, ["grace.tau", "grace.alpha"]].tolist() == [finetune.grace.tau, finetune.grace.alpha]
    assert more["winner"].idxmax() == more["kg_co2e"].idxmin()


def test_backbones_are_measured_against_one_baseline_and_the_winner_repeats(tiny_run, trials_run, cache, tmp_path):
    finetune = tiny_run.finetune({"learning_rate": 1e-6}, model=tiny_run.model(epochs=2))
    result = tune(cache, finetune, TuneSettings(space={"train.epochs": [1, 10], "grace.learning_rate": [0.2]}))
    trials = trials_of(result).set_index("train.epochs")
    for level, change in (("ndcg", "ndcg_change"), ("kg_co2e", "kg_change")):
        baselines = trials[level] / (1 + trials[change])
        np.testing.assert_allclose(baselines, baselines[2])
    assert "outside the budget" in trials.loc[1, "reason"]
    won = trials.loc[10]
    assert won["winner"]
    assert won["ndcg_change"] - finetune.choice.margin * won["ndcg_change_se"] >= -finetune.choice.budget

    winner = tiny_run.finetune(choice={"budget": result.facts.winner["choice.budget"]})
    assert winner.choice.budget > finetune.choice.budget
    columns = ["setting", "ndcg", "kg_co2e"]
    assert chosen_point(tiny_run.build_here(winner, tmp_path), winner.choice)[columns].tolist() == won[columns].tolist()


@dataclass(frozen=True)
class Doomed(Tune):
    """Notes each trial that trains. Trial 1 kills its process while there is a token for it, and trial 2 is slow."""

    def _trial(self, work, plan, device, report):
        notes = Path(self.outcomes.path).parents[2]
        if (self.outcomes / f"{plan.key}.json").is_file():
            return super()._trial(work, plan, device, report)
        with open(notes / "runs.txt", "a") as file:
            print(plan.number, os.getpid(), file=file)

        def report_or_die(point):
            if plan.number == 1 and point["setting"] and (token := next(notes.glob("death-*"), None)):
                token.unlink()
                os._exit(1)
            if plan.number == 2:
                time.sleep(1)
            report(point)

        return super()._trial(work, plan, device, report_or_die)


def logged_values(file):
    """The values under each tag of a TensorBoard file. A record is its length, a checksum, an event and a checksum."""
    content, values = file.read_bytes(), {}
    while content:
        length = int.from_bytes(content[:8], "little")
        for entry in Event.FromString(content[12 : 12 + length]).summary.value:
            values.setdefault(entry.tag, []).append(entry.simple_value)
        content = content[16 + length :]
    return values


@pytest.mark.slow
def test_ray_tune_outlives_ctrl_c_and_lost_workers_and_its_winner_repeats(
    tiny_run, cache, tmp_path, monkeypatch, capsys
):
    import ray.cloudpickle

    def interrupt_after_trial_0(message):
        if message.startswith("Trial 0"):
            signal.raise_signal(signal.SIGINT)

    ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])
    monkeypatch.setattr("greentilt.jobs.tune.stage.Tune", Doomed)
    for death in range(2):
        (tmp_path / f"death-{death}").touch()
    settings, alone = TuneSettings(trials=6), tiny_run.finetune(cluster={"retries": 0, "workers": 1})
    with monkeypatch.context() as patch:
        patch.setattr(runner.logger, "info", interrupt_after_trial_0)
        with pytest.raises(KeyboardInterrupt):
            tune(cache, alone, settings)
    with pytest.raises(JobError, match=r"Tuning failed\. \S.*\n.*repeat the command"):
        tune(cache, alone, settings)
    result = tune(cache, tiny_run.finetune(), settings)

    assert capsys.readouterr().out == ""
    numbers, processes = np.loadtxt(tmp_path / "runs.txt", int).T
    assert sorted(numbers) == [0, 1, 1, 1, 2, 3, 4, 5]
    assert len(set(processes)) <= 5  # one interrupted, two that died, and two that are reused
    assert not list(tmp_path.rglob("*.pkl"))
    assert not (Path.home() / "ray_results").exists()

    logs = sorted((tmp_path / result.facts.tensorboard).glob("*/events.out.tfevents.*"))
    for file, row in zip(logs, trials_of(result).itertuples(), strict=True):
        logged = logged_values(file)
        # The first checkpoint is at step 3. One past the budget is moved back to its edge in three halvings.
        assert logged["ray/tune/validation/setting"][:2] in [[0, 3 * eighths / 8] for eighths in range(1, 9)]
        assert logged["ray/tune/best/kg_co2e"][-1] == pytest.approx(row.kg_co2e)
        assert "_hparams_/session_start_info" in logged

    winner = tiny_run.finetune({name.removeprefix("grace."): value for name, value in result.facts.winner.items()})
    columns, won = ["setting", "ndcg", "ndcg_change", "kg_co2e", "kg_change"], trials_of(result).query("winner").iloc[0]
    assert chosen_point(cache.get(winner), winner.choice)[columns].tolist() == won[columns].tolist()
