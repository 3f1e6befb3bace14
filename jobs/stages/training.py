"""The stage that trains a backbone under Ray Train, and resumes from its last stored epoch."""

from dataclasses import asdict
from functools import partial
from typing import Any

import pandas as pd

from greentilt.config.tree import Config
from greentilt.data.log import Log
from greentilt.data.stored_log import load_log
from greentilt.jobs.placement.train_runner import run_on_workers
from greentilt.models import folder as models
from greentilt.models.checkpointing import Worker
from greentilt.models.names import is_sequential
from greentilt.models.settings import TrainSettings, resolve
from greentilt.store.cache import WORK, StageCache
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact


def model_stage(store: StageCache, name: str, log: Artifact, features: pd.DataFrame, config: Config) -> Artifact:
    """`features` has a row per item of the log, with the catalog's columns that this backbone reads."""
    refit = config.refit and not is_sequential(name)

    def build(folder: Location) -> dict:
        models.describe_model(folder, name, config.train, config.seed, load_log(log.folder).log, features)
        run_on_workers(f"Training {name}", folder, config.cluster, partial(fit, folder, log.folder, refit, config))
        return (folder / WORK / "model.json").read_json() | {"workers": config.cluster.train_workers}

    settings = {
        "train": resolve(name, config.train, log.facts.events["training"]),
        "seed": config.seed,
        "k": config.rerank.k,
        "mask_seen": config.data.mask_seen,
        "refit": refit,
    }
    return store.stage(f"model-{name}", settings, {"log": log, "features": features}, build)


def fit(folder: Location, log_folder: Location, refit: bool, config: Config, worker: Worker) -> None:
    """Train the model that `folder` describes, and store its weights there."""
    log = load_log(log_folder).log
    _, settings, _ = models.read_description(folder)
    best_epoch = _fit(folder / models.VALIDATED, log, settings, config, worker)
    if refit:
        as_long = settings.model_copy(update={"epochs": best_epoch})
        _fit(folder / models.REFITTED, log.unsplit(), as_long, config, worker)


def _fit(weights: Location, log: Log, settings: TrainSettings, config: Config, worker: Worker) -> int:
    from greentilt.models.training import Trainer

    history = worker.work / weights.name.replace(".safetensors", ".json")
    model = models.untrained_model(weights.parent, log)
    trainer = Trainer(model, log, settings, config.seed, config.rerank.k, config.data.mask_seen, worker.device)
    worker.resume(weights.name, trainer)
    epochs = history.read_json()["epochs"][: trainer.epochs_done] if trainer.epochs_done else []
    while not trainer.finished:
        epochs.append(asdict(trainer.run_epoch()))
        if worker.is_due(trainer):
            history.write_json({"best_epoch": trainer.best_epoch, "epochs": epochs})
            worker.store(weights.name, trainer, _progress_line(epochs, weights.name))
    if worker.leads:
        models.write_tensors(weights, trainer.best_weights())
    return trainer.best_epoch


def _progress_line(epochs: list[dict[str, Any]], weights: str) -> str:
    if weights == models.REFITTED:
        return f"epoch {len(epochs)} of the refit on all events"
    validated = [epoch["ndcg"] for epoch in epochs if epoch["ndcg"] is not None]
    return f"epoch {len(epochs)}" + (f", best validation NDCG {max(validated):.4f}" if validated else "")
