"""Several runs side by side, such as the catalogs and backbones of a study."""

import pickle
from collections.abc import Callable, Mapping
from typing import Any

from greentilt.jobs.placement.cluster import connect
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.placement.tasks import run_tasks
from greentilt.jobs.placement.threads import MOST_THREADS, share_the_machine
from greentilt.jobs.placement.user_parts import pickled, with_user_parts
from greentilt.progress import logger
from greentilt.store.locations import Location

RUNS_WITH_AUTOSCALER = 8  # their requests are what makes it add nodes
SECONDS_TO_FAIL_ALIKE = 1.0


def parallel_runs(settings: ClusterSettings, storage: Location) -> int:
    """How many runs go side by side: `cluster.lanes`, or else one for each node, GPU or 8 CPUs of the cluster."""
    if settings.lanes:
        return settings.lanes
    cluster = connect(settings, storage)
    return max(
        cluster.gpus, cluster.nodes, cluster.cpus // MOST_THREADS, RUNS_WITH_AUTOSCALER if cluster.elastic else 1
    )


def run_side_by_side[Result](
    label: str, work: Mapping[str, Callable[[], Result]], settings: ClusterSettings, storage: Location
) -> dict[str, Result]:
    """Call each function in a Ray task, `parallel_runs` at a time. If that is one, call them in this process.

    A function only drives stages, which ask for their own workers. So its task holds no CPU, and cannot starve them.

    Args:
        label: Names the whole in progress lines.
        work: The functions, by the names that progress lines and errors give them. A task gets a writable copy of
            all that its function refers to, so only the result comes back.
        settings: The cluster's settings.
        storage: The folder that the runs share.

    Returns:
        Each function's result, in the order of `work`.
    """
    if len(work) <= 1 or (at_once := parallel_runs(settings, storage)) == 1:
        return {name: run() for name, run in work.items()}
    import ray

    connect(settings, storage)
    task: Any = ray.remote(num_cpus=0, max_retries=settings.retries, scheduling_strategy="SPREAD")(_drive)
    names, results, unfinished = list(work), {}, {}

    def submit(index: int) -> ray.ObjectRef:
        unfinished[index] = task.remote(ray.cloudpickle.dumps(with_user_parts(work[names[index]])))
        return unfinished[index]

    try:
        for index, result in run_tasks(label, names, submit, at_once, when_idle=lambda: None):
            results[names[index]] = pickle.loads(result)
            del unfinished[index]
            logger.info(f"{names[index]}: done")
    finally:
        # Cancelling a task as it ends aborts the driver. That is the one that failed, and any that share its cause.
        _, running = ray.wait(list(unfinished.values()), num_returns=len(unfinished), timeout=SECONDS_TO_FAIL_ALIKE)
        for reference in running:
            ray.cancel(reference)
    return {name: results[name] for name in names}


def _drive(run: bytes) -> bytes:
    """The run and its result travel as bytes, because arrays from Ray's object store are read-only."""
    share_the_machine()
    return pickled(pickle.loads(run)(), parts_by_name=True)
