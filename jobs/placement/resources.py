"""What a stage asks of the cluster, and the wait for it. A request that cannot be met is never left pending."""

import time
from dataclasses import dataclass, replace
from typing import Any

from greentilt.errors import InputError, JobError
from greentilt.jobs.placement.cluster import Resources, connect, nodes_up
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.progress import logger
from greentilt.store.locations import Location

SHARED_CPU = 0.5  # where no node can be added, two workers may share a core
QUIET_SECONDS = 3  # a shorter wait is not worth a line
VERDICT_SECONDS = 6  # more than one round of the autoscaler, which counts a node that has just died until its next
RESUME = "\nFinished work is kept: repeat the command to resume."

_sessions_without_gpus: set[str] = set()  # whose autoscaler has said that it can add none


@dataclass(frozen=True)
class Need:
    """Workers that must all run at once."""

    label: str
    workers: int
    cpus: float  # each
    gpus: int  # each

    def __str__(self) -> str:
        gpus = f" and {self.gpus} GPU" if self.gpus else ""
        return f"{self.workers} worker{'s' * (self.workers > 1)} with {self.cpus:g} CPU{gpus} each"

    def fits(self, resources: Resources) -> bool:
        return resources.slots(self.cpus, self.gpus) >= self.workers

    def widened(self, resources: Resources, most_cpus: int) -> "Need":
        """With as many CPUs each as fit."""
        sizes = (replace(self, cpus=cpus) for cpus in range(most_cpus, 0, -1))
        return next((size for size in sizes if size.fits(resources)), self)


@dataclass(frozen=True, kw_only=True)
class Grant(Resources):
    """The nodes that can hold a stage's workers. `gpus` is 0 if the stage is to run on CPUs."""

    need: Need
    settings: ClusterSettings

    def cpus_each(self, most: int) -> float:
        return self.need.widened(self, most).cpus

    def check(self) -> None:
        """For loops that wait on Ray, which keeps work pending for ever once the nodes that could run it are lost."""
        if not self.need.fits(nodes_up()) and not _wait_for(self.need, self.settings):
            raise JobError(f"{self.need.label} lost the nodes that it needs: {_shortfall(self.need)}{RESUME}")


def request(
    label: str, settings: ClusterSettings, storage: Location, workers: int = 1, gpus: int = 0, most_cpus: int = 1
) -> Grant:
    """Wait until `workers` workers can run at once on nodes that see `storage`; an autoscaler adds what is missing.

    Each has `gpus` GPUs, unless `cluster.gpu` is false, or is unset on a cluster that neither has nor can add any.
    Each has as many CPUs as the nodes then allow, up to `most_cpus`.
    """
    up = connect(settings, storage)
    need = Need(label, workers, 1 if up.elastic else SHARED_CPU, gpus)
    if gpus and not _uses_gpus(need, settings, up):
        need = replace(need, gpus=0)
    if not (need.fits(nodes_up()) or _wait_for(need, settings)):
        remedies = ["add nodes"] + ["ask for fewer workers (cluster.train_workers)"] * (workers > 1)
        remedies += ["set cluster.gpu to false"] * (need.gpus > 0)
        raise InputError(f"{label} can never start: {_shortfall(need)} To run it, {', or '.join(remedies)}.")
    widened = need.widened(nodes_up(), most_cpus)
    if not _wait_for(widened, settings):  # a node was lost meanwhile
        return request(label, settings, storage, workers, gpus, most_cpus)
    suitable = [node for node in connect(settings, storage).shapes if node.gpus >= need.gpus]
    granted = Resources.of([node if need.gpus else node._replace(gpus=0) for node in suitable], up.elastic)
    return Grant(**vars(granted), need=widened, settings=settings)


def _uses_gpus(need: Need, settings: ClusterSettings, up: Resources) -> bool:
    import ray

    if settings.gpu is not None:
        return settings.gpu
    session = ray.get_runtime_context().get_session_name()
    if up.gpus or (session not in _sessions_without_gpus and _wait_for(replace(need, workers=1, gpus=1), settings)):
        return True
    if up.elastic:
        _sessions_without_gpus.add(session)
    return False


def _wait_for(need: Need, settings: ClusterSettings) -> bool:
    """True once there is room, and False if there never will be.

    A placement group states the need. Unlike `request_resources`, it ends with the driver and replaces no other job's.
    """
    from ray.util import placement_group, remove_placement_group

    up = nodes_up()
    if not (up.elastic or need.fits(up)):
        return False
    group = placement_group([{"CPU": need.cpus} | ({"GPU": need.gpus} if need.gpus else {})] * need.workers)
    try:
        started = fitted_at = possible_at = time.monotonic()
        announced = False
        while not group.wait(1):
            now, busy = time.monotonic(), need.fits(nodes_up())
            if busy:
                fitted_at = now
            if busy or (up.elastic and not _ruled_out(group.id.hex())):
                possible_at = now
            if now - possible_at > VERDICT_SECONDS:
                return False
            awaited = "other work to free" if busy else "the autoscaler to add nodes for"
            limit = "queue_seconds" if busy else "wait_seconds"
            if now - (started if busy else fitted_at) > getattr(settings, limit):
                failures = _autoscaler().failed_instance_requests if up.elastic and not busy else []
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


def _autoscaler() -> Any:
    """Its last report. Ray's public status leaves out which requests it cannot meet."""
    from ray.autoscaler.v2.sdk import GetClusterStatusReply
    from ray.experimental.internal_kv import internal_kv_get_gcs_client

    return GetClusterStatusReply.FromString(internal_kv_get_gcs_client().get_cluster_status()).autoscaling_state


def _ruled_out(group_id: str) -> bool:
    return any(group_id in gang.details for gang in _autoscaler().infeasible_gang_resource_requests)


def _shortfall(need: Need) -> str:
    up = nodes_up()
    growth = "its autoscaler cannot add enough" if up.elastic else "it has no autoscaler (version 2) to add more"
    return f"it asks for {need}. Ray has {up.cpus} CPUs and {up.gpus} GPUs, and {growth}."
