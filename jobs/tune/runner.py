"""Runs a search's trials on Ray Tune. What to try, and what has been tried, is kept by `History`."""

import logging
import os
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any
from unittest import mock

from ray import tune
from ray.tune.experiment import Trial as RayTrial

from greentilt.errors import JobError
from greentilt.jobs.placement.resources import Grant, request
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.placement.threads import use_threads
from greentilt.jobs.placement.train_runner import MOST_THREADS, usual_interrupt
from greentilt.jobs.tune.history import History
from greentilt.jobs.tune.trial import TrialJob
from greentilt.progress import logger
from greentilt.store.locations import Location

LABEL = "Tuning"
IDLE_SECONDS = 0.1
_QUIET = {
    "RAY_AIR_NEW_OUTPUT": "0",  # it prints to stdout at any verbosity
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # their files would lack the trials from before a resume
}


def run_trials(
    history: History, job: TrialJob, scratch: Location, cluster: ClusterSettings, on_end: Callable[[int], None]
) -> None:
    """Run the trials that `history` lacks, calling `on_end` with the number of each."""
    grant = request(LABEL, cluster, scratch, gpus=1)
    # As many threads as a fine-tune has, so that it gives the same bits. Two trials then share those cores.
    threads, gpus = max(int(grant.cpus_each(MOST_THREADS)), 1), grant.need.gpus
    cpus = 1 if gpus else max(threads // 2, 1)
    if min(grant.slots(cpus, gpus), history.count) > history.parallel:
        logger.info(
            f"{LABEL}: there is room for {grant.slots(cpus, gpus)} trials at once. Raise tune.parallel to use it."
        )
    searcher = _Searcher(history, cluster, on_end)
    watcher = _Watcher(grant)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    with mock.patch.dict(os.environ, _QUIET), usual_interrupt():
        # Unlike Tuner, tune.run unpickles nothing from its storage.
        tune.run(
            tune.with_parameters(_Trainable, job=job, threads=threads, device="cuda" if gpus else "cpu"),
            name=f"greentilt-{uuid.uuid4().hex[:8]}",
            search_alg=searcher,
            stop=searcher.releases,
            num_samples=-1,
            resources_per_trial={"cpu": cpus, "gpu": gpus},
            reuse_actors=True,
            storage_path=scratch.path,
            storage_filesystem=scratch.filesystem,
            trial_dirname_creator=lambda trial: trial.trial_id,
            callbacks=[watcher],
            raise_on_failed_trial=False,
            verbose=0,
        )
    if history.missing and not searcher.gave_up:
        raise KeyboardInterrupt  # Tune took it, to free its actors
    if history.missing:
        raise JobError(f"{LABEL} failed. {watcher.last_error}\nFinished trials are kept: repeat the command to resume.")


class _Trainable(tune.Trainable):
    """One checkpoint a step. The actor serves one trial after another, so torch is imported once."""

    def setup(self, config: dict[str, Any], **shared: Any) -> None:
        use_threads(shared["threads"])
        self._job, self._device = shared["job"], shared["device"]
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._steps: Iterator[dict[str, float]] = self._job.run(new_config["trial"], self._device)
        self._over = False
        return True

    def step(self) -> dict[str, Any]:
        if self._over:
            time.sleep(IDLE_SECONDS)
        point = next(self._steps, {})
        self._over = not point
        return point | {"over": self._over}


class _Searcher(tune.search.Searcher):
    """Hands out trials in order, and again one whose worker or node was lost."""

    def __init__(self, history: History, cluster: ClusterSettings, on_end: Callable[[int], None]) -> None:
        super().__init__()
        self._history, self._cluster, self._on_end = history, cluster, on_end
        self._running: dict[str, int] = {}
        self._reporting: set[str] = set()
        self._losses: Counter[int] = Counter()

    @property
    def gave_up(self) -> bool:
        return max(self._losses.values(), default=0) > self._cluster.retries

    def releases(self, trial_id: str, result: Mapping[str, Any]) -> bool:
        """A trial that is over keeps its actor while nothing else can start, since Tune would end an idle one.

        It waits only for trials that have an actor, so never for its own.
        """
        self._reporting.add(trial_id)
        under_way = {number for each, number in self._running.items() if each in self._reporting}
        blocked = self._running[trial_id] != self._history.missing[0] and under_way.issuperset(self._history.ready)
        return result["over"] and not blocked

    def suggest(self, trial_id: str) -> Any:
        if not self._history.missing or self.gave_up:
            return self.FINISHED
        ready = [number for number in self._history.ready if number not in self._running.values()]
        if not ready or len(self._running) == self._cluster.workers:
            return None
        self._running[trial_id] = ready[0]
        return {"trial": self._history.plan(ready[0])}

    def on_trial_complete(self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False) -> None:
        number = self._running.pop(trial_id)
        if self._history.collect(number):
            self._on_end(number)
        else:
            self._losses[number] += 1


class _Watcher(tune.Callback):
    def __init__(self, grant: Grant) -> None:
        self._grant = grant
        self.last_error = ""

    def on_step_begin(self, iteration: int, trials: list[RayTrial], **info: Any) -> None:
        if any(trial.status == RayTrial.PENDING for trial in trials):
            self._grant.check()

    def on_trial_error(self, iteration: int, trials: list[RayTrial], trial: RayTrial, **info: Any) -> None:
        self.last_error = Path(trial.error_file).read_text().strip().rpartition("\n")[2][:400]
