"""Feeds, nested records, folders of parts, samples and `read.rows`."""

import gzip
import json
from xml.sax.saxutils import escape

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greentilt.data.tables import content, limits
from greentilt.data.tables.formats import load_cells, sample_columns
from greentilt.data.tables.read import read_items
from greentilt.data.tables.roles import roles_of
from greentilt.data.tables.schema import USER_AND_ITEM, Schema
from greentilt.data.tables.settings import ReadSettings
from greentilt.errors import InputError

PRODUCTS = Schema("items", ("item_id",), {"item_id": ("item_id", "id"), "title": ("title",), "price": ("price",)})
EVENTS = Schema(
    "interactions", tuple(USER_AND_ITEM), USER_AND_ITEM | {name: (name,) for name in ("price", "category", "day")}
)
FEW = settings(max_examples=20)


def cells(source, schema=EVENTS, **read):
    return load_cells(source, schema, ReadSettings(**read)).frame.astype("str").fillna("").to_dict("list")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def saved(records, form, folder):
    if form == "objects":
        return pd.DataFrame(records)
    if form in ("json.out", "json"):
        return write(folder / f"table.{form}", json.dumps(records) if form == "json" else json_lines(records))
    table = pa.Table.from_struct_array(pa.array(records))
    if form == "arrow":
        return table.to_pandas(types_mapper=pd.ArrowDtype)
    pq.write_table(table, folder / "table.parquet")
    return folder / "table.parquet" if form == "parquet" else pd.read_parquet(folder / "table.parquet")


NESTED_FORMS = "json.out", "json", "parquet", "objects", "arrays", "arrow"
RSS = """
<?xml version="1.0"?><rss xmlns:g="http://base.google.com/ns/1.0"><channel><title>Shop</title>
<item><g:shipping><g:price>4 EUR</g:price></g:shipping><g:id>007</g:id><title><![CDATA[Mug & lid]]></title>
<c:price>1</c:price><g:price>9 EUR</g:price></item>
<item><g:id>7</g:id><g:title>Pan <b>12</b></g:title><g:shipping><g:price>4 EUR</g:price></g:shipping></item>
</channel></rss>"""
ATOM = """<?xml version="1.0" encoding="windows-1251"?>
<feed xmlns="http://www.w3.org/2005/Atom" xmlns:m="http://base.google.com/ns/1.0"><id>tag:shop</id>
<entry><id>tag:1</id><m:id>007</m:id><title>Mug &#38; lid</title><m:price>9 EUR</m:price><m:brand>Ж</m:brand></entry>
<entry><m:id>7</m:id><title type="text">Pan 12</title></entry></feed>"""


@pytest.mark.parametrize(
    "feed",
    [RSS.encode(), RSS.replace("<![CDATA[Mug & lid]]>", "Mug & lid").encode("utf-16"), ATOM.encode("cp1251")],
    ids=["rss", "bare ampersand", "atom"],
)
def test_a_feed_gives_its_products_and_not_their_shipping(tmp_path, monkeypatch, feed):
    monkeypatch.setattr(content, "BLOCK_BYTES", 37)
    expected = {"item_id": ["007", "7"], "title": ["Mug & lid", "Pan 12"], "price": ["9 EUR", ""]}
    assert cells(write(tmp_path / "feed.xml.gz", gzip.compress(feed)), PRODUCTS) == expected


