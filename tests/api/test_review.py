"""The review list, from the run's folder to a spreadsheet and back as corrections."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from greentilt import Config, Study
from greentilt.cli import main
from greentilt.report import review

SWEEP = "sweep --candidates scores.csv --heldout bought.csv --items items.csv --method linear --rerank.lambdas 20"


def sweep(corrections=None):
    main(f"{SWEEP} --choice.margin 0 --out run {f'--corrections {corrections}' if corrections else ''}".split())
    return Study(out="run").result()


def sheet(name):
    return pd.read_csv(name, dtype=str, keep_default_na=False)


def fill_in(name, row, kg):
    table = sheet(name)
    table.loc[row, "kg_co2e"] = kg
    table.to_csv(name, index=False)
    return table["item_id"][row]


def own_figures(result):
    footprints = result.footprints.set_index("item_id")
    return footprints["kg_co2e"][footprints["evidence"].str.startswith("corrected")].to_dict()


@pytest.fixture(scope="module")
def finished(scored_shop, tmp_path_factory):
    """A sweep whose titles a spreadsheet would run."""
    folder, (scores, items, bought) = tmp_path_factory.mktemp("review"), scored_shop(400)
    items = items.assign(title="=1+1", category=["Ä"] * 57 + ["B"] * 3)
    for name, table in {"scores": scores, "items": items, "bought": bought}.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        sweep()
    return folder


@pytest.fixture(autouse=True)
def work(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "work"))


def test_the_page_the_download_and_the_folder_hold_one_list_that_untouched_changes_nothing():
    before, page = Study(out="run").result(), Path("run/report.html").read_text()
    download = json.loads(re.search('id="review">(.*?)</script>', page)[1])["text"].encode()
    assert download == Path("run/review.csv").read_bytes()
    assert sheet("run/review.csv")["item_id"].tolist() == [item.item_id for item in before.record.review.items]
    assert set(sheet("run/review.csv")["title"]) == {"'=1+1"}
    footprints, lists = before.footprints, before.lists
    after = sweep("run/review.csv")
    pd.testing.assert_frame_equal(after.footprints, footprints)
    pd.testing.assert_frame_equal(after.lists, lists)
    assert Path("run/review.csv").read_bytes() == download


def test_earlier_corrections_come_back_alike_under_the_settings_of_the_users_own_file():
    Path("own.csv").write_text("item_id;Fuss;mass_kg;use\n000;1125;1,125;yes\n001;0,025;;yes\n002;7;;no\n")
    read = {"decimal": ",", "columns": {"corrections": {"kg_co2e": "Fuss"}}, "rows": {"corrections": {"use": "yes"}}}
    read["units"] = {"corrections": {"kg_co2e": "g"}}
    config = Config(methods=["linear"], rerank={"lambdas": 20}, choice={"margin": 0}, read=read)
    tables = [pd.read_csv(f"{name}.csv", dtype={"item_id": str}) for name in ("scores", "items", "bought")]
    for file in ("own.csv", "run/review.csv"):
        result = Study(config, "run").sweep(*tables, corrections=file)
        assert own_figures(result) == pytest.approx({"000": 1.125, "001": 0.000025})
        assert {each.item_id: each.mass_kg for each in result.record.review.corrections} == {"000": 1.125, "001": None}
        assert review.download(result.record)["text"].encode() == Path("run/review.csv").read_bytes()


def test_a_list_that_was_filled_in_is_kept_and_the_next_one_carries_its_corrections_on():
    first = fill_in("run/review.csv", 0, "0.125")
    filled = Path("run/review.csv").read_bytes()
    for _ in range(2):
        assert own_figures(sweep("run/review.csv")) == {first: 0.125}
        assert sorted(each.name for each in Path("run").glob("review*")) == ["review-2.csv", "review.csv"]
    second = fill_in("run/review-2.csv", sheet("run/review-2.csv").query("kg_co2e == ''").index[0], "7")
    assert own_figures(sweep("run/review-2.csv")) == {first: 0.125, second: 7}
    assert Path("run/review.csv").read_bytes() == filled


def test_corrections_that_a_run_leaves_out_are_kept_and_mentioned(capsys):
    Path("old.csv").write_text("item_id,category,kg_co2e\n000,,0.5\n,B,0.25\n")
    corrected = own_figures(sweep("old.csv"))
    assert len(corrected) == 4
    shutil.copy("run/review.csv", "download.csv")
    assert own_figures(sweep("download.csv")) == corrected
    fill_in("run/review.csv", 0, "3")
    filled = Path("run/review.csv").read_bytes()
    capsys.readouterr()
    assert own_figures(sweep()) == {}
    printed = capsys.readouterr()
    assert "review.csv holds corrections that this run did not use" in printed.err
    assert "the last run here corrected, and this one does not: 2" in printed.err
    assert "review-2.csv" in printed.out
    assert Path("run/review.csv").read_bytes() == filled
