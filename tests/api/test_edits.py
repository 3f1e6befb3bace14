"""An edit to a file of footprints is honoured or refused, and a spreadsheet's own changes are no edit."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from greentilt import InputError, Study
from greentilt.cli import main
from greentilt.data.footprints import NUMBERS


@pytest.fixture(scope="module")
def written():
    """Thirty estimates from grams to tonnes. The first, of 10 kg, lasts four times as long as its rivals."""
    kg = np.append(10, np.random.default_rng(0).lognormal(0, 4, 29))
    numbers = dict(zip(NUMBERS, np.outer([1, 0.5, 2, 1.2, 0.25, 0.75, 0.3, 0.03, 0], kg), strict=True))
    words = {"source": "library", "product_type": "led bulb", "service": "one hour"}
    return Study().estimate(pd.DataFrame({"item_id": [f"i{n}" for n in range(30)], **numbers, **words}))


def edited(table, **cells):
    table = table.copy()
    table.loc[0, list(cells)] = list(cells.values())
    return table


@pytest.mark.parametrize("digits", ["%.0f", "%.2f", "%.3g", "%.9g"])
def test_a_spreadsheets_saving_is_no_edit_and_hides_none(written, tmp_path, digits):
    saved = edited(written, kg_co2e=12).iloc[::-1, ::-1]
    saved.to_csv(tmp_path / "a.csv", index=False, sep=";", decimal=",", float_format=digits, encoding="utf-8-sig")
    found = Study().estimate(tmp_path / "a.csv")[::-1].reset_index(drop=True)
    assert found["source"].tolist() == ["own"] + ["library"] * 29
    np.testing.assert_allclose(found[NUMBERS][1:], written[NUMBERS][1:], rtol=1e-6)


@pytest.mark.parametrize(
    ("cells", "source", "numbers"),
    [
        ({"kg_co2e": 6}, "own", [6, 6, 6, 6, 1.5, 4.5, 1.5, 0.15]),
        ({"kg_co2e": 6, "kg_expected": 6, "kg_same_service": 6}, "own", [6, 6, 6, 6, 1.5, 4.5, 6, 0.6]),
        ({"kg_co2e": 4, "kg_use": 1.5}, "own", [4, 4, 4, 4, 2.5, 1.5, 1, 0.1]),
        ({"source": "measured"}, "own", [10, 10, 10, 10, 2.5, 7.5, 2.5, 0.25]),
        ({"kg_per_service": 0.9}, "library", [10, 5, 20, 12, 2.5, 7.5, 9, 0.9]),
        ({"kg_expected": 24}, "library", [10, 5, 20, 24, 2.5, 7.5, 6, 0.6]),
        ({"kg_co2e": 20, "kg_high": 30}, "library", [20, 5, 30, 24, 5, 15, 6, 0.6]),
    ],
)
def test_an_edit_carries_through_its_row(written, cells, source, numbers):
    found = Study().estimate(edited(written, **cells))
    assert found.loc[0, ["source", *NUMBERS]].tolist() == pytest.approx([source, *numbers, 0])
    pd.testing.assert_frame_equal(Study().estimate(found), found)


@pytest.mark.parametrize(
    ("cells", "corrected_kg", "per_service"),
    [({}, None, 0.3), ({"kg_co2e": 24}, None, 0.5), ({}, 24, 0.5), ({"kg_upkeep": 0.05}, None, 0.25)],
)
def test_upkeep_does_not_grow_with_the_item(written, cells, corrected_kg, per_service):
    """The item's mean of 12 kg is spread over 60 uses, each with 0.1 kg of washing, and restated for 10 uses."""
    washed = Study().estimate(edited(written.drop(columns="as_written"), kg_upkeep=0.1))
    corrections = corrected_kg and pd.DataFrame({"item_id": ["i0"], "kg_co2e": [corrected_kg]})
    found = Study().estimate(edited(washed, **cells), corrections=corrections)
    assert found.loc[0, ["kg_per_service", "kg_same_service"]].tolist() == pytest.approx(
        [per_service, 10 * per_service]
    )


@pytest.mark.parametrize("column", ["kg_co2e", "kg_expected"])
@pytest.mark.parametrize("dropped", [[], ["as_written"]])
def test_an_own_figure_can_be_edited_in_either_column(column, dropped):
    table = Study().estimate(pd.DataFrame({"item_id": list("abc"), "kg_co2e": [2.3, 4.5, 6.7]})).drop(columns=dropped)
    assert Study().estimate(edited(table, **{column: 2}))["kg_same_service"].tolist() == [2, 4.5, 6.7]


@pytest.mark.parametrize(
    ("cells", "message"),
    [({"product_type": "mug"}, "as --corrections"), ({"kg_use": 0}, "add up"), ({"kg_high": 9}, "inside its interval")],
)
def test_an_edit_that_cannot_be_honoured_is_refused(written, cells, message):
    with pytest.raises(InputError, match=f"row 1: {next(iter(cells))} is .*{message}"):
        Study().estimate(edited(written, **cells))


def test_estimate_replaces_its_output_only_if_that_is_unedited(written, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    written.to_csv("items.csv", index=False)
    command = ["estimate", "items.csv", "--out", "footprints.csv"]
    main(command)
    assert "Making is 25% of the catalog's footprint, and use is 75%." in capsys.readouterr().out
    pd.read_csv("footprints.csv").round(2).to_csv("footprints.csv", index=False, encoding="utf-8-sig")
    main(command)
    edited(pd.read_csv("footprints.csv"), kg_co2e=11).to_csv("footprints.csv", index=False)
    with pytest.raises(SystemExit):
        main(command)
    assert "the edits would be lost" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["format-4", "format-5"])
def test_an_edit_in_a_runs_folder_stops_whatever_would_pass_over_it(name, tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "stored" / name, tmp_path / "run")
    study, table = Study(out=folder), pd.read_parquet(folder / "footprints.parquet")
    table.round(2)[::-1].to_parquet(folder / "footprints.parquet")
    study.report()
    for cells in ({"kg_co2e": table["kg_co2e"][0] * 1.1}, {"product_type": "sofa"}):
        edited(table, **cells).to_parquet(folder / "footprints.parquet")
        for command in (study.recommend, study.report, lambda: study.export("ids"), lambda: study.run(table, table)):
            with pytest.raises(InputError, match=r"was edited.*--corrections"):
                command()
