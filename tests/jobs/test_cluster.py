"""The cluster that a command starts for itself, and one that it joins."""

import ipaddress
import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from greentilt.demo.shop import generate
from jobs.cluster import PRIVATE
from pcf.encoder import model_revision
from pcf.settings import EstimateSettings

pytestmark = pytest.mark.slow

GREENTILT, RAY = [sys.executable, "-m", "greentilt"], str(Path(sys.executable).with_name("ray"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def run_flags(tmp_path):
    interactions, items = generate(shoppers=500)
    interactions.to_csv(tmp_path / "log.csv", index=False)
    items.to_csv(tmp_path / "items.csv", index=False)
    tables = ["--interactions", f"{tmp_path}/log.csv", "--items", f"{tmp_path}/items.csv"]
    return ["run", *tables, "--train.epochs", "2", "--out", f"{tmp_path}/out"]


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not on PATH")
def test_a_run_listens_and_connects_on_loopback_only(run_flags, tmp_path):
    model_revision(EstimateSettings().encoder)  # the one download that a run may make
    trace = ["strace", "--seccomp-bpf", "-f", "-qq", "-e", "trace=connect,bind", "-o", tmp_path / "trace"]
    subprocess.run([*trace, *GREENTILT, *run_flags, "--cluster.train_workers", "2"], check=True)
    calls = re.findall(r'(bind|connect)\(.*?port=htons\((\d+)\).*?"([0-9a-f.:]+)"', (tmp_path / "trace").read_text())
    assert len(calls) > 20
    # Binding port 0 only asks the system for a free port.
    addresses = {ipaddress.ip_address(host) for call, port, host in calls if (call, port) != ("bind", "0")}
    assert {
        address for address in addresses if not (getattr(address, "ipv4_mapped", 0) or address).is_loopback
    } == set()


def test_the_private_cluster_has_its_settings_and_a_home_of_its_own():
    script = """
import json, os, ray
from greentilt_core.storage import Location
from jobs.cluster import connect
from jobs.cluster_settings import ClusterSettings
connect(ClusterSettings(), Location.parse("."))
seen = lambda: (dict(os.environ), os.path.exists(os.path.expanduser("~/ray_bootstrap_config.yaml")))
print(json.dumps([*ray.get(ray.remote(seen).remote()), os.environ["HOME"]]))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    worker, has_config, home_afterwards = json.loads(done.stdout.splitlines()[-1])
    assert has_config
    assert worker.items() >= PRIVATE.items()
    assert worker["HOME"] != os.environ["HOME"] == home_afterwards
    assert not Path(worker["HOME"]).exists()


def test_an_address_where_nothing_answers_is_refused(run_flags):
    environment = os.environ | {"RAY_ADDRESS": f"127.0.0.1:{free_port()}"}
    done = subprocess.run([*GREENTILT, *run_flags], env=environment, capture_output=True, text=True)
    assert done.returncode == 2
    assert "No Ray cluster answers" in done.stderr


@pytest.fixture(scope="module")
def started_cluster():
    """`ray start`, with a token. Yields its environment and its dashboard's address."""
    port, dashboard = free_port(), free_port()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # short: Ray's sockets live in it
        environment = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
        environment |= {"RAY_TMPDIR": folder, "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        flags = f"start --head --block --port={port} --dashboard-port={dashboard} --dashboard-agent-listen-port=0"
        with subprocess.Popen([RAY, *flags.split()], env=environment) as head:
            try:
                while not Path(folder, "ray", "ray_current_cluster").exists():
                    assert head.poll() is None
                    time.sleep(0.2)
                yield environment, f"http://127.0.0.1:{dashboard}"
            finally:
                head.terminate()


def test_a_command_joins_the_cluster_of_ray_start(started_cluster, run_flags):
    done = subprocess.run([*GREENTILT, *run_flags], env=started_cluster[0], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Joining Ray at 127.0.0.1" in done.stderr


def test_a_submitted_job_runs(started_cluster, run_flags, tmp_path):
    environment, dashboard = started_cluster
    command = [RAY, "job", "submit", "--address", dashboard, "--", *GREENTILT, *run_flags]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["lists"]["users"] == 500
