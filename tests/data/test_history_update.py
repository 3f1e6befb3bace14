"""Today's events, added to the histories of a run in which people buy again."""

import tempfile

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from greentilt.data.history_update import updated_log
from greentilt.data.settings import DataSettings
from greentilt.data.stored_log import PrepareLog
from greentilt.data.tables.read import read_table
from greentilt.store.cache import StageCache
from greentilt.store.locations import Location

REPEATS = DataSettings(mask_seen=False)


def events(user, items, first=0):
    return pd.DataFrame({"user_id": user, "item_id": list(items), "timestamp": range(first, first + len(items))})


def history(stored, today, settings=REPEATS, timed=True):
    """User u's items after the update. Another user has met every item, and later than u."""
    columns = ["user_id", "item_id", "timestamp"][: 2 + timed]
    log = pd.concat([events("u", stored), events("other", "mbte", 100)])[columns]
    with tempfile.TemporaryDirectory() as root:
        stage = StageCache(Location.parse(root)).get(PrepareLog.of(read_table("interactions", log).frame, settings))
        log = updated_log(stage.folder, read_table("interactions", today[columns]), settings).log
    return "".join(log.item_ids[log.items[log.offsets[0] : log.offsets[1]]])


@pytest.mark.parametrize("timed", [True, False])
def test_a_new_purchase_erases_no_earlier_one(timed):
    assert history("mbm", events("u", "m", 3), timed=timed) == "mbmm"
    assert history("mbm", events("u", "mbme"), timed=timed) == "mbme"
    assert history("mbm", events("newcomer", "m"), timed=timed) == "mbm"


@given(items=st.text("mbte", min_size=2, max_size=12), data=st.data())
def test_any_window_that_leaves_no_gap_gives_the_whole_history(items, data):
    stored = data.draw(st.integers(1, len(items) - 1))
    first = data.draw(st.integers(0, stored))
    assert history(items[:stored], events("u", items[first:], first)) == items


def test_where_seen_items_are_masked_a_history_holds_each_once():
    assert history("mbt", events("u", "me", 3), DataSettings(mask_seen=True)) == "btme"


def lines(*rows):
    frame = pd.DataFrame(rows, columns=["item_id", "day", "quantity"])
    times = pd.Timestamp("2026-01-01 10:00") + pd.to_timedelta(frame.pop("day"), "D")
    return frame.assign(user_id="u", timestamp=times)


BOUGHT = ("m", 0, 2), ("b", 1, 2), ("m", 2, 2), ("t", 3, 2)


@pytest.mark.parametrize(
    ("stored", "today", "expected"),
    [
        (BOUGHT, [("m", 9, -2), ("b", 9, 1)], "mbtb"),
        (BOUGHT, [*BOUGHT, ("m", 9, -2)], "mbt"),
        (BOUGHT, [*BOUGHT, ("m", 9, -1)], "mbmt"),
        ([*BOUGHT, ("m", 2.5, -2)], [("m", 2.5, -2), ("t", 3, 2)], "mbt"),
        (BOUGHT, [("m", 8, 1), ("m", 9, -1), ("b", 9, 1)], "mbmtb"),
    ],
    ids=["return alone", "whole history", "partial", "return given again", "return of a new purchase"],
)
def test_todays_returns_undo_stored_purchases(stored, today, expected, tmp_path):
    frame = read_table("interactions", lines(*stored)).frame
    stage = StageCache(Location.parse(tmp_path)).get(PrepareLog.of(frame, REPEATS))
    log = updated_log(stage.folder, read_table("interactions", lines(*today)), stage.facts.settings).log
    assert "".join(log.item_ids[log.items]) == expected
