"""Backbones under Ray Train."""

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

from greentilt import Config, InputError, Study
from greentilt.demo.shop import generate

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def tables():
    interactions, items = generate(shoppers=1500)
    return interactions, items.fillna({"kg_co2e": 5.0})


def weights(folder, name="model"):
    (file,) = folder.glob(f"stages/model-*/{name}.safetensors")
    return load_file(file)


def test_every_backbone_trains_reranks_and_serves(tables, tmp_path):
    names = ["neumf", "lightgcn", "sasrec", "fdsa", "fearec", "grape", "GRU4Rec"]
    study = Study(Config(backbones=names, train={"epochs": 2, "size": 16, "window": 8}), tmp_path)
    result = study.run(*tables)
    assert result.results["backbone"].tolist() == np.repeat([*names, "popular"], 4).tolist()
    chosen = result.points.query("chosen and split == 'validation' and method == 'purchase' and backbone != 'popular'")
    assert result.summary["decision"]["backbone"] == chosen.loc[chosen["ndcg"].idxmax(), "backbone"]
    for name in names:
        lists = study.recommend(["shopper-0001", "stranger"], backbone=name)
        assert lists["fallback"].tolist() == [False] * 10 + [True] * 10
        assert lists.merge(tables[0], on=["user_id", "item_id"]).empty


def test_two_workers_learn_what_one_learns(tables, tmp_path):
    for workers in (1, 2):
        config = Config(backbones="bpr", train={"epochs": 3}, refit=False, cluster={"train_workers": workers})
        Study(config, tmp_path / str(workers)).train(*tables)
    one, two = weights(tmp_path / "1"), weights(tmp_path / "2")
    for name in one:
        np.testing.assert_allclose(two[name], one[name], atol=1e-3)


def test_a_refusal_in_a_worker_reaches_the_user():
    log = pd.DataFrame({"user_id": "u", "item_id": list("abc")})
    with pytest.raises(InputError, match="two training events"):
        Study(Config(backbones=["sasrec"])).train(log, log[["item_id"]])


@pytest.mark.parametrize(("split", "per_event"), [("ratio", True), ("time", True), ("time", False)])
def test_backbones_are_compared_on_the_same_queries(tables, split, per_event):
    """NDCG per user is far above NDCG per event for one and the same ranking."""
    train = {"epochs": 1, "size": 8, "window": 4}
    data = {"split": split, "ratios": [0.4, 0.3, 0.3], "per_event": per_event, "baskets": False}
    result = Study(Config(backbones=["bpr", "sasrec", "hybrid"], train=train, data=data, refit=False)).train(*tables)
    points = result.points.query("split == 'validation'")
    assert points["backbone"].tolist() == ["bpr", "sasrec", "hybrid", "popular"]
    expected = result.summary["data"]["events"]["validation"] if per_event else points["users"]
    np.testing.assert_allclose(points["hits"] / points["hit"], expected)
