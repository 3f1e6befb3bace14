"""Trains the model that a folder describes, and resumes from the last stored epoch after an interruption."""

from greentilt.data.log import Log
from greentilt.data.stored_log import load_log
from greentilt.models.checkpointing import Worker
from greentilt.models.folder import REFITTED, VALIDATED, read_description, write_tensors
from greentilt.models.history import Epoch, History
from greentilt.store.locations import Location


def fit(folder: Location, log_folder: Location, refit: bool, k: int, mask_seen: bool, worker: Worker) -> None:
    """Train the model and store its weights in `folder`. Every worker of a process group makes the same call.

    Args:
        folder: Holds what `describe_model` wrote: the backbone, its settings and the seed.
        log_folder: Holds the split log.
        refit: Whether to train a second model on all events, for as many epochs as were best on validation.
        k: The length of the lists whose validation NDCG picks the best epoch.
        mask_seen: Whether lists hide a user's history.
        worker: This process's device, and where it keeps checkpoints.
    """
    from greentilt.models.training import Trainer

    backbone, settings, seed = read_description(folder)
    features = (folder / "items.parquet").read_frame()

    def train(weights: str, log: Log, epochs: int | None) -> int:
        model = backbone.build(settings.model_copy(update={"epochs": epochs}), log, features, seed)
        trainer = Trainer(model.to(worker.device), log, seed, k, mask_seen)
        worker.resume(weights, trainer)
        done = read_history(worker.work, weights).epochs[: trainer.epochs_done] if trainer.epochs_done else []
        while not trainer.finished:
            done.append(trainer.run_epoch())
            if worker.is_due(trainer):
                history = History(best_epoch=trainer.best_epoch, epochs=done)
                _history_file(worker.work, weights).write_json(history.model_dump())
                worker.store(weights, trainer, _progress_line(done, weights))
        if worker.leads:
            write_tensors(folder / weights, trainer.best_weights())
        return trainer.best_epoch

    log = load_log(log_folder).log
    best_epoch = train(VALIDATED, log, settings.epochs)
    if refit:
        train(REFITTED, log.unsplit(), best_epoch)


def read_history(work: Location, weights: str = VALIDATED) -> History:
    """What `fit` has recorded in a worker's `work` folder about the training of one weights file."""
    return History(**_history_file(work, weights).read_json())


def _history_file(work: Location, weights: str) -> Location:
    return work / weights.replace(".safetensors", ".json")


def _progress_line(epochs: list[Epoch], weights: str) -> str:
    if weights == REFITTED:
        return f"epoch {len(epochs)} of the refit on all events"
    validated = [epoch.ndcg for epoch in epochs if epoch.ndcg is not None]
    return f"epoch {len(epochs)}" + (f", best validation NDCG {max(validated):.4f}" if validated else "")
