"""Header finding, numbers and times, on generated input."""

import csv
import datetime
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from greentilt.data.tables.read import read_interactions, read_items
from greentilt.data.tables.scores import read_candidates
from greentilt.data.tables.settings import ReadSettings
from greentilt.errors import InputError

FEW = settings(max_examples=30)  # each example reads a whole table


def soup(*pieces, most=12):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzzing")


NOTES = soup("Export", "item", "sku", "title", "2026", " ", ",", ";", "\t", "|", ":", "#", "é", '"', most=5)
VALUES = soup("mug", "item_id", "12", " x", ",", ";", "\t", "|", '"', "'", "\n", "é", most=4).map(lambda v: f"a{v}z")


@FEW
@given(
    st.lists(st.lists(NOTES, max_size=2), max_size=4),
    st.permutations(["Item ID", "title", "notes, etc.", "kg CO2e"]),
    st.lists(VALUES, min_size=1, max_size=4),
    st.sampled_from(",;|"),
    st.sampled_from(["\n", "\r\n"]),
)
def test_the_header_is_found_under_any_notes(folder, notes, headers, titles, delimiter, line_end):
    text = io.StringIO()
    rows = [{"Item ID": n, "title": title, "notes, etc.": title, "kg CO2e": 2} for n, title in enumerate(titles)]
    writer = csv.writer(text, delimiter=delimiter, lineterminator=line_end)
    writer.writerows([*notes, headers, *([row[header] for header in headers] for row in rows)])
    (folder / "notes.csv").write_bytes(text.getvalue().encode())
    frame = read_items(folder / "notes.csv").frame
    assert (frame["title"].tolist(), frame["kg_co2e"].tolist()) == (titles, [2] * len(titles))


BYTES = st.lists(
    st.sampled_from(
        [
            *(b"item_id", b"user_id", b"title", b"kg_co2e", b"1", b"a", b",", b";", b"\t", b'"', b" ", b"\n", b"\n"),
            *(b"\r", b"\0", b"\xff\xfe", b"\xef\xbb\xbf", b"\x81", b"\xe9", b"\xc3", b"\n```", b"{", b"}", b"[", b"]"),
            *(b'{"item_id":', b'"\\ud800"', b"null", b"1e999", b"item_id,title\n"),
        ]
    ),
    max_size=14,
).map(b"".join)


@FEW
@given(BYTES, st.sampled_from(["csv", "csv", "jsonl"]))
def test_any_bytes_are_read_or_refused(folder, content, ending):
    (folder / f"bytes.{ending}").write_bytes(content)
    try:
        ids = read_items(folder / f"bytes.{ending}").frame["item_id"]
    except InputError as error:
        assert "bytes." in str(error)  # noqa: PT017
    else:
        assert ids.is_unique
        assert (ids != "").all()


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=1), inner, max_size=2),
    max_leaves=3,
)


@FEW
@given(st.lists(st.dictionaries(st.sampled_from(["item_id", "timestamp", "rating"]), JSON), max_size=3), st.booleans())
def test_any_typed_cells_are_read_or_refused(folder, records, as_file):
    records = [{"user_id": "u", "item_id": "a"} | record for record in records]
    (folder / "typed.json").write_text(json.dumps(records))
    try:
        frame = read_interactions(folder / "typed.json" if as_file else pd.DataFrame(records)).frame
    except InputError:
        return
    assert len(frame) == len(records)
    assert frame.drop(columns="rating", errors="ignore").notna().all(axis=None)


def scores(written, **read):
    frame = pd.DataFrame({"user_id": "u", "item_id": range(len(written)), "score": written})
    return read_candidates(frame, ReadSettings(**read)).frame["score"].tolist()


def ratings(written, **read):
    frame = pd.DataFrame({"user_id": "u", "item_id": "a", "rating": written})
    return read_interactions(frame, ReadSettings(**read)).frame["rating"].tolist()


@FEW
@given(
    st.lists(st.integers(-(10**10), 10**10), min_size=1, max_size=4),
    st.integers(1, 4),
    st.sampled_from([(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", " "), (",", "\u202f")]),
)
def test_a_number_is_read_right_or_asked_about(wholes, places, marks):
    numbers = [whole / 10**places for whole in wholes]
    written = [f"{n:,.{places}f}".translate({ord("."): marks[0], ord(","): marks[1]}) for n in numbers]
    assert ratings(written, decimal=marks[0]) == numbers
    try:
        assert ratings(written) == numbers
    except InputError as error:
        assert places == 3
        assert "decimal comma" in str(error)  # noqa: PT017


@FEW
@given(st.lists(soup(*"0159.,-+e $'(%x", "000", "inf", "\u0663", "\u00b2", "\u00bd", most=6), min_size=1, max_size=2))
def test_any_text_is_a_finite_number_or_refused(written):
    try:
        assert np.isfinite(scores(written)).all()
    except InputError as error:
        assert "score is" in str(error)  # noqa: PT017


def times(written, **read):
    frame = pd.DataFrame({"user_id": "u", "item_id": "a", "timestamp": written})
    return read_interactions(frame, ReadSettings(**read)).frame["timestamp"]


@FEW
@given(
    st.lists(st.datetimes(datetime.datetime(1975, 1, 1), datetime.datetime(2060, 1, 1)), min_size=1, max_size=3),
    st.sampled_from(
        [
            *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S UTC", "%Y/%m/%d %H:%M:%S"),
            *("%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%y %H:%M:%S", "%d-%m-%Y %H:%M:%S", "%Y%m%dT%H%M%S"),
            *("%d %b %Y %H:%M:%S", "%B %d, %Y %H:%M:%S", "%a %b %d %H:%M:%S +0000 %Y", "%H:%M:%S %d/%m/%Y"),
            *("%d-%b-%y %H:%M:%S", "%d/%m/%Y, %H:%M:%S", "%Y.%m.%d %H:%M:%S"),
        ]
    ),
)
@example([datetime.datetime(2051, 7, 14), datetime.datetime(1975, 6, 1)], "%d-%b-%y %H:%M:%S")
def test_a_time_is_read_right_or_asked_about(moments, form):
    expected = [pd.Timestamp(moment.replace(microsecond=0), tz="UTC") for moment in moments]
    written = [moment.strftime(form) for moment in moments]
    assert times(written, day_first=not form.startswith("%m")).tolist() == expected
    try:
        assert times(written).tolist() == expected
    except InputError as error:
        assert "Which is the month" in str(error)  # noqa: PT017


TIME_PIECES = "2026", "0001", "9999", "13", "03", "4", "99999999999", *"-/.:TZ+ ", "Apr", "PM", "GMT", "now", "\u0663"


@FEW
@given(st.lists(soup(*TIME_PIECES, "2026-04-03", "03/04/26", ".123456789", most=7), min_size=1, max_size=2))
def test_any_text_is_a_time_or_refused(written):
    try:
        assert times(written).notna().all()
    except InputError as error:
        assert "timestamp is" in str(error)  # noqa: PT017
