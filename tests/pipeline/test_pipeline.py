"""The main job on the demo shop, on a real cluster."""

import json
import re
import shutil

import pandas as pd
import pytest

from greentilt import Config, InputError, Study

OUTPUTS = ["report.html", "footprints.parquet", "points.parquet", "lists.parquet", "summary.json"]
CHOICE = {"saving", "effects", "lists"}  # the stages that follow from a chosen setting


@pytest.fixture
def folder(shop_run, tmp_path):
    return shutil.copytree(shop_run[1].folder.path, tmp_path / "moved")


def stages(result):
    return {re.sub(r"-hybrid|-popular|-linear|-utility|-[0-9a-f]{16}$", "", name) for name in result.computed}


def test_the_planted_answer_is_found(shop_run):
    results = shop_run[1].results.set_index(["backbone", "method"])
    assert results.loc[("hybrid", "none"), "ndcg"] > 2 * results.loc[("popular", "none"), "ndcg"]
    chosen = results.loc[("hybrid", "purchase")]
    assert chosen["kg_change_low"] < chosen["kg_change"] < chosen["kg_change_high"] < -0.1
    assert chosen["bought_kg_change_high"] < -0.1
    assert chosen["ndcg_change_low"] < chosen["ndcg_change"] < chosen["ndcg_change_high"]
    assert chosen["ndcg_change"] > -0.05
    assert chosen["revenue_change"] > -0.02
    blind = shop_run[1].points.query("backbone == 'hybrid' and method == 'utility' and split == 'test'")
    assert blind[blind["bought_kg_change"] <= chosen["bought_kg_change"]]["revenue_change"].max() < -0.1
    assert shop_run[1].summary["mix"]["within"] < -0.1  # the light versions of the same products


def test_every_user_gets_ten_items_they_have_not_had(shop, shop_run):
    lists = shop_run[1].lists
    assert list(lists) == ["user_id", "rank", "item_id", "score", "kg_co2e", "fallback"]
    assert set(lists["user_id"]) == set(shop[0]["user_id"])
    assert lists["rank"].tolist() == list(range(1, 11)) * shop[0]["user_id"].nunique()
    assert lists.merge(shop[0], on=["user_id", "item_id"]).empty
    assert (lists.groupby("user_id")["score"].diff().dropna() <= 0).all()
    assert not lists["fallback"].any()


def test_an_items_own_footprint_wins_and_the_rest_are_estimated(shop, shop_run):
    items, footprints = shop[1], shop_run[1].footprints
    own = items["kg_co2e"].notna()
    assert footprints["item_id"].tolist() == items["item_id"].tolist()
    assert footprints["kg_expected"][own].tolist() == items["kg_co2e"][own].tolist()
    assert (footprints["source"] == "own").tolist() == own.tolist()
    assert (footprints["kg_low"] < footprints["kg_high"])[~own].all()


@pytest.mark.parametrize(("method", "prefix"), [("purchase", "smoothed_"), ("linear", "")])
def test_a_setting_is_the_greenest_within_both_budgets_on_validation(shop_run, method, prefix):
    points = shop_run[1].points.query("backbone == 'hybrid' and method == @method and split == 'validation'")
    least_error = 1 / points["hits"].iloc[0]
    keeps = {
        name: points[f"{prefix}{name}_change"] - 2 * points[f"{name}_change_se"].clip(least_error) >= -budget
        for name, budget in (("ndcg", 0.05), ("revenue", 0.02))
    }
    greenest = points[keeps["ndcg"].cummin() & keeps["revenue"]][f"{prefix}bought_kg_change"].idxmin()
    assert points.index[points["chosen"]].tolist() == [greenest]
    row = shop_run[1].results.query("backbone == 'hybrid' and method == @method")
    assert row["setting"].item() == points["setting"][greenest] > 0
    assert shop_run[1].summary["decision"]["method"] == "purchase"


