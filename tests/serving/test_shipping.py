"""What a finished run serves: its lists again, today's lists, and the faiss index. An imported model needs no Ray."""

import json

import faiss
import numpy as np
import pandas as pd
import pytest

from greentilt import Config, InputError, Study
from greentilt.data.settings import DataSettings
from greentilt.data.splits import split_log
from greentilt.demo.shop import generate

METHODS = ["linear", "utility", "folded", "cfars", "fhfrs"]
VARIANTS = {"In kind": {"method": "utility", "rerank": {"like_for_like": True}}}
USER = "shopper-0001"


@pytest.fixture(scope="module")
def tables():
    interactions, items = generate(shoppers=600)
    rows = np.arange(len(items))
    return interactions, items.fillna({"kg_co2e": 5.0}).assign(price=rows % 7 + 1, stock=rows % 20 != 19)


@pytest.fixture(scope="module", params=["bpr", "sasrec"])
def study(request, tables, tmp_path_factory, planted):
    folder, log = tmp_path_factory.mktemp("shipping"), split_log(tables[0], DataSettings()).log
    (folder / "model.pth").write_bytes(
        planted.checkpoint_of(planted.fit(planted.make_trainer(request.param, log, epochs=4)))
    )
    (folder / "ids.json").write_text(json.dumps(planted.ids_of(log)))
    checkpoint = {"file": folder / "model.pth", "ids": folder / "ids.json"}
    study = Study(
        Config(checkpoint=checkpoint, methods=METHODS, choice={"target": 0.4}, variants=VARIANTS), folder / "run"
    )
    study.run(*tables)
    return study


def items_of(lists, user=USER):
    return lists["item_id"][lists["user_id"] == user].tolist()


def test_the_most_accurate_method_that_meets_the_target_ships(study):
    result = study.result()
    chosen = result.points.query("chosen and split == 'validation' and backbone != 'popular'").set_index("method")
    assert chosen.index.tolist() == [*METHODS, *VARIANTS]
    assert result.summary["decision"]["method"] == chosen.loc[METHODS].query("kg_change <= -0.4")["ndcg"].idxmax()
    pd.testing.assert_frame_equal(study.recommend(), result.lists)


def test_every_method_starts_from_the_untouched_ranking(study):
    untouched = study.recommend(method="none")["item_id"].tolist()
    for method in METHODS:
        assert study.recommend(method=method, setting=0)["item_id"].tolist() == untouched
        assert study.recommend(method=method)["item_id"].tolist() != untouched


def test_no_method_shows_what_is_out_of_stock(study, tables):
    for method in ("none", *METHODS):
        assert study.recommend(method=method)[["item_id"]].merge(tables[1])["stock"].all()


def test_a_variant_keeps_its_own_settings(study, tables):
    category = tables[1].set_index("item_id")["category"]
    before, after = (study.recommend(method=method)["item_id"] for method in ("none", "in kind"))
    assert not before.equals(after)
    assert before.map(category).equals(after.map(category))


def test_the_faiss_index_returns_the_lists_of_folded(study):
    folder = f"{study.folder}/faiss/{study.result().summary['decision']['backbone']}"
    index, users = faiss.read_index(f"{folder}/items.faiss"), pd.read_parquet(f"{folder}/users.parquet")
    item_ids = pd.read_parquet(f"{folder}/items.parquet")["item_id"].to_numpy()
    scores, labels = index.search(np.stack(users["vector"]), 10 + max(map(len, users["seen"])))
    unseen = np.array(
        [np.flatnonzero(~np.isin(row, seen))[:10] for row, seen in zip(labels, users["seen"], strict=True)]
    )
    lists = study.recommend(users["user_id"], method="folded")
    assert len(users) == 600
    assert lists["item_id"].tolist() == item_ids[np.take_along_axis(labels, unseen, 1).ravel()].tolist()
    np.testing.assert_allclose(lists["score"], np.take_along_axis(scores, unseen, 1).ravel(), atol=1e-4)


def test_new_candidates_are_ranked_on_the_runs_scales(study):
    users = [USER, "shopper-0002"]
    pools = study.recommend(users, method="none", k=100)[["user_id", "item_id", "score"]]
    for method in ("linear", "utility", "cfars", "fhfrs"):
        served = study.recommend(users, method=method).drop(columns="fallback")
        pd.testing.assert_frame_equal(study.recommend(candidates=pools, method=method), served)
    novelty = pd.DataFrame({"user_id": "u", "item_id": ["DEMO-0000", "novelty"], "score": [0, 1]})
    mean = study.result().footprints["kg_expected"].mean()
    assert study.recommend(candidates=novelty, lam=0)["kg_co2e"][0] == pytest.approx(mean)


@pytest.mark.parametrize("method", ["utility", "folded"])
def test_todays_events_are_history(study, tables, method):
    yesterday = items_of(study.recommend([USER], method=method))
    new = pd.DataFrame({"user_id": [USER, USER, "newcomer"], "item_id": [yesterday[0], "novelty", yesterday[0]]})
    lists = study.recommend(interactions=new, method=method)
    had = tables[0].query("user_id == @USER")[["user_id", "item_id"]]
    assert lists.merge(pd.concat([had, new])).empty
    reads_histories = study.result().summary["decision"]["backbone"] == "sasrec"
    assert lists["fallback"].tolist() == [False] * 10 + [not reads_histories] * 10
    pd.testing.assert_frame_equal(study.recommend(interactions=pd.concat([had, new]), method=method), lists)
    assert items_of(study.recommend(interactions=had, method=method)) == yesterday


def test_the_summary_looks_behind_the_decision(study):
    summary = study.result().summary
    decision = summary["decision"]
    assert sum(summary["split"].values()) == pytest.approx(decision["kg_change"])
    assert sum(group["users"] for group in summary["user_groups"]) == decision["users"]
    assert 0 < summary["side_effects"]["items_replaced"] <= summary["side_effects"]["lists_changed"] <= 1
    example = summary["example"]
    kg = {step["setting"]: sum(example["items"][at]["kg_co2e"] for at in step["list"]) for step in example["steps"]}
    assert kg[decision["setting"]] < kg[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "utilty"}, "Did you mean 'utility'"),
        ({"method": "utility", "lam": 0.5}, "give a setting"),
        ({"method": "utility", "setting": -1}, "Give utility 0"),
        ({"method": "none", "setting": 1}, "Only a re-ranker"),
        ({"interactions": pd.DataFrame({"user_id": ["u"], "item_id": ["x"]})}, "spell their ids alike"),
    ],
)
def test_what_cannot_be_served_is_refused(study, arguments, message):
    with pytest.raises(InputError, match=message):
        study.recommend(**arguments)


@pytest.mark.parametrize(("backbone", "method"), [("neumf", "folded"), ("popular", "grace")])
def test_a_method_that_suits_no_backbone_is_refused_before_training(tables, backbone, method):
    with pytest.raises(InputError, match=f"{method} needs"):
        Study(Config(backbones=[backbone], methods=[method])).run(*tables)
