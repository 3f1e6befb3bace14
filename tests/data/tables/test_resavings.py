"""Every table, saved again in the ordinary ways, and as DataFrames of every type."""

import csv
import datetime
import gzip
import unicodedata
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from greentilt.data.tables.read import read_interactions, read_items, read_table
from greentilt.data.tables.scores import read_candidates
from greentilt.data.tables.settings import ReadSettings
from greentilt.errors import InputError

USERS, ITEMS, NUMBERS = ["NA", "null", "Zoë"], ["007", "7", "=1+1"], [1.5, 1250.25, 0.125]
TIMES = pd.to_datetime(["2026-01-13 09:30:00", "2025-12-31 00:00:01", "2026-04-03 14:05:00"])
TABLES = {
    "interactions": {"user_id": USERS, "item_id": ITEMS, "timestamp": TIMES, "rating": NUMBERS},
    "items": {"item_id": ITEMS, "title": ["Crème", 'Pan, 12"', "<script>"], "kg_co2e": NUMBERS, "env": [-2.5, 0, 1]},
    "reference": {"title": ["Crème", 'Pan, 12"', "<script>"], "kg_co2e": NUMBERS},
    "candidates": {"user_id": USERS, "item_id": ITEMS, "score": NUMBERS},
    "heldout": {"user_id": USERS, "item_id": ITEMS, "split": ["validation", "test", "test"]},
    "users": {"user_id": USERS},
    "allowed": {"item_id": ITEMS},
}


def text(frame, **options):
    return frame.to_csv(index=False, **options)


def records(frame, **options):
    return frame.to_json(orient="records", date_format="iso", **options)


