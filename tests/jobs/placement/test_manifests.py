"""cluster.yaml and the KubeRay job, as far as they can be checked without a cloud."""

import re
import shlex
from importlib.metadata import version
from pathlib import Path

import yaml

from greentilt.cli import app

ROOT = Path(__file__).parents[3]


def test_ray_accepts_the_launcher_s_config():
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = prepare_config(yaml.safe_load((ROOT / "cluster.yaml").read_text()))
    validate_config(config)
    head, workers = (config["available_node_types"][name] for name in (config["head_node_type"], "gpu"))
    assert "GPU" not in head["resources"]
    assert workers["min_workers"] == 0 < workers["max_workers"] * workers["resources"]["GPU"]
    assert config["auth_mode"] == "token"
    assert "security_group" not in config["provider"]  # Ray's own admits only SSH from outside
    assert re.findall(r"--dashboard-host=(\S+)", " ".join(config["head_start_ray_commands"])) == ["127.0.0.1"]
    for commands in (config["head_setup_commands"], config["worker_setup_commands"]):
        assert f'pip install ".[vllm]" ray=={version("ray")}' in " ".join(commands)
    assert f":{version('ray')}-" in config["docker"]["image"]


def test_the_kuberay_job_parses_and_runs_a_real_command():
    (text,) = re.findall(r"```yaml\n(apiVersion.*?)```", (ROOT / "docs" / "clusters.md").read_text(), re.DOTALL)
    job = yaml.safe_load(text)
    cluster = job["spec"]["rayClusterSpec"]
    (workers,) = cluster["workerGroupSpecs"]
    assert (job["kind"], cluster["rayVersion"]) == ("RayJob", version("ray"))
    assert (cluster["authOptions"]["mode"], cluster["autoscalerOptions"]["version"]) == ("token", "v2")
    assert cluster["headGroupSpec"]["serviceType"] == "ClusterIP"
    assert workers["minReplicas"] == 0 < workers["maxReplicas"]
    assert workers["template"]["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == 1
    arguments = shlex.split(job["spec"]["entrypoint"].removeprefix("python -m greentilt "))
    command, bound, _ = app.parse_args(arguments, exit_on_error=False)
    assert command.__name__ == "run"
    assert bound.arguments["flags"].out.startswith("s3://")
