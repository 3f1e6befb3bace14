from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from greentilt.data.log import Ragged
from greentilt.data.settings import DataSettings
from greentilt.data.sorting import stable_order
from greentilt.data.splits import split_log
from greentilt.data.tables.read import read_interactions
from greentilt.errors import InputError


def parts(rows, **settings):
    frame = pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp", "rating"][: len(rows[0])])
    split = split_log(read_interactions(frame).frame, DataSettings(**settings))
    log, dropped = split.log, split.dropped
    ids = log.item_ids[log.items]
    cuts = zip(log.user_ids, log.offsets, log.train_end, log.validation_end, log.offsets[1:], strict=False)
    return {user: ("".join(ids[a:b]), "".join(ids[b:c]), "".join(ids[c:d])) for user, a, b, c, d in cuts}, dropped


def history(user, items, start=0):
    return [(user, item, start + time) for time, item in enumerate(items)]


def test_leave_last_out_follows_time_and_keeps_a_training_event():
    split, _ = parts(history("u", "abcd")[::-1] + history("v", "ab") + history("w", "c"))
    assert split == {"u": ("ab", "c", "d"), "v": ("a", "", "b"), "w": ("c", "", "")}


def test_events_at_one_time_keep_the_order_of_the_file():
    assert parts([("u", "c", 1), ("u", "a", 1), ("u", "b", 1)])[0] == {"u": ("c", "a", "b")}


def test_ratios_hold_per_user():
    split, _ = parts(history("u", "abcdefghij") + history("v", "abc"), split="ratio", ratios=(50, 20, 30))
    assert split == {"u": ("abcde", "fg", "hij"), "v": ("a", "b", "c")}


def test_a_time_cut_holds_for_everyone():
    rows = [("u", "a", "2026-01-01"), ("u", "b", "2026-02-01"), ("v", "a", "2026-02-15"), ("v", "c", "2026-03-01")]
    split, _ = parts(rows, split="time", validation_from="2026-02-01", test_from="2026-03-01")
    assert split == {"u": ("a", "b", ""), "v": ("", "a", "c")}
    with pytest.raises(InputError, match="dates"):
        parts(rows, split="time", validation_from=5, test_from=6)


def test_a_time_cut_defaults_to_shares_of_all_events():
    split, _ = parts(history("u", "abcdefg") + history("v", "abc", start=7), split="time")
    assert split == {"u": ("abcdefg", "", ""), "v": ("a", "b", "c")}


def test_filtering_comes_before_splitting():
    rows = [("u", item, time, rating) for time, (item, rating) in enumerate(zip("abcd", (5, 4, 4, 1), strict=True))]
    assert parts(rows, min_rating=4) == ({"u": ("a", "b", "c")}, {"rated too low or not at all": 1})


def test_repeats_stay_only_where_they_can_be_recommended():
    rows = history("u", "mbcm")
    assert parts(rows) == ({"u": ("m", "b", "c")}, {"repeat of an item": 1})
    assert parts(rows, mask_seen=False) == ({"u": ("mb", "c", "m")}, {})


@given(st.sets(st.tuples(st.sampled_from("uvwxyz"), st.sampled_from("abcdefgh")), min_size=25))
def test_count_filters_equal_removing_events_one_pass_at_a_time(events):
    kept = [*history("p", "abc"), *history("q", "abc"), *history("r", "abc"), *((*e, 9) for e in sorted(events))]
    split, dropped = parts(kept, min_user_events=3, min_item_events=3)
    total = len(kept)
    for _ in range(total):
        users, items = Counter(row[0] for row in kept), Counter(row[1] for row in kept)
        kept = [row for row in kept if users[row[0]] >= 3 and items[row[1]] >= 3]
    assert {(user, item) for user, held in split.items() for item in "".join(held)} == {row[:2] for row in kept}
    assert sum(dropped.values()) == total - len(kept)


def test_test_events_have_no_say_in_how_items_are_numbered():
    def numbering(last):
        frame = pd.DataFrame(history("u", "ab" + last) + history("v", "cde"), columns=["user_id", "item_id", "time"])
        return split_log(frame, DataSettings()).log.item_ids[:4].tolist()

    assert numbering("d") == numbering("z") == list("acbd")


KEYS = st.sampled_from(
    [(np.int64, st.integers(-(2**63), 2**63 - 1)), (np.int32, st.integers(0, 3)), (float, st.floats(allow_nan=False))]
)


@given(st.data(), st.integers(0, 40), st.lists(KEYS, min_size=1, max_size=3))
def test_the_quick_sort_equals_numpys_stable_one(data, rows, kinds):
    keys = [np.array(data.draw(st.lists(values, min_size=rows, max_size=rows)), kind) for kind, values in kinds]
    assert stable_order(*keys).tolist() == np.lexsort(keys).tolist()


def test_a_chain_that_unravels_one_link_a_round_is_dropped_whole():
    chain = [(f"u{link}", f"i{link + step}", 0) for link in range(300) for step in (0, 1)]
    split, dropped = parts([*history("p", "abc"), *history("q", "abc"), *chain], min_user_events=2, min_item_events=2)
    assert list(split) == ["p", "q"]
    assert dropped == {"item with too few events": 300, "user with too few events": 300}


@given(st.lists(st.tuples(st.sampled_from("pwxyz"), st.sampled_from("abcdef"), st.integers(1, 5))), st.booleans())
def test_items_met_only_in_filtered_events_are_remembered(events, mask_seen):
    events = [*events, *(("q", item, 5) for item in "abc")]
    frame = pd.DataFrame(events, columns=["user_id", "item_id", "rating"])
    prepared = split_log(frame, DataSettings(min_rating=3, min_user_events=2, mask_seen=mask_seen))
    log = prepared.log

    def pairs(rows):
        return list(zip(prepared.user_ids[rows.rows], log.item_ids[rows.items], strict=True))

    known = {event[:2] for event in events if event[1] in log.item_ids}
    assert sorted(pairs(prepared.filtered)) == sorted(known - set(pairs(Ragged(log.offsets, log.items))))
    assert sorted(prepared.user_ids) == sorted(set(frame["user_id"]))
