"""Runs a job on Ray Train's workers, and gives it the means to resume."""

import logging
import os
import signal
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from greentilt.errors import InputError, JobError
from greentilt.jobs.placement.failures import WorkerFailed, with_retries
from greentilt.jobs.placement.ray_internals import found_no_room
from greentilt.jobs.placement.resources import request
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.placement.threads import MOST_THREADS, use_threads
from greentilt.jobs.placement.user_parts import with_user_parts
from greentilt.models.checkpointing import PROGRESS, Worker
from greentilt.progress import logger, tracking
from greentilt.store.cache import WORK
from greentilt.store.locations import Location

Job = Callable[[Worker], None]


def run_on_workers(label: str, folder: Location, cluster: ClusterSettings, job: Job) -> None:
    """Have `cluster.train_workers` workers call `job`, in one torch process group.

    Args:
        label: Names the work in progress lines and errors.
        folder: The stage's folder. The workers keep their checkpoints in its `work` folder.
        cluster: The cluster's settings.
        job: After a worker's failure, all workers call it again, and it resumes from its checkpoint.
    """
    with_retries(label, cluster.retries, partial(_attempt, label, folder, cluster, job))


def _attempt(label: str, folder: Location, cluster: ClusterSettings, job: Job) -> None:
    """Train once. Ray's own retries are off, because they would wait for ever for a node that was lost."""
    import ray.train
    from ray.train.v2.api.config import FailureConfig
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    os.environ.setdefault("RAY_TRAIN_HEALTH_CHECK_INTERVAL_S", "0.2")  # the default of 2 s is spent waiting
    logging.getLogger("ray.train").setLevel(logging.CRITICAL)
    while True:
        need = request(label, cluster, folder, cluster.train_workers, gpus=1, most_cpus=MOST_THREADS).need
        work, backend = folder / WORK, None
        if need.workers > 1 and len({node["NodeManagerAddress"] for node in ray.nodes() if node["Alive"]}) > 1:
            from ray.train.torch import TorchConfig

            backend = TorchConfig()
        trainer = DataParallelTrainer(
            partial(_in_worker, with_user_parts(job), work, max(int(need.cpus), 1), need.gpus > 0),
            backend_config=backend,
            scaling_config=ray.train.ScalingConfig(
                num_workers=need.workers, use_gpu=need.gpus > 0, resources_per_worker={"CPU": need.cpus}
            ),
            run_config=ray.train.RunConfig(
                name=f"greentilt-{folder.name}-{uuid.uuid4().hex[:8]}",
                storage_path=work.path,
                storage_filesystem=folder.filesystem,
                failure_config=FailureConfig(max_failures=0, controller_failure_limit=0),
            ),
        )
        try:
            with _showing_progress(label, work / PROGRESS), usual_interrupt():
                result: Any = trainer.fit()  # Ray's annotation names the class of its older API
        except (ray.train.TrainingFailedError, ray.exceptions.RayActorError) as error:
            if found_no_room(error):
                logger.info(f"{label}: other work took its place; queueing again")
                continue
            raise WorkerFailed from next(iter(getattr(error, "worker_failures", {}).values()), error)
        if result.return_value:
            raise result.return_value
        return


@contextmanager
def usual_interrupt() -> Iterator[None]:
    """Let Ctrl-C raise `KeyboardInterrupt` as usual.

    Ray Train's handler would exit with code 0, and would stay in place after the block.
    """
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
    """Show the line of progress that the leading worker keeps in `file`."""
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


def _in_worker(job: Job, work: Location, threads: int, use_gpu: bool) -> Exception | None:
    """Call `job`. Our own errors are returned, since a raised one would be retried.

    On one machine, the workers meet through a file, because torch's own store would listen on every interface.
    """
    use_threads(threads)
    import ray.train
    import torch.distributed
    from ray.train.collective import barrier, broadcast_from_rank_zero

    context = ray.train.get_context()
    rank, workers = context.get_world_rank(), context.get_world_size()
    if workers > 1 and not torch.distributed.is_initialized():
        meeting = broadcast_from_rank_zero(f"file://{tempfile.gettempdir()}/greentilt-{uuid.uuid4().hex}")
        torch.distributed.init_process_group("nccl" if use_gpu else "gloo", meeting, rank=rank, world_size=workers)
    try:
        job(Worker(work, "cuda" if use_gpu else "cpu", rank == 0, barrier))
    except (InputError, JobError) as error:
        return error
    return None
