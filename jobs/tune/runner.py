"""Runs a search's trials on Ray Tune."""

import logging
import re
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.experiment import Trial
from ray.tune.logger import TBXLoggerCallback

from greentilt.errors import JobError
from greentilt.grace.tuning.outcomes import Outcome, Plan
from greentilt.jobs.placement.environment import environment
from greentilt.jobs.placement.failures import RESUME
from greentilt.jobs.placement.resources import Grant, request
from greentilt.jobs.placement.threads import MOST_THREADS, use_threads
from greentilt.jobs.placement.train_runner import usual_interrupt
from greentilt.jobs.placement.user_parts import with_user_parts
from greentilt.jobs.stages.finetuning import FineTune
from greentilt.jobs.tune.searcher import OrderedOptunaSearch
from greentilt.progress import logger
from greentilt.store.locations import Location

IDLE_SECONDS = 0.1
_VARIABLES = {
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output prints to stdout at any verbosity
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # no CSV or JSON logs
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",  # a trial has no score until it ends
}

RunTrial = Callable[[Plan, str, Callable], Outcome]  # takes a plan, a device and a function to report points to


def run_trials(
    searcher: OrderedOptunaSearch, run: RunTrial, finetune: FineTune, work: Location, logs: Location
) -> None:
    """Run all of the searcher's trials. Tune keeps its own files in `work`, and TensorBoard's are copied to `logs`."""
    grant = request("Tuning", finetune.cluster, work, gpus=1)
    # A trial has as many threads as a fine-tune, so that it gives the same bits. Two trials share those cores.
    threads, gpus = max(int(grant.cpus_each(MOST_THREADS)), 1), grant.need.gpus
    cpus, device = (1, "cuda") if gpus else (max(threads // 2, 1), "cpu")
    if min(room := grant.slots(cpus, gpus), searcher.count) > searcher.settings.parallel:
        logger.info(f"Tuning: there is room for {room} trials at once. Raise tune.parallel to use it.")
    watcher = _Watcher(searcher, grant, finetune, logs)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    with environment(_VARIABLES), usual_interrupt():
        # Each attempt is a new experiment: Tune's restore would unpickle the run folder's files, and adds no trials.
        tune.run(
            tune.with_parameters(_trainable, run=with_user_parts(run), threads=threads, device=device),
            name=f"greentilt-{uuid.uuid4().hex[:8]}",
            search_alg=searcher,
            num_samples=searcher.count,
            stop=watcher.may_end,
            max_failures=finetune.cluster.retries,
            resources_per_trial={"cpu": cpus, "gpu": gpus},
            reuse_actors=True,
            storage_path=work.path,
            storage_filesystem=work.filesystem,
            trial_dirname_creator=lambda trial: trial.trial_id,
            callbacks=[TBXLoggerCallback(), watcher],
            raise_on_failed_trial=False,
            verbose=0,
        )
    if searcher.gave_up:
        raise JobError(f"Tuning failed. {watcher.last_error}{RESUME}")
    if len(searcher.outcomes) < searcher.count:
        raise KeyboardInterrupt  # Tune caught it, to free its actors


def _trainable(config: dict[str, Any], run: RunTrial, threads: int, device: str) -> None:
    use_threads(threads)
    outcome = run(config["plan"], device, lambda point: tune.report({"validation": point}))
    while True:  # until `_Watcher.may_end` agrees
        tune.report({"best": outcome.best, "outcome": outcome})
        time.sleep(IDLE_SECONDS)


class _Watcher(tune.Callback):
    def __init__(self, searcher: OrderedOptunaSearch, grant: Grant, finetune: FineTune, logs: Location) -> None:
        self._searcher, self._grant, self._finetune, self._logs = searcher, grant, finetune, logs
        self._any_pending, self.last_error = False, ""

    def may_end(self, trial_id: str, result: Any) -> bool:
        """A finished trial keeps its actor until another can start. Tune ends idle actors, which start slowly."""
        return "outcome" in result and (self._any_pending or self._searcher.awaited() <= {trial_id})

    def on_step_begin(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        self._any_pending = any(trial.status == Trial.PENDING for trial in trials)
        if self._any_pending:
            self._grant.check()

    def on_trial_complete(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        number, outcome = trial.config["plan"].number, trial.last_result["outcome"]
        events = max(Path(str(trial.local_path)).glob("events.out.tfevents.*"))  # those of its last attempt
        (self._logs / f"trial-{number:03d}/events.out.tfevents.0").write_bytes(events.read_bytes())
        values = ", ".join(f"{name} {value}" for name, value in outcome.values.items())
        result = outcome.reason or self._finetune.describe(outcome.best)
        logger.info(f"Trial {number} {outcome.status} ({values}): {result}")

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        """Keep the traceback's last line, with any indented lines that continue it."""
        self.last_error = re.split(r"\n(?=\S)", Path(str(trial.error_file)).read_text().strip())[-1][:400]
