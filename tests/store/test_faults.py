"""A full disk, and runs that share a folder. None of this needs Ray."""

import errno
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import count

import pytest

from greentilt import InputError, JobError
from greentilt.store import claims
from greentilt.store.cache import StageCache
from greentilt.store.locations import Location
from greentilt.store.outputs import replace_outputs
from greentilt.store.stage import Stage


def fill_disk(monkeypatch, after):
    """The disk is full once `after` more files have been written."""
    writes = count()

    def fsync(descriptor):
        if next(writes) >= after:
            os.ftruncate(descriptor, 1)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)


def build_parts(folder):
    (folder / "work" / "checkpoint").write_bytes(b"epoch 1")
    for name in "ab":
        (folder / name).write_bytes(name.encode() * 100)
    return {}


@dataclass(frozen=True)
class Parts(Stage[dict]):
    label = "parts"

    work: object = field(compare=False)

    def build(self, folder) -> dict:
        return self.work(folder)


def stage(root, build=build_parts):
    return StageCache(Location.parse(root)).get(Parts(build))


@pytest.mark.parametrize("after", range(5))  # the claim, the checkpoint, two parts, the manifest
def test_a_full_disk_leaves_no_finished_stage_and_keeps_the_checkpoint(tmp_path, monkeypatch, after, run_folders):
    with monkeypatch.context() as patch:
        fill_disk(patch, after)
        with pytest.raises(OSError, match=f"No space left.*{tmp_path}"):
            stage(tmp_path)
    assert not run_folders.finished_stages(Location.parse(tmp_path))
    assert not list(tmp_path.rglob(".*"))
    assert len(list(tmp_path.rglob("checkpoint"))) == (after > 1)
    assert list((stage(tmp_path).folder / "manifest.json").read_json()["files"]) == ["a", "b"]
    run_folders.assert_sound(Location.parse(tmp_path))
    assert not list(tmp_path.rglob("work"))


@pytest.mark.parametrize("after", range(4))
def test_a_full_disk_leaves_the_earlier_outputs_whole(tmp_path, monkeypatch, after):
    out, earlier = Location.parse(tmp_path), dict.fromkeys(["extra", "lists", "report", "summary"], b"old")
    replace_outputs(out, earlier)
    fill_disk(monkeypatch, after)
    with pytest.raises(OSError, match="No space left"):
        replace_outputs(out, dict.fromkeys(earlier, b"new") | {"extra": None})
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == earlier


def test_outputs_that_were_interrupted_have_no_summary(tmp_path, monkeypatch):
    out = Location.parse(tmp_path)
    replace_outputs(out, {"lists": b"old", "report": b"old", "summary": b"same"})
    new, rename = {"lists": b"new", "report": b"new", "summary": b"same"}, os.replace

    def interrupted(source, target):
        if target.endswith("report"):
            raise KeyboardInterrupt
        rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", interrupted)
        with pytest.raises(KeyboardInterrupt):
            replace_outputs(out, new)
    assert not (tmp_path / "summary").exists()
    replace_outputs(out, new)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == new


@pytest.mark.slow
def test_an_interrupted_upload_leaves_no_object(s3):
    class Interrupted:
        """Ctrl-C arrives while the upload is being opened."""

        def __getattr__(self, name):
            return getattr(s3.filesystem, name)

        def open_output_stream(self, *arguments, **options):
            s3.filesystem.open_output_stream(*arguments, **options)
            assert (s3 / "shard").size() == 0
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Location(Interrupted(), f"{s3.path}/shard").write_bytes(b"rows")
    assert not (s3 / "shard").is_file()


def test_of_runs_that_arrive_together_one_builds(anywhere, run_folders):
    builders = []

    def build(folder):
        builders.append(folder)
        time.sleep(0.2)
        return build_parts(folder) | {"builder": len(builders)}

    with ThreadPoolExecutor(3) as pool:
        stages = list(pool.map(lambda _: stage(str(anywhere), build), range(3)))
    assert [each.facts for each in stages] == [{"builder": 1}] * 3
    run_folders.assert_sound(anywhere)


def test_outputs_of_two_runs_are_never_mixed(anywhere):
    def publish(run):
        replace_outputs(anywhere, dict.fromkeys([*"abcdefgh", "index/items", "summary"], run))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(publish, [b"one", b"two"]))
    assert len({file.read_bytes() for file in anywhere.files()}) == 1


def test_what_a_killed_run_left_is_cleared_at_once(tmp_path):
    folder = stage(tmp_path).folder
    (folder / "manifest.json").delete()
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        pass
    for name in (f".claim-0-{ended.pid}-{socket.gethostname()}", ".partial-0"):
        (folder / name).write_bytes(b"")
    started = time.monotonic()
    stage(tmp_path)
    assert time.monotonic() - started < claims.STALE_SECONDS / 2
    assert not list(tmp_path.rglob(".*"))


def test_a_claim_from_another_machine_holds_until_it_is_stale(anywhere, monkeypatch, capsys):
    monkeypatch.setattr(claims, "STALE_SECONDS", 2)
    (anywhere / ".claim-0-1-other-host").write_bytes(b"")
    with claims.claimed(anywhere):
        assert "Waiting for process 1 on other-host" in capsys.readouterr().err
    assert not anywhere.written_at(claims.PREFIX)


def test_a_holder_keeps_its_claim_fresh(anywhere, monkeypatch):
    monkeypatch.setattr(claims, "RENEWAL_SECONDS", 0.05)
    with claims.claimed(anywhere):
        first, deadline = anywhere.written_at(claims.PREFIX), time.monotonic() + 30
        while anywhere.written_at(claims.PREFIX) == first:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        assert anywhere.written_at(claims.PREFIX).keys() == first.keys()


def test_a_run_that_was_taken_for_dead_does_not_finish_the_stage(tmp_path, run_folders):
    def build(folder):
        (claim,) = tmp_path.rglob(".claim-*")
        claim.unlink()
        return build_parts(folder)

    with pytest.raises(JobError, match="Another run took over"):
        stage(tmp_path, build)
    assert not run_folders.finished_stages(Location.parse(tmp_path))


def test_a_job_s_uploaded_folder_is_read_but_never_written(tmp_path, monkeypatch):
    upload = tmp_path / "runtime_resources" / "working_dir_files" / "_ray_pkg_0"
    (upload / "runs").mkdir(parents=True)
    (upload / "items.csv").write_text("item_id")
    monkeypatch.chdir(upload)
    assert Location.parse("items.csv").read_bytes() == b"item_id"
    with pytest.raises(InputError, match=r"ignored\.csv is not in the job's uploaded folder"):
        Location.parse("ignored.csv")
    with pytest.raises(InputError, match="deletes after the job"):
        stage("runs")
