"""Clusters from `ray start`, whose nodes are processes on loopback, and a gate that holds their workers."""

import os
import re
import secrets
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

# The system picks free ports, since another Ray may be running here.
HEAD_FLAGS = "--block --dashboard-agent-listen-port=0 --min-worker-port=0 --max-worker-port=0 --num-gpus=0"
# `ray start --address` refuses to run on loopback, so this adds a node as `ray.cluster_utils` does.
FURTHER_NODE = """
import signal, sys
from ray._private.node import Node
from ray._private.parameter import RayParams
ports = dict.fromkeys(["min_worker_port", "max_worker_port", "node_manager_port", "dashboard_agent_listen_port"], 0)
sizes = {"num_cpus": 1, "num_gpus": int(sys.argv[2]), "object_store_memory": 200 << 20}
parameters = RayParams(gcs_address=sys.argv[1], temp_dir=sys.argv[3], include_log_monitor=False, **ports, **sizes)
node = Node(parameters, head=False)
print("Ray runtime started at", node.node_ip_address, flush=True)
signal.pause()
"""
# A killed node refuses connections, so it is found dead within seconds; a slow one still has Ray's usual time.
QUICK_DEATH = {"RAY_health_check_initial_delay_ms": "1000", "RAY_health_check_period_ms": "300"}
NO_METRICS = {
    "RAY_enable_metrics_collection": "0",
    "REPORTER_UPDATE_INTERVAL_MS": "600000",
    "METRICS_RECORD_INTERVAL_S": "600",
}


class Cluster:
    """A cluster that has no nodes until they are started. They all end when `stack` is closed."""

    def __init__(self, environment, folder, stack, processes):
        self.processes = processes
        self.port, self._client_port = self.processes.free_ports(2)
        self.environment = environment | QUICK_DEATH | NO_METRICS | {"RAY_TMPDIR": str(folder)}
        self.folder, self._stack = folder, stack

    def start_head(self, command):
        ports = f"--port={self.port}", f"--ray-client-server-port={self._client_port}"
        self._start([*command, *ports, "--include-log-monitor=false", *HEAD_FLAGS.split()], "block forever")

    def add_node(self, gpus=0):
        own = self.folder / secrets.token_hex(2)  # or it would unpack a job's upload over the head's copy
        command = [sys.executable, "-c", FURTHER_NODE, f"127.0.0.1:{self.port}", str(gpus), str(own)]
        return self._start(command, "started at 127.0.0.1")

    def _start(self, command, ready):
        log = self.folder / f"node-{secrets.token_hex(4)}.log"
        node = self._stack.enter_context(self.processes.running(command, log, env=self.environment, cwd=self.folder))
        try:
            self.processes.wait_until(lambda: ready in log.read_text(), node)
        except AssertionError as error:
            raise AssertionError(log.read_text()) from error
        return node

    def python(self, script):
        """Run `script` as a driver, in the repository's root."""
        environment = self.environment | {"RAY_ADDRESS": f"127.0.0.1:{self.port}"}
        root = Path(__file__).parents[3]
        subprocess.run(
            [sys.executable, "-c", script],
            env=environment,
            cwd=root,
            check=True,
            timeout=self.processes.patience_seconds,
        )


class Gate:
    """Holds workers just before a read or a write, so that a fault strikes in the middle of even a quick stage."""

    def __init__(self, folder, processes):
        self.folder, self.processes = folder, processes
        (folder / "log").touch()

    def variables(self):
        """For the environment of the nodes."""
        path = [str(Path(__file__).with_name("hook")), *filter(None, [os.environ.get("PYTHONPATH")])]
        return {"GREENTILT_TEST_GATE": str(self.folder), "PYTHONPATH": os.pathsep.join(path)}

    def close(self, rule):
        """`rule` is a regular expression on "read PATH" and "write PATH"."""
        (self.folder / "rule").write_text(rule)

    def open(self):
        (self.folder / "rule").unlink(missing_ok=True)

    def passed(self, rule):
        """What workers have read or written so far."""
        return [event for event in (self.folder / "log").read_text().splitlines() if re.search(rule, event)]

    def held(self):
        """The ids of the live workers that wait at the gate."""
        pids = [int(file.name.removeprefix("held-")) for file in self.folder.glob("held-*")]
        return {pid for pid in pids if self.processes.parent_of(pid)}

    def admit_one(self, driver):
        """Let one worker through, and wait until it has read or written."""
        rule = (self.folder / "rule").read_text()
        before = len(self.passed(rule))
        (self.folder / "permit").touch()
        self.processes.wait_until(lambda: len(self.passed(rule)) > before, driver)

    def wait_for(self, workers, driver):
        return self.processes.wait_until(lambda: held if len(held := self.held()) >= workers else None, driver)


@pytest.fixture(scope="session")
def user_environment():
    """A function that gives today's environment without the tests' choice of cluster, and with this Python first."""

    def current():
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        kept = {name: value for name, value in os.environ.items() if not name.startswith(("RAY_ADDRESS", "RAY_AUTH"))}
        return kept | {"PATH": path, "PYTHONUNBUFFERED": "1"}

    return current


@pytest.fixture
def with_token(user_environment):
    """The environment of a cluster with token authentication."""
    return user_environment() | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}


@pytest.fixture(scope="session")
def new_cluster(processes):
    """A context manager that takes an environment and gives a `Cluster`."""

    @contextmanager
    def create(environment):
        # The folder's path must be short, because Ray's sockets live in it.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, ExitStack() as stack:
            yield Cluster(environment, Path(folder), stack, processes)

    return create


@pytest.fixture(scope="module")
def gate(processes, tmp_path_factory):
    return Gate(tmp_path_factory.mktemp("gate"), processes)
