"""Ray's real autoscaler, with nodes that are processes on this machine and GPUs that are only declared."""

import os
import time
from functools import partial

import pandas as pd
import pytest

from greentilt import InputError, JobError
from greentilt.jobs.placement import resources
from greentilt.jobs.placement.actors import map_table, read_shards
from greentilt.jobs.placement.resources import request
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.placement.tasks import Tasks
from greentilt.store.locations import Location

HEAD_ID = "f" * 51 + "00000"  # as Ray's provider for tests expects
PROVIDER = "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider"
AUTOSCALER = {
    "RAY_FAKE_CLUSTER": "1",
    "RAY_enable_autoscaler_v2": "1",
    "RAY_CLOUD_INSTANCE_ID": HEAD_ID,
    "RAY_OVERRIDE_NODE_ID_FOR_TESTING": HEAD_ID,
    "AUTOSCALER_UPDATE_INTERVAL_S": "1",
}


def allow(folder, address, **most):
    """Write the autoscaler's config, which it reads anew each round."""
    shapes = {
        "ray.head.default": {"CPU": 1},
        "gpu": {"CPU": 1, "GPU": 1, "object_store_memory": 100 << 20},
        "broken": {"CPU": 8, "object_store_memory": 1},  # too little to start
    }
    provider = {"type": "external", "module": PROVIDER, "gcs_address": address, "launch_multiple": True}
    config = {
        "cluster_name": "test",
        "max_workers": 3,
        "idle_timeout_minutes": 60,
        "provider": provider | {"disable_node_updaters": True, "disable_launch_config_check": True},
        "head_node_type": "ray.head.default",
        "available_node_types": {
            name: {"resources": shape, "node_config": {}, "max_workers": most.get(name, 0)}
            for name, shape in shapes.items()
        },
        **{name: {} for name in ("auth", "docker", "file_mounts")},
        **{name: [] for name in ("cluster_synced_files", "initialization_commands", "setup_commands")},
        **{f"{kind}_{step}_commands": [] for kind in ("head", "worker") for step in ("setup", "start_ray")},
    }
    (folder / "autoscaler.json").write_json(config)


def drive(path):
    """In a process of its own, since this one may hold another cluster."""
    folder = Location.parse(path)
    may_add = partial(allow, folder, os.environ["RAY_ADDRESS"])
    unset, wanted = ClusterSettings(), ClusterSettings(gpu=True)

    assert request("Work", unset, folder, gpus=1).gpus == 0
    with pytest.raises(InputError, match="autoscaler cannot add enough"):
        request("Work", wanted, folder, gpus=1)

    may_add(gpu=2)
    resources._sessions_without_gpus.clear()

    def meet(rows):  # ends only once two actors are at work, and there is one GPU to a node
        (folder / "met" / str(os.getpid())).write_bytes(b"")
        while len((folder / "met").files()) < 2:
            time.sleep(0.1)
        return rows.assign(device=os.environ["CUDA_VISIBLE_DEVICES"])

    map_table("Work", pd.DataFrame({"n": [1, 2]}), 1, lambda: meet, folder / "shards", ClusterSettings(workers=2))
    assert read_shards(folder / "shards")["device"].tolist() == ["0", "0"]
    devices = Tasks(unset, folder).map("Work", lambda _: os.environ["CUDA_VISIBLE_DEVICES"], [1, 2], wants_gpu=True)
    assert devices == ["0", "0"]
    assert request("Work", wanted, folder, workers=2, gpus=1).gpus == 2
    with pytest.raises(InputError, match=r"3 workers with 1 CPU and 1 GPU each\. Ray has 3 CPUs and 2 GPUs"):
        request("Work", wanted, folder, workers=3, gpus=1)

    may_add(gpu=2, broken=1)
    with pytest.raises(JobError, match="waited 8 s for the autoscaler"):
        request("Work", ClusterSettings(wait_seconds=8), folder, workers=8)


@pytest.mark.slow
def test_gpu_nodes_are_added_from_zero_and_what_cannot_be_added_is_refused(new_cluster, with_token):
    with new_cluster(with_token | AUTOSCALER) as cluster:
        allow(Location.parse(cluster.folder), f"127.0.0.1:{cluster.port}")
        config = f"--autoscaling-config={cluster.folder}/autoscaler.json"
        cluster.start_head(["ray", "start", "--head", "--num-cpus=1", "--include-dashboard=false", config])
        cluster.python(f"import runpy; runpy.run_path({__file__!r})['drive']({str(cluster.folder)!r})")
