"""Each private API of Ray that greentilt uses, against the installed Ray."""

import inspect
import os

import pytest
import ray

from greentilt.jobs.placement import ray_internals, train_runner
from greentilt.jobs.placement.cluster import connect
from greentilt.jobs.placement.resources import request
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.store.locations import Location


@pytest.fixture(autouse=True)
def cluster(tmp_path):
    return connect(ClusterSettings(), Location.parse(tmp_path))


def test_ray_is_kept_on_loopback(monkeypatch):
    """No Ray is started without the setting, since it would look for this machine's outside address."""
    from ray._private import ray_constants

    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", True)  # as after a user's own `import ray`
    ray_internals.keep_on_loopback()
    assert ray_constants.ENABLE_RAY_CLUSTER is False
    assert "if not ray_constants.ENABLE_RAY_CLUSTER" in inspect.getsource(ray.util.get_node_ip_address)
    assert {node["NodeManagerAddress"] for node in ray.nodes()} == {"127.0.0.1"}


def test_the_notice_of_a_dead_worker_is_hidden(monkeypatch, capsys, processes):
    from ray._private import worker

    notices, show = [], worker.print_to_stdstream

    def output_after_a_death():
        notices.clear()
        with pytest.raises(ray.exceptions.WorkerCrashedError):
            ray.get(ray.remote(max_retries=0)(lambda: os._exit(1)).remote())
        processes.wait_until(lambda: notices)
        return capsys.readouterr().out

    monkeypatch.setattr(worker, "print_to_stdstream", lambda *args, **options: notices.append(show(*args, **options)))
    monkeypatch.setattr(worker, "_worker_logs_enabled", True)
    assert "worker died" in output_after_a_death()
    ray_internals.hide_worker_notices()
    assert output_after_a_death() == ""


def test_the_private_cluster_has_no_autoscaler():
    """test_autoscaler.py has a cluster with one."""
    assert ray_internals.has_autoscaler() is False


def test_the_autoscalers_report_has_the_fields_that_are_read():
    report = ray_internals.autoscaler_report()
    assert not report.infeasible_gang_resource_requests
    assert not report.failed_instance_requests
    assert report.infeasible_gang_resource_requests.add().details == report.failed_instance_requests.add().reason == ""


def test_a_check_ends_a_dataset_that_waits_for_ever():
    def check():
        raise TimeoutError("gave up")

    dataset = ray.data.range(1)
    ray_internals.call_while_running(dataset, check)
    with pytest.raises(TimeoutError, match="gave up"):
        dataset.map_batches(lambda batch: batch, batch_size=1, num_gpus=1000).take_all()


@pytest.mark.slow
def test_training_that_finds_no_room_queues_again(cluster, tmp_path, monkeypatch, capsys):
    other_work = []

    def overtaken(*arguments, **options):
        """Other work takes every CPU just after the first grant, and ends before the second request."""
        if other_work:
            ray.util.remove_placement_group(other_work[0])
            monkeypatch.delenv("RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S")
            return request(*arguments, **options)
        grant = request(*arguments, **options)
        other_work.append(ray.util.placement_group([{"CPU": cluster.cpus}]))
        assert other_work[0].wait(600)
        return grant

    monkeypatch.setenv("RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S", "1")
    monkeypatch.setattr(train_runner, "request", overtaken)
    folder, settings = Location.parse(tmp_path), ClusterSettings(retries=0, gpu=False)
    try:
        train_runner.run_on_workers("Work", folder, settings, lambda worker: (folder / "done").write_bytes(b""))
    finally:
        ray.util.remove_placement_group(other_work[0])
    assert "queueing again" in capsys.readouterr().err
    assert (folder / "done").is_file()
    assert not ray_internals.found_no_room(ray.train.ControllerError(RuntimeError("another failure")))
