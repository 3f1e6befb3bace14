"""Shards through Ray Data actors or plain processes, with faults injected."""

import os
import threading
from functools import partial

import pandas as pd
import pytest

from greentilt import InputError, JobError
from greentilt.jobs.placement import actors
from greentilt.jobs.placement.actors import Placement, map_table, read_shards
from greentilt.jobs.placement.resources import Grant, request
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.store.locations import Location

TABLE = pd.DataFrame({"n": range(10)})


def doubler(calls, fault):
    """Notes each shard that it is given. On the second, `fault` may strike."""

    def double(rows):
        with open(calls, "a") as file:
            print(rows["n"].iloc[0], file=file)
        if rows["n"].iloc[0] == 3:
            if fault == "dies":
                os._exit(1)
            if fault == "refuses":
                raise InputError("row 4 is wrong")
            if fault == "loses a row":
                rows = rows[1:]
        return pd.DataFrame({"double": 2 * rows["n"]})

    return double


@pytest.fixture(params=["actors", "processes"])
def run(request, tmp_path, monkeypatch):
    monkeypatch.setattr(actors, "has_cluster", lambda: False)  # an earlier test may have started one

    def run(fault, retries=0):
        calls, folder = tmp_path / f"calls-{fault}", Location.parse(tmp_path / "stage")
        start, settings = partial(doubler, calls, fault), ClusterSettings(retries=retries, workers=1)
        starts_ray = request.param == "actors"
        map_table("Doubling", TABLE, 3, start, folder, settings, lambda *_: Placement(1, 1), starts_ray)
        return read_shards(folder), calls.read_text().split()

    return run


def test_a_dying_worker_is_retried_then_reported_and_finished_shards_survive(run, tmp_path):
    with pytest.raises(JobError, match="repeat the command"):
        run("dies", retries=1)
    assert (tmp_path / "calls-dies").read_text().split() == ["0", "3", "3"]
    table, calls = run(None)
    assert calls == ["3", "6", "9"]
    assert table["double"].tolist() == list(range(0, 20, 2))


def test_bad_input_is_not_retried(run, tmp_path):
    with pytest.raises(InputError, match="row 4 is wrong"):
        run("refuses", retries=2)
    assert (tmp_path / "calls-refuses").read_text().split().count("3") == 1


def test_a_lost_row_fails_the_stage(run):
    with pytest.raises(JobError, match="3 rows went into"):
        run("loses a row")


def test_actors_whose_node_is_lost_before_they_start_are_not_waited_for(tmp_path, monkeypatch):
    def lost(grant):
        raise JobError("lost the nodes")

    monkeypatch.setattr(Grant, "check", lost)
    settings, nowhere = ClusterSettings(retries=0, gpu=False), Placement(1, 1, gpus=1000)
    with pytest.raises(JobError, match="lost the nodes"):
        map_table("Doubling", TABLE, 3, dict, Location.parse(tmp_path), settings, lambda *_: nowhere)


def test_a_busy_cluster_is_queued_for_and_too_many_workers_are_refused(tmp_path):
    from ray.util import placement_group, remove_placement_group

    folder = Location.parse(tmp_path)
    cpus = request("Work", ClusterSettings(), folder).cpus
    with pytest.raises(InputError, match=f"can never start: it asks for {2 * cpus + 1} workers"):
        request("Work", ClusterSettings(), folder, workers=2 * cpus + 1)
    other_work = placement_group([{"CPU": cpus}])
    try:
        assert other_work.wait(600)
        with pytest.raises(JobError, match="for other work to free"):
            request("Work", ClusterSettings(queue_seconds=0.1), folder)
        threading.Timer(1.5, remove_placement_group, [other_work]).start()
        assert request("Work", ClusterSettings(wait_seconds=0.1), folder, workers=2 * cpus).need.cpus == 0.5
    finally:
        remove_placement_group(other_work)
