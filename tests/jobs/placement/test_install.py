"""Installed, greentilt claims one import name, and runs beside a user's modules that are named like its folders."""

import json
import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]
FOLDERS = {"jobs", "pcf", "grace", "rerank"}
# The user's own modules must also import on Ray's workers, where their re-ranker runs.
USERS_FILES = {
    "jobs/__init__.py": "",
    "jobs/etl.py": "OWNER = 'the user'",
    "pcf.py": "OWNER = 'the user'",
    "rerank.py": """
import numpy as np
import greentilt

class Lightest(greentilt.Reranker):
    name = "lightest"

    def select(self, pool, strength, k):
        import jobs.etl, pcf
        assert jobs.etl.OWNER == pcf.OWNER == "the user"
        return np.sort(np.argsort(pool.kg[: k + round(strength * k)], kind="stable")[:k])
""",
}
SWEEP = (
    "sweep --candidates scores.parquet --items items.parquet --heldout bought.parquet "
    "--method rerank.Lightest --rerank.grids.lightest [0.1] --choice.budget 1 --out"
)


def run(*command, **options):
    subprocess.run(command, check=True, **options)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The sdist, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT)
    return next(folder.glob("*.tar.gz")), next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def installed(built, tmp_path_factory):
    """The `bin` folder of a new environment that holds the wheel."""
    folder = tmp_path_factory.mktemp("env")
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/pip", "install", "--quiet", "--no-compile", "--constraint", ROOT / "constraints.txt", built[1])
    return folder / "bin"


@pytest.fixture
def project(scored_shop, tmp_path):
    """A user's folder, with scores for two shards of users."""
    folder = tmp_path / "project"
    (folder / "jobs").mkdir(parents=True)
    for name, text in USERS_FILES.items():
        (folder / name).write_text(text)
    for name, table in zip(("scores", "items", "bought"), scored_shop(4200, pool=12), strict=True):
        table.to_parquet(folder / f"{name}.parquet")
    return folder


def decision(out):
    return json.loads((out / "summary.json").read_text())["decision"]


def test_the_wheel_and_the_sdist_hold_one_package_with_all_its_files(built):
    with tarfile.open(built[0]) as sdist, zipfile.ZipFile(built[1]) as wheel:
        in_sdist = {member.name.partition("/")[2] for member in sdist if member.isfile()}
        in_wheel = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert {name for name in in_sdist if "/" in name or name.endswith(".py")} == in_wheel
    tracked = subprocess.check_output(["git", "ls-files", "greentilt", *FOLDERS], cwd=ROOT, text=True).split()
    expected = {f"greentilt/{name.removeprefix('greentilt/')}" for name in tracked if (ROOT / name).is_file()}
    assert in_wheel == expected


def test_the_wheel_runs_the_demo_beside_a_users_modules(installed, project):
    run(installed / "python", "-c", "import jobs.etl, pcf, rerank; rerank.Lightest", cwd=project)
    run(installed / "greentilt", "demo", cwd=project)
    assert decision(project / "runs" / "demo")["kg_change"] < -0.1


def test_a_job_is_submitted_beside_a_users_modules(installed, project, new_cluster, with_token, processes, tmp_path):
    (port,) = processes.free_ports(1)
    environment = with_token | {"PATH": f"{installed}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": ""}
    with new_cluster(environment) as cluster:
        cluster.start_head([installed / "ray", "start", "--head", f"--dashboard-port={port}"])
        submit = installed / "ray", "job", "submit", f"--address=http://127.0.0.1:{port}", "--working-dir", "."
        command = "python", "-m", "greentilt", *SWEEP.split(), tmp_path / "run"
        run(*submit, "--", *command, cwd=project, env=cluster.environment, timeout=processes.patience_seconds)
    assert decision(tmp_path / "run")["method"] == "lightest"
    assert decision(tmp_path / "run")["kg_change"] < 0


def test_a_git_url_installs_and_runs_beside_a_users_modules(installed, project):
    run(installed / "pip", "install", "--quiet", "--no-deps", "--force-reinstall", f"git+{ROOT.as_uri()}")
    run(installed / "greentilt", *SWEEP.split(), "run", cwd=project)
    assert decision(project / "run")["kg_change"] < 0


def test_an_editable_install_claims_no_other_name(tmp_path):
    check = f"import greentilt.jobs, importlib.util as u; assert not any(map(u.find_spec, {sorted(FOLDERS)}))"
    run(sys.executable, "-I", "-c", check, cwd=tmp_path)
