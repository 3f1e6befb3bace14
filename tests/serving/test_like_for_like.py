"""Like-for-like lists in a study, in `recommend` and in `rerank`."""

import numpy as np
import pandas as pd
import pytest

from greentilt import Config, Study
from greentilt.data.stored_candidates import read_heldout
from greentilt.data.stored_log import load_log, read_item_ids

NOUNS = ["shredder", "stapler", "kettle", "lamp", "chair", "printer", "toaster", "scanner"]
BRANDS = ["Acme", "Bolt", "Corvale", "Dunmoss", "Elmwick"]
SHOPPERS, K = 600, 3
SETTINGS = {"rerank": {"like_for_like": True, "k": K, "pool": 4}, "choice": {"budget": 0.9}, "methods": "linear"}


@pytest.fixture(scope="module")
def items():
    """One category, in which each product has five brands and a very light oil. Elmwick's is the greenest."""
    rows = [(f"{brand}-{noun}", f"{brand} home {noun}", 10.0 - n) for noun in NOUNS for n, brand in enumerate(BRANDS)]
    rows += [(f"Acme-{noun}-oil", f"Acme home {noun} oil", 0.1) for noun in NOUNS]
    table = pd.DataFrame(rows, columns=["item_id", "title", "kg_co2e"])
    return table.assign(category="home", in_stock=table["item_id"] != "Elmwick-shredder")


@pytest.fixture(scope="module")
def log(items):
    random, weights = np.random.default_rng(0), np.linspace(3, 1, len(items))
    bought = [random.choice(items["item_id"], 8, replace=False, p=weights / weights.sum()) for _ in range(SHOPPERS)]
    return pd.DataFrame({"user_id": np.arange(SHOPPERS).repeat(8).astype(str), "item_id": np.concatenate(bought)})


@pytest.fixture(scope="module")
def study(tmp_path_factory, items, log):
    study = Study(Config(**SETTINGS), tmp_path_factory.mktemp("like-for-like"))
    study.run(log, items)
    return study


def need(item_ids):
    return item_ids.str.partition("-")[2].tolist()


def pairs(table):
    return set(zip(table["user_id"], table["item_id"], strict=True))


@pytest.mark.parametrize("backbone", ["hybrid", "popular"])
def test_slots_keep_their_need_and_offer_nothing_bought_or_sold_out(study, log, backbone):
    before, after = study.recommend(backbone=backbone, method="none"), study.recommend(backbone=backbone, lam=1)
    assert need(after["item_id"]) == need(before["item_id"])
    assert after["kg_co2e"].sum() < 0.9 * before["kg_co2e"].sum()
    assert pairs(after) - pairs(study.recommend(backbone=backbone, method="none", k=4))  # from beyond the pool
    assert not pairs(after) & pairs(log)
    assert "Elmwick-shredder" not in set(after["item_id"])


def test_the_shipped_lists_are_those_of_recommend_whoever_else_is_served(study):
    lists = study.result().lists
    pd.testing.assert_frame_equal(study.recommend(), lists)
    pd.testing.assert_frame_equal(study.recommend(["7"]), lists[lists["user_id"] == "7"].reset_index(drop=True))


def test_todays_allow_list_and_purchases_are_not_offered(study, items):
    offered = study.recommend(["7"], lam=1)["item_id"]
    allowed = items["item_id"][~items["item_id"].str.startswith("Elmwick")].tolist()
    assert set(study.recommend(allowed=allowed, lam=1)["item_id"]) <= set(allowed)
    today = pd.DataFrame({"user_id": "7", "item_id": offered})
    assert not set(study.recommend(interactions=today, lam=1)["item_id"]) & set(offered)


def test_heldout_candidates_gain_substitutes_but_none_from_the_history(study):
    stages = {name.rsplit("-", 1)[0]: study.folder / "stages" / name for name in study.result().record.stages.all}
    log, item_ids = load_log(stages["log"]).log, read_item_ids(stages["model-hybrid"])
    heldout = read_heldout(stages["like-for-like-hybrid"], "test", range(SHOPPERS))
    ranked = heldout.candidates.ranked
    assert ranked.lengths.mean() > 6
    assert "Elmwick-shredder" not in item_ids[ranked.items]
    for query, user in enumerate(heldout.users):
        history = log.items[log.offsets[user] : log.validation_end[user]]
        assert not set(ranked.items[ranked.rows == query]) & set(history)
    is_added_target = np.isin(ranked.pairs, heldout.targets.pairs) & (ranked.positions >= 4)
    assert is_added_target.any()  # what is bought later is not masked


def test_todays_scores_get_no_substitute_that_the_run_saw_bought(study, log):
    scores = log[["user_id"]].drop_duplicates().merge(pd.DataFrame({"item_id": ["Acme-lamp"]}), how="cross")
    lists = study.recommend(candidates=scores.assign(score=1.0), lam=1, k=1)
    has_greenest = lists["user_id"].isin(log["user_id"][log["item_id"] == "Elmwick-lamp"])
    assert has_greenest.any()
    assert ((lists["item_id"] == "Elmwick-lamp") != has_greenest).all()


SCORES = pd.DataFrame({"item_id": ["Acme-shredder", "Bolt-lamp", "Acme-kettle", "Acme-shredder-oil"]}).assign(
    score=[4.0, 3, 2, 1]
)
GREENEST = ["Dunmoss-shredder", "Elmwick-lamp", "Elmwick-kettle"]


def test_rerank_draws_on_the_catalog_and_keeps_pins_and_caps(items):
    scores, config = SCORES.assign(user_id="u"), Config(**SETTINGS)
    assert Study(config).rerank(scores, items, lam=1)["item_id"].tolist() == GREENEST
    ruled = Study(config.with_overrides({"rules": {"pins": {1: "Acme-chair"}, "max_per_brand": 1}}))
    lists = ruled.rerank(scores, items.assign(brand=items["item_id"].str.partition("-")[0]), lam=1)
    assert lists["item_id"].tolist() == ["Acme-chair", "Bolt-lamp"]  # a short list gains no candidates
    ruled = Study(config.with_overrides({"rules": {"pins": {2: "Elmwick-lamp"}}}))
    assert ruled.rerank(scores, items, lam=1)["item_id"].tolist() == [GREENEST[0], "Elmwick-lamp", "Dunmoss-lamp"]


def test_a_sweep_measures_the_substitutes_that_it_ships(tmp_path, items):
    users = pd.DataFrame({"user_id": np.arange(40).astype(str)})
    heldout = users.assign(item_id=["Acme-shredder", "Elmwick-lamp", "Elmwick-lamp", "Acme-shredder-oil"] * 10)
    study = Study(Config(**SETTINGS), tmp_path)
    points = study.sweep(users.merge(SCORES, how="cross"), items, heldout).points
    assert study.recommend(["3"], lam=1)["item_id"].tolist() == GREENEST
    strongest = points[points["setting"] == points["setting"].max()]
    assert strongest["kg_co2e"].tolist() == pytest.approx([(7 + 6 + 6) / 3] * 2)
    assert strongest["hit"].mean() == pytest.approx(0.5)
