"""What names a stage, and what becomes of a damaged one."""

import json
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from greentilt import InputError
from greentilt.store.cache import EXTRA, StageCache
from greentilt.store.locations import Location
from greentilt.store.stage import Stage


@dataclass(frozen=True)
class Counts:
    rows: int


@dataclass(frozen=True)
class Shards(Stage[Counts]):
    """Like a real stage, it trusts the shards that it finds."""

    label = "shards-{name}"

    name: str = "a"
    table: pd.DataFrame = field(default_factory=lambda: pd.DataFrame({"id": ["007", "7"]}))
    nested: tuple = (np.arange(3), {"key": b"bytes"})
    written: list = field(default_factory=list, compare=False)

    def build(self, folder) -> Counts:
        for name in ("one", "two", f"{EXTRA}/three"):
            if not (folder / name).is_file():
                (folder / name).write_bytes(name.encode() * 20)
                self.written.append(name)
        return Counts(len(self.table))


def cache_in(folder):
    return StageCache(Location.parse(folder))


@pytest.mark.parametrize(
    "change",
    [
        {"name": "b"},
        {"table": pd.DataFrame({"id": ["7", "007"]})},
        {"table": pd.DataFrame({"other": ["007", "7"]})},
        {"nested": (np.arange(3).reshape(3, 1), {"key": b"bytes"})},
        {"nested": (np.arange(3), {"key": b"other"})},
    ],
)
def test_every_field_is_part_of_the_key(change):
    assert replace(Shards(), **change).recipe() != Shards().recipe()


def test_the_revision_is_part_of_the_key_and_placement_is_not():
    class Revised(Shards):
        revision = 2

    assert Revised().recipe() != Shards().recipe() == Shards(written=["anything"]).recipe()


def test_a_path_is_no_key(tmp_path):
    with pytest.raises(TypeError, match="Use its content"):
        Shards(nested=(tmp_path,)).recipe()


def test_stored_facts_come_back_typed(tmp_path):
    built, again = cache_in(tmp_path).get(Shards()), cache_in(tmp_path)
    assert again.get(Shards()) == built
    assert built.facts == Counts(2)
    assert again.computed == []


@given(name=st.sampled_from(["one", "two", f"{EXTRA}/three"]), place=st.integers(0, 59), bit=st.integers(0, 7))
def test_one_flipped_bit_is_found_and_only_its_file_is_made_again(name, place, bit):
    with tempfile.TemporaryDirectory() as root:
        sound = cache_in(root).get(Shards())
        file = Path(sound.folder.path, name)
        content = bytearray(file.read_bytes())
        content[place] ^= 1 << bit
        file.write_bytes(content)
        with pytest.raises(InputError, match="missing or damaged"):
            cache_in(root).open(sound.folder.name)
        stage = Shards()
        assert cache_in(root).get(stage) == sound
        assert stage.written == [name]
        assert file.read_bytes() == name.encode() * 20


@pytest.mark.parametrize(
    "damage",
    [lambda text: text[:40], lambda text: "[]", lambda text: json.dumps(json.loads(text) | {"facts": {"rows": 3}})],
    ids=["cut short", "no manifest", "other facts"],
)
def test_a_damaged_manifest_vouches_for_nothing(tmp_path, damage):
    sound = cache_in(tmp_path).get(Shards())
    manifest = Path(sound.folder.path, "manifest.json")
    manifest.write_text(damage(manifest.read_text()))
    stage = Shards()
    assert cache_in(tmp_path).get(stage) == sound
    assert len(stage.written) == 3
