"""The stage that searches GRACE's settings with Ray Tune for the least footprint within the NDCG budget."""

import pandas as pd

from greentilt.config.tree import Config
from greentilt.data.indicators import Impacts
from greentilt.errors import JobError
from greentilt.jobs.stages.finetune_job import FinetuneJob, describe_point
from greentilt.jobs.stages.finetuning import recipe
from greentilt.jobs.tune.history import History, Outcome
from greentilt.jobs.tune.space import checked_space, value_of
from greentilt.jobs.tune.tensorboard import write_events
from greentilt.jobs.tune.trial import TrialJob
from greentilt.models import folder as models
from greentilt.progress import logger
from greentilt.store.cache import WORK, StageCache
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact
from greentilt.store.summary import change_column

TRIALS = "trials.parquet"
TENSORBOARD = "tensorboard"


def tune_stage(
    store: StageCache, name: str, log: Artifact, model: Artifact, impacts: Impacts, config: Config
) -> Artifact:
    """A row per trial, and the winner's settings among the facts. Every trial is judged against `model`."""
    config = config.model_copy(update={"train": models.read_description(model.folder)[1]})
    space = dict(sorted(checked_space(config).items()))
    settings, inputs = recipe(log, model, impacts, config)
    settings |= {
        "ranges": {key: values for key, values in space.items() if not isinstance(values, list)},
        "choices": {key: values for key, values in space.items() if isinstance(values, list)},
        "parallel": config.tune.parallel,
        "stop_early": config.tune.stop_early,
    }
    # Finished trials gather in a stage whose name leaves out their number, so that a longer search finds them.
    outcomes = store.stage(f"trials-{name}", settings, inputs, lambda folder: {}).folder / "outcomes"

    def build(folder: Location) -> dict:
        first = {key: value_of(config, key) for key in space}
        tune, target = config.tune, config.choice.target
        history = History(outcomes, space, first, impacts.objective, tune.trials, tune.parallel, config.seed, target)
        job = TrialJob(FinetuneJob(model.folder, log.folder, impacts, config), outcomes, folder / WORK)
        _complete(history, job, folder)
        winner = history.best(before=history.count)
        if winner is None:
            raise JobError(f"No trial of {name} gave a result. The first: {history.outcomes[0].reason}")
        table = _table(history, winner, impacts)
        (folder / TRIALS).write_frame(table)
        won = history.outcomes[winner]
        return {
            "winner": won.values | ({} if won.budget is None else {"choice.budget": won.budget}),
            "space": list(space),
            "trials": history.count,
            "statuses": table["status"].value_counts().to_dict(),
            "tensorboard": TENSORBOARD,
        }

    stage = store.stage(f"tune-{name}", settings | {"trials": config.tune.trials}, inputs, build)
    if (budget := stage.facts["winner"].get("choice.budget")) is not None:
        logger.info(
            f"The winner has a backbone of its own, so its choice.budget is {budget:g}: that much of its NDCG keeps it "
            f"within {config.choice.budget:g} of the configured backbone's."
        )
    return stage


def _complete(history: History, job: TrialJob, folder: Location) -> None:
    shown = _reported(job.baseline.impacts)

    def log_trial(number: int) -> None:
        outcome = history.outcomes[number]
        best = {name: outcome.best[name] for name in shown if pd.notna(outcome.best.get(name))}
        settings = outcome.values | {"status": outcome.status}
        write_events(folder / TENSORBOARD / f"trial-{number:03d}", outcome.points.filter(shown), settings, best)

    def on_end(number: int) -> None:
        log_trial(number)
        logger.info(f"Trial {number} {_describe(history.outcomes[number], history.objective)}")

    for number in history.outcomes:
        log_trial(number)
    if history.outcomes:
        logger.info(f"Tuning: {len(history.outcomes)} of {history.count} trials are kept from before")
    if history.missing:
        from greentilt.jobs.tune.runner import run_trials

        logger.info(
            f"Tuning: {len(history.missing)} trials to run. To watch: tensorboard --logdir {folder / TENSORBOARD}"
        )
        run_trials(history, job, folder / WORK, job.baseline.config.cluster, on_end)


def _describe(outcome: Outcome, objective: str) -> str:
    values = ", ".join(f"{name} {value}" for name, value in outcome.values.items())
    return f"{outcome.status} ({values}): {outcome.reason or describe_point(outcome.best, objective)}"


def _reported(impacts: Impacts) -> list[str]:
    measures = [column for name in impacts.measures for column in (name, change_column(name))]
    return ["setting", "ndcg", "hit", "ndcg_change", "ndcg_change_se", *measures]


def _table(history: History, winner: int, impacts: Impacts) -> pd.DataFrame:
    outcomes = [history.outcomes[number] for number in range(history.count)]
    columns: dict[str, object] = {"trial": range(history.count)}
    for name in history.space:
        values = [outcome.values[name] for outcome in outcomes]
        kinds = {type(value) for value in values} - {type(None)}
        columns[name] = values if kinds <= {int, float} or kinds == {bool} else [str(value) for value in values]
    columns |= {
        "status": [outcome.status for outcome in outcomes],
        "reason": [outcome.reason for outcome in outcomes],
        "checkpoints": [outcome.checkpoints for outcome in outcomes],
        "winner": [number == winner for number in range(history.count)],
    }
    return pd.DataFrame(columns).join(pd.DataFrame([outcome.best for outcome in outcomes])[_reported(impacts)])
