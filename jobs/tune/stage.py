"""The stage that searches GRACE's settings with Ray Tune for the least footprint within the NDCG budget."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from greentilt.errors import JobError
from greentilt.grace.tuning.outcomes import Outcome, Plan, best_outcome, trials_table
from greentilt.grace.tuning.settings import TuneSettings
from greentilt.grace.tuning.space import Searchable, checked_space
from greentilt.jobs.stages.finetuning import FineTune
from greentilt.models.checkpointing import Worker
from greentilt.models.folder import KNOWN, read_description
from greentilt.progress import logger
from greentilt.store.cache import STAGES, WORK, StageCache
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact, Stage
from greentilt.store.summary import Tuning


def tune(cache: StageCache, finetune: FineTune, settings: TuneSettings) -> Artifact[Tuning]:
    """Search for better settings than those of `finetune`, on validation. The result holds `trials.parquet`."""
    result = cache.get(Tune(finetune, settings, cache.get(Trials(finetune)).folder / "outcomes"))
    if (budget := result.facts.winner.get("choice.budget")) is not None:
        logger.info(
            f"The winner has a backbone of its own, so its choice.budget is {budget:g}: that much of its NDCG keeps it "
            f"within {finetune.choice.budget:g} of the configured backbone's."
        )
    return result


@dataclass(frozen=True)
class Trials(Stage[None]):
    """An empty folder in which trials' outcomes gather, so that a resumed or longer search finds them."""

    label = "trials-{finetune.backbone.name}"

    finetune: FineTune

    def build(self, folder: Location) -> None:
        pass


@dataclass(frozen=True)
class Tune(Stage[Tuning]):
    """A search, whose trials are all measured against the original model of `finetune`."""

    label = "tune-{finetune.backbone.name}"

    finetune: FineTune
    settings: TuneSettings
    outcomes: Location = field(compare=False)

    def build(self, folder: Location) -> Tuning:
        from greentilt.jobs.tune.runner import run_trials
        from greentilt.jobs.tune.searcher import OrderedOptunaSearch

        finetune, model, logs = self.finetune, self.finetune.model.folder, folder / "tensorboard"
        own = Searchable(grace=finetune.grace, train=read_description(model)[1])
        space = checked_space(self.settings, own.grace, own.train, finetune.choice, imported=(model / KNOWN).is_file())
        first = {name: own.value_of(name) for name in space}
        searcher = OrderedOptunaSearch(space, first, self.settings, finetune.seed, finetune.cluster.workers)
        logger.info(
            f"Tuning: {searcher.count} trials, reusing any finished ones. To watch: tensorboard --logdir {logs}"
        )
        run_trials(searcher, partial(self._trial, folder / WORK), finetune, folder / WORK, logs)

        outcomes = [searcher.outcomes[number] for number in range(searcher.count)]
        if (winner := best_outcome(outcomes)) is None:
            raise JobError(f"No trial of {finetune.backbone.name} gave a result. The first: {outcomes[0].reason}")
        table = trials_table(outcomes, winner, finetune.impacts)
        (folder / "trials.parquet").write_frame(table)
        values = winner.values if winner.budget is None else winner.values | {"choice.budget": winner.budget}
        statuses = table["status"].value_counts().to_dict()
        tensorboard = f"{STAGES}/{folder.name}/{logs.name}"
        return Tuning(winner=values, space=list(space), trials=len(table), statuses=statuses, tensorboard=tensorboard)

    def _trial(self, work: Location, plan: Plan, device: str, report: Callable) -> Outcome:
        from greentilt.grace.tuning.trial import run_trial

        return run_trial(self.finetune, plan, self.outcomes, Worker(work / plan.key, device), report)
