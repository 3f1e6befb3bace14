"""A sweep of a shop's own scores, read back as its user would: from the lists alone."""

import math

import numpy as np
import pandas as pd
import pytest

from greentilt import Config, Study

USERS, ITEMS, POOL = 3000, 300, 30


@pytest.fixture(scope="module")
def tables():
    """Heavy goods are dear goods, but not all alike. The scores are the true chances."""
    random = np.random.default_rng(0)
    prices = random.lognormal(2, 0.6, ITEMS)
    items = pd.DataFrame({"item_id": [f"i{n}" for n in range(ITEMS)], "category": [f"c{n % 6}" for n in range(ITEMS)]})
    items = items.assign(price=prices.round(2), kg_co2e=prices * random.lognormal(0, 0.6, ITEMS))
    pools = random.random((USERS, ITEMS)).argsort(axis=1)[:, :POOL].ravel()
    scores = pd.DataFrame(
        {"user_id": np.repeat(np.arange(USERS), POOL).astype(str), "item_id": items["item_id"].to_numpy()[pools]}
    )
    scores["score"] = random.lognormal(-3.5, 1, len(scores)).clip(max=0.9)
    bought = scores[random.random(len(scores)) < scores["score"]].drop(columns="score")
    return scores, items, bought.assign(split=np.where(bought["user_id"].astype(int) % 2, "test", "validation"))


def on_hits(lists, items, bought):
    hits = lists.drop(columns="kg_co2e", errors="ignore").merge(bought[bought["split"] == "test"]).merge(items)
    weights = [1 / math.log2(1 + rank) for rank in hits["rank"]]
    kg, revenue = (np.dot(weights, hits[name]) for name in ("kg_co2e", "price"))
    return pd.Series({"bought_kg": kg / sum(weights), "revenue": revenue, "kg_per_revenue": kg / revenue})


def baseline_of(scores):
    ranked = scores.assign(rank=scores.groupby("user_id")["score"].rank(ascending=False, method="first").astype(int))
    return ranked[ranked["rank"] <= 10]


def test_a_default_sweep_ships_purchase_and_its_figures_are_those_of_its_lists(tables):
    scores, items, bought = tables
    result = Study().sweep(scores, items, bought)
    decision = result.summary["decision"]
    assert result.results["method"].tolist() == ["none", "purchase", "linear", "utility"]
    assert decision["method"] == "purchase"
    changes = on_hits(result.lists, items, bought) / on_hits(baseline_of(scores), items, bought) - 1
    assert {name: decision[f"{name}_change"] for name in changes.index} == pytest.approx(changes.to_dict())
    assert decision["bought_kg_change"] < -0.1
    assert decision["bought_kg_change_high"] < 0
    assert decision["revenue_change"] > -0.02
    assert decision["ndcg_change"] > -0.05
    assert result.points.filter(regex=r"^(bought_kg|revenue|kg_per_revenue)_change").notna().all(axis=None)


def test_without_prices_each_slot_keeps_its_kind(tables):
    scores, items, bought = tables
    result = Study().sweep(scores, items.drop(columns="price"), bought)
    slots = baseline_of(scores).merge(result.lists, on=["user_id", "rank"])
    category = items.set_index("item_id")["category"]
    assert slots["item_id_x"].map(category).equals(slots["item_id_y"].map(category))
    assert result.summary["decision"]["bought_kg_change_high"] < -0.05
    assert result.summary["decision"]["revenue_change"] is None


def test_a_combined_score_carries_the_uncertainty_of_its_footprints(tables):
    scores, items, bought = tables
    kg, items = items["kg_co2e"], items.assign(salt=np.arange(ITEMS) % 7)
    estimated = items.assign(kg_low=kg / 2, kg_high=kg * 2, kg_expected=kg, source="library")
    config = Config(indicators={"kg_co2e": {"weight": 5}, "salt": {}}, methods=["utility"])
    exact, uncertain = (Study(config).sweep(scores, each, bought).summary["decision"] for each in (items, estimated))
    for name in ("burden_change", "bought_burden_change"):
        assert uncertain[name] == pytest.approx(exact[name])
        widths = [row[f"{name}_high"] - row[f"{name}_low"] for row in (exact, uncertain)]
        assert widths[1] > 1.5 * widths[0]


def test_a_smaller_loss_is_a_rise_in_margin(tables):
    scores, items, bought = tables
    is_heavy = items["kg_co2e"] > items["kg_co2e"].quantile(0.6)
    losing = items.assign(profit=items["price"] * np.where(is_heavy, -1, 0.3), price=items["price"][:100])
    result = Study(Config(methods=["utility"])).sweep(scores, losing, bought)
    margins = items.assign(price=losing["profit"])
    before, after = (on_hits(lists, margins, bought)["revenue"] for lists in (baseline_of(scores), result.lists))
    assert before < min(after, 0)
    assert result.summary["decision"]["revenue_change"] == pytest.approx((after - before) / -before)


def test_what_is_out_of_stock_stays_out_beside_an_allow_list_and_fails_no_request(tables, tmp_path):
    scores, items, bought = tables
    items[["item_id"]].assign(stock=5).to_csv(tmp_path / "range.csv", index=False)
    own = scores[scores["user_id"] == "1"]
    stocked = items.assign(in_stock=~items["item_id"].isin(own["item_id"]))
    study = Study(Config(methods=["linear"], rules={"allowed": tmp_path / "range.csv"}))
    assert not study.sweep(scores, stocked, bought).lists["item_id"].isin(own["item_id"]).any()
    assert study.recommend(candidates=own).empty
