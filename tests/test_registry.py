"""Users' parts by name and by dotted path, and the version of their code."""

import sys
from pathlib import Path

import pytest

from greentilt import Config, Estimator, InputError, Reranker, Study, register

PART = """
from functools import cached_property
from greentilt import Reranker

BONUS = 1
unused = 1

def penalty(cost):
    return [each * BONUS for each in cost]

class Mine(Reranker):
    name = "mine"
    weight: float = 2.0

    @cached_property
    def offset(self):
        return 3

    def select(self, pool, strength, k):
        return sorted(range(len(pool.cost)), key=penalty(pool.cost).__getitem__)[:k] + [self.unused] * 0
"""


def in_a_notebook(source):
    cell = {"__name__": "__main__"}
    exec(source, cell)
    return cell["Mine"]


@pytest.mark.parametrize(
    "edit",
    [("BONUS = 1", "BONUS = 2"), ("each *", "each +"), ("2.0", "2.5"), ("return 3", "return 4"), ("[:k]", "[-k:]")],
)
def test_every_edit_that_a_part_depends_on_changes_its_version(edit):
    assert in_a_notebook(PART.replace(*edit)).code_version() != in_a_notebook(PART).code_version()


def test_other_edits_and_use_do_not():
    part = in_a_notebook("\n\n# a comment" + PART.replace("unused = 1", "unused = 2"))
    assert part().offset == 3
    assert part.code_version() == in_a_notebook(PART).code_version()


INDIRECT = """
import shop.util
from greentilt import Reranker
from shop.util import PARAMETERS

class Mine(Reranker):
    name = "mine"

    def select(self, pool, strength, k):
        from shop.late import bonus
        import xml.dom.pulldom
        return shop.util.weight() + PARAMETERS.factor + bonus()
"""
SHOP = {
    "util": "import dataclasses\nPARAMETERS = dataclasses.make_dataclass('P', ['factor'])(1)\nweight = lambda: 2",
    "late": "import numpy\nRATE = numpy.array([3])\nbonus = lambda: RATE\nunused = 4",
}


@pytest.mark.parametrize(("digit", "counts"), [("1", True), ("2", True), ("3", True), ("4", False)])
def test_instances_packages_and_late_imports_are_followed(digit, counts, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "shop").mkdir()
    versions = set()
    for value in (digit, "9"):
        for name, source in SHOP.items():
            (tmp_path / "shop" / f"{name}.py").write_text(source.replace(digit, value))
        versions.add(in_a_notebook(INDIRECT).code_version())
        for name in ("shop", "shop.util", "shop.late"):
            del sys.modules[name]
    assert (len(versions) == 2) == counts
    assert "xml.dom.pulldom" not in sys.modules


@pytest.mark.parametrize(("setting", "meant"), [("backbones", "popular"), ("methods", "grace")])
def test_a_slip_is_offered_the_names_that_are_no_parts(setting, meant):
    with pytest.raises(InputError, match=f"Did you mean '{meant}'"):
        Config(**{setting: [f"{meant}r"]})


def test_estimate_refuses_options_that_nothing_reads():
    with pytest.raises(InputError, match="Did you mean 'calibrated'"):
        Study(Config(options={"calibratd": {}})).estimate("items.csv")


def test_a_later_part_of_one_name_replaces_the_earlier():
    register(in_a_notebook(PART))
    later = register(in_a_notebook(PART))
    assert Reranker.named("Mine") is later
    assert Config(methods=["MINE"]).methods == ("mine",)


def test_a_dotted_path_is_found_in_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("by_path.py").write_text(PART)
    config = Config(methods=["by_path.Mine", "by_path:Mine"], options={"mine": {"weight": 5}})
    assert config.method_names == ["mine"]
    assert config.part(Reranker, "mine").weight == 5
    with pytest.raises(InputError, match=r"options\.mine: unknown setting 'wieght'"):
        config.with_overrides({"options.mine.wieght": 1}).part(Reranker, "mine")
    with pytest.raises(InputError, match="is no estimator"):
        Estimator.named("by_path.Mine")
    with pytest.raises(InputError, match="cannot be imported"):
        Config(methods=["by_path.Gone"])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (('"mine"', '"linear"'), "greentilt's own"),
        (('"mine"', '"none"'), "greentilt's own"),
        (('"mine"', '"../up"'), "lower-case letters"),
        (("def select", "def choose"), "must define select"),
        (("(Reranker)", ""), "Derive it from"),
    ],
)
def test_an_unusable_part_is_refused(edit, message):
    with pytest.raises(InputError, match=message):
        register(in_a_notebook(PART.replace(*edit)))
