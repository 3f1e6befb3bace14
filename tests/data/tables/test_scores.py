"""A user's own scores: padding, pins, ranks, distances, several models, labels and splits."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax

from greentilt.data.candidates import index_candidates
from greentilt.data.tables.roles import roles_of
from greentilt.data.tables.scores import read_candidates, read_heldout
from greentilt.data.tables.sentinels import find_sentinels
from greentilt.data.tables.settings import ReadSettings
from greentilt.errors import InputError

HONEST = {
    "probabilities": [0.95, 0.9, 0.3, 0.05],
    "logits": [11.2, 3.5, -0.4, -14.1],
    "ratings": [5, 4, 2, 1],
    "losses": [-0.7, -2.2, -5.1, -9.3],
}
PADDINGS = -np.inf, np.nan, -3.4028235e38, -3.4e38, -1.7976931348623157e308, -1e30, -1e9, -65504, -1e4, -9999, -999


def table(**columns):
    size = max(len(values) for values in columns.values() if not isinstance(values, str))
    return pd.DataFrame({"user_id": "u", "item_id": list("abcdefgh")[:size]} | columns)


def order(source, **read):
    candidates, _, item_ids = index_candidates(read_candidates(source, ReadSettings(**read)).frame)
    return "".join(item_ids[candidates.ranked.items])


def answer(error):
    """The settings in the lines of config that end a message."""
    return yaml.safe_load(str(error.value).partition("\n\n")[2])["read"]


@pytest.mark.parametrize("kind", HONEST)
def test_padding_is_dropped_and_counted(kind):
    scores = [*HONEST[kind], 0]
    frames = [table(score=[*scores[:-1], padding], user_id=f"u{n}") for n, padding in enumerate(PADDINGS)]
    read = read_candidates(pd.concat(frames))
    assert read.frame["score"].tolist() == HONEST[kind] * len(PADDINGS)
    assert read.counts == {"padding or masking score, dropped": len(PADDINGS)}


def test_padding_ids_added_masks_and_users_without_a_score(tmp_path):
    rows = "u,a,2.5", "u,-1,0", "u,-1,9", "u,[PAD],0", "u,b,-9998.7", "u,,", "u,c,1.5", "v,a,-1e9", "v,b,-1e9"
    (tmp_path / "scores.csv").write_text("\n".join(["user,item,score", *rows]))
    read = read_candidates(tmp_path / "scores.csv")
    assert read.frame.to_numpy().tolist() == [["u", "a", 2.5], ["u", "c", 1.5]]
    assert list(read.counts.values()) == [1, 3, 3, 1]


@pytest.mark.parametrize("pins", [[1e6], [999], [np.inf], [1e6, 1e6], [1e6, 2e6], [999_999, 1e6], [1e6 + 0.5, 1e9]])
@pytest.mark.parametrize("kind", HONEST)
def test_pins_come_first_in_their_order_and_stretch_no_scale(kind, pins):
    source = table(score=[-1e9, *HONEST[kind], *pins])
    frame = read_candidates(source).frame
    assert frame["score"].tolist() == HONEST[kind] + [HONEST[kind][0]] * len(pins)
    assert frame["pinned"].tolist() == [False] * 4 + [True] * len(pins)
    assert order(source) == ("gf" if pins[-1] > pins[0] else "fg"[: len(pins)]) + "bcde"


def test_a_pin_may_repeat_an_item_and_stand_above_large_scores():
    assert order(table(score=[900.5, 300.2, 120.1, 1e6], item_id=list("abcc"))) == "cab"


@pytest.mark.parametrize(
    "draw",
    [
        lambda normal, _: softmax(10 * normal, axis=1),
        lambda normal, _: 100 * softmax(10 * normal, axis=1).astype(np.float32),
        lambda normal, _: log_softmax(300 * normal, axis=1),
        lambda normal, _: 30 * normal,
        lambda normal, _: np.exp(3 * normal),
        lambda normal, _: np.exp(2 * normal).round(),
        lambda normal, _: -np.exp(3 * normal),
        lambda normal, random: random.zipf(2, normal.shape),
        lambda normal, random: random.standard_cauchy(normal.shape),
        lambda normal, _: 100 * normal.argsort(),
    ],
)
def test_a_heavy_tail_is_neither_padding_nor_a_pin(draw):
    random = np.random.default_rng(0)
    scores = draw(random.normal(size=(2000, 20)), random).ravel().astype(float)
    assert not np.any(find_sentinels(scores, np.arange(2000).repeat(20)))


SCORES = st.lists(st.floats() | st.floats(-5, 5) | st.sampled_from([*PADDINGS, 100, 999, 1e6]), min_size=1, max_size=6)


@settings(max_examples=200)
@given(st.lists(SCORES, min_size=1, max_size=3))
def test_sentinels_are_a_users_ends_and_do_not_depend_on_the_batch(batch):
    users = np.arange(len(batch)).repeat(list(map(len, batch)))
    together = np.array(find_sentinels(np.concatenate(batch).astype(float), users))
    for user, scores in enumerate(np.array(each, float) for each in batch):
        padding, pins = alone = find_sentinels(scores, np.zeros(len(scores), int))
        assert (together[:, users == user] == alone).all()
        rest = scores[~padding & ~pins]
        assert np.isfinite(rest).all()
        assert not (scores[padding, None] >= rest).any()
        assert not (scores[pins, None] <= rest).any()


@pytest.mark.parametrize(
    ("columns", "read"),
    [
        ({"rank": [2, 1, 3]}, {}),
        ({"Position": [1, 0, 2]}, {}),
        ({"rank": [2, 1, 3, -1, 9999]}, {}),
        ({"als_rank": [2, 1, 3]}, {"columns": {"candidates": {"score": "als_rank"}}}),
        ({"rank": [2, 1, 3]}, {"better_scores": "lower"}),
        ({"distance": [0.5, 0.1, 0.9, 3.4028235e38, np.inf]}, {}),
        ({"l2_dist": [0.5, 0.1, 0.9]}, {"columns": {"candidates": {"score": "l2_dist"}}}),
        ({"score": [0.5, 0.1, 0.9], "rank": [2, 1, 3]}, {}),
        ({"score": [0.5, 0.1, 0.9]}, {"better_scores": "lower"}),
        ({"score": [0.5, 0.9, 0.1], "rank": [2, 1, 3]}, {}),
        ({"distance": [0.5, 0.9, 0.1], "rank": [2, 1, 3]}, {}),
        ({"score": [0.5, 0.9, 0.1], "position": [1, 2, 3]}, {}),
        ({"prediction": [0.5, 0.9, 0.1], "relevance": [0, 0, 1]}, {}),
        ({"neg_distance": [-2, -1, -3]}, {"columns": {"candidates": {"score": "neg_distance"}}}),
    ],
)
def test_the_best_comes_first(columns, read):
    assert order(table(**columns), **read) == "bac"


@pytest.mark.parametrize(
    "columns",
    [{"distance": [0.9, 0.5, 0.1]}, {"rank": [0.9, 0.3, 0.1]}, {"score": [0.9, 0.5, 0.1], "rank": [3, 2, 1]}],
)
def test_signs_that_conflict_are_asked_about_and_no_answer_is_proposed(columns):
    with pytest.raises(InputError, match="higher or a lower") as error:
        order(table(**columns))
    assert answer(error) == {"better_scores": "higher or lower"}
    assert [order(table(**columns), better_scores=each) for each in ("higher", "lower")] == ["abc", "cba"]


def test_scores_that_rise_down_the_rows_are_pointed_out():
    (cause,) = read_candidates(pd.DataFrame({"user": "u", "item": range(10), "score": range(10)})).counts
    assert "highest, which is taken as the best" in cause


def test_no_setting_reverses_ranks():
    with pytest.raises(InputError, match="would reverse"):
        order(table(rank=[1, 2, 3]), better_scores="higher")


@pytest.mark.parametrize(
    "columns",
    [
        {"Algorithm": ["knn", "knn", "mf", "mf"]},
        {"made_by": ["knn", "knn", "mf", "mf"], "item_id": list("abba"), "title": list("ABBA")},
        {"made_by": [1, 1, 2, 2], "rank": [1, 2, 1, 2]},
    ],
)
def test_several_models_are_asked_about_and_the_answer_settles_it(columns):
    source = table(score=[4.5, 4.1, 0.9, 0.7], **columns)
    with pytest.raises(InputError, match=f"column '{next(iter(columns))}' tells them apart") as error:
        order(source)
    assert order(source, **answer(error)) == "ab"


def test_one_model_for_each_user_or_one_ranking_of_several_sources_is_read():
    scores = {"score": [4.5, 4.1, 0.9, 0.7], "model": ["knn", "knn", "mf", "mf"]}
    assert order(table(user_id=list("uuvv"), **scores)) == "abcd"
    assert order(table(**scores), columns={"candidates": {"model": None}}) == "abcd"
    assert order(pd.concat([table(user_id=user, **scores) for user in "uv"])) == "abcdabcd"  # the products' models


@pytest.mark.parametrize(
    "record",
    [
        {"userId": 1, "recommendations": [{"movieId": "a", "rating": 0.5}, {"movieId": "b", "rating": 0.9}]},
        {"input": {"userId": "u"}, "output": {"recommendedItems": ["a", "b"], "scores": [0.5, 0.9]}, "error": None},
        {"user": "u", "items": [{"id": "a", "rank": 2}, {"id": "b", "rank": 1}]},
        {"user_id": "u", "item_ids": ["a", "b", "-1"], "scores": [0.5, 0.9, None]},
    ],
)
def test_lists_of_items_and_scores(tmp_path, record):
    (tmp_path / "batch.json.out").write_text(json.dumps(record))
    pd.DataFrame([record]).to_parquet(tmp_path / "part.parquet")
    for source in (tmp_path / "batch.json.out", tmp_path / "part.parquet", pd.DataFrame([record])):
        assert order(source) == "ba"
        assert roles_of(source, ReadSettings(), {})[0][0] == "candidates"


def hits(source, **read):
    return "".join(read_heldout(source, ReadSettings(**read)).frame["item_id"])


@pytest.mark.parametrize(
    "columns",
    [
        {"label": [1, 0, 1, 0]},
        {"label": [1, -1, 1, -1], "clicked": [1, 1, 1, 0]},
        {"Clicked": [True, False, True, False]},
        {"is_purchased": ["yes", "no", "Yes", None]},
        {"relevance": [3, 0, 0.5, 0]},
        {"rating": [1, 0, 1, 0]},
        {"set": ["test", "train", "Test", "train"]},
        {"fold": ["val", "train", "test", "train"]},
        {"anything": ["holdout", "training", "holdout", "training"]},
        {"is_test": [True, False, True, False]},
        {"is_train": [0, 1, 0, 1]},
        {"is_test": [1, 0, 0, 0], "is_valid": [0, 0, 1, 0]},
        {"phase": ["test", "test", "valid", "train"], "y": [1, 0, 1, 1]},
    ],
)
def test_negatives_and_training_rows_are_no_targets(tmp_path, columns):
    frame = table(user_id=list("uuvv"), **columns)
    frame.to_csv(tmp_path / "heldout.csv", index=False)
    for source in (frame, tmp_path / "heldout.csv"):
        read = read_heldout(source)
        assert (read.frame["item_id"].tolist(), sum(read.counts.values())) == (["a", "c"], 2)
        assert "split" not in read.frame or read.frame["split"].nunique() == 2


@pytest.mark.parametrize(
    "columns",
    [
        {"verified_purchase": [True, False, True, True]},
        {"rating": [5, 0, 1, 3]},
        {"category": ["Training", "Shoes", "Shoes", "Bags"]},
        {"Partition": [1, 1, 2, 2]},
        {"test": [False] * 4},
    ],
)
def test_other_columns_drop_nothing(columns):
    assert hits(table(user_id=list("uuvv"), **columns)) == "abcd"


@pytest.mark.parametrize(("header", "ruled_out"), [("is_negative", "label"), ("fold", "split")])
def test_a_column_that_may_mark_other_rows_is_asked_about(header, ruled_out):
    source = table(user_id=list("uuvv"), **{header: [0, 1, 0, 1]})
    with pytest.raises(InputError, match=f"read.columns.heldout.{ruled_out} to null") as error:
        hits(source)
    assert answer(error) == {"rows": {"heldout": {header: "0 or 1"}}}
    assert hits(source, rows={"heldout": {header: "0"}}) == "ac"
    assert hits(source, columns={"heldout": {ruled_out: None}}) == "abcd"


def test_training_rows_beside_a_part_of_an_unknown_name_are_asked_about():
    with pytest.raises(InputError, match="'period' may mark training rows"):
        hits(table(period=["train", "later"]))


def test_of_order_lines_only_the_purchases_that_shoppers_kept_are_hits():
    lines = table(
        user_id=["u", "u", "u", None, "v", "v"],
        item_id=list("abbcde"),
        order_id=[1, 1, 2, 3, 4, 5],
        quantity=[1, 2, -2, 1, 1, 1],
        date="03/04/2026",
    )
    read = read_heldout(lines)
    assert ("".join(read.frame["item_id"]), sum(read.counts.values())) == ("ade", 3)
    assert hits(lines.assign(part=["test"] * 4 + ["train", "test"])) == "ae"
    assert hits(table(item_id=list("abb"), quantity=[1, 1, -1])) == "a"
    assert hits(table(event=["view", "purchase", "add_to_cart"])) == "b"
    assert hits(table(event=["click", "click"])) == "ab"


def test_two_labels_that_differ_are_asked_about():
    source = table(clicked=[1, 1, 0], purchased=[1, 0, 0])
    with pytest.raises(InputError, match="'clicked' or 'purchased'") as error:
        hits(source)
    assert hits(source, **answer(error)) == "ab"
