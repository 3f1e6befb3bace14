"""The cluster that a command starts for itself. test_two_nodes.py and test_autoscaler.py have those that it joins."""

import ipaddress
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from greentilt.demo.shop import generate
from greentilt.jobs.placement.cluster import PRIVATE
from greentilt.jobs.stages.readings import MOST_LOCAL_ROWS
from greentilt.pcf.encoder import model_revision
from greentilt.pcf.settings import EstimateSettings

pytestmark = pytest.mark.slow

GREENTILT = [sys.executable, "-m", "greentilt"]


@pytest.fixture
def run_flags(tmp_path):
    interactions, items = generate(shoppers=500)
    interactions.to_csv(tmp_path / "log.csv", index=False)
    items.to_csv(tmp_path / "items.csv", index=False)
    tables = ["--interactions", f"{tmp_path}/log.csv", "--items", f"{tmp_path}/items.csv"]
    return ["run", *tables, "--backbone", "bpr", "--train.epochs", "2", "--out", f"{tmp_path}/out"]


@pytest.mark.skipif(not shutil.which("strace"), reason="strace is not on PATH")
def test_a_run_listens_and_connects_on_loopback_only(run_flags, tmp_path):
    model_revision(EstimateSettings().encoder)  # the one download that a run may make
    unsold = [f"Mug, model {number}" for number in range(MOST_LOCAL_ROWS)]  # too many for the driver to read
    items = pd.concat([pd.read_csv(tmp_path / "items.csv"), pd.DataFrame({"item_id": unsold, "title": unsold})])
    items.to_csv(tmp_path / "items.csv", index=False)
    trace = ["strace", "--seccomp-bpf", "-f", "-qq", "-e", "trace=connect,bind", "-o", tmp_path / "trace"]
    # It reads, estimates, trains with two workers, runs trials, and fine-tunes the winner with two workers.
    tune = ["tune", *run_flags[1:], "--trials", "2", "--grace.steps", "1", "--grace.checkpoints", "1"]
    subprocess.run([*trace, *GREENTILT, *tune, "--cluster.train_workers", "2", "--backtest", "false"], check=True)
    stages = {folder.name.partition("-")[0] for folder in (tmp_path / "out" / "stages").iterdir()}
    assert stages >= {"readings", "estimates", "model", "tune", "finetune"}
    assert len(list(tmp_path.glob("out/stages/readings-*/shard-*"))) > 1
    calls = re.findall(r'(bind|connect)\(.*?port=htons\((\d+)\).*?"([0-9a-f.:]+)"', (tmp_path / "trace").read_text())
    assert len(calls) > 20
    # Binding port 0 only asks the system for a free port.
    addresses = {ipaddress.ip_address(host) for call, port, host in calls if (call, port) != ("bind", "0")}
    assert {
        address for address in addresses if not (getattr(address, "ipv4_mapped", 0) or address).is_loopback
    } == set()


@pytest.fixture
def large_catalog(tmp_path):
    titles = [f"Mug, model {number}" for number in range(MOST_LOCAL_ROWS + 1)]
    pd.DataFrame({"item_id": titles, "title": titles}).to_csv(tmp_path / "items.csv", index=False)
    return str(tmp_path / "items.csv")


def test_reading_starts_no_cluster_but_uses_one_that_runs_and_the_footprints_are_the_same(large_catalog, tmp_path):
    (tmp_path / "script.py").write_text(f"""
import sys
from greentilt import Config, Study
from greentilt.jobs.placement import cluster, settings
from greentilt.store.locations import Location
alone = Study(Config(), "alone").estimate({large_catalog!r})
assert "ray" not in sys.modules
cluster.connect(settings.ClusterSettings(), Location.parse("."))
assert Study(Config(), "joined").estimate({large_catalog!r}).equals(alone)
assert "ray.data" in sys.modules
print("done")
""")
    # The script has no `__main__` guard, and must still run only once.
    assert subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True) == "done\n"


@pytest.mark.parametrize("stop", ["ctrl-c", "kill"])
def test_no_reading_process_outlives_its_driver(large_catalog, processes, tmp_path, stop):
    command = [*GREENTILT, "estimate", large_catalog, "--out", f"{tmp_path}/out.csv", "--cluster.workers", "1"]
    with processes.running(command, tmp_path / "log", start_new_session=True) as driver:
        processes.wait_until(lambda: list(tmp_path.glob(".greentilt/stages/readings-*/shard-*")), driver)
        started = processes.family(driver.pid)
        if stop == "kill":
            driver.kill()
        else:
            os.killpg(driver.pid, signal.SIGINT)
        assert driver.wait(processes.patience_seconds) in (130, -signal.SIGINT, -signal.SIGKILL)
        assert len(started) > 1
        processes.wait_until(lambda: processes.have_ended(started))
    assert "Traceback" not in (tmp_path / "log").read_text()


def test_the_private_cluster_has_its_settings_and_a_home_of_its_own():
    script = """
import json, os, ray
from greentilt.store.locations import Location
from greentilt.jobs.placement.cluster import connect
from greentilt.jobs.placement.settings import ClusterSettings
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


def test_an_address_where_nothing_answers_is_refused(run_flags, processes):
    environment = os.environ | {"RAY_ADDRESS": f"127.0.0.1:{processes.free_ports(1)[0]}"}
    done = subprocess.run([*GREENTILT, *run_flags], env=environment, capture_output=True, text=True)
    assert done.returncode == 2
    assert "No Ray cluster answers" in done.stderr


def test_the_cluster_of_the_last_ray_start_is_joined(new_cluster, with_token):
    script = """
from greentilt.jobs.placement.cluster import connect
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.store.locations import Location
print(connect(ClusterSettings(), Location.parse(".")).cpus)
"""
    with new_cluster(with_token) as cluster:
        cluster.start_head(["ray", "start", "--head", "--num-cpus=3", "--include-dashboard=false"])
        assert subprocess.check_output([sys.executable, "-c", script], env=cluster.environment, text=True) == "3\n"


def test_ctrl_c_ends_every_process(run_flags, processes, tmp_path):
    command = [*GREENTILT, "train", *run_flags[1:], "--train.epochs", "100000", "--train.patience", "100000"]
    with processes.running(command, tmp_path / "log", start_new_session=True) as driver:
        processes.wait_until(lambda: list(tmp_path.glob("out/stages/model-*/work/model.safetensors")), driver)
        started = processes.family(driver.pid)
        os.killpg(driver.pid, signal.SIGINT)  # as a terminal does
        assert driver.wait(processes.patience_seconds) in (130, -signal.SIGINT)
    assert len(started) > 5
    processes.wait_until(lambda: processes.have_ended(started))
    assert "Traceback" not in (tmp_path / "log").read_text()
    assert not list(tmp_path.glob("out/stages/model-*/manifest.json"))
    assert not list(tmp_path.glob("out/stages/*/.claim-*"))
