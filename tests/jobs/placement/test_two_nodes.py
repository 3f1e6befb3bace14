"""The README's cluster, with two nodes to work on and all data on S3. Its jobs are what broken runs must equal."""

import functools
import itertools
import json
import re
import shlex
import signal
import subprocess
import urllib.error
import urllib.request
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd
import pytest

from greentilt.data.stored_candidates import SHARD_USERS
from greentilt.demo.shop import generate
from greentilt.jobs.stages.readings import SHARD_ROWS
from greentilt.store.locations import Location

pytestmark = pytest.mark.slow

SUBMIT = "ray job submit --working-dir . -- "
# Per command: the stage that the faults strike, where its workers are held, and how many are then at that point.
STRIKES = {
    "sweep": ("points-", r"read .*/scores-\w+/test-", 2),
    "estimate": ("readings", r"write .*/readings-\w+-\w+/shard", 1),
    "train": ("model-bpr", r"write .*/model-bpr-\w+/work/model\.safetensors", 1),
    "finetune": ("finetune-bpr", r"write .*/finetune-bpr-\w+/work/(search|control)\.safetensors", 1),
    "tune": ("tune-bpr", r"write .*/trials-bpr-\w+/outcomes/", 2),
}
# Training spans both nodes. Elsewhere one worker shows as much, and loads its libraries half as often.
# No budget ends the fine-tune, so it has a checkpoint for each fault.
FLAGS = {"train": "--cluster.train_workers 2 ", "finetune": "--choice.budget 1 --choice.margin 0 "}
BROKEN_FLAGS = {"estimate": ["--cluster.workers", "1"]}


def readme_commands():
    section = (Path(__file__).parents[3] / "README.md").read_text().partition("## On a cluster")[2]
    block = re.search(r"```sh\n(.*?)```", section, re.DOTALL)[1]
    return block.replace("\\\n", "").splitlines()


def write_inputs(bucket, upload, scored_shop):
    interactions, items = generate(shoppers=600)
    candidates, scored_items, heldout = scored_shop(4 * SHARD_USERS + 1, pool=12)
    catalog = items.drop(columns="kg_co2e").sample(4 * SHARD_ROWS + 1, replace=True, random_state=0)
    catalog["item_id"] = range(len(catalog))
    catalog["title"] += ", model " + catalog["item_id"].astype(str)  # equal titles are read once, and few by the driver
    (bucket / "catalog.csv").write_bytes(catalog.to_csv(index=False).encode())
    tables = {
        "interactions": interactions,
        "items": pd.concat([items.fillna({"kg_co2e": 5.0}), scored_items]),
        "candidates": candidates,
        "heldout": heldout,
    }
    for name, table in tables.items():
        (bucket / f"{name}.parquet").write_frame(table)
    study = {name: str(bucket / f"{name}.parquet") for name in tables} | {
        "methods": ["linear"],
        "refit": False,
        "train": {"epochs": 6, "patience": 6},
        "grace": {"steps": 2, "checkpoints": 6},
        "tune": {"trials": 5, "parallel": 4},
    }
    (upload / "study.yaml").write_text(json.dumps(study))


