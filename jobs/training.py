"""The stage that trains a backbone under Ray Train, and resumes from its last stored epoch."""

import logging
import os
import signal
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from greentilt_core.backbones.settings import TrainSettings, is_sequential, resolve
from greentilt_core.errors import InputError, JobError
from greentilt_core.log import Log
from greentilt_core.progress import tracking
from greentilt_core.storage import Location
from jobs import models
from jobs.cluster import connect
from jobs.config import Config
from jobs.logs import load_log
from jobs.store import Facts, RunStore, Stage
from jobs.tasks import failure
from jobs.threads import use_threads

MOST_THREADS = 8  # these models gain nothing from more
SECONDS_BETWEEN_CHECKPOINTS = 1  # a fast epoch takes less time than storing it


def model_stage(store: RunStore, name: str, log: Stage, features: pd.DataFrame, config: Config) -> Stage:
    """`features` has a row per item of the log, with the catalog's columns that this backbone reads."""
    refit = config.refit and not is_sequential(name)

    def build(folder: Location) -> Facts:
        models.describe_model(folder, name, config.train, config.seed, load_log(log.folder).log, features)
        _run_on_ray(f"Training {name}", folder, log.folder, refit, config)
        facts = (folder / "work" / "model.json").read_json()
        (folder / "work").delete()
        return facts | {"workers": config.cluster.train_workers}

    settings = {
        "train": resolve(name, config.train, log.facts["events"]["training"]),
        "seed": config.seed,
        "k": config.rerank.k,
        "mask_seen": config.data.mask_seen,
        "refit": refit,
    }
    return store.stage(f"model-{name}", settings, {"log": log, "features": features}, build)


def _run_on_ray(label: str, folder: Location, log_folder: Location, refit: bool, config: Config) -> None:
    workers = config.cluster.train_workers
    resources = connect(config.cluster, folder)
    if workers > resources.gpus > 0:
        raise InputError(f"cluster.train_workers is {workers}, but Ray has {resources.gpus} GPUs. Lower it.")
    # The default of 2 s is spent waiting, several times a run.
    os.environ.setdefault("RAY_TRAIN_HEALTH_CHECK_INTERVAL_S", "0.2")
    import ray.train
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    logging.getLogger("ray.train").setLevel(logging.CRITICAL)
    per_node = -(-workers // resources.nodes)
    cpus = min(resources.node_cpus // per_node, MOST_THREADS) or resources.node_cpus / (per_node + 1)
    backend = None
    if workers > 1 and resources.nodes > 1:
        from ray.train.torch import TorchConfig

        backend = TorchConfig()
    worker = _Worker(folder, log_folder, refit, config, max(int(cpus), 1), resources.gpus > 0)
    trainer = DataParallelTrainer(
        worker.run,
        backend_config=backend,
        scaling_config=ray.train.ScalingConfig(
            num_workers=workers, use_gpu=worker.use_gpu, resources_per_worker={"CPU": cpus}
        ),
        run_config=ray.train.RunConfig(
            name=f"greentilt-{folder.name}-{uuid.uuid4().hex[:8]}",
            storage_path=(folder / "work").path,
            storage_filesystem=folder.filesystem,
            failure_config=ray.train.FailureConfig(max_failures=config.cluster.retries),
        ),
    )
    try:
        with _showing_progress(label, folder / "work" / "progress.json"), _usual_interrupt():
            result: Any = trainer.fit()  # Ray's annotation names the class of its older API
    except ray.train.TrainingFailedError as error:
        raise failure(label, next(iter(getattr(error, "worker_failures", {}).values()), error)) from error
    if result.return_value:
        raise result.return_value


@contextmanager
def _usual_interrupt() -> Iterator[None]:
    """Ray Train answers Ctrl-C with exit code 0, and leaves its handler in place afterwards."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SystemExit:
        raise KeyboardInterrupt from None
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, handler)


@contextmanager
def _showing_progress(label: str, file: Location) -> Iterator[None]:
    stop = threading.Event()
    with tracking(label, None) as report:

        def follow() -> None:
            while not stop.wait(0.5):
                if file.is_file():
                    report(0, file.read_json())

        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        try:
            yield
        finally:
            stop.set()
            follower.join()


@dataclass(frozen=True)
class _Worker:
    folder: Location
    log_folder: Location
    refit: bool
    config: Config
    threads: int
    use_gpu: bool

    def run(self) -> Exception | None:
        """Returns our own errors, since Ray Train would retry one that is raised."""
        use_threads(self.threads)
        self._join_peers()
        log = load_log(self.log_folder).log
        _, settings, _ = models.read_description(self.folder)
        try:
            best_epoch = self._fit(models.VALIDATED, log, settings)
            if self.refit:
                self._fit(models.REFITTED, log.unsplit(), settings.model_copy(update={"epochs": best_epoch}))
        except (InputError, JobError) as error:
            return error
        return None

    def _join_peers(self) -> None:
        """On one machine, workers meet through a file: torch's own store would listen on every interface."""
        import ray.train
        import torch.distributed
        from ray.train.collective import broadcast_from_rank_zero

        context = ray.train.get_context()
        if context.get_world_size() > 1 and not torch.distributed.is_initialized():
            meeting = broadcast_from_rank_zero(f"{tempfile.gettempdir()}/greentilt-{uuid.uuid4().hex}")
            torch.distributed.init_process_group(
                "nccl" if self.use_gpu else "gloo",
                init_method=f"file://{meeting}",
                rank=context.get_world_rank(),
                world_size=context.get_world_size(),
            )

    def _fit(self, weights: str, log: Log, settings: TrainSettings) -> int:
        import ray.train
        from ray.train.collective import barrier

        from greentilt_core.training import Trainer

        work, stem = self.folder / "work", weights.removesuffix(".safetensors")
        checkpoint, history = work / f"{stem}.safetensors", work / f"{stem}.json"
        config, device = self.config, "cuda" if self.use_gpu else "cpu"
        model = models.untrained_model(self.folder, log)
        trainer = Trainer(model, log, settings, config.seed, config.rerank.k, config.data.mask_seen, device)
        epochs: list[dict[str, Any]] = []
        if checkpoint.is_file():
            trainer.restore(models.read_tensors(checkpoint))
            epochs = history.read_json()["epochs"][: trainer.epochs_done]
        barrier()  # nobody writes a checkpoint before all have read it
        leads = ray.train.get_context().get_world_rank() == 0
        stored_at = time.monotonic()
        while not trainer.finished:
            epochs.append(asdict(trainer.run_epoch()))
            if leads and (trainer.finished or time.monotonic() - stored_at >= SECONDS_BETWEEN_CHECKPOINTS):
                history.write_json({"best_epoch": trainer.best_epoch, "epochs": epochs})
                models.write_tensors(checkpoint, trainer.state())
                (work / "progress.json").write_json(_progress_line(epochs, weights))
                stored_at = time.monotonic()
        if leads:
            models.write_tensors(self.folder / weights, trainer.best_weights())
        return trainer.best_epoch


def _progress_line(epochs: list[dict[str, Any]], weights: str) -> str:
    if weights == models.REFITTED:
        return f"epoch {len(epochs)} of the refit on all events"
    validated = [epoch["ndcg"] for epoch in epochs if epoch["ndcg"] is not None]
    return f"epoch {len(epochs)}" + (f", best validation NDCG {max(validated):.4f}" if validated else "")
