"""Runs a job on Ray Train's workers, and gives it the means to resume."""

import logging
import os
import signal
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from greentilt.errors import InputError, JobError
from greentilt.jobs.placement.resources import request
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.placement.tasks import WorkerFailed, with_retries
from greentilt.jobs.placement.threads import use_threads
from greentilt.models.checkpointing import PROGRESS, Worker
from greentilt.progress import logger, tracking
from greentilt.store.cache import WORK
from greentilt.store.locations import Location

MOST_THREADS = 8  # these models gain nothing from more


Job = Callable[[Worker], None]


def run_on_workers(label: str, folder: Location, cluster: ClusterSettings, job: Job) -> None:
    """Every worker calls `job`, in one torch process group. After a failure, all call it again."""

    def attempt() -> None:
        while not _run(label, folder, cluster, job):
            logger.info(f"{label}: other work took its place; queueing again")

    with_retries(label, cluster, attempt)


def _run(label: str, folder: Location, cluster: ClusterSettings, job: Job) -> bool:
    """False if the workers found no room after all."""
    workers = cluster.train_workers
    grant = request(label, cluster, folder, workers, gpus=1, most_cpus=MOST_THREADS)
    # The default of 2 s is spent waiting, several times a run.
    os.environ.setdefault("RAY_TRAIN_HEALTH_CHECK_INTERVAL_S", "0.2")
    import ray.train
    from ray.train.v2._internal.exceptions import WorkerGroupStartupTimeoutError
    from ray.train.v2.api.config import FailureConfig
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    logging.getLogger("ray.train").setLevel(logging.CRITICAL)
    cpus, backend = grant.need.cpus, None
    if workers > 1 and len({node["NodeManagerAddress"] for node in ray.nodes() if node["Alive"]}) > 1:
        from ray.train.torch import TorchConfig

        backend = TorchConfig()
    process = _Process(job, folder / WORK, max(int(cpus), 1), grant.gpus > 0)
    trainer = DataParallelTrainer(
        process.run,
        backend_config=backend,
        scaling_config=ray.train.ScalingConfig(
            num_workers=workers, use_gpu=process.use_gpu, resources_per_worker={"CPU": cpus}
        ),
        run_config=ray.train.RunConfig(
            name=f"greentilt-{folder.name}-{uuid.uuid4().hex[:8]}",
            storage_path=(folder / WORK).path,
            storage_filesystem=folder.filesystem,
            # Ray's own retries would wait for ever for a node that was lost.
            failure_config=FailureConfig(max_failures=0, controller_failure_limit=0),
        ),
    )
    try:
        with _showing_progress(label, folder / WORK / PROGRESS), usual_interrupt():
            result: Any = trainer.fit()  # Ray's annotation names the class of its older API
    except ray.train.TrainingFailedError as error:
        if isinstance(getattr(error, "controller_failure", None), WorkerGroupStartupTimeoutError):
            return False
        raise WorkerFailed(next(iter(getattr(error, "worker_failures", {}).values()), error)) from error
    except ray.exceptions.RayActorError as error:  # Ray Train's controller
        raise WorkerFailed(error) from error
    if result.return_value:
        raise result.return_value
    return True


@contextmanager
def usual_interrupt() -> Iterator[None]:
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
                with suppress(OSError):  # not written yet
                    report(0, file.read_json())

        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        try:
            yield
        finally:
            stop.set()
            follower.join()


@dataclass(frozen=True)
class _Process:
    job: Job
    work: Location
    threads: int
    use_gpu: bool

    def run(self) -> Exception | None:
        """Returns our own errors, since one that is raised is retried."""
        import ray.train
        from ray.train.collective import barrier

        use_threads(self.threads)
        self._join_peers()
        leads = ray.train.get_context().get_world_rank() == 0
        try:
            self.job(Worker(self.work, "cuda" if self.use_gpu else "cpu", leads, barrier))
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
