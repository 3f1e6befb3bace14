"""No command replaces a file that it or the run read, or that is not its own."""

import shutil
from pathlib import Path

import pytest

from greentilt import Study
from greentilt.cli import main

SWEEP = "sweep --candidates scores.csv --heldout bought.csv --items items.csv --out"
RERANK = "rerank scores.csv --items items.csv --lambda 0.5 --out"
RECOMMEND = "recommend run --out"
ESTIMATE = "estimate items.csv --out"


@pytest.fixture(scope="module")
def finished(scored_shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    for name, table in zip(("scores", "items", "bought"), scored_shop(60), strict=True):
        table.to_csv(folder / f"{name}.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        main(f"{SWEEP} run".split())
    return folder


@pytest.fixture(autouse=True)
def work(finished, tmp_path, monkeypatch):
    """A copy, so that the paths which the run recorded do not protect its inputs."""
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "work"))


@pytest.fixture
def refused(capsys):
    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    def run(command):
        before = contents()
        with pytest.raises(SystemExit) as stop:
            main(command.split())
        assert stop.value.code == 2
        assert contents() == before
        return capsys.readouterr().err

    return run


@pytest.mark.parametrize("command", [RERANK, RECOMMEND, ESTIMATE])
@pytest.mark.parametrize(
    "out",
    [
        "items.csv",
        "bought.csv",
        "run/../scores.csv",
        "run/lists.parquet",
        "run/footprints.parquet",
        "run/trials.parquet",
        "run/stages/new.parquet",
        "linked/lists.parquet",
    ],
)
def test_a_table_replaces_no_input_and_no_file_of_a_run(refused, command, out):
    Path("linked").symlink_to("run")
    assert "--out" in refused(f"{command} {out}")


@pytest.mark.parametrize("command", [RERANK, RECOMMEND, ESTIMATE, "report run --out"])
def test_a_command_replaces_its_own_earlier_output_and_no_other(refused, command):
    for out in ["run/today.html"] if "report" in command else ["run/today.csv", "today.parquet"]:
        Path(out).touch()  # as mktemp leaves it
        main(f"{command} {out}".split())
        first = Path(out).read_bytes()
        main(f"{command} {out}".split())
        assert Path(out).read_bytes() == first
        Path(out).write_text("my notes")
        assert "not an earlier output" in refused(f"{command} {out}")


def test_lists_that_a_config_or_the_run_read_are_kept(refused):
    main(f"{RERANK} earlier.csv --k 15".split())
    Path("study.yaml").write_text("heldout: earlier.csv")
    assert "one of the inputs" in refused(f"{RERANK} earlier.csv --config study.yaml")
    Study(out="run").sweep("earlier.csv", "items.csv", "bought.csv")
    assert "one of the inputs" in refused(f"{RECOMMEND} earlier.csv")


@pytest.mark.parametrize("name", ["report.html", "lists.parquet", "summary.json"])
def test_a_folder_is_no_run_for_holding_stages(refused, name):
    Path("mine/stages/extract").mkdir(parents=True)
    Path("mine", name).write_text("mine")
    assert name in refused(f"{SWEEP} mine")


@pytest.mark.parametrize(
    ("command", "name"), [(SWEEP, "report.html"), (SWEEP, "lists.parquet"), ("report", "report.html")]
)
def test_a_users_file_under_the_name_of_an_output_is_kept(refused, command, name):
    shutil.copy("items.csv", f"run/{name}")
    assert "not an earlier output" in refused(f"{command} run")


def test_a_run_keeps_the_footprints_that_estimate_wrote_in_its_folder(refused):
    main(f"{ESTIMATE} new/footprints.parquet".split())
    assert "not an earlier output" in refused(f"{SWEEP} new")


def test_a_damaged_summary_is_named_and_the_run_repeats_without_it(refused):
    summary = Path("run/summary.json")
    summary.write_bytes(summary.read_bytes()[:300])
    for command in (f"{SWEEP} run", f"{RECOMMEND} a.csv", "report run"):
        assert "summary.json is damaged" in refused(command)
    summary.unlink()
    assert Study(out="run").sweep("scores.csv", "items.csv", "bought.csv").computed == ()


def test_tune_does_not_replace_the_config_that_it_reads(refused):
    Path("run/best.yaml").write_text("interactions: bought.csv\nheldout: null\nitems: items.csv\n")
    assert "one of the inputs" in refused("tune --config run/best.yaml --out run")


def test_the_demo_and_the_benchmark_keep_a_users_files(refused):
    Path("mine/generated-shop").mkdir(parents=True)
    shutil.copy("items.csv", "mine/generated-shop/items.csv")
    Path("mine/benchmark.html").write_text("mine")
    assert "not an earlier output" in refused("demo --out mine")
    assert "not an earlier output" in refused("benchmark items.csv --out mine")
