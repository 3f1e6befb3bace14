"""`sweep` and `rerank` on the scores of another recommender."""

import numpy as np
import pandas as pd
import pytest

from greentilt import Config, InputError, Study
from greentilt.data import stored_candidates

NO_DOWNLOAD = {"encoder": "nobody/no-such-model"}


def test_the_summary_agrees_with_the_lists(tmp_path, scored_shop):
    candidates, items, heldout = scored_shop(2000)
    heldout["split"] = ["Valid", "test"] * 1000
    study = Study(Config(estimate=NO_DOWNLOAD), tmp_path)
    result = study.sweep(candidates, items, heldout)
    decision, test = result.summary["decision"], heldout[1::2]
    assert decision["setting"] > 0
    lam = result.results.set_index("method")["setting"]["linear"]
    by_lambda = study.recommend(method="linear").drop(columns="fallback")
    pd.testing.assert_frame_equal(study.rerank(candidates, items, lam=lam), by_lambda)
    lists = study.recommend(candidates=candidates)
    pd.testing.assert_frame_equal(lists, result.lists.drop(columns="fallback"))
    assert decision["ndcg"] == pytest.approx((1 / np.log2(lists.merge(test)["rank"] + 1)).sum() / 1000)
    assert decision["kg_co2e"] == pytest.approx(lists[lists["user_id"].isin(test["user_id"])]["kg_co2e"].mean())
    assert study.recommend(["nobody"])["fallback"].tolist() == [True] * 10


def test_test_events_have_no_say_in_the_choice(scored_shop):
    candidates, items, heldout = scored_shop(2000)
    heldout["split"] = ["validation", "test"] * 1000
    other = heldout.assign(item_id=heldout["item_id"].where(heldout["split"] == "validation", "007"))
    first, second = (Study().sweep(candidates, items, events).summary["decision"] for events in (heldout, other))
    assert first["setting"] == second["setting"]
    assert first["ndcg"] != second["ndcg"]


def test_ray_workers_give_the_same_bits_as_one_process(monkeypatch, tmp_path, scored_shop):
    tables = scored_shop(3000)
    whole = Study(out=tmp_path / "whole").sweep(*tables)
    monkeypatch.setattr(stored_candidates, "SHARD_USERS", 512)
    sharded = Study(out=tmp_path / "sharded").sweep(*tables)
    assert len(list(tmp_path.glob("sharded/stages/scores-*/test-*"))) == 6
    pd.testing.assert_frame_equal(sharded.points, whole.points, check_exact=True)
    pd.testing.assert_frame_equal(sharded.lists, whole.lists, check_exact=True)
    assert whole.summary["data"]["events"] == {"validation": 1500, "test": 1500}


def test_like_for_like_keeps_the_category_of_each_slot(scored_shop):
    candidates, items, heldout = scored_shop(1000)
    study = Study(Config(rerank={"like_for_like": True}, choice={"budget": 0.5}))
    with pytest.raises(InputError, match="needs categories"):
        study.sweep(candidates, items.drop(columns="title"), heldout)
    result = study.sweep(candidates, items.assign(category=list("abc") * 20), heldout)
    assert result.summary["split"] == pytest.approx({"within": result.summary["decision"]["kg_change"], "mix": 0})
    assert result.summary["split"]["within"] < -0.1
    assert (result.lists["item_id"].astype(int) % 3).equals(study.recommend(method="none")["item_id"].astype(int) % 3)


def test_a_swap_of_items_without_a_category_is_no_saving_within_one(scored_shop):
    candidates, items, heldout = scored_shop(1000)
    summary = Study().sweep(candidates, items.assign(category=["lamps"] + [""] * 59), heldout).summary
    assert summary["split"] == pytest.approx({"within": 0, "mix": summary["decision"]["kg_change"]})
    assert summary["split"]["mix"] < 0


def test_todays_scores_are_read_as_the_runs_were(tmp_path, scored_shop):
    candidates, items, heldout = scored_shop(4)
    candidates = candidates.rename(columns={"score": "liking"})
    result = Study(Config(read={"columns": {"candidates": {"score": "liking"}}}), tmp_path).sweep(
        candidates, items, heldout
    )
    assert Study(out=tmp_path).recommend(candidates=candidates)["item_id"].equals(result.lists["item_id"])


