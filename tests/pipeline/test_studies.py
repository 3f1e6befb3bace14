"""Several catalogs, several indicators, and variants of a method."""

import pandas as pd
import pytest

from greentilt import Config, InputError, Study
from greentilt.cli import main
from greentilt.demo.shop import generate


@pytest.fixture
def catalogs(tmp_path):
    named = {}
    for seed, name in enumerate(("north", "south")):
        interactions, items = generate(shoppers=800, seed=seed)
        interactions.to_csv(tmp_path / f"{name}.csv", index=False)
        items.fillna({"kg_co2e": 5.0}).to_csv(tmp_path / f"{name}-items.csv", index=False)
        named[name] = {"interactions": str(tmp_path / f"{name}.csv"), "items": str(tmp_path / f"{name}-items.csv")}
    named["south"]["choice"] = {"budget": 0.5}
    return named


def test_each_catalog_is_a_run_of_its_own(catalogs, tmp_path):
    shared = {"backbones": ["popular"], "choice": {"margin": 0}, "cluster": {"lanes": 1}}
    study = Study(Config(catalogs=catalogs, **shared), tmp_path / "study")
    result = study.run()
    alone = Study(Config(**shared | catalogs["south"] | {"choice": {"budget": 0.5, "margin": 0}})).run()
    south = result.results.query("catalog == 'south'").drop(columns="catalog").reset_index(drop=True)
    pd.testing.assert_frame_equal(south, alone.results)
    pd.testing.assert_frame_equal(result.catalogs["south"].lists, alone.lists)
    assert set(result.points["catalog"]) == {"north", "south"}
    assert study.run().computed == ()
    with pytest.raises(InputError, match="north"):
        study.recommend()
    main(["report", *(f"{study.folder}/{name}" for name in catalogs), "--out", str(tmp_path / "both.html")])
    assert (tmp_path / "both.html").read_bytes() == study.report().read_bytes()


@pytest.mark.slow
def test_a_study_fans_out_on_ray_to_the_same_result(catalogs, tmp_path):
    settings = {"catalogs": catalogs, "backbones": "bpr", "train": {"epochs": 2}, "refit": False}
    fanned = Study(Config(**settings, cluster={"lanes": 2}), tmp_path / "fanned").run()
    assert sum(name.startswith("model-bpr") for name in fanned.computed) == 2
    alone = Study(Config(**settings | catalogs["north"] | {"catalogs": {}})).run()
    pd.testing.assert_frame_equal(fanned.catalogs["north"].results, alone.results)


def test_flags_win_over_a_catalog_and_a_catalog_adds_to_the_file():
    own = {"items": "a.csv", "choice": {"budget": 0.1, "margin": 1}, "read": {"columns": {"items": {"title": "Name"}}}}
    config = Config(catalogs={"a": own}, read={"columns": {"interactions": {"timestamp": "When"}}})
    catalog = config.with_overrides({"choice.budget": 0.2, "items": "b.csv"}).catalog_configs()["a"]
    assert (catalog.items, catalog.choice.budget, catalog.choice.margin) == ("a.csv", 0.2, 1)
    assert catalog.read.columns == {"items": {"title": "Name"}, "interactions": {"timestamp": "When"}}


def test_a_variants_preset_is_not_overruled_by_what_it_inherits():
    paper = {"preset": "paper"}
    config = Config(grace=Config().grace.model_dump(), variants={"Paper": {"method": "grace", "grace": paper}})
    assert config.variant_configs()["Paper"].grace == Config(grace=paper).grace


def test_a_study_does_not_replace_a_catalogs_input(catalogs, tmp_path):
    catalogs["south"]["items"] = str(tmp_path / "footprints.parquet")
    with pytest.raises(InputError, match="one of the inputs"):
        Study(Config(catalogs=catalogs), tmp_path).run()


def test_indicators_are_optimised_together_and_reported_apart():
    interactions, items = generate(shoppers=800)
    items = items[["item_id", "title"]].assign(Fat=items["kg_co2e"], who=items.index % 5)
    indicators = {"fat": {"column": "Fat"}, "who": "higher"}
    config = Config(backbones=["popular"], indicators=indicators, choice={"target": 0.5})
    study = Study(config)
    result = study.run(interactions, items)
    decision = result.summary["decision"]
    assert decision["fat_change"] < 0 < decision["who_change"]
    assert decision["burden"] == pytest.approx(1 - decision["green_index"])
    assert result.footprints is None
    assert result.summary["data"]["unknown_values"] == {"fat": items["Fat"].isna().sum()}
    assert result.lists["who"].tolist() == items.set_index("item_id")["who"][result.lists["item_id"]].tolist()
    pd.testing.assert_frame_equal(study.recommend(), result.lists)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"catalogs": {"../up": {}}}, "names a folder"),
        ({"catalogs": {"a": {"choice": {"buget": 1}}}}, "catalogs.a: .*Did you mean 'budget'"),
        ({"variants": {"Mine": {"grace": {"alpha": 0.1}}}}, "a `method`"),
        ({"variants": {"Mine": {"method": "linear", "seed": 1}}}, "not seed"),
        ({"methods": ["folded"], "rerank": {"like_for_like": True}}, "re-ranks a pool"),
    ],
)
def test_unsound_studies_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        Config(**settings)
