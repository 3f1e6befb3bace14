"""One trial of a search: a fine-tune on a single worker, judged on validation alone."""

import hashlib
import json
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from greentilt.config.tree import Config
from greentilt.errors import InputError, JobError
from greentilt.evaluation.choice import ChoiceSettings
from greentilt.grace.stopping import is_hopeless
from greentilt.jobs.stages.finetune_job import FinetuneJob
from greentilt.jobs.stages.training import fit
from greentilt.jobs.tune.history import Outcome, Plan
from greentilt.models import folder as models
from greentilt.models.checkpointing import Worker
from greentilt.store.locations import Location

if TYPE_CHECKING:
    import pandas as pd

    from greentilt.grace.search import Search

Point = dict[str, float]
STATE = "search.safetensors"


@dataclass(frozen=True)
class TrialJob:
    baseline: FinetuneJob  # its config has the train settings that its model was given
    outcomes: Location
    work: Location

    def run(self, plan: Plan, device: str) -> Iterator[Point]:
        """Yields each checkpoint's point, and stores the outcome. A lost trial goes on from its last checkpoint."""
        worker = Worker(self.work / f"trial-{plan.number}", device)
        try:
            outcome = yield from self._run(plan, worker)
        except (InputError, JobError) as error:  # it diverged, or its settings do not go together
            outcome = Outcome(plan.values, "failed", str(error))
        outcome.write(self.outcomes, plan.number)
        worker.work.delete()

    def _run(self, plan: Plan, worker: Worker) -> Generator[Point, None, Outcome]:
        job = replace(self.baseline, config=self.baseline.config.with_overrides(plan.values))
        if job.config.train == self.baseline.config.train:
            return (yield from self._follow(job.search(job.model(worker.device)), job.config, plan, worker))

        job = replace(job, original=self._trained(job.config, worker))
        common = self.baseline.judge(self.baseline.model(worker.device), "validation")
        model = job.model(worker.device)
        untouched = _as_point(common.point(model, 0.0), 0)
        budget = remaining_budget(untouched, job.config.choice)
        if not budget >= 0:
            return Outcome(plan.values, "stopped", "Its backbone is outside the budget as it is.", best=untouched)
        job = replace(job, config=job.config.with_overrides({"choice.budget": budget}))
        search = job.search(model)
        outcome = yield from self._follow(search, job.config, plan, worker)
        model.load_weights(search.best_weights())
        return replace(outcome, best=_as_point(common.point(model, outcome.best["setting"]), 0), budget=budget)

    def _follow(self, search: "Search", config: Config, plan: Plan, worker: Worker) -> Generator[Point, None, Outcome]:
        rival = None
        if config.tune.stop_early and plan.rival is not None:
            best = Outcome.read(self.outcomes, plan.rival)
            rival = best.points.head(best.chosen + 1)
        worker.resume(STATE, search)
        while not search.finished:
            left = config.grace.checkpoints - search.finetuner.checkpoints_done
            if rival is not None and is_hopeless(search.points, rival, self.baseline.impacts.objective, left):
                break
            search.advance()
            if worker.is_due(search):
                worker.store(STATE, search, "")
            yield _as_point(search.points, -1)
        return Outcome(
            plan.values,
            "finished" if search.finished else "stopped",
            points=search.points,
            checkpoints=search.finetuner.checkpoints_done,
            chosen=search.best,
            best=_as_point(search.points, search.best),
        )

    def _trained(self, config: Config, worker: Worker) -> Location:
        """The folder of a backbone with these train settings. Trials that agree on them share it."""
        original, log = self.baseline.original, self.baseline.log
        digest = hashlib.sha256(json.dumps(config.train.model_dump(), sort_keys=True).encode()).hexdigest()
        folder = self.work / f"backbone-{digest[:16]}"
        if not (folder / models.VALIDATED).is_file():
            name, _, seed = models.read_description(original)
            models.describe_model(folder, name, config.train, seed, log, (original / "items.parquet").read_frame())
            fit(folder, self.baseline.log_folder, False, config, worker)
        return folder


def remaining_budget(untouched: Point, choice: ChoiceSettings) -> float:
    """The share of its own NDCG that another backbone may lose, and still keep the baseline's budget with the margin.

    `untouched` is its point against the baseline. The error of that and the error of the fine-tune each get the
    margin in full, which covers the error of their sum.
    """
    floor = 1 - choice.budget + choice.margin * untouched["ndcg_change_se"]
    own = 1 + untouched["ndcg_change"]
    return round(1 - floor / own - 5e-5, 4) if own > 0 else -1.0  # rounded down


def _as_point(points: "pd.DataFrame", row: int) -> Point:
    return {str(name): float(value) for name, value in points.iloc[row].items()}