@FEW
@given(st.lists(st.text("aé<>&\"' ]\n", max_size=6).map(lambda text: f"a{text}z"), min_size=1, max_size=4))
def test_any_title_survives_a_feed(tmp_path_factory, titles):
    items = "".join(f"<item><g:id>{n}</g:id><title>{escape(title)}</title></item>" for n, title in enumerate(titles))
    path = write(tmp_path_factory.getbasetemp() / "titles.xml", f"<rss>{items}</rss>")
    assert cells(path, PRODUCTS)["title"] == titles


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE r [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><r><item><id>&b;</id></item></r>', "declares the entity"),
        ("<rss><item><id>1</id></item><item><id>2", "not valid XML.*line 1"),
        ("<rss><channel/></rss>", "holds no product"),
        ("<a>" * 200, "100 deep"),
        ("<rss><item>" + "<id>1</id>" * 500, "longer than"),
    ],
    ids=range(5),
)
def test_a_bad_feed_is_refused(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(content, "BLOCK_BYTES", 100)
    monkeypatch.setattr(limits, "MAX_ROW_BYTES", 1000)
    with pytest.raises(InputError, match=message):
        cells(write(tmp_path / "feed.xml", text), PRODUCTS)


def test_the_public_feed_and_amazons_metadata_are_catalogs(shared_data):
    feed = shared_data / "catalogs" / "merchant_feed.xml"
    read = cells(feed, PRODUCTS)
    assert len(read["item_id"]) == feed.read_text().count("<item>")
    assert (read["item_id"][0], read["price"][0]) == ("perfume_1", "352 AED")
    for path in (feed, *(shared_data / "amazon_raw").iterdir()):
        assert roles_of(path, ReadSettings(), {}) == [["items"]]


@pytest.mark.parametrize("separator", ["::", "||"])
def test_a_separator_of_two_characters(tmp_path, separator):
    text = 'Export\nid§title§price\n1§Alien: a|b, c§2\n2§"x§y"§\n'.replace("§", separator)
    expected = {"item_id": ["1", "2"], "title": ["Alien: a|b, c", f"x{separator}y"], "price": ["2", ""]}
    assert cells(write(tmp_path / "movies.dat", text), PRODUCTS) == expected
    assert sample_columns(tmp_path / "movies.dat", PRODUCTS)[1][1].tolist() == expected["title"]


def test_a_column_without_a_name_is_no_double_bar(tmp_path):
    assert cells(write(tmp_path / "a.csv", "id||title\n1|x|mug\n2||pan\n"), PRODUCTS)["title"] == ["mug", "pan"]


@pytest.mark.parametrize("form", NESTED_FORMS)
def test_each_item_of_an_event_is_a_row(tmp_path, monkeypatch, form):
    monkeypatch.setattr(content, "BLOCK_BYTES", 150)
    outer = {"device": {"category": "mobile"}, "event_params": [{"key": "page", "value": {"int_value": 1}}]}
    events = [
        outer | {"user_id": "u", "items": []},
        outer | {"user_id": "u", "items": [{"item_id": "007"}, {"item_id": "7"}]},
        outer | {"user_id": "v", "items": [{"item_id": "x", "price": 2.5}]},
    ]
    source = saved(events, form, tmp_path)
    assert cells(source) == {"user_id": ["u", "u", "v"], "item_id": ["007", "7", "x"], "price": ["", "", "2.5"]}
    assert load_cells(source, EVENTS, ReadSettings()).reading.skipped["record with an empty list"] == 1
    mapped = cells(source, columns={"interactions": {"item_id": "items.item_id", "category": "device.category"}})
    assert (mapped["category"], mapped["price"]) == (["mobile"] * 3, ["", "", "2.5"])
    layout, sample = sample_columns(source, EVENTS)
    assert sample[layout.headers.index("item_id")].tolist() == ["007", "7", "x"]


@FEW
@given(st.lists(st.lists(st.integers(0, 99), max_size=3), max_size=4), st.sampled_from(NESTED_FORMS))
def test_parallel_lists_are_rows(tmp_path_factory, lists, form):
    lists = [*lists, [5]]
    records = [
        {"input": {"userId": f"u{n}"}, "output": {"items": items, "price": [item + 0.5 for item in items]}}
        for n, items in enumerate(lists)
    ]
    assert cells(saved(records, form, tmp_path_factory.getbasetemp())) == {
        "user_id": [f"u{n}" for n, items in enumerate(lists) for _ in items],
        "item_id": [str(item) for items in lists for item in items],
        "price": [f"{item}.5" for items in lists for item in items],
    }


@pytest.mark.parametrize("form", NESTED_FORMS)
def test_lists_of_other_lengths_are_refused_and_a_products_lists_stay_whole(tmp_path, form):
    with pytest.raises(InputError, match="'price' is not always as long"):
        cells(saved([{"user": "u", "items": ["a", "b"], "price": [1]}], form, tmp_path))
    product = {"asin": "P", "categories": ["Home", "Mugs"], "videos": [{"title": "Unboxing", "user_id": "u"}] * 2}
    source = saved([product], form, tmp_path)
    assert read_items(source).frame[["item_id", "title", "category"]].to_numpy().tolist() == [["P", "", "Home > Mugs"]]
    assert roles_of(source, ReadSettings(), {}) == [["items"]]


PARTS = {
    "csv": lambda frame: frame.to_csv(index=False),
    "json.gz": lambda frame: gzip.compress(frame.to_json(orient="records", lines=True).encode()),
    "parquet": lambda frame: frame.to_parquet(),
    "000": lambda frame: frame.to_parquet(),
}


@pytest.mark.parametrize("ending", PARTS)
def test_a_folder_of_parts_with_markers_and_partitions(tmp_path, ending):
    for day, item in (("007", "a"), ("a%2Fb", "b"), ("__HIVE_DEFAULT_PARTITION__", "c")):
        frame = pd.DataFrame({"user_id": ["u"], "item_id": item})
        write(
            tmp_path / f"day={day}" / f"part-1.{ending}", PARTS[ending](frame if item == "a" else frame.iloc[:, ::-1])
        )
        write(tmp_path / f"day={day}" / f"part-0.{ending}", PARTS[ending](frame[:0]))
        write(tmp_path / f"day={day}_$folder$", "")
    for marker in ("_SUCCESS", ".part-1.crc", f"_temporary/0/part-9.{ending}"):
        write(tmp_path / marker, "x")
    assert cells(tmp_path) == {"user_id": ["u"] * 3, "item_id": ["a", "c", "b"], "day": ["007", "", "a/b"]}
    assert cells(tmp_path, rows={"interactions": {"day": "a/b"}})["item_id"] == ["b"]
    layout, sample = sample_columns(tmp_path, EVENTS)
    assert (layout.headers, sample.iloc[0].tolist()) == (["user_id", "item_id", "day"], ["u", "a", "007"])


@pytest.mark.parametrize(("other", "message"), [("b.csv", "other columns"), ("b.json", "several formats")])
def test_a_folder_of_different_tables_is_refused(tmp_path, other, message):
    write(tmp_path / "a.csv", "user_id,item_id\nu,a\n")
    write(tmp_path / other, "user_id,item_id,score\nu,a,1\n")
    with pytest.raises(InputError, match=message):
        cells(tmp_path)


@pytest.fixture
def delta(tmp_path):
    for item in ("old", "kept", "new one", "uncommitted"):
        write(tmp_path / f"day=1/{item}.parquet", pd.DataFrame({"user_id": ["u"], "item_id": item}).to_parquet())
    commits = [[added("old"), added("kept")], [added("new%20one"), {"remove": {"path": "day=1/old.parquet"}}]]
    for version, actions in enumerate(commits):
        write(tmp_path / "_delta_log" / f"{version:020d}.json", json_lines(actions))
    return tmp_path


def added(item, **more):
    return {"add": {"path": f"day=1/{item}.parquet", "partitionValues": {"day": "1"}, **more}}


def test_a_delta_table_gives_its_current_version(delta):
    expected = {"user_id": ["u", "u"], "item_id": ["kept", "new one"], "day": ["1", "1"]}
    assert cells(delta) == cells(delta / "day=1") == expected
    (delta / "_delta_log" / f"{0:020d}.json").unlink()
    with pytest.raises(InputError, match="log is not whole"):
        cells(delta)
    kind = pa.struct({"path": pa.string(), "partitionValues": pa.map_(pa.string(), pa.string())})
    checkpoint = pa.table({"add": pa.array([added("old")["add"], added("kept")["add"], None], kind)})
    pq.write_table(checkpoint, delta / "_delta_log" / f"{0:020d}.checkpoint.parquet")
    assert cells(delta) == expected
    write(delta / "_delta_log" / f"{2:020d}.json", json_lines([added("kept", deletionVector={"cardinality": 1})]))
    with pytest.raises(InputError, match="deletion vectors"):
        cells(delta)


@pytest.mark.parametrize("given_folder", ["", "data"])
@pytest.mark.parametrize(
    "marker", ["metadata/v1.metadata.json", "data/.hoodie/hoodie.properties", "data/t/_delta_log/0"]
)
def test_other_versioned_tables_are_refused(tmp_path, marker, given_folder):
    write(tmp_path / "data" / "0.parquet", pd.DataFrame({"user_id": ["u"], "item_id": "a"}).to_parquet())
    write(tmp_path / marker, "{}")
    with pytest.raises(InputError, match="rows that were removed"):
        cells(tmp_path / given_folder)


def test_only_the_rows_with_the_given_values_are_read():
    frame = pd.DataFrame({"user": "u", "item": list("abcd"), "Fold": [1.0, 1, 2, None], "ok": [True, False] * 2})
    read = load_cells(frame, EVENTS, ReadSettings(rows={"interactions": {"fold": "1", "ok": "true"}}))
    assert (read.frame.to_dict("list"), list(read.counts.values())) == ({"user_id": ["u"], "item_id": ["a"]}, [2, 1])
    with pytest.raises(InputError, match=r"no row has '3'.*'1', '2', ''"):
        cells(frame, rows={"interactions": {"Fold": "3"}})
    with pytest.raises(InputError, match="no column 'model'"):
        cells(frame, rows={"interactions": {"model": "a"}})


@pytest.mark.parametrize("ending", ["csv", "jsonl", "json", "xml", "parquet", "xlsx"])
def test_a_sample_reads_only_the_beginning(tmp_path, monkeypatch, ending):
    for module, name, value in (
        (limits, "SAMPLE_ROWS", 5),
        (limits, "SAMPLE_BYTES", 2000),
        (content, "BLOCK_BYTES", 500),
    ):
        monkeypatch.setattr(module, name, value)
    frame, path = pd.DataFrame({"id": [f"{n:03d}" for n in range(300)], "note": 'a "b",\nc'}), tmp_path / f"a.{ending}"
    if ending == "xlsx":
        frame.to_excel(path, index=False)
    elif ending == "parquet":
        frame.to_parquet(path, row_group_size=100)
        start = pq.read_metadata(path).row_group(2).column(0).data_page_offset
        write(path, path.read_bytes()[:start] + b"\xff" * 20 + path.read_bytes()[start + 20 :])
    else:
        texts = {
            "csv": frame.to_csv(index=False),
            "xml": "<r>" + "".join(f"<item><id>{n}</id><note>{note}</note></item>" for n, note in frame.to_numpy()),
        }
        write(path, texts.get(ending, frame.to_json(orient="records", lines=ending == "jsonl")) + "<, damaged, {\n")
    layout, sample = sample_columns(path, PRODUCTS)
    assert (layout.headers, sample.to_numpy().tolist()) == (["id", "note"], frame[:5].to_numpy().tolist())
    if ending != "xlsx":
        with pytest.raises(InputError):
            cells(path, PRODUCTS)
