"""One trial of a search: a fine-tune on a single worker, measured on validation alone."""

from collections.abc import Callable
from dataclasses import replace

from greentilt.data.stored_log import load_log
from greentilt.errors import InputError, JobError
from greentilt.evaluation.choice import ChoiceSettings
from greentilt.grace.inputs import FineTuneInputs, Point
from greentilt.grace.job import load_finetuner, new_evaluator, new_search
from greentilt.grace.search import CheckpointSearch
from greentilt.grace.tuning.outcomes import Outcome, Plan, Status, score
from greentilt.grace.tuning.space import Searchable
from greentilt.grace.tuning.stopping import is_hopeless
from greentilt.models import folder as models
from greentilt.models.checkpointing import Worker
from greentilt.models.fit import fit
from greentilt.models.settings import TrainSettings
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact, hash_of_json

Report = Callable[[Point], None]


def run_trial(baseline: FineTuneInputs, plan: Plan, outcomes: Location, worker: Worker, report: Report) -> Outcome:
    """Run a trial, from its last checkpoint if it was interrupted. A finished one only reports its points again.

    Args:
        baseline: The config's own fine-tune. Every trial is measured against its original model.
        plan: The settings that differ from it.
        outcomes: The folder of the finished trials' outcomes, to which this one is added.
        worker: Holds the trial's checkpoints. A backbone that it trains goes beside its folder, for others to share.
        report: Is called with each validation point, from the first.
    """
    file = outcomes / f"{plan.key}.json"
    if outcome := Outcome.read(file):
        for point in outcome.points:
            report(point)
        return outcome
    try:
        outcome = _run(baseline, plan, worker, report)
    except (InputError, JobError) as error:  # it diverged, or its settings do not go together
        outcome = Outcome(plan.values, "failed", str(error))
    if not outcome.reason:
        outcome = replace(outcome, score=score(outcome.best, baseline.measure, baseline.choice.target))
    outcome.write(file)
    worker.work.delete()
    return outcome


def remaining_budget(start: Point, choice: ChoiceSettings) -> float:
    """The share of its own NDCG that another backbone may lose, and still keep the baseline's budget with the margin.

    `start` is its point against the baseline. The error of that point and the error of the fine-tune each get the
    margin in full, which covers the error of their sum. The result is negative if nothing is left.
    """
    floor = 1 - choice.budget + choice.margin * start["ndcg_change_se"]
    own = 1 + start["ndcg_change"]
    return round(1 - floor / own - 5e-5, 4) if own > 0 else -1.0  # rounded down


def _run(baseline: FineTuneInputs, plan: Plan, worker: Worker, report: Report) -> Outcome:
    configured = Searchable(grace=baseline.grace, train=models.read_description(baseline.model.folder)[1])
    settings = configured.with_values(plan.values)
    inputs = replace(baseline, grace=settings.grace)
    if settings.train == configured.train:
        return _follow(new_search(inputs, load_finetuner(inputs, worker.device)), plan, worker, report)

    # Another backbone is fine-tuned within what it leaves of the baseline's budget.
    inputs = replace(inputs, model=_trained(baseline, settings.train, worker))
    against_baseline = new_evaluator(baseline, load_finetuner(baseline, worker.device), "validation")
    finetuner = load_finetuner(inputs, worker.device)
    start = against_baseline.point(finetuner.model, 0.0)
    budget = remaining_budget(start, inputs.choice)
    if not budget >= 0:  # or NaN
        return Outcome(plan.values, "stopped", "Its backbone is outside the budget as it is.", best=start)
    search = new_search(replace(inputs, choice=inputs.choice.model_copy(update={"budget": budget})), finetuner)
    outcome = _follow(search, plan, worker, report)
    finetuner.model.load_weights(search.best_weights)
    return replace(outcome, best=against_baseline.point(finetuner.model, outcome.best["setting"]), budget=budget)


def _follow(search: CheckpointSearch, plan: Plan, worker: Worker, report: Report) -> Outcome:
    worker.resume("search.safetensors", search)
    for point in search.points:
        report(point)
    while not search.finished:
        checkpoints_left = search.finetuner.settings.checkpoints - search.finetuner.checkpoints_done
        if plan.rival and is_hopeless(search.points, plan.rival, search.measure, checkpoints_left):
            break
        search.advance()
        if worker.is_due(search):
            worker.store("search.safetensors", search, "")
        report(search.points[-1])
    points, checkpoints, chosen = search.points, search.finetuner.checkpoints_done, search.best
    status: Status = "finished" if search.finished else "stopped"
    return Outcome(plan.values, status, points=points, checkpoints=checkpoints, chosen=chosen, best=points[chosen])


def _trained(baseline: FineTuneInputs, train: TrainSettings, worker: Worker) -> Artifact:
    """The baseline's backbone, trained with other settings. Trials that agree on them share it."""
    original, key = baseline.model.folder, hash_of_json(train.model_dump())
    folder = worker.work.parent / f"backbone-{key[:16]}"
    if not (folder / models.VALIDATED).is_file():
        log, features = load_log(baseline.log.folder).log, (original / "items.parquet").read_frame()
        models.describe_model(folder, baseline.backbone, train, baseline.seed, log, features)
        fit(folder, baseline.log.folder, False, baseline.k, baseline.mask_seen, worker)
    return Artifact(folder, key, None)
