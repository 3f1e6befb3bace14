"""What a stage asks of the cluster, and the wait for it. A request that cannot be met is never left pending."""

import time
from dataclasses import dataclass, replace

from greentilt.errors import InputError, JobError
from greentilt.jobs.placement.cluster import Resources, connect, live_resources
from greentilt.jobs.placement.failures import RESUME
from greentilt.jobs.placement.ray_internals import autoscaler_report
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.progress import logger
from greentilt.store.locations import Location

SHARED_CPU = 0.5  # where no node can be added, two workers may share a core
QUIET_SECONDS = 3  # a shorter wait is not worth a line
VERDICT_SECONDS = 6  # over one round of the autoscaler, which still counts a dead node until its next round

_sessions_without_gpus: set[str] = set()  # the Ray sessions whose autoscaler has said that it can add no GPU


@dataclass(frozen=True)
class Need:
    """Workers that must all run at once, each with `cpus` CPUs and `gpus` GPUs. `label` names their work."""

    label: str
    workers: int
    cpus: float
    gpus: int

    def __str__(self) -> str:
        gpus = f" and {self.gpus} GPU" if self.gpus else ""
        workers = "1 worker" if self.workers == 1 else f"{self.workers} workers"
        return f"{workers} with {self.cpus:g} CPU{gpus} each"

    def fits(self, resources: Resources) -> bool:
        """Whether the nodes could hold all the workers, if nothing else ran."""
        return resources.slots(self.cpus, self.gpus) >= self.workers

    def widened(self, resources: Resources, most_cpus: int) -> Need:
        """The same workers with as many CPUs each as fit, up to `most_cpus`."""
        sizes = (replace(self, cpus=cpus) for cpus in range(most_cpus, 0, -1))
        return next((size for size in sizes if size.fits(resources)), self)


@dataclass(frozen=True, kw_only=True)
class Grant(Resources):
    """The nodes that can hold a stage's workers. `gpus` is 0 if the stage is to run on CPUs."""

    need: Need
    settings: ClusterSettings

    def cpus_each(self, most: int) -> float:
        """How many CPUs each worker can have, up to `most`."""
        return self.need.widened(self, most).cpus

    def check(self) -> None:
        """Raise `JobError` if the nodes that the workers need are lost and cannot be replaced.

        Call it in every loop that waits on Ray, which would keep such work pending for ever.
        """
        if not self.need.fits(live_resources()) and not _wait_for(self.need, self.settings):
            raise JobError(f"{self.need.label} lost the nodes that it needs: {_shortfall(self.need)}{RESUME}")


def request(
    label: str, settings: ClusterSettings, storage: Location, workers: int = 1, gpus: int = 0, most_cpus: int = 1
) -> Grant:
    """Wait until `workers` workers can run at once on nodes that see `storage`; an autoscaler adds what is missing.

    Args:
        label: Names the work in progress lines and errors.
        settings: The cluster's settings.
        storage: The folder that the workers read and write.
        workers: How many must run at once.
        gpus: For each worker. It gets none if `cluster.gpu` is false, or is unset and the cluster can have no GPU.
        most_cpus: Each worker gets as many CPUs as the nodes allow, up to this number.

    Returns:
        The nodes that suit the workers, and in `need` the CPUs and GPUs that each worker is to ask Ray for.

    Raises:
        InputError: The cluster can never hold the workers.
        JobError: The wait passed `cluster.wait_seconds` or `cluster.queue_seconds`.
    """
    cluster = connect(settings, storage)
    need = Need(label, workers, 1 if cluster.elastic else SHARED_CPU, gpus)
    if gpus and not _uses_gpus(need, settings, cluster):
        need = replace(need, gpus=0)
    if not (need.fits(live_resources()) or _wait_for(need, settings)):
        fewer = ", or ask for fewer workers (cluster.train_workers)" if workers > 1 else ""
        no_gpu = ", or set cluster.gpu to false" if need.gpus else ""
        raise InputError(f"{label} can never start: {_shortfall(need)} To run it, add nodes{fewer}{no_gpu}.")
    widened = need.widened(live_resources(), most_cpus)
    if not _wait_for(widened, settings):  # a node was lost meanwhile
        return request(label, settings, storage, workers, gpus, most_cpus)
    suitable = [node for node in connect(settings, storage).shapes if node.gpus >= need.gpus]
    granted = Resources.of([node if need.gpus else node._replace(gpus=0) for node in suitable], cluster.elastic)
    return Grant(**vars(granted), need=widened, settings=settings)


def _uses_gpus(need: Need, settings: ClusterSettings, cluster: Resources) -> bool:
    """`cluster.gpu` decides. If it is unset, GPUs are used if the cluster has one or its autoscaler adds one."""
    import ray

    if settings.gpu is not None:
        return settings.gpu
    session = ray.get_runtime_context().get_session_name()
    if cluster.elastic and not cluster.gpus and session not in _sessions_without_gpus:
        if _wait_for(replace(need, workers=1, gpus=1), settings):
            return True
        _sessions_without_gpus.add(session)
    return cluster.gpus > 0


def _wait_for(need: Need, settings: ClusterSettings) -> bool:
    """Return True once there is room, and False if there never will be.

    A placement group states the need. Unlike `request_resources`, it ends with the driver and replaces no other job's.
    """
    from ray.util import placement_group, remove_placement_group

    cluster = live_resources()
    if not (cluster.elastic or need.fits(cluster)):
        return False
    group = placement_group([{"CPU": need.cpus} | ({"GPU": need.gpus} if need.gpus else {})] * need.workers)
    try:
        started = last_fitted = last_possible = time.monotonic()
        announced = False
        while not group.wait(1):
            now, only_busy = time.monotonic(), need.fits(live_resources())
            if only_busy:
                last_fitted = last_possible = now
                awaited, limit, waited = "other work to free", "queue_seconds", now - started
            else:
                if cluster.elastic and not _is_ruled_out(group.id.hex()):
                    last_possible = now
                awaited, limit, waited = "the autoscaler to add nodes for", "wait_seconds", now - last_fitted
            if now - last_possible > VERDICT_SECONDS:
                return False
            if waited > getattr(settings, limit):
                failures = autoscaler_report().failed_instance_requests if cluster.elastic and not only_busy else []
                cause = f" Its last launch failed: {failures[-1].reason}" if failures else ""
                raise JobError(
                    f"{need.label} waited {getattr(settings, limit):g} s for {awaited} {need}.{cause}\n"
                    f"See `ray status`. To wait longer, raise cluster.{limit} and repeat the command."
                )
            if not announced and now - started > QUIET_SECONDS:
                logger.info(f"{need.label}: waiting for {awaited} {need}")
                announced = True
        return True
    finally:
        remove_placement_group(group)


def _is_ruled_out(group_id: str) -> bool:
    """Whether the autoscaler has said that it cannot add the nodes for this placement group."""
    return any(group_id in group.details for group in autoscaler_report().infeasible_gang_resource_requests)


def _shortfall(need: Need) -> str:
    cluster = live_resources()
    growth = "its autoscaler cannot add enough" if cluster.elastic else "it has no autoscaler (version 2) to add more"
    return f"it asks for {need}. Ray has {cluster.cpus} CPUs and {cluster.gpus} GPUs, and {growth}."