class Site:
    """The cluster, its bucket and the folder that jobs are submitted from."""

    def __init__(self, cluster, gate, bucket, upload, dashboard, run_folders):
        self.run_folders = run_folders
        self.cluster, self.gate, self.bucket, self.upload, self.dashboard = cluster, gate, bucket, upload, dashboard
        self.nodes = [cluster.add_node(), cluster.add_node()]
        self._drivers = itertools.count()
        self.unbroken = functools.cache(self._unbroken)

    def restore_nodes(self):
        self.nodes = [node if node.poll() is None else self.cluster.add_node() for node in self.nodes]

    def line(self, name):
        (line,) = [line for line in readme_commands() if line.startswith(f"{SUBMIT}python -m greentilt {name} ")]
        return line.replace("s3://my-bucket", str(self.bucket)).replace("--out", f"{FLAGS.get(name, '')}--out")

    def shell(self, line, **variables):
        environment = self.cluster.environment | variables
        options = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
            "timeout": self.cluster.processes.patience_seconds,
        }
        return subprocess.run(shlex.split(line), env=environment, cwd=self.upload, text=True, **options)

    def _unbroken(self, name):
        """Submit the README's job, and return its results."""
        done = self.shell(self.line(name))
        assert done.returncode == 0, done.stdout
        return self.results(Location.parse(self.line(name).split()[-1]))

    def results(self, out):
        """The content of every stage, and of the output file or the lists."""
        manifests = self.run_folders.finished_stages(store_of(out))
        stages = {name: manifest["files"] for name, manifest in manifests.items()}
        return stages, (out if out.is_file() else out / "lists.parquet").read_bytes()

    def broken_out(self, name):
        return Location.parse(self.line(name).split()[-1].replace(str(self.bucket), f"{self.bucket}/broken"))

    @contextmanager
    def driver(self, name):
        """The same command, run beside `ray start` and into another folder."""
        command = [*shlex.split(self.line(name).removeprefix(SUBMIT))[:-1], str(self.broken_out(name))]
        command += BROKEN_FLAGS.get(name, [])
        log = self.cluster.folder / f"driver-{next(self._drivers)}.log"
        options = {"env": self.cluster.environment, "cwd": self.upload}
        with self.cluster.processes.running(command, log, stdout=subprocess.PIPE, text=True, **options) as driver:
            try:
                yield driver
            finally:
                print(log.read_text())  # shown if the test fails

    def is_idle(self):
        """No worker is held at the gate, and no placement group or actor's CPU is left."""
        token = {"Authorization": f"Bearer {self.cluster.environment['RAY_AUTH_TOKEN']}"}

        def listed(kind):
            with urllib.request.urlopen(urllib.request.Request(f"{self.dashboard}/api/v0/{kind}", None, token)) as page:
                return json.load(page)["data"]["result"]["result"]

        groups = [group for group in listed("placement_groups?limit=10000") if group["state"] != "REMOVED"]
        actors = [actor for actor in listed("actors?limit=10000&detail=1") if actor["state"] != "DEAD"]
        return not (self.gate.held() or groups or any("CPU" in str(actor["required_resources"]) for actor in actors))


@pytest.fixture(scope="module")
def site(s3, gate, new_cluster, user_environment, processes, run_folders, scored_shop, tmp_path_factory):
    upload = tmp_path_factory.mktemp("upload")
    write_inputs(s3, upload, scored_shop)
    (port,) = processes.free_ports(1)
    lines = [line.replace("8265", str(port)) for line in readme_commands()]
    exports = "\n".join([*(line for line in lines if line.startswith("export ")), "env -0"])
    exported = subprocess.check_output(["bash", "-ec", exports], env=user_environment() | gate.variables(), text=True)
    environment = dict(pair.split("=", 1) for pair in exported.split("\0") if pair)
    assert environment["RAY_API_SERVER_ADDRESS"] == f"http://127.0.0.1:{port}"
    (start,) = [shlex.split(line, comments=True) for line in lines if line.startswith("ray start")]
    with new_cluster(environment) as cluster:
        cluster.start_head([*start, f"--dashboard-port={port}", "--num-cpus=0"])
        yield Site(cluster, gate, s3, upload, environment["RAY_API_SERVER_ADDRESS"], run_folders)


def kill_and_wait(processes, pids):
    processes.kill(pids)
    processes.wait_until(lambda: processes.have_ended(pids))


def store_of(out):
    return out.parent / ".greentilt" if out.name.endswith(".csv") else out


