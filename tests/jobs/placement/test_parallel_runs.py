"""Runs side by side, on real Ray."""

import os
import time
from functools import partial

import numpy as np
import pytest
import ray

from greentilt import InputError, JobError
from greentilt.jobs.placement.parallel_runs import parallel_runs, run_side_by_side
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.store.locations import Location

TWO = ClusterSettings(lanes=2)


def test_two_runs_go_at_once_on_writable_copies(tmp_path):
    shared = np.zeros(100_000)

    def run(number):
        started = time.time()
        (tmp_path / f"started-{number}").touch()
        while len(list(tmp_path.glob("started-*"))) < 2:
            time.sleep(0.05)
        shared[:] += number
        return shared, started, time.time()

    work = {name: partial(run, number) for number, name in enumerate("cab", 1)}
    results = run_side_by_side("Runs", work, TWO, Location.parse(tmp_path))
    arrays, starts, ends = zip(*results.values(), strict=True)
    assert list(results) == ["c", "a", "b"]
    assert [array[0] for array in arrays] == [1, 2, 3]
    assert all(array.flags.writeable for array in arrays)
    assert not shared.any()
    assert starts[2] >= min(ends[:2])


def test_one_at_a_time_runs_in_this_process(tmp_path):
    settings, folder = ClusterSettings(lanes=1), Location.parse(tmp_path)
    assert parallel_runs(settings, folder) == 1
    assert set(run_side_by_side("Runs", dict.fromkeys("ab", os.getpid), settings, folder).values()) == {os.getpid()}


@pytest.mark.parametrize(
    ("raised", "shown", "message"),
    [
        (ZeroDivisionError(), JobError, r"^toys failed\. ZeroDivisionError"),
        (InputError("row 4"), InputError, "^row 4$"),
    ],
)
def test_an_error_names_its_run_and_ends_the_others(tmp_path, processes, raised, shown, message):
    def books():
        try:
            (tmp_path / "started").touch()
            while True:
                time.sleep(0.05)
        finally:
            (tmp_path / "ended").touch()

    def toys():
        while not (tmp_path / "started").exists():
            time.sleep(0.05)
        raise raised

    with pytest.raises(shown, match=message):
        run_side_by_side("Runs", {"books": books, "toys": toys}, TWO, Location.parse(tmp_path))
    assert processes.wait_until((tmp_path / "ended").exists)


def test_runs_that_have_ended_are_not_cancelled(tmp_path, monkeypatch):
    """Ray would now and then abort this process."""
    cancelled = []
    monkeypatch.setattr(ray, "cancel", cancelled.append)

    def fail(name):
        (tmp_path / f"started-{name}").touch()
        while len(list(tmp_path.glob("started-*"))) < 2:
            time.sleep(0.05)
        raise InputError("row 4")

    with pytest.raises(InputError, match="row 4"):
        run_side_by_side("Runs", {name: partial(fail, name) for name in "ab"}, TWO, Location.parse(tmp_path))
    assert cancelled == []
