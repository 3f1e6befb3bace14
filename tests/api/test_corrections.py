"""Corrections of an item's or a category's type, mass or footprint."""

from typing import ClassVar

import pandas as pd
import pytest

from greentilt import Config, Estimator, InputError, Study, register
from greentilt.cli import main

ITEMS = pd.DataFrame(
    [
        ("007", "Blue mug", "Home > Kitchen > Mugs", None),
        ("008", "Red mug", "Home > Kitchen > Mugs", None),
        ("pan", "Pan", "Home > Kitchen", None),
        ("rug", "Rug", "Home", 30.0),
        ("kit", "Kit", "Homework", 3.0),
        ("bare", "", "", None),
    ],
    columns=["item_id", "title", "category", "kg_co2e"],
)


@pytest.fixture(scope="module", autouse=True)
def spy():
    @register
    class Spy(Estimator):
        """Ten times the mass, in this process."""

        name = "spy"
        obeys_corrections = True
        seen: ClassVar[dict] = {}

        def run(self, runner, products, measured):
            self.seen.update(products=products, measured=measured)
            return self._as_table(products["weight_kg"].fillna(1) * 10, len(products)), {}

    return Spy.seen


@pytest.fixture
def estimate(tmp_path):
    def estimate(text, items=ITEMS, estimator="spy"):
        (tmp_path / "fixes.csv").write_text(text)
        study = Study(Config(estimate={"estimator": estimator}, corrections=tmp_path / "fixes.csv"))
        return study.estimate(items).set_index("item_id")

    return estimate


def test_the_more_specific_row_wins_and_a_category_covers_only_its_own_subcategories(estimate, spy):
    found = estimate("item_id,category,kg_co2e,grams\n,home/kitchen/mugs,2,\n,Home,8,\n008,Garden,,250\nbare,,0.5,\n")
    assert found["kg_expected"].tolist() == [2, 2.5, 8, 8, 3, 0.5]
    assert found.loc["rug", ["kg_low", "kg_high", "source"]].tolist() == [4, 16, "category correction"]
    assert found.loc["bare", ["kg_low", "kg_high", "source"]].tolist() == [0.5, 0.5, "own"]
    assert found.loc["008", "evidence"] == "corrected: mass 0.25 kg; estimated by spy"
    assert spy["measured"]["title"].tolist() == ["Kit"]


def test_a_type_and_a_mass_reach_the_estimator_and_an_items_footprint_teaches_it(estimate, spy):
    text = "\ufeffitem_id;title;product_type;mass_kg;kg_co2e\n007;x;Mug;0,3;\nbare;;sofa;;\nrug;;sofa;;\nkit;;;;1,5\n"
    found = estimate(text)
    assert spy["products"]["product_type"].tolist() == ["mug", "", "", "sofa"]
    assert spy["products"]["weight_is_corrected"].tolist() == [True, False, False, False]
    assert spy["measured"][["product_type", "kg_co2e"]].to_numpy().tolist() == [["sofa", 30], ["", 1.5]]
    assert found["evidence"].str.startswith("corrected: ").tolist() == [True, False, False, True, True, True]


def test_spaces_pasted_from_a_web_page_do_not_matter(estimate, spy):
    items = ITEMS.assign(category=["Desk lamps", *[""] * 5])
    estimate("category,product_type\ndesk\u00a0lamps,LED\u00a0 bulb\n", items)
    assert spy["products"]["product_type"][0] == "led bulb"


def test_in_a_copy_of_the_footprints_only_the_edits_count(estimate, spy):
    copy = estimate("item_id,mass_kg\n7,0.1234\n8,0.2345\n")
    copy.loc["pan", "product_type"], copy.loc["kit", "kg_co2e"] = "mug", 4
    found = estimate(copy.round(1).to_csv())
    assert found["source"].tolist() == ["spy", "spy", "spy", "own", "own", "catalog mean"]
    assert (found.loc["kit", "kg_expected"], spy["products"]["product_type"].tolist()) == (4, ["", "", "mug"])


def test_an_estimate_among_the_items_is_made_again_for_a_corrected_mass(estimate):
    earlier = estimate("item_id,mass_kg\npan,2\n").reset_index()
    assert estimate("item_id,mass_kg\n007,3\n", earlier)["kg_same_service"].tolist()[:3] == [30, 10, 20]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item_id,kg_co2e\npann,1", "row 2: item_id 'pann' is not in .* Did you mean 'pan'"),
        ("category,kg_co2e\nMugs,1", "Did you mean 'Home > Kitchen > Mugs'"),
        ("item_id,product_type\npan,sofaa", "row 2: product_type 'sofaa' .* Did you mean 'sofa'"),
        ("item_id,kg_co2e\npan,1\npan,1\npan,2", "row 4: item_id 'pan' gets the kg_co2e 2.0, but row 2 gives it 1.0"),
        ("category,product_type\nHome,mug\nHOME,sofa", "row 3: category 'HOME' gets the product_type sofa"),
        ("item_id,mass\npan,3", "with its unit"),
        ("item_id,mass_kg\npan,heavy", "row 2: weight_kg is 'heavy'"),
        ("item_id,kg_co2e\npan,0", "above zero"),
        ("item_id,mass_kg,grams\npan,1,\nrug,,500", "the corrected mass"),
        ("item_id,product_title,mas_kg,kg_co2e\npan,Wok,1,\nrug,Rug,,3", "column 'mas_kg'. Rename it to mass_kg"),
        ("item_id,product_type,kg_c02e\npan,mug,3", "column 'kg_c02e'. Rename it to kg_co2e"),
        ("item_id,kg_co2e\n,3", "Give the row an item_id or a category"),
        ("item_id,title\npan,Wok", "sets its product_type"),
    ],
)
def test_a_correction_that_cannot_be_used_is_refused_by_check_too(estimate, tmp_path, text, message):
    with pytest.raises(InputError, match=message) as error:
        estimate(text)
    assert Study().check(items=ITEMS, corrections=tmp_path / "fixes.csv").problems == [str(error.value)]


def test_what_cannot_obey_a_type_or_a_mass_refuses_it(estimate):
    with pytest.raises(InputError, match="neighbours cannot obey"):
        estimate("item_id,mass_kg\npan,2", estimator="neighbours")
    scores, fixes = ITEMS.assign(user_id="u", score=1.0), pd.DataFrame({"item_id": ["pan"], "product_type": "mug"})
    with pytest.raises(InputError, match="rerank estimates nothing"):
        Study().rerank(scores, ITEMS, lam=1, corrections=fixes)


def test_a_changed_file_changes_a_sweep_and_spares_its_scores(tmp_path, monkeypatch, scored_shop):
    monkeypatch.chdir(tmp_path)
    for name, table in zip(("scores", "items", "bought"), scored_shop(60), strict=True):
        table.to_csv(f"{name}.csv", index=False)
    for kg in (40, 50):
        (tmp_path / "fixes.csv").write_text(f"item_id,kg_co2e\n007,{kg}")
        tables = "--candidates scores.csv --items items.csv --heldout bought.csv --corrections fixes.csv"
        main(f"sweep {tables} --method linear --out run".split())
        assert set(Study(out="run").recommend(method="none").query("item_id == '007'")["kg_co2e"]) == {kg}
    assert len(list(tmp_path.glob("run/stages/scores-*"))) == 1
