"""Joins the user's Ray cluster, or starts a private one. Ray is imported only when a stage needs it."""

import atexit
import logging
import os
import secrets
import shutil
import site
import socket
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from greentilt_core.errors import InputError
from greentilt_core.progress import say
from greentilt_core.shadowing import refuse_shadowing
from greentilt_core.storage import Location
from jobs.cluster_settings import ClusterSettings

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


@dataclass(frozen=True)
class Resources:
    nodes: int
    cpus: int
    node_cpus: int  # of the smallest node that has any
    gpus: int  # 0 where the settings leave them unused


def connect(settings: ClusterSettings, storage: Location) -> Resources:
    """Make sure of a cluster whose nodes all see `storage`. It serves the rest of this process."""
    import ray

    if not ray.is_initialized():
        refuse_shadowing(".")  # Ray puts the working folder on its workers' path
        address = _running_cluster()
        if address:
            say(f"Joining Ray at {address}")
            _join(address)
        else:
            say("Starting Ray on this machine")
            _start_private_cluster()
    nodes = [node for node in ray.nodes() if node["Alive"]]
    if len(nodes) > 1:
        _refuse_unshared(storage, [node["NodeID"] for node in nodes])
    cpus = [int(node["Resources"]["CPU"]) for node in nodes if node["Resources"].get("CPU", 0) >= 1] or [1]
    gpus = int(ray.cluster_resources().get("GPU", 0))
    if settings.gpu and not gpus:
        raise InputError("cluster.gpu is true, but Ray has no GPU. Leave it unset to use what there is.")
    return Resources(len(nodes), sum(cpus), min(cpus), 0 if settings.gpu is False else gpus)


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


def _refuse_unshared(storage: Location, node_ids: list[str]) -> None:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    probe = storage / f".probe-{uuid.uuid4().hex}"
    probe.write_bytes(b"")
    try:
        sees = ray.remote(num_cpus=0)(Location.is_file)
        placements = (NodeAffinitySchedulingStrategy(node, soft=False) for node in node_ids)
        seen = ray.get([sees.options(scheduling_strategy=placement).remote(probe) for placement in placements])
    finally:
        probe.delete()
    if not all(seen):
        raise InputError(
            f"{seen.count(False)} of {len(seen)} nodes cannot see {storage}. "
            "Set --out to a folder that all of them mount, or to s3://bucket/key."
        )
