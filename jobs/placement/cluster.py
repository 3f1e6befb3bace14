"""Joins the user's Ray cluster, or starts a private one. Ray is imported only when a stage needs it."""

import atexit
import logging
import math
import os
import secrets
import shutil
import site
import socket
import tempfile
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from greentilt.errors import InputError
from greentilt.jobs.placement.settings import ClusterSettings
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

_verified: set[tuple[str, str]] = set()  # nodes, each with a run folder that it has been shown to see


class Node(NamedTuple):
    cpus: float
    gpus: int


@dataclass(frozen=True)
class Resources:
    nodes: int
    cpus: int
    node_cpus: int  # of the smallest node that has any
    gpus: int  # 0 where the settings leave them unused
    shapes: tuple[Node, ...] = ()
    elastic: bool = False  # an autoscaler adds nodes for pending work

    @staticmethod
    def of(nodes: Sequence[Node], elastic: bool) -> "Resources":
        cpus = [int(node.cpus) for node in nodes]
        smallest = min(filter(None, cpus), default=1)
        return Resources(len(nodes), sum(cpus), smallest, sum(node.gpus for node in nodes), tuple(nodes), elastic)

    def slots(self, cpus: float, gpus: float = 0) -> int:
        """How many workers of this size the nodes hold."""
        return int(sum(min(node.cpus // cpus, node.gpus // gpus if gpus else math.inf) for node in self.shapes))


def connect(settings: ClusterSettings, storage: Location) -> Resources:
    """Make sure of a cluster whose nodes all see `storage`. It serves the rest of this process."""
    import ray

    if not ray.is_initialized():
        ray._private.worker._worker_logs_enabled = False  # or a dead worker's notice lands on stdout
        address = _running_cluster()
        if address:
            logger.info(f"Joining Ray at {address}")
            _join(address)
        else:
            logger.info("Starting Ray on this machine")
            _start_private_cluster()
    _refuse_unshared(storage, settings.wait_seconds)
    up = nodes_up()
    return Resources.of([node._replace(gpus=0) for node in up.shapes], up.elastic) if settings.gpu is False else up


def nodes_up() -> Resources:
    from ray.autoscaler.v2.utils import is_autoscaler_v2

    return Resources.of(list(_working_nodes().values()), is_autoscaler_v2(fetch_from_server=True))


def _working_nodes() -> dict[str, Node]:
    import ray

    alive = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
    return {name: Node(has["CPU"], int(has.get("GPU", 0))) for name, has in alive.items() if has.get("CPU")}


def _running_cluster() -> str | None:
    from ray._private.utils import read_ray_address

    named = os.environ.get("RAY_ADDRESS", "")
    if "://" in named:
        raise InputError(
            f"RAY_ADDRESS is {named}. Set it to the head's host:port, or send the command with `ray job submit`."
        )
    if named == "local":
        return None
    address = read_ray_address() if named in ("", "auto") else named
    if address and _answers(address):
        return address
    if named:  # otherwise it is the record of a `ray start` that has ended
        raise InputError(f"No Ray cluster answers at RAY_ADDRESS={named}. Start it, or unset the variable.")
    return None


def _answers(address: str) -> bool:
    """Ray itself would retry for minutes."""
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, ValueError, OverflowError):
        return False
    return True


def _join(address: str) -> None:
    import ray

    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ray.exceptions.AuthenticationError) as error:
        raise InputError(f"Ray at {address} cannot be joined: {error}") from error


def private_environment(home: Path) -> dict[str, str]:
    """The environment of a cluster that stays on this machine.

    Ray asks cloud metadata addresses where it is unless its home has a bootstrap config, so it gets a home of its
    own. Caches, packages and credentials are still those of the user's.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    unless_set = {
        "XDG_CACHE_HOME": str(Path.home() / ".cache"),
        "PYTHONUSERBASE": site.getuserbase(),
        "AWS_CONFIG_FILE": str(Path.home() / ".aws" / "config"),
        "AWS_SHARED_CREDENTIALS_FILE": str(Path.home() / ".aws" / "credentials"),
        "AWS_EC2_METADATA_DISABLED": "true",
        "GLOO_SOCKET_IFNAME": socket.if_indextoname(1),  # the loopback interface
        "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # one more process to start, for what only a cloud does
        # Or glibc returns a training step's memory to the system, and faults it in again at the next.
        "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
        "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    }
    return {name: os.environ.get(name, value) for name, value in unless_set.items()} | PRIVATE | {"HOME": str(home)}


def _start_private_cluster() -> None:
    import ray
    from ray._private import ray_constants

    home = Path(tempfile.mkdtemp(prefix="greentilt-ray-"))
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    ray_constants.ENABLE_RAY_CLUSTER = False  # read from the environment when Ray was imported
    if "RAY_AUTH_TOKEN_PATH" not in os.environ:  # the token must outlast the swap of homes below
        os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    with mock.patch.dict(os.environ, private_environment(home)):
        ray.init("local", include_dashboard=False, logging_level=logging.ERROR, log_to_driver=False)
    atexit.register(ray.shutdown)  # Ray's own hook first sleeps, for logs that are not shown


def _refuse_unshared(storage: Location, seconds: float) -> None:
    """On S3 the driver's own node is asked too: its workers have the credentials of `ray start`."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    run_folder = str(storage).partition("/stages/")[0]
    own = ray.get_runtime_context().get_node_id() if storage.is_local else None
    nodes = [node for node in _working_nodes() if node != own and (node, run_folder) not in _verified]
    if not nodes:
        return
    probe = storage / f".probe-{uuid.uuid4().hex}"
    probe.write_bytes(b"")
    try:
        sees = ray.remote(num_cpus=0)(Location.is_file)
        answers = [
            sees.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False)).remote(probe)
            for node in nodes
        ]
        for node, answer in zip(nodes, answers, strict=True):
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