@pytest.mark.parametrize("name", STRIKES)
def test_a_job_survives_a_worker_a_node_its_driver_and_ctrl_c(site, processes, run_folders, name):
    stage, rule, workers = STRIKES[name]
    gate, out = site.gate, site.broken_out(name)
    site.restore_nodes()
    expected_stages, expected_output = site.unbroken(name)
    gate.close(rule)
    try:
        with site.driver(name) as driver:
            gate.admit_one(driver)
            kill_and_wait(processes, [min(gate.wait_for(workers, driver))])
            gate.wait_for(workers, driver)

            gate.admit_one(driver)
            held = min(gate.wait_for(workers, driver))
            families = [processes.family(node.pid) for node in site.nodes]
            kill_and_wait(processes, next(family for family in families if held in family))

            gate.admit_one(driver)
            gate.wait_for(1, driver)
            driver.kill()
            assert driver.communicate()[0] == ""  # stdout is for results
        processes.wait_until(site.is_idle)
        site.restore_nodes()

        if name != "finetune":  # it shares training's runner
            with site.driver(name) as driver:
                gate.wait_for(1, driver)
                driver.send_signal(signal.SIGINT)
                assert driver.wait(processes.patience_seconds) in (130, -signal.SIGINT)
            processes.wait_until(site.is_idle)
    finally:
        gate.open()
    assert not [each for each in run_folders.finished_stages(store_of(out)) if each.startswith(f"stages/{stage}")]

    with ExitStack() as stack:  # training is resumed by two runs at once
        drivers = [stack.enter_context(site.driver(name)) for _ in range(2 if name == "train" else 1)]
        assert {driver.wait(processes.patience_seconds) for driver in drivers} == {0}
    stages, output = site.results(out)
    assert output == expected_output
    assert stages.items() <= expected_stages.items()
    run_folders.assert_sound(store_of(out))
    assert not [path for path in run_folders.paths_under(store_of(out)) if re.search(r"/work/|/\.claim", path)]
    if rule.startswith("write"):  # no finished shard, epoch or trial was done twice
        events = gate.passed(rule)
        unbroken = sorted(event for event in events if "/broken/" not in event)
        assert sorted(event.replace("/broken", "") for event in events if "/broken/" in event) == unbroken


def test_the_main_job_is_submitted(site):
    site.unbroken("run")
    assert (site.bucket / "shop" / "summary.json").read_json()["lists"]["users"] == 600


def test_the_dashboard_wants_the_token(site):
    with pytest.raises(urllib.error.HTTPError, match="401"):
        urllib.request.urlopen(f"{site.dashboard}/api/jobs/")


def test_paths_inside_the_upload_are_refused(site):
    (site.upload / ".gitignore").write_text("ignored.csv\n")
    (site.upload / "ignored.csv").write_text("item_id,title\n1,Mug\n")
    commands = [
        f"python -m greentilt estimate ignored.csv --out {site.bucket}/never.csv; echo exit $?",
        "python -m greentilt train --config study.yaml --out .; echo exit $?",
    ]
    log = site.shell(f"{SUBMIT}sh -c {shlex.quote('; '.join(commands))}").stdout
    assert re.search("error: ignored.csv is not in the job's uploaded folder.*\nexit 2", log), log
    assert re.search("error: .* is inside the job's uploaded folder.*\nexit 2", log), log


def test_a_request_that_the_nodes_cannot_meet_is_refused(site):
    train = site.line("train").removeprefix(SUBMIT)
    done = site.shell(f"{train} --seed 1 --cluster.gpu true")
    assert done.returncode == 2
    assert re.search(r"can never start: it asks for 2 workers .* 1 GPU each.*0 GPUs, and it has no autos", done.stdout)


def test_a_lost_node_that_nothing_replaces_and_a_folder_that_a_node_lacks_end_the_job(site, processes):
    node = site.cluster.add_node(gpus=1)
    site.cluster.python(f"""
import os, pytest, signal
from greentilt import InputError, JobError
from greentilt.store.locations import Location
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.placement.tasks import Tasks

def take_the_node_down(shard):
    os.kill(os.getppid(), signal.SIGKILL)  # the raylet
    signal.pause()

with pytest.raises(JobError, match="lost the nodes that it needs"):
    Tasks(ClusterSettings(), Location.parse("{site.bucket}")).map("Work", take_the_node_down, [1, 2], wants_gpu=True)
os.chdir("{site.upload}")
with pytest.raises(InputError, match="cannot see"):  # this path means another folder to every process
    Tasks(ClusterSettings(), Location.parse("/proc/self/cwd/out")).map("Work", abs, [1, 2])
""")
    processes.kill(processes.family(node.pid))
