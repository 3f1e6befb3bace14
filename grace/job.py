"""What a worker does to fine-tune a stored model with GRACE. In a process group, all workers make the same calls."""

from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

import pandas as pd

from greentilt.data.log import HeldoutPart
from greentilt.data.stored_log import load_log
from greentilt.evaluation.frontier import with_pareto
from greentilt.grace.finetuner import Finetuner
from greentilt.grace.inputs import OUTCOME, FineTuneInputs, Point
from greentilt.grace.search import CheckpointSearch
from greentilt.models import folder as models
from greentilt.models.checkpointing import Resumable, Worker
from greentilt.models.evaluator import ModelEvaluator
from greentilt.store.locations import Location
from greentilt.store.ownership import POINTS

Evaluators = dict[str, ModelEvaluator]  # by split


def load_finetuner(inputs: FineTuneInputs, device: str, weights: str = models.VALIDATED) -> Finetuner:
    """A finetuner on a new copy of the original model. `weights` names the validated model's file or the refit's."""
    log = load_log(inputs.log.folder).log
    if weights == models.REFITTED:
        log = log.unsplit()
    model = models.trained_model(inputs.model.folder / weights, log, device)
    trained_ids = models.read_trained_ids(inputs.model.folder, log)
    return Finetuner(model, log, inputs.impacts.greenness, inputs.grace, inputs.seed, inputs.mask_seen, trained_ids)


def new_evaluator(inputs: FineTuneInputs, finetuner: Finetuner, split: HeldoutPart) -> ModelEvaluator:
    """An evaluator on `split`, whose baseline is the finetuner's model as it is now."""
    model, trained_ids, log = finetuner.model, finetuner.trained_ids, finetuner.log
    return ModelEvaluator(
        model, trained_ids, log, split, inputs.impacts, inputs.k, inputs.mask_seen, inputs.per_event, inputs.allowed
    )


def new_search(inputs: FineTuneInputs, finetuner: Finetuner) -> CheckpointSearch:
    """The search for the best checkpoint. It sees nothing of the test split."""
    evaluator = new_evaluator(inputs, finetuner, "validation")
    return CheckpointSearch(finetuner, evaluator, inputs.choice, inputs.impacts.objective)


def finetune(inputs: FineTuneInputs, folder: Location, worker: Worker) -> list[float]:
    """Write the chosen checkpoint's weights and all points into `folder`, and `OUTCOME` into the worker's folder.

    Returns:
        The setting of each point.
    """
    finetuner = load_finetuner(inputs, worker.device)
    search, on_test = new_search(inputs, finetuner), {"test": new_evaluator(inputs, finetuner, "test")}
    test_points = _follow("search", search, finetuner, _searching(search, inputs), on_test, worker)
    settings, chosen = [point["setting"] for point in search.points], search.best
    if worker.leads:
        models.write_tensors(folder / models.VALIDATED, search.best_weights)
        _write_points(folder, [point | {"split": "validation"} for point in search.points] + test_points, inputs)
        outcome = {"setting": settings[chosen], "chosen": chosen, "checkpoints": finetuner.checkpoints_done}
        (worker.work / OUTCOME).write_json(outcome)
    if (inputs.model.folder / models.REFITTED).is_file():
        # The refit was trained on all events, so none can measure it. It takes the steps that validation chose.
        refit = load_finetuner(inputs, worker.device, models.REFITTED)
        _follow("refit", refit, refit, _visiting(refit, settings[: chosen + 1], "of the refit"), {}, worker)
        if worker.leads:
            models.write_tensors(folder / models.REFITTED, refit.model.weights())
    return settings


def control(inputs: FineTuneInputs, settings: list[float], folder: Location, worker: Worker) -> None:
    """Fine-tune without the green loss, and write the points of the ascending `settings` into `folder`."""
    finetuner = load_finetuner(replace(inputs, grace=inputs.grace.as_control()), worker.device)
    evaluators = {split: new_evaluator(inputs, finetuner, split) for split in get_args(HeldoutPart)}
    advances = _visiting(finetuner, settings, "with alpha 0")
    points = _follow("control", finetuner, finetuner, advances, evaluators, worker)
    if worker.leads:
        _write_points(folder, points, inputs)


def _searching(search: CheckpointSearch, inputs: FineTuneInputs) -> Iterator[str]:
    while not search.finished:
        search.advance()
        yield f"checkpoint {search.finetuner.checkpoints_done}, {inputs.describe(search.points[-1])}"


def _visiting(finetuner: Finetuner, settings: list[float], label: str) -> Iterator[str]:
    for setting in settings:
        if setting > finetuner.setting:
            finetuner.advance(until=setting)
            yield f"checkpoint {finetuner.checkpoints_done} {label}"


def _follow(
    name: str, loop: Resumable, finetuner: Finetuner, advances: Iterator[str], evaluators: Evaluators, worker: Worker
) -> list[Point]:
    """Resume `loop` and run `advances`, which yields lines of progress. Returns the evaluators' points after each."""
    points_file = worker.work / f"{name}.parquet"
    worker.resume(f"{name}.safetensors", loop)
    points = [evaluator.baseline() | {"split": split} for split, evaluator in evaluators.items()]
    if finetuner.checkpoints_done:  # the points are stored first, so they may be ahead of the loop
        points = [row for row in points_file.read_frame().to_dict("records") if row["setting"] <= finetuner.setting]
    for progress in advances:
        for split, evaluator in evaluators.items():
            points.append(evaluator.point(finetuner.model, finetuner.setting) | {"split": split})
        if worker.is_due(loop):
            points_file.write_frame(pd.DataFrame(points))
            worker.store(f"{name}.safetensors", loop, progress)
    return points


def _write_points(folder: Location, points: list[Point], inputs: FineTuneInputs) -> None:
    curves = (
        with_pareto(curve, inputs.impacts.objective) for _, curve in pd.DataFrame(points).groupby("split", sort=False)
    )
    (folder / POINTS).write_frame(pd.concat(curves))
