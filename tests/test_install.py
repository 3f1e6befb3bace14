import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_wheel_installs_and_runs_the_demo_from_elsewhere(tmp_path):
    def run(*command):
        subprocess.run(command, cwd=tmp_path, check=True)

    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
    run(sys.executable, "-m", "venv", "env")
    (wheel,) = tmp_path.glob("*.whl")
    run("env/bin/pip", "install", "--quiet", "--no-compile", "--constraint", ROOT / "constraints.txt", wheel)
    run("env/bin/greentilt", "demo")
    summary = json.loads((tmp_path / "runs" / "demo" / "summary.json").read_text())
    assert summary["decision"]["kg_change"] < -0.1
    assert "generated" in summary["config"]["label"]
