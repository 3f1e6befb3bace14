"""`greentilt alternatives` on the run folders of every stored format."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from greentilt import Study
from greentilt.cli import main

STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize("name", sorted(folder.name for folder in STORED.glob("format-*")))
def test_every_stored_run_has_alternatives(name, tmp_path):
    run = shutil.copytree(STORED / name, tmp_path / "run")
    main(["alternatives", str(run), "--out", str(tmp_path / "greener.parquet")])
    table = pd.read_parquet(tmp_path / "greener.parquet")
    pd.testing.assert_frame_equal(table, Study(out=run).alternatives())
    assert (table["kg_saved"] > 0).all()
    assert (table["item_id"] != table["alternative_id"]).all()


def test_it_replaces_only_its_own_output(tmp_path, capsys):
    run = shutil.copytree(STORED / "format-5", tmp_path / "run")
    for _ in range(2):
        main(["alternatives", str(run), "--out", str(tmp_path / "greener.csv")])
    (tmp_path / "mine.csv").write_text("item_id,title\n1,Mug\n")
    for file in (tmp_path / "mine.csv", run / "lists.parquet"):
        before = file.read_bytes()
        with pytest.raises(SystemExit):
            main(["alternatives", str(run), "--out", str(file)])
        assert "not an earlier output" in capsys.readouterr().err
        assert file.read_bytes() == before
