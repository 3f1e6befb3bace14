"""The hybrid as a user meets it: on a shop's order lines, through `Study`."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from greentilt import Config, InputError, Study
from greentilt.data.stored_candidates import read_heldout
from greentilt.models.backbones.hybrid import neighbours
from greentilt.store.locations import Location

UNSOLD = pd.DataFrame({"item_id": ["tea-new"], "title": ["lemon tea deluxe"], "kg_co2e": [1.0]})


@pytest.fixture(scope="module")
def run(order_shop, tmp_path_factory):
    orders, items = order_shop
    study = Study(Config(), tmp_path_factory.mktemp("orders"))
    return study, study.run(orders, pd.concat([items, UNSOLD]))


def baseline_ndcg(result):
    return result.results.query("method == 'none'").set_index("backbone")["ndcg"]


def stage(result, prefix):
    return result.folder / "stages" / next(n for n in result.summary["stages"]["all"] if n.startswith(prefix))


def today(user, item, title=None):
    line = {"order_id": "new", "user_id": user, "item_id": item, "timestamp": pd.Timestamp("2027-01-01 10:00")}
    return pd.DataFrame([line | ({"title": title} if title else {})])


def shelves(lists):
    return lists["item_id"].str.split("-").str[0]


def test_it_is_the_default_and_beats_both_simple_baselines(run):
    _, result = run
    ndcg = baseline_ndcg(result)
    assert result.summary["decision"]["backbone"] == "hybrid"
    assert ndcg["hybrid"] > ndcg["most-bought"] > 3 * ndcg["popular"]


def test_the_run_says_what_it_decided_and_lists_no_guest(run, order_shop):
    summary, orders = run[1].summary, order_shop[0]
    assert (summary["config"]["data"]["mask_seen"], summary["config"]["data"]["baskets"]) == (False, True)
    assert sum("data.mask_seen: false" in note or "data.baskets: true" in note for note in summary["cautions"]) == 2
    assert summary["data"]["guest_baskets"] == orders.query("user_id == ''")["order_id"].nunique()
    assert set(run[1].lists["user_id"]) == set(orders["user_id"]) - {""}


def test_its_scores_are_probabilities_of_a_hit(shared_data):
    office = shared_data / "amazon_office"
    result = Study().train(office / "interactions.csv", office / "items.csv")
    heldout = read_heldout(stage(result, "candidates-hybrid"), "validation", range(1))
    scores, hits = heldout.candidates.scores, np.isin(heldout.candidates.ranked.pairs, heldout.targets.pairs)
    bins = np.digitize(scores, [0.003, 0.01, 0.03])
    np.testing.assert_allclose(np.bincount(bins, scores), np.bincount(bins, hits), rtol=0.2)


def test_held_out_orders_teach_it_nothing(run, order_shop, tmp_path):
    orders, items = order_shop
    known = orders[orders["user_id"] != ""]
    from_last = known.groupby("user_id")["timestamp"].rank(method="dense", ascending=False)
    held_out = known.index[(from_last <= 2) & (from_last < from_last.groupby(known["user_id"]).transform("max"))]
    changed = orders.copy()
    changed.loc[held_out, "item_id"] = "jam-" + changed["item_id"].str.split("-").str[1]
    other = Study(Config(), tmp_path).train(changed.drop(columns="title"), pd.concat([items, UNSOLD]))
    for name in ("network.safetensors", "model.safetensors"):
        assert (stage(other, "model-hybrid") / name).read_bytes() == (stage(run[1], "model-hybrid") / name).read_bytes()
    assert baseline_ndcg(other)["hybrid"] != baseline_ndcg(run[1])["hybrid"]


def test_a_list_does_not_depend_on_the_batch(run):
    study, result = run
    alone = study.recommend(["s7"])
    pd.testing.assert_frame_equal(alone, result.lists.query("user_id == 's7'").reset_index(drop=True))


def test_a_new_shopper_is_served_from_their_first_event(run):
    lists = run[0].recommend(interactions=today("newcomer", "soap-rose"), method="none", k=5)
    assert not lists["fallback"].any()
    assert set(shelves(lists)) == {"soap"}


def test_new_items_are_read_by_their_titles(run):
    study, _ = run
    for line in (today("newcomer", "tea-new"), today("newcomer", "x-1", "Smoky tea in a tin")):
        assert set(shelves(study.recommend(interactions=line, method="none", k=5))) == {"tea"}
    tea_buyer = study.recommend(["s0"], method="none", k=11)
    assert set(shelves(tea_buyer)) == {"tea"}  # the shelf's ten, and the one that has never been sold


def test_a_stranger_gets_what_sells_lately(order_shop):
    orders, items = order_shop
    last_week = pd.Timestamp("2026-11-01 12:00") + pd.to_timedelta(np.arange(60), "h")
    craze = pd.DataFrame(
        {"order_id": last_week.astype(str), "user_id": "", "item_id": "tea-new", "timestamp": last_week}
    )
    study = Study()
    study.train(pd.concat([orders.drop(columns="title"), craze]), pd.concat([items, UNSOLD]))
    lists = study.recommend(["stranger"])
    assert orders["item_id"].value_counts().max() > len(craze)
    assert (lists["item_id"].iloc[0], lists["fallback"].all()) == ("tea-new", True)


def test_a_view_is_a_hint_and_only_a_purchase_is_masked(order_shop):
    orders, items = order_shop
    views = pd.DataFrame({"user_id": "looker", "item_id": ["jam-gold", "jam-dark"], "event": "view"})
    log = pd.concat([orders.assign(event="purchase"), views.assign(timestamp=orders["timestamp"].max())])
    study = Study(Config(data={"mask_seen": True}))
    lists = study.train(log.drop(columns="title"), items).lists
    looker = lists.query("user_id == 'looker'")
    assert (set(shelves(looker)[:5]), looker["fallback"].any()) == ({"jam"}, False)
    assert {"jam-gold", "jam-dark"} <= set(looker["item_id"])
    assert lists.merge(orders, on=["user_id", "item_id"]).empty


def test_shards_on_ray_give_the_same_model(run, order_shop, monkeypatch):
    monkeypatch.setattr(neighbours, "SHARD_EVENTS", 1200)
    sharded = Study().train(order_shop[0], pd.concat([order_shop[1], UNSOLD]))
    arrays = [(stage(each, "model-hybrid") / "refit.safetensors").read_arrays() for each in (sharded, run[1])]
    assert (arrays[0]["offsets"] == arrays[1]["offsets"]).all()
    np.testing.assert_allclose(np.sort(arrays[0]["values"]), np.sort(arrays[1]["values"]), rtol=1e-4)


def test_a_log_too_small_to_learn_from_still_follows_co_purchases():
    log = pd.DataFrame({"user_id": list("uuuvvvwwwx"), "item_id": list("abcabdefga")})
    lists = Study().train(log, pd.DataFrame({"item_id": list("abcdefg")})).lists
    assert lists.query("user_id == 'x'")["item_id"].iloc[0] == "b"


@pytest.mark.slow
def test_it_needs_no_torch(order_shop, tmp_path):
    for name, table in zip(("orders", "items"), order_shop, strict=True):
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    program = (
        "import sys; from greentilt import Study; study = Study(); study.run(*sys.argv[1:]); study.recommend(['s1']); "
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path / "orders.csv", tmp_path / "items.csv"], check=True)


def test_what_needs_gradients_or_vectors_is_refused_with_the_remedy(run, order_shop):
    with pytest.raises(InputError, match="--backbone bpr"):
        run[0].export(str(Location.parse("ids.json")))
    for method in ("grace", "folded"):
        with pytest.raises(InputError, match="such as bpr"):
            Study(Config(backbones="hybrid", methods=method)).run(*order_shop)


def test_neither_a_bot_nor_a_mistyped_date_decides_what_strangers_see(run, order_shop):
    orders, items = order_shop[0].drop(columns="title"), pd.concat([order_shop[1], UNSOLD])
    times = pd.Timestamp("2026-11-01") + pd.to_timedelta(np.arange(1000), "min")
    bot = pd.DataFrame({"order_id": times.astype(str), "user_id": "bot", "item_id": "tea-new", "timestamp": times})
    study = Study()
    study.train(pd.concat([orders, bot, today("s1", "jam-gold").assign(timestamp=pd.Timestamp("2062-01-01"))]), items)
    usual, found = (set(each.recommend(["stranger"], method="none")["item_id"]) for each in (run[0], study))
    assert "tea-new" not in found
    assert len(usual & found) >= 6


def test_a_day_with_only_guests_leaves_the_lists_as_they_are(run):
    study, guests = run[0], today("", "tea-gold")
    pd.testing.assert_frame_equal(study.recommend(["s1"], interactions=guests), study.recommend(["s1"]))
    with pytest.raises(InputError, match="--users"):
        study.recommend(interactions=guests)