SAVINGS = {
    "european.csv": lambda f: text(f, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M:%S").encode("cp1252"),
    "unicode.txt": lambda f: text(f, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "titled.csv": lambda f: f"Export\n\n{text(f.rename(columns=lambda c: c.replace('_', ' ').upper()))}\n\n".encode(),
    "quoted.CSV.GZ": lambda f: gzip.compress(text(f, quoting=csv.QUOTE_ALL).encode("utf-8-sig")),
    "mac.csv": lambda f: unicodedata.normalize("NFD", text(f, lineterminator="\r")).encode(),
    "padded.csv": lambda f: text(f).replace("ë", "ë\0\0").encode(),
    "fenced.csv": lambda f: f"```csv\n{text(f)}```\n".encode(),
    "mac.jsonl": lambda f: records(f, lines=True).replace("\n", "\r").encode(),
    "array.json": lambda f: records(f, indent=2).encode(),
    "table.parquet": lambda f: f.to_parquet(),
}
FRAMES = {
    "objects": lambda f: f.astype(object),
    "categories": lambda f: f.astype("category"),
    "nullable": lambda f: f.convert_dtypes(),
    "arrow": lambda f: pa.table(f).to_pandas(types_mapper=pd.ArrowDtype),
    "indexed": lambda f: f.set_index(f.columns[0]),
    "one label": lambda f: f.set_axis([5, 5, 5]),
}


@pytest.mark.parametrize("form", [*SAVINGS, *FRAMES])
@pytest.mark.parametrize("role", TABLES)
def test_every_table_reads_the_same_in_every_form(tmp_path, role, form):
    clean = pd.DataFrame(TABLES[role])
    source = FRAMES[form](clean) if form in FRAMES else tmp_path / form
    if form in SAVINGS:
        source.write_bytes(SAVINGS[form](clean))
    frame = read_table(role, source, indicators={"env": "env"}).frame.rename(columns={"indicator:env": "env"})
    expected = clean.assign(timestamp=TIMES.tz_localize("UTC")) if "timestamp" in clean else clean
    assert frame[list(clean)].to_dict("list") == expected.to_dict("list")


def test_reading_leaves_the_users_frame_as_it_was():
    frame = pd.DataFrame({"item_id": [" e\u0301 ", "b"], "title": ["x\0", None], "kg_co2e": [0.0, 1.0]})
    before = frame.copy(deep=True)
    assert read_items(frame).frame["item_id"].tolist() == ["é", "b"]
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("written", "ids"), [(["1001.0", "20.0"], ["1001", "20"]), (["1.0", "1.5"],) * 2, (["1.0", "1"],) * 2]
)
def test_ids_that_all_went_through_a_float_join_their_integers(written, ids):
    assert read_items(pd.DataFrame({"item_id": written})).frame["item_id"].tolist() == ids


def test_a_database_decimal_has_no_decimal_mark():
    frame = pd.DataFrame({"item_id": [Decimal(10**20 + 1), Decimal("1E+1")], "kg_co2e": [Decimal("1.250"), None]})
    items = read_items(frame, ReadSettings(decimal=",")).frame
    assert (items["item_id"].tolist(), items["kg_co2e"][0]) == ([str(10**20 + 1), "10"], 1.25)


@pytest.mark.parametrize(
    "times",
    [
        [datetime.date(2026, 4, 3), datetime.date(2026, 3, 4)],
        pd.to_datetime(["2026-10-25 01:15Z", "2026-10-25 00:45Z"]).tz_convert("Europe/Berlin"),  # 02:15 and 02:45
        [pd.Timestamp("2026-01-01 10:00-02:00"), pd.Timestamp("2026-01-01 11:00Z")],
        pd.array([1700000001000, 1700000000000], "Int64"),
        np.array([2**63 + 1, 5], np.uint64),
        pd.period_range("2025-12", periods=2, freq="M")[::-1],
    ],
)
def test_typed_times_order_events(times):
    read = read_interactions(pd.DataFrame({"user_id": "u", "item_id": ["B", "A"], "timestamp": times})).frame
    assert read["timestamp"][1] < read["timestamp"][0]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"item_id": ["4.00638E+12", "b"]}, "row 1: item_id is '4.00638E.12'.*lost digits"),
        ({"item_id": ["a", 1.2345678901234568e17]}, "row 2.*lost digits"),
        ({"item_id": [["a", "b"], ["c"]]}, "row 1.*a row of its own"),
        ({"item_id": ["a", None]}, "row 2: item_id"),
        ({"item_id": pd.array([1, None], "Int64")}, "row 2: item_id"),
        ({"item_id": pd.Categorical(["a", None])}, "row 2: item_id"),
        ({"item_id": ["a", "a"]}, "row 2: score is '2.0'.*another score"),
        ({"score": [-np.inf, np.nan]}, "row 1: score is '-inf'.*Every row is padding"),
        ({"score": pd.array([None, None], "Float64")}, "row 1: score"),
    ],
)
def test_a_bad_dataframe_names_the_row_and_the_value(columns, message):
    with pytest.raises(InputError, match=f"the candidates DataFrame, {message}"):
        read_candidates(pd.DataFrame({"user_id": "u", "item_id": ["a", "b"], "score": [1.0, 2.0]} | columns))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("columns.json", pd.DataFrame({"item_id": ["a", "b"]}).to_json().encode(), "a row of its own"),
        ("deep.jsonl", b'{"item_id": "a"}\n' + b"[" * 100_000, "row 2: not valid JSON"),
        ("digits.jsonl", b'{"item_id": ' + b"1" * 5000 + b"}", "row 1: not valid JSON"),
        ("items.zip", b"PK\x03\x04\x14\x00\x00\x00", "is not text"),
        ("total.csv", b"item_id,env\na,1\nb,2\nTotal,3\n", "row 4: item_id is 'Total'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_table_of_rows_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_items(tmp_path / name, indicators={"env": "env"} if name == "total.csv" else {})


def test_greenrec_is_read_with_a_mapping(tmp_path):
    (tmp_path / "events.csv").write_text("users,items,ratings,time\n1,5,4,2008-02-21\n")
    (tmp_path / "scores.csv").write_text("recipeid,env_score,nutri_score,meal_score\n5,80.5,40,45\n")
    events = read_interactions(tmp_path / "events.csv").frame
    items = read_items(tmp_path / "scores.csv", indicators={"EIS": "env_score", "NIS": "nutri_score"}).frame
    joined = events.merge(items)[["user_id", "rating", "timestamp", "indicator:EIS", "indicator:NIS"]]
    assert joined.to_numpy().tolist() == [["1", 4, pd.Timestamp("2008-02-21T00Z"), 80.5, 40]]
