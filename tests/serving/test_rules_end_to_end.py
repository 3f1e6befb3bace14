"""Business rules in the study and in every way to make lists afterwards."""

import numpy as np
import pandas as pd
import pytest

from greentilt import Config, InputError, Study

PINS = {1: "sponsored", 4: "item-03"}
USERS, ITEMS = 600, 60


@pytest.fixture(scope="module")
def shop():
    """Every user has a score for every item but the sponsored one, and buys one of the likelier."""
    random, numbers = np.random.default_rng(0), np.arange(ITEMS + 1)
    items = pd.DataFrame(
        {
            "item_id": [*(f"item-{each:02}" for each in range(ITEMS)), "sponsored"],
            "category": [f"aisle {each % 7}" for each in numbers],
            "brand": [f"maker {each % 11}" if each % 5 else "" for each in numbers],
            "kg_co2e": random.lognormal(0, 1, ITEMS + 1),
            "price": 10.0 + numbers,
            "cost": np.where(numbers % 10 == 1, 9.5 + numbers, 5),
            "stock": np.where(numbers % 10 == 2, 0, 3),
        }
    )
    scores = 2 * random.normal(size=(USERS, ITEMS))
    user_ids = pd.Series([f"user-{each}" for each in range(USERS)])
    candidates = (
        user_ids.to_frame("user_id").merge(items[["item_id"]][:ITEMS], how="cross").assign(score=scores.ravel())
    )
    bought = items["item_id"].to_numpy()[(scores + random.gumbel(size=scores.shape)).argmax(axis=1)]
    bought[::25] = "sponsored"
    heldout = pd.DataFrame({"user_id": user_ids, "item_id": bought, "split": ["validation", "test"] * (USERS // 2)})
    return candidates, items, heldout


@pytest.fixture(scope="module")
def study(shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    strengths = {f"user-{each}": [0, 0.5, 2][each % 3] for each in range(90)} | {"stranger": 0}
    pd.DataFrame({"user_id": list(strengths), "strength": strengths.values()}).to_csv(folder / "s.csv", index=False)
    shop[1][["item_id"]].drop([5, 6]).to_csv(folder / "allowed.csv", index=False)
    rules = {"pins": PINS, "max_per_category": 2, "max_per_brand": 2, "min_margin": 1}
    rules |= {"strengths": folder / "s.csv", "allowed": folder / "allowed.csv"}
    config = Config(rules=rules, rerank={"pool": 30}, choice={"budget": 0.2, "revenue_budget": 0.2})
    Study(config, folder / "run").sweep(*shop)
    lam = Study(config).rerank(*shop[:2], lam=0.5)
    for name in ("s.csv", "allowed.csv"):  # the run has its own copies
        (folder / name).unlink()
    study = Study(out=folder / "run")
    pd.testing.assert_frame_equal(study.recommend(lam=0.5).drop(columns="fallback"), lam)
    return study


def replay(lists, items, events):
    hits = lists.merge(events).merge(items[["item_id", "price"]])
    weights, shown = 1 / np.log2(1 + hits["rank"]), lists[lists["user_id"].isin(events["user_id"])]
    return {
        "ndcg": weights.sum() / len(events),
        "kg_co2e": shown.groupby("user_id")["kg_co2e"].mean().mean(),
        "bought_kg": weights @ hits["kg_co2e"] / weights.sum(),
        "revenue": weights @ hits["price"] / len(events),
    }


@pytest.mark.parametrize("method", ["purchase", "linear", "utility"])
def test_points_equal_a_replay_of_lists_that_obey_the_rules(study, shop, method):
    _, items, heldout = shop
    points = study.result().points.query("method == @method")
    settings = points["setting"].unique()
    assert 50 < len(settings) <= 100
    for setting in (0, points["setting"][points["chosen"]].iloc[0], settings[-5]):
        lists = study.recommend(method=method, setting=setting)
        for split, events in heldout.groupby("split"):
            expected, row = replay(lists, items, events), points[points["split"] == split].query("setting == @setting")
            assert row.iloc[0][list(expected)].to_dict() == pytest.approx(expected)
        shown = lists.merge(items, on="item_id")
        assert (shown.groupby("user_id")["item_id"].nunique() == 10).all()
        assert all((shown["item_id"][shown["rank"] == slot] == item).all() for slot, item in PINS.items())
        assert shown.groupby(["user_id", "category"]).size().max() == 2
        assert shown[shown["brand"] != ""].groupby(["user_id", "brand"]).size().max() == 2
        assert shown.eval("stock > 0 and price - cost >= 1 and item_id not in ['item-05', 'item-06']").all()


def test_the_run_and_todays_scores_give_the_same_lists(study, shop):
    result = study.result()
    assert result.summary["decision"]["setting"] > 0
    pd.testing.assert_frame_equal(study.recommend(), result.lists)
    pd.testing.assert_frame_equal(study.recommend(candidates=shop[0]), result.lists.drop(columns="fallback"))
    assert result.summary["data"]["tables"]["items"] == {
        "rows": ITEMS + 1,
        "out of stock, never recommended": 6,
        "not on the allow-list, never recommended": 2,
        "below rules.min_margin, never recommended": 6,
    }


@pytest.mark.parametrize(("user", "factor"), [("user-3", 0), ("user-4", 0.5), ("user-5", 2), ("stranger", 0)])
def test_a_shopper_opts_out_whoever_else_is_served(study, user, factor):
    own = study.recommend([user], lam=0.4)["item_id"].tolist()
    assert (own == study.recommend([user], method="none")["item_id"].tolist()) == (factor == 0)
    assert own == study.recommend(["user-100", user], lam=0.4)["item_id"].tolist()[10:]


def test_todays_stock_replaces_the_runs_but_ids_alone_only_narrow(study, shop):
    candidates, items, _ = shop
    today = items[["item_id"]].assign(stock=np.where(items["item_id"] == "sponsored", "sold out", "in stock"))
    lists = study.recommend(allowed=today, candidates=candidates)
    assert {"item-02", "sponsored", "item-01", "item-05"} & set(lists["item_id"]) == {"item-02"}
    assert len(lists) == 10 * USERS
    assert "item-02" not in set(study.recommend(allowed=today["item_id"], candidates=candidates)["item_id"])


def test_a_config_file_keeps_a_pinned_ids_zeros_and_finds_the_rules_tables(tmp_path):
    (tmp_path / "study.yaml").write_text("data_dir: shop\nrules: {pins: {1: 010, 2: 10}, allowed: range.csv}")
    rules = Config.load(tmp_path / "study.yaml").rules
    assert (rules.pins, rules.tables) == ({1: "010", 2: "10"}, {"allowed": "shop/range.csv"})


def test_rules_cannot_change_after_the_run(study):
    with pytest.raises(InputError, match="belong to the run"):
        Study(Config(rules={"max_per_brand": 1}), str(study.folder)).recommend()


def test_a_cap_is_not_broken_to_fill_a_list(shop):
    lists = Study(Config(rules={"max_per_category": 1})).rerank(*shop[:2], lam=0.5)
    assert (lists.groupby("user_id").size() == 7).all()


@pytest.mark.parametrize(
    ("settings", "dropped", "message"),
    [
        ({"rules": {"pins": {11: "sponsored"}}}, [], "names slot 11"),
        ({"rules": {"pins": {1: "sponsored", 2: "sponsored"}}}, [], "two slots"),
        ({"rules": {"pins": {1: "typo"}}}, [], "has no item 'typo'"),
        ({"rules": {"pins": {1: "sponsored"}}, "methods": "grace"}, [], "rules.pins needs a re-ranker with a pool"),
        ({"rules": {"max_per_brand": 1}, "variants": {"F": {"method": "folded"}}}, [], "which folded is not"),
        ({"rules": {"max_per_brand": 1}}, ["brand"], "nothing to cap"),
        ({"rules": {"min_margin": 1}}, ["cost"], "no item of .* has a margin"),
        ({"rules": {"min_margin_share": 20}}, [], "less than 1"),
        ({"rules": {"min_margin": 1000}}, [], "each is out of stock or below rules.min_margin"),
    ],
)
def test_rules_that_cannot_hold_are_refused(shop, settings, dropped, message):
    with pytest.raises(InputError, match=message):
        Study(Config(**settings)).sweep(shop[0], shop[1].drop(columns=dropped), shop[2])


def test_check_shows_the_columns_and_asks_what_a_floor_needs(shop):
    text = Study(Config(rules={"min_margin": 1})).check(items=shop[1]).text
    assert all(line in text for line in ("<- 'stock'", "<- 'cost'", "below rules.min_margin, never recommended: 6"))
    unclear = shop[1].drop(columns="cost").assign(margin=8)
    assert not Study().check(items=unclear).problems
    assert "read.units.items.margin" in Study(Config(rules={"min_margin": 1})).check(items=unclear).problems[0]
