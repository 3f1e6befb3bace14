"""Baskets, repeats, guests and views: what is decided from a log, and how it is then split."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from greentilt.data.settings import DataSettings
from greentilt.data.splits import split_log
from greentilt.errors import InputError

START = pd.Timestamp("2026-01-01 09:00", tz="UTC")


def log_of(*histories, step="25h", order_ids=False):
    """A history is baskets with spaces between them. A capital letter is a view."""
    rows = [
        (f"u{user}", letter.lower(), START + number * pd.Timedelta(step), f"{user}-{number}", letter.islower())
        for user, history in enumerate(histories)
        for number, basket in enumerate(history.split())
        for letter in basket
    ]
    frame = pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp", "order_id", "purchase"])
    return frame if order_ids else frame.drop(columns="order_id")


def parts(frame, **settings):
    """Each row of the activity, with bars between its parts."""
    activity = split_log(frame, DataSettings(**settings)).activity
    letters = activity.item_ids[activity.items].astype(str)
    letters = np.where(activity.purchased, letters, np.char.upper(letters))
    cuts = zip(activity.offsets, activity.train_end, activity.validation_end, activity.offsets[1:], strict=False)
    return ["|".join("".join(letters[a:b]) for a, b in pairwise(row)) for row in cuts]


def decided(frame, **settings):
    settings = split_log(frame, DataSettings(**settings)).settings
    return {name for name in ("baskets", "mask_seen") if getattr(settings, name)}


def test_shared_exact_times_are_baskets_unless_they_are_reviews():
    assert parts(log_of("ab cd ef")) == ["ab|cd|ef"]
    assert parts(log_of("ab cd ef"), baskets=False) == ["abcd|e|f"]
    assert parts(log_of("ab cd ef").assign(rating=5)) == ["abcd|e|f"]


def test_shared_days_are_baskets_only_among_order_lines():
    by_day = log_of("ab cd ef", step="24h")
    assert decided(by_day) == {"mask_seen"}
    assert decided(by_day.assign(quantity=1.0)) == {"mask_seen", "baskets"}


def test_repeats_are_kept_where_shoppers_buy_again_and_a_bot_does_not_decide_that():
    assert parts(log_of(*["a b a", "c d e"] * 10))[:2] == ["a|b|a", "c|d|e"]
    assert decided(log_of("a b a c")) == {"mask_seen"}
    assert decided(log_of("a " * 500, *["a b c"] * 30)) == {"mask_seen"}
    assert decided(log_of(*["aa b c"] * 10, order_ids=True)) == {"mask_seen", "baskets"}
    assert decided(log_of(*["a b a c"] * 10), mask_seen=True) == {"mask_seen"}


def test_an_order_whose_lines_have_different_times_stays_whole():
    frame = log_of("a bc d", order_ids=True)
    frame.loc[2, "timestamp"] += pd.Timedelta("100h")
    assert parts(frame) == ["a|bc|d"]
    assert parts(frame, split="time", validation_from=START + pd.Timedelta("1h"), test_from="2026-01-03") == ["a|bc|d"]


def test_guests_are_anonymous_baskets_and_no_shopper():
    frame = log_of("a b c", "xy z", order_ids=True).replace({"user_id": {"u1": ""}})
    split = split_log(frame, DataSettings(min_user_events=3))
    assert (list(split.user_ids), list(split.log.item_ids), split.dropped) == (["u0"], list("abc"), {})
    assert parts(frame) == ["a|b|c", "xy||", "z||"]
    with pytest.raises(InputError, match="No line names its customer"):
        parts(frame.assign(user_id=""))


def test_only_purchases_are_held_out_and_the_views_that_led_to_one_go_with_it():
    frame = log_of("A a B b C c D", "A B")
    assert parts(frame) == ["Aa|Bb|CcD", "AB||"]
    log = split_log(frame, DataSettings()).log
    assert ("".join(log.item_ids[log.items]), log.n_users) == ("abc", 1)


def test_where_purchases_are_too_few_views_count_but_a_purchase_outranks_its_view():
    assert parts(log_of("A B C a")) == ["b|c|a"]


def test_looking_at_an_item_again_is_not_buying_it_again():
    assert decided(log_of(*["A B C A a"] * 30)) == {"mask_seen"}


def test_one_regular_does_not_become_the_whole_test():
    assert parts(log_of("a b c", *["A B C"] * 40))[1] == "a|b|c"


def test_in_a_young_shop_second_orders_serve_both_parts():
    assert parts(log_of("a b", "a c", "b c", "d", order_ids=True)) == ["a|b|", "a||c", "b|c|", "d||"]


def test_a_bots_burst_does_not_move_the_time_cuts():
    shoppers = log_of(*["a b c d e f g h i j"] * 20)
    bot = log_of("z " * 500, step="1s").assign(
        user_id="bot", timestamp=lambda rows: rows["timestamp"] + pd.Timedelta("99D")
    )
    found = parts(pd.concat([shoppers, bot]), split="time", mask_seen=False)
    assert found[:20] == parts(shoppers, split="time") == ["abcdefgh|i|j"] * 20


LINES = st.tuples(st.sampled_from(["", "v", "w"]), st.sampled_from("abcde"), st.integers(0, 5), st.integers(0, 9))


@given(st.lists(LINES, max_size=40), st.sampled_from(["leave-last-out", "ratio"]), st.booleans())
def test_no_order_is_cut_and_each_shopper_has_one_query(lines, kind, mask_seen):
    lines = [*lines, *((user, item, order, order) for user in "tu" for order, item in enumerate("abc"))]
    frame = pd.DataFrame(lines, columns=["user_id", "item_id", "order_id", "timestamp"]).astype({"order_id": "str"})
    split = split_log(frame, DataSettings(split=kind, mask_seen=mask_seen))
    log = split.log
    for user, user_id in enumerate(log.user_ids):
        own, seen, orders = frame[frame["user_id"] == user_id], set(), []
        for _, order in sorted(own.groupby("order_id", sort=False), key=lambda each: each[1]["timestamp"].min()):
            orders += filter(None, [[item for item in order["item_id"].unique() if item not in seen]])
            seen |= set(order["item_id"]) if mask_seen else set()
        cuts = log.offsets[user], log.train_end[user], log.validation_end[user], log.offsets[user + 1]
        found = [list(log.item_ids[log.items[a:b]]) for a, b in pairwise(cuts)]
        n_train, n_before_test = max(len(orders) - 2, 1), max(len(orders) - 1, 1)
        expected = orders[:n_train], orders[n_train:n_before_test], orders[n_before_test:]
        assert found == [[item for order in part for item in order] for part in expected]
    users = log.heldout("test", per_event=True).users
    assert len(set(users)) == len(users)
    assert len(split.activity.items) + sum(split.dropped.values()) == len(frame)
