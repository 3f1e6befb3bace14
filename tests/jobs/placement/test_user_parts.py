"""Users' own parts on real Ray workers, which cannot import them."""

import importlib
import linecache
import os
import sys
from functools import partial

import pandas as pd
import pytest

from greentilt import InputError
from greentilt.jobs.placement.actors import Placement, map_table, read_shards
from greentilt.jobs.placement.cluster import connect
from greentilt.jobs.placement.parallel_runs import run_side_by_side
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.placement.tasks import Tasks
from greentilt.jobs.placement.train_runner import run_on_workers
from greentilt.jobs.placement.user_parts import with_user_parts
from greentilt.registry import Part, registered_parts
from greentilt.store.locations import Location

SETTINGS = ClusterSettings(lanes=2, gpu=False)
HELPERS = """
import functools
import toy_helpers  # a circular import, as within a package
@functools.lru_cache(maxsize=4)
def times(value, factor):
    return value * factor * toy_helpers.inverse(1)

def inverse(value):
    return 1 / value
"""
PART = """
import functools
import numpy as np
import toy_helpers
from toy_helpers import inverse
from greentilt.registry import Part, register

OFFSETS = np.array([100])

@register
class Scale(Part):
    kind = "toy"
    package = "greentilt.jobs.placement"
    name = "scale"

    factor: int = 2

    @functools.cached_property
    def offset(self):
        return int(OFFSETS[0])

    def apply(self, value):
        inverse(value)
        return toy_helpers.times(value, self.factor) + self.offset
"""


@pytest.fixture
def folder(tmp_path):
    """A run's folder. Ray is running, so its workers never learn of a later change to `sys.path`."""
    connect(SETTINGS, Location.parse(tmp_path))
    return Location.parse(tmp_path / "run")


@pytest.fixture
def define(folder, tmp_path, monkeypatch):
    """A function that defines the part from its source, in a module or in a notebook's cell, and returns its class."""
    (tmp_path / "toy_helpers.py").write_text(HELPERS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def define(source=PART, where="module"):
        if where == "notebook":
            monkeypatch.setitem(linecache.cache, "<cell-1>", (len(source), None, source.splitlines(True), "<cell-1>"))
            exec(compile(source, "<cell-1>", "exec"), {"__name__": "__main__"})
        else:
            (tmp_path / "toy_part.py").write_text(source)
            importlib.invalidate_caches()
            importlib.reload(importlib.import_module("toy_part"))
        return registered_parts["toy", "scale"]

    before = dict(registered_parts)
    yield define
    registered_parts.clear()
    registered_parts.update(before)
    for name in ("toy_part", "toy_helpers"):
        sys.modules.pop(name, None)


def test_without_users_parts_the_function_is_sent_as_it_is(monkeypatch):
    for key in [key for key, part in registered_parts.items() if not part.is_built_in()]:
        monkeypatch.delitem(registered_parts, key)
    assert with_user_parts(abs) is abs


@pytest.mark.parametrize("where", ["module", "notebook"])
def test_tasks_get_the_latest_edit_of_a_part_and_its_code_version(define, folder, where):
    def work(shard):
        part, value = shard
        assert os.getpid() != driver
        assert isinstance(part, Part)
        assert type(part) is part.named("scale")
        return part.apply(value), part.code_version()

    driver, versions = os.getpid(), set()
    for edit in (0, 2000):
        scale = define(PART.replace("+ self.offset", f"+ self.offset + {edit}"), where)
        results = Tasks(SETTINGS, folder).map("Work", work, [(scale(), 1), (scale(factor=5), 2)])
        assert results == [(edit + 102, scale.code_version()), (edit + 110, scale.code_version())]
        versions.add(scale.code_version())
    assert len(versions) == 2


@pytest.mark.parametrize("where", ["module", "notebook"])
def test_an_error_in_a_task_shows_the_users_line(define, folder, where):
    scale = define(PART.replace("inverse(value)", "{}[value]"), where)
    with pytest.raises(InputError, match=r"^Your code raised KeyError\(1\) in apply, at .*, line 23:\n +{}\[value\]$"):
        Tasks(SETTINGS, folder).map("Work", scale().apply, [1, 1])


def test_a_part_that_cannot_be_pickled_is_named(define, folder):
    define(PART.replace("np.array([100])", "[__import__('threading').Lock()]"))
    with pytest.raises(InputError, match=r"The toy 'scale' cannot be sent to Ray's workers: .*lock"):
        Tasks(SETTINGS, folder).map("Work", abs, [1, 2])


def test_actors_use_a_part_and_show_its_failing_line(define, folder):
    part = define()()

    def start():
        return lambda rows: pd.DataFrame({"scaled": [part.named("scale")().apply(int(n)) for n in rows["n"]]})

    with pytest.raises(InputError, match=r"ZeroDivisionError.*toy_helpers.py, line 9:\n +return 1 / value"):
        map_table("Work", pd.DataFrame({"n": [1, 2, 0]}), 2, start, folder, SETTINGS, lambda *_: Placement(1, 1))
    assert read_shards(folder)["scaled"].tolist() == [102, 104]


def test_training_workers_use_a_part_and_show_its_failing_line(define, folder):
    part = define()()

    def job(worker):
        (folder / "result").write_json(part.named("scale")().apply(1))
        part.apply(0)

    with pytest.raises(InputError, match="return 1 / value"):
        run_on_workers("Work", folder, SETTINGS, job)
    assert (folder / "result").read_json() == 102


def test_parallel_runs_pass_a_part_on_to_their_tasks_and_return_it_unchanged(define, folder):
    scale = define()
    version, method = scale.code_version(), scale.apply

    def run(part, values):
        return part, part.code_version(), Tasks(SETTINGS, folder).map("Work", part.apply, values)

    work = {"two": partial(run, scale(), [1, 2]), "three": partial(run, scale(factor=3), [1, 2])}
    results = run_side_by_side("Runs", work, SETTINGS, folder)
    assert results == {"two": (scale(), version, [102, 104]), "three": (scale(factor=3), version, [103, 106])}
    assert (scale.code_version(), scale.apply) == (version, method)
    with pytest.raises(InputError, match="return 1 / value"):
        run_side_by_side("Runs", work | {"two": partial(run, scale(), [1, 0])}, SETTINGS, folder)
