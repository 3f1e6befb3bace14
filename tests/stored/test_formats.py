"""Run folders as each released format wrote them. They are never regenerated: later releases must open them."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from greentilt import Study


@pytest.mark.parametrize("name", ["format-1", "format-2", "format-3"])
def test_a_stored_run_serves_its_lists_and_draws_its_report(name, tmp_path):
    stored = Path(__file__).parent / name
    study = Study(out=shutil.copytree(stored, tmp_path / "run"))
    for backbone in ("bpr", "sasrec"):
        expected = pd.read_parquet(stored / f"expected-{backbone}.parquet")
        pd.testing.assert_frame_equal(study.recommend(backbone=backbone, lam=0.5), expected, atol=1e-4)
    pd.testing.assert_frame_equal(study.result().footprints, pd.read_parquet(stored / "footprints.parquet"))
    assert study.result().summary["sentence"] in study.report().read_bytes().decode()


@pytest.mark.parametrize("name", ["format-2", "format-3"])
def test_every_method_serves_its_lists(name, tmp_path):
    stored = Path(__file__).parent / name
    study = Study(out=shutil.copytree(stored, tmp_path / "run"))
    methods = pd.read_parquet(stored / "expected-methods.parquet").groupby(["backbone", "method"])
    assert len(methods) == 14
    for (backbone, method), rows in methods:
        expected = rows.drop(columns=["backbone", "method"]).reset_index(drop=True)
        pd.testing.assert_frame_equal(study.recommend(backbone=backbone, method=method), expected, atol=1e-4)


def test_a_stored_run_of_orders_serves_its_lists_and_todays(tmp_path):
    stored = Path(__file__).parent / "format-4"
    study = Study(out=shutil.copytree(stored, tmp_path / "run"))
    expected = {name: pd.read_parquet(stored / f"expected-{name}.parquet") for name in ("most-bought", "today")}
    pd.testing.assert_frame_equal(study.recommend(), pd.read_parquet(stored / "lists.parquet"), atol=1e-4)
    pd.testing.assert_frame_equal(study.recommend(backbone="most-bought"), expected["most-bought"], atol=1e-4)
    pd.testing.assert_frame_equal(study.recommend(interactions=stored / "today.csv"), expected["today"], atol=1e-4)
    assert study.result().summary["sentence"] in study.report().read_bytes().decode()


def test_a_stored_run_of_the_purchase_rule_serves_its_lists_and_keeps_its_guests(tmp_path):
    stored = Path(__file__).parent / "format-6"
    study = Study(out=shutil.copytree(stored, tmp_path / "run"))
    expected = {name: pd.read_parquet(stored / f"expected-{name}.parquet") for name in ("stronger", "today")}
    pd.testing.assert_frame_equal(study.recommend(), pd.read_parquet(stored / "lists.parquet"), atol=1e-4)
    pd.testing.assert_frame_equal(study.recommend(setting=0.9), expected["stronger"], atol=1e-4)
    pd.testing.assert_frame_equal(study.recommend(interactions=stored / "today.csv"), expected["today"], atol=1e-4)
    page = study.report().read_bytes().decode()
    assert all(part in page for part in ("Carbon per purchase", "Other budgets", "Shopper 20", "review.csv"))


def test_a_stored_sweep_between_substitutes_serves_its_lists(tmp_path):
    stored = Path(__file__).parent / "format-5"
    study = Study(out=shutil.copytree(stored, tmp_path / "run"))
    pd.testing.assert_frame_equal(study.recommend(), pd.read_parquet(stored / "lists.parquet"), atol=1e-4)
    assert "Making and use" in study.report().read_bytes().decode()
