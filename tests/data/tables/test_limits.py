import gzip
import json
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from greentilt.data.tables import content, limits
from greentilt.data.tables.read import read_interactions, read_items
from greentilt.errors import InputError

ITEMS = pd.DataFrame({"item_id": [f"é{number}" for number in range(80)], "title": "Crème 2€"})
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True, force_ascii=False),
    "json": lambda frame, path: frame.to_json(path, orient="records"),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
}


@pytest.fixture(params=[*WRITERS, "DataFrame"])
def saved(request, tmp_path):
    def save(frame):
        if request.param == "DataFrame":
            return frame
        WRITERS[request.param](frame, tmp_path / f"items.{request.param}")
        return tmp_path / f"items.{request.param}"

    return save


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("MAX_ROWS", 20, "more than 20 rows"),
        ("MAX_COLUMNS", 1, "more than 1 columns"),
        ("MAX_BYTES", dict.fromkeys(limits.MAX_BYTES, 500), "the limit for its format"),
    ],
)
def test_each_limit_holds_in_every_format(saved, monkeypatch, limit, value, message):
    source = saved(ITEMS)
    assert len(read_items(source).frame) == len(ITEMS)
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match=message):
        read_items(source)


@pytest.mark.parametrize("length", [1001, 5000])
def test_a_long_value_is_refused_in_every_format(saved, monkeypatch, length):
    monkeypatch.setattr(limits, "MAX_ROW_BYTES", 1000)
    with pytest.raises(InputError, match="longer than"):
        read_items(saved(ITEMS.assign(title=["mug"] * 79 + ["x" * length])))


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_a_description_of_megabytes_is_read(tmp_path, ending):
    frame = pd.DataFrame({"item_id": ["a", "b"], "detail": ['A "long", long\ntale.' * 250_000, "short"]})
    WRITERS[ending](frame, tmp_path / f"items.{ending}")
    assert read_items(tmp_path / f"items.{ending}").frame["detail"].tolist() == frame["detail"].tolist()


def test_a_huge_table_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.csv", "wb") as file:
        file.truncate(17 * limits.GIB)  # takes no room on the disk
    with pytest.raises(InputError, match="more than 16 GiB"):
        read_items(tmp_path / "huge.csv")
    with pytest.raises(InputError, match="500,000,000 rows"):
        read_interactions(pd.DataFrame(np.broadcast_to(1, (600_000_000, 2)), columns=["user", "item"], copy=False))


@pytest.mark.parametrize(
    ("ending", "row"), [("csv", "item_id\n"), ("jsonl", json.dumps({"item_id": "a" * 999}) + "\n")]
)
def test_a_file_that_unpacks_to_far_more_is_refused_early(tmp_path, monkeypatch, ending, row):
    monkeypatch.setattr(limits, "ANY_RATIO_UP_TO_BYTES", limits.MIB)
    (tmp_path / f"bomb.{ending}.gz").write_bytes(gzip.compress(row.encode() * (limits.MIB // len(row))) * 2000)
    with pytest.raises(InputError, match="unpacks to more than 200 times"):
        read_items(tmp_path / f"bomb.{ending}.gz")


def test_so_is_a_workbook(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ANY_RATIO_UP_TO_BYTES", limits.MIB)
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet1.xml", b" " * 2 * limits.MIB)
    with pytest.raises(InputError, match="unpacks to more than 200 times"):
        read_items(tmp_path / "bomb.xlsx")


def test_one_long_value_shared_by_every_row_counts_in_full(tmp_path):
    rows, long = 100_000, "x" * limits.MIB
    shared = pd.DataFrame({"item_id": range(rows), "title": pd.Categorical.from_codes(np.zeros(rows, int), [long])})
    pq.write_table(pa.table(shared), tmp_path / "items.parquet", store_schema=False)
    objects = shared.assign(title=pd.Series([long] * rows, dtype=object))
    for source in (shared, objects, tmp_path / "items.parquet"):
        with pytest.raises(InputError, match="more than 64 GiB"):
            read_items(source)


def test_json_lines_keeps_only_the_wanted_fields(tmp_path, monkeypatch):
    monkeypatch.setattr(content, "BLOCK_BYTES", 1 << 16)
    monkeypatch.setattr(limits, "SAMPLE_BYTES", 1 << 16)
    path = tmp_path / "reviews.jsonl"
    WRITERS["jsonl"](ITEMS.assign(text="x" * 100_000), path)
    tracemalloc.start()
    assert len(read_items(path).frame) == len(ITEMS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 3


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_it_does_not_matter_where_a_block_ends(tmp_path, monkeypatch, encoding, ending):
    monkeypatch.setattr(content, "BLOCK_BYTES", 37)
    frame = ITEMS[:12].assign(kg_co2e=[1.5, 2.0, None, 3.0] * 3)
    path = tmp_path / f"items.{ending}"
    WRITERS[ending](frame, path)
    path.write_text(path.read_text("utf-8"), encoding, newline="\r\n")
    pd.testing.assert_frame_equal(read_items(path).frame[list(frame)], frame)
