"""Joins the user's Ray cluster, or starts a private one. Ray is imported only when a stage needs it."""

import atexit
import logging
import math
import os
import secrets
import shutil
import site
import socket
import sys
import tempfile
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from greentilt.errors import InputError
from greentilt.jobs.placement import ray_internals
from greentilt.jobs.placement.environment import environment
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.placement.threads import STEADY_MEMORY
from greentilt.progress import logger
from greentilt.store.locations import Location

# What keeps Ray, torch and vLLM on loopback, and from reporting usage.
PRIVATE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}

_verified: set[tuple[str, str]] = set()  # pairs of a node's id and a run folder that the node can see


class Node(NamedTuple):
    """The size of one machine."""

    cpus: float
    gpus: int


@dataclass(frozen=True)
class Resources:
    """What a cluster has to offer.

    Attributes:
        nodes: How many nodes have any CPU.
        cpus: The CPUs of all of them.
        node_cpus: The CPUs of the smallest.
        gpus: The GPUs of all of them, or 0 if they are to stay unused.
        shapes: The size of each node.
        elastic: Whether an autoscaler adds nodes for pending work.
    """

    nodes: int
    cpus: int
    node_cpus: int
    gpus: int
    shapes: tuple[Node, ...] = ()
    elastic: bool = False

    @staticmethod
    def of(nodes: Sequence[Node], elastic: bool) -> Resources:
        """The totals of these nodes."""
        cpus = [int(node.cpus) for node in nodes]
        smallest = min(filter(None, cpus), default=1)
        return Resources(len(nodes), sum(cpus), smallest, sum(node.gpus for node in nodes), tuple(nodes), elastic)

    def slots(self, cpus: float, gpus: float = 0) -> int:
        """How many workers of this size the nodes hold."""
        return int(sum(min(node.cpus // cpus, node.gpus // gpus if gpus else math.inf) for node in self.shapes))


def connect(settings: ClusterSettings, storage: Location) -> Resources:
    """Join or start a cluster, unless this process has one, and return its resources.

    Raises:
        InputError: The cluster cannot be joined, or one of its nodes cannot see the folder `storage`.
    """
    import ray

    if not ray.is_initialized():
        ray_internals.hide_worker_notices()
        if address := _running_cluster():
            logger.info(f"Joining Ray at {address}")
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            except (ConnectionError, ray.exceptions.AuthenticationError) as error:
                raise InputError(f"Ray at {address} cannot be joined: {error}") from error
        else:
            logger.info("Starting Ray on this machine")
            _start_private_cluster()
    _refuse_unshared(storage, settings.wait_seconds)
    return live_resources(with_gpus=settings.gpu is not False)


def has_cluster() -> bool:
    """Whether `connect` would find a cluster, and so start none. Finding out does not import Ray."""
    ray = sys.modules.get("ray")
    return bool((ray and ray.is_initialized()) or _running_cluster())


def live_resources(with_gpus: bool = True) -> Resources:
    """The resources of the nodes that are alive now, whether they are busy or not."""
    nodes = [node if with_gpus else Node(node.cpus, 0) for node in _working_nodes().values()]
    return Resources.of(nodes, ray_internals.has_autoscaler())


def _working_nodes() -> dict[str, Node]:
    import ray

    alive = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
    return {name: Node(has["CPU"], int(has.get("GPU", 0))) for name, has in alive.items() if has.get("CPU")}


def _running_cluster() -> str | None:
    """The address in RAY_ADDRESS, or else that of the last `ray start` if its cluster still runs.

    `ray.init` looks in the same places, but retries for minutes where nothing answers.
    """
    named = os.environ.get("RAY_ADDRESS", "")
    if "://" in named:
        raise InputError(
            f"RAY_ADDRESS is {named}. Set it to the head's host:port, or send the command with `ray job submit`."
        )
    if named == "local":
        return None
    temporary = os.environ.get("RAY_TMPDIR", "/tmp" if sys.platform == "darwin" else tempfile.gettempdir())
    last_start = Path(temporary, "ray", "ray_current_cluster")
    with suppress(OSError, ValueError, OverflowError):
        address = last_start.read_text().strip() if named in ("", "auto") else named
        host, _, port = address.rpartition(":")
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
        return address
    if named:
        raise InputError(f"No Ray cluster answers at RAY_ADDRESS={named}. Start it, or unset the variable.")
    return None


def private_environment(home: Path) -> dict[str, str]:
    """The environment of a cluster that stays on this machine.

    Ray asks cloud metadata addresses where it is unless its home has a bootstrap config, so it gets a home of its
    own. Caches, packages and credentials are still the user's.

    Args:
        home: An empty folder, which becomes the home of Ray's processes.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    unless_set = {
        "XDG_CACHE_HOME": str(Path.home() / ".cache"),
        "PYTHONUSERBASE": site.getuserbase(),
        "AWS_CONFIG_FILE": str(Path.home() / ".aws" / "config"),
        "AWS_SHARED_CREDENTIALS_FILE": str(Path.home() / ".aws" / "credentials"),
        "AWS_EC2_METADATA_DISABLED": "true",
        "GLOO_SOCKET_IFNAME": socket.if_indextoname(1),  # the loopback interface
        "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # saves a process, since only a cloud preempts nodes
        **STEADY_MEMORY,
    }
    return {name: os.environ.get(name, value) for name, value in unless_set.items()} | PRIVATE | {"HOME": str(home)}


def _start_private_cluster() -> None:
    import ray

    home = Path(tempfile.mkdtemp(prefix="greentilt-ray-"))
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    ray_internals.keep_on_loopback()
    if "RAY_AUTH_TOKEN_PATH" not in os.environ:  # a token file in the temporary home would not be found later
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    with environment(private_environment(home)):
        ray.init("local", include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False)
    atexit.register(ray.shutdown)  # Ray's own hook first sleeps, for logs that are not shown


def _refuse_unshared(storage: Location, seconds: float) -> None:
    """Have each node look for a probe file in `storage`.

    On S3 the driver's own node is asked too, because its workers have the credentials of `ray start`.
    """
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as OnNode

    run_folder = str(storage).partition("/stages/")[0]
    own = ray.get_runtime_context().get_node_id() if storage.is_local else None
    nodes = [node for node in _working_nodes() if node != own and (node, run_folder) not in _verified]
    if not nodes:
        return
    probe = storage / f".probe-{uuid.uuid4().hex}"
    probe.write_bytes(b"")
    try:
        sees = ray.remote(num_cpus=0)(Location.is_file)
        answers = {node: sees.options(scheduling_strategy=OnNode(node, soft=False)).remote(probe) for node in nodes}
        for node, answer in answers.items():
            try:
                seen, cause = ray.get(answer, timeout=seconds), ""
            except ray.exceptions.RayTaskError as error:
                seen, cause = False, f" ({error.cause})"
            except ray.exceptions.RayError:  # the node has died, which the stage deals with
                continue
            if not seen:
                raise InputError(
                    f"A node of the cluster cannot see {run_folder}{cause}. Set --out to a folder that all of them "
                    "mount, or to s3://bucket/key with credentials on every node."
                )
            _verified.add((node, run_folder))
    finally:
        probe.delete()