def test_a_second_run_computes_and_rewrites_nothing(shop, folder, tmp_path):
    before = {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
    assert Study(Config(), folder).run(*shop).computed == ()
    assert {path: path.stat().st_mtime_ns for path in folder.rglob("*")} == before
    shop[0].to_csv(tmp_path / "saved.csv", sep=";", index=False)
    assert Study(Config(), folder).run(tmp_path / "saved.csv", shop[1]).computed == ()
    rewritten = [path.name for path in folder.rglob("*") if path.stat().st_mtime_ns != before[path]]
    assert rewritten == ["summary.json"]  # it names the inputs


def test_a_change_repeats_only_what_depends_on_it(shop, folder):
    tighter = Config(choice={"budget": 0.03}, cluster={"workers": 1})
    assert stages(Study(tighter, folder).run(*shop)) == CHOICE | {"back-test", "points-purchase"}
    measured = shop[1].fillna({"kg_co2e": 3.0})
    assert stages(Study(Config(), folder).run(shop[0], measured)) == CHOICE | {
        "footprints",
        "points",
        "points-purchase",
    }


def test_a_damaged_stage_is_made_again_to_the_same_bits(shop, shop_run, folder):
    shard = sorted(folder.glob("stages/candidates-hybrid-*/test-*"))[1]
    shard.write_bytes(shard.read_bytes()[:100])
    result = Study(Config(), folder).run(*shop)
    assert stages(result) == {"candidates"}
    assert result.summary == shop_run[1].summary


def test_damaged_lists_of_the_same_size_never_replace_sound_ones(shop, shop_run, folder):
    sound = (folder / "lists.parquet").read_bytes()
    (stored,) = folder.glob("stages/lists-*/lists.parquet")
    stored.write_bytes(sound[:5000] + bytes(100) + sound[5100:])
    assert stages(Study(Config(), folder).run(*shop)) == {"lists"}
    assert (folder / "lists.parquet").read_bytes() == stored.read_bytes() == sound


def test_a_damaged_model_is_not_served(folder):
    (weights,) = folder.glob("stages/model-hybrid-*/refit.safetensors")
    weights.write_bytes(weights.read_bytes()[:-4] + b"oops")
    with pytest.raises(InputError, match=r"damaged\. Repeat the command"):
        Study(out=folder).recommend(["shopper-0001"])


def test_bad_input_leaves_earlier_outputs_as_they_were(shop, folder):
    before = [(folder / name).read_bytes() for name in OUTPUTS]
    with pytest.raises(InputError, match="row 1: kg_co2e is '-1"):
        Study(Config(), folder).run(shop[0], shop[1].assign(kg_co2e=-1))
    with pytest.raises(InputError, match="spell their ids alike"):
        Study(Config(), folder).run(shop[0], shop[1].assign(item_id=shop[1]["item_id"].str.lower()))
    assert [(folder / name).read_bytes() for name in OUTPUTS] == before


def test_recommend_repeats_the_lists_whoever_else_is_asked(shop_run, folder):
    lists = shop_run[1].lists
    (folder / "footprints.parquet").write_text("the run keeps its own")
    pd.testing.assert_frame_equal(Study(out=folder).recommend(), lists)
    few = Study(out=folder).recommend(["shopper-4999", "stranger", "shopper-0003"])
    assert few.groupby("user_id", sort=False)["fallback"].sum().to_dict() == {
        "shopper-4999": 0,
        "stranger": 10,
        "shopper-0003": 0,
    }
    for user in ("shopper-4999", "shopper-0003"):
        assert few[few["user_id"] == user].to_numpy().tolist() == lists[lists["user_id"] == user].to_numpy().tolist()


def test_recommend_keeps_to_an_allow_list(shop, folder):
    had = shop[0].query("user_id == 'shopper-0000'")["item_id"].tolist()
    others = sorted(set(shop[1]["item_id"]) - set(had))[:3]
    lists = Study(out=folder).recommend(["shopper-0000", "stranger"], [had[0], *others, "discontinued"])
    assert lists.groupby("user_id")["item_id"].agg(set).tolist() == [set(others), {had[0], *others}]


def test_a_folder_from_a_newer_release_is_refused(folder):
    summary = json.loads((folder / "summary.json").read_text())
    (folder / "summary.json").write_text(json.dumps(summary | {"format": 99}))
    with pytest.raises(InputError, match="Upgrade greentilt"):
        Study(out=folder).recommend()


def test_a_stranger_s_files_are_not_replaced(shop, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="would be replaced"):
        Study(Config(), tmp_path).run(*shop)
    assert (tmp_path / "report.html").read_text() == "mine"


def test_an_input_is_not_replaced_by_an_output(shop, folder):
    with pytest.raises(InputError, match="one of the inputs"):
        Study(out=folder).sweep(folder / "lists.parquet", shop[1], shop[0])


def test_filtered_events_stay_masked_and_filtered_users_get_a_list():
    rows = [(user, item, 5) for user in "uv" for item in "abcde"] + [("w", item, 5) for item in "cde"]
    log = pd.DataFrame([*rows, ("w", "a", 1), ("x", "b", 5)], columns=["user_id", "item_id", "rating"])
    items = pd.DataFrame({"item_id": list("abcde"), "kg_co2e": 1.0})
    config = Config(backbones=["popular"], data={"min_rating": 4, "min_user_events": 2})
    study = Study(config)
    lists = study.run(log, items).lists
    assert lists.groupby("user_id")["item_id"].agg(set).to_dict() == {"w": {"b"}, "x": set("acde")}
    assert lists.groupby("user_id")["fallback"].all().to_dict() == {"w": False, "x": True}


def test_repeats_can_be_recommended_when_allowed():
    log = pd.DataFrame({"user_id": "u", "item_id": ["milk", "bread", "tea", "milk"]})
    study = Study(Config(backbones=["popular"], data={"mask_seen": False}))
    result = study.train(log, pd.DataFrame({"item_id": ["milk", "bread", "tea"]}))
    assert result.results[["ndcg", "kg_co2e"]].to_numpy().tolist() == [[1.0, None]] * 2
    assert result.lists["item_id"][0] == "milk"
    assert result.footprints is None