def test_a_hand_worked_list():
    candidates = pd.DataFrame({"user_id": "NA", "item_id": ["007", "7", "x", "y"], "score": [4, 3, 2, 0]})
    items = pd.DataFrame({"item_id": ["007", "7", "x", "y", "unseen"], "kg_co2e": [9, 3, None, 1, 11]})
    lists = Study(Config(rerank={"k": 3})).rerank(candidates, items, lam=0.5)
    # x has the mean, 6. Carbon scales over 1 to 11: 0.8, 0.2, 0.5, 0. Relevance: 1, 0.75, 0.5, 0.
    assert lists.to_dict("list") == {
        "user_id": ["NA"] * 3,
        "rank": [1, 2, 3],
        "item_id": ["7", "007", "x"],
        "score": pytest.approx([0.275, 0.1, 0]),
        "kg_co2e": [3, 9, 6],
    }


def test_equal_footprints_keep_the_order():
    candidates = pd.DataFrame({"user_id": "u", "item_id": list("cab"), "score": 1.0})
    lists = Study().rerank(candidates, pd.DataFrame({"item_id": list("abc"), "kg_co2e": 2}), lam=1)
    assert lists[["item_id", "score"]].to_dict("list") == {"item_id": list("cab"), "score": [0, 0, 0]}


def test_an_unknown_footprint_is_not_the_greenest():
    candidates = pd.DataFrame({"user_id": "u", "item_id": list("xabc"), "score": 1.0})
    lists = Study().rerank(candidates, pd.DataFrame({"item_id": list("abc"), "kg_co2e": [1, 1, 10]}), lam=1)
    assert lists["item_id"].tolist() == list("abxc")


def test_estimated_footprints_rank_by_their_mean():
    candidates = pd.DataFrame({"user_id": "u", "item_id": ["vague", "sure"], "score": 1.0})
    footprints = pd.DataFrame(
        [("vague", 1, 0.1, 10, 5, "calibrated"), ("sure", 2, 2, 2, 2, "own")],
        columns=["item_id", "kg_co2e", "kg_low", "kg_high", "kg_expected", "source"],
    )
    assert Study().rerank(candidates, footprints, lam=1)["kg_co2e"].tolist() == [2, 5]


def test_too_little_evidence_changes_nothing(scored_shop):
    result = Study().sweep(*scored_shop(2))
    assert result.summary["decision"]["setting"] == 0
    assert result.summary["sentence"].startswith("Keep the ranking")


def test_padding_ranks_and_labels_change_no_figure_and_a_pin_keeps_its_slot(tmp_path, scored_shop):
    candidates, items, heldout = scored_shop(600)
    clean = Study().sweep(candidates, items, heldout)
    users = candidates.drop_duplicates("user_id")
    padded = pd.concat([candidates, users.assign(item_id="-1"), users.assign(item_id="masked", score=-1e4)])
    labelled = pd.concat([heldout.assign(clicked=True), users[["user_id", "item_id"]].assign(clicked=False)])
    pd.testing.assert_frame_equal(Study().sweep(padded, items, labelled).points, clean.points)

    pinned = pd.concat([candidates, users.assign(item_id="advert", score=1e6)])
    study = Study(Config(rerank={"k": 11, "pool": 20}, choice={"budget": 0.3}), tmp_path)
    result = study.sweep(pinned, items, heldout)
    assert result.summary["decision"]["kg_change"] < -0.1
    assert set(result.lists.query("rank == 1")["item_id"]) == {"advert"}
    assert np.isfinite(result.lists["score"]).all()
    without = Study().rerank(candidates, items, lam=0.6)["item_id"].tolist()
    assert study.recommend(lam=0.6).query("rank > 1")["item_id"].tolist() == without
    assert (
        Study(Config(rerank={"k": 11})).rerank(pinned, items, lam=0.6).query("rank > 1")["item_id"].tolist() == without
    )


def test_a_sweep_refuses_scores_that_measure_nothing(scored_shop):
    candidates, items, _ = scored_shop(4)
    with pytest.raises(InputError, match="every candidate is a held-out item"):
        Study().sweep(candidates, items, candidates[["user_id", "item_id"]])


def test_tables_that_do_not_join_are_refused(scored_shop):
    candidates, items, heldout = scored_shop(4)
    with pytest.raises(InputError, match="shares no user"):
        Study().sweep(candidates, items, heldout.assign(user_id="somebody"))
    with pytest.raises(InputError, match="has no footprints"):
        Study().rerank(candidates, items[["item_id"]], lam=0.5)
