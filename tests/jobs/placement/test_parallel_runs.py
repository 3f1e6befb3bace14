"""Runs side by side, on real Ray."""

import os
import time
from functools import partial

import numpy as np
import pytest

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


def test_an_error_names_its_run(tmp_path):
    def refuse():
        raise InputError("row 4 is wrong")

    with pytest.raises(JobError, match=r"^toys failed\. ZeroDivisionError"):
        run_side_by_side("Runs", {"books": dict, "toys": lambda: 1 / 0}, TWO, Location.parse(tmp_path))
    with pytest.raises(InputError, match=r"^row 4 is wrong$"):
        run_side_by_side("Runs", {"books": dict, "toys": refuse}, TWO, Location.parse(tmp_path))
