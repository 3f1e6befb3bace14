import gzip
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from greentilt.data.settings import DataSettings
from greentilt.data.splits import split_log
from greentilt.data.tables.read import read_interactions, read_items, read_reference
from greentilt.data.tables.scores import read_candidates, read_heldout
from greentilt.data.tables.settings import ReadSettings
from greentilt.data.tables.write import write_table
from greentilt.errors import InputError
from greentilt.store.locations import Location

ITEMS = pd.DataFrame(
    {"item_id": ["007", "7", "NA"], "title": ["Crème brûlée", 'Pan, 12"', "Café mug"], "kg_co2e": [1.5, 1250.25, 0.125]}
)
CSV = ITEMS.to_csv(index=False)
SAVINGS = {
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf16.txt": ITEMS.to_csv(index=False, sep="\t").encode("utf-16"),
    "cp1252.csv": CSV.encode("cp1252"),
    "crlf.csv": CSV.replace("\n", "\r\n").encode(),
    "cr.csv": CSV.replace("\n", "\r").encode(),
    "semicolons.csv": ITEMS.to_csv(index=False, sep=";", decimal=",").encode(),
    "titled.csv": b"Export;;\n\n" + ITEMS.to_csv(index=False, sep=";").encode(),
    "blank-rows.csv": CSV.replace("\n", "\n\n,,\n  \n").encode(),
    "headers.csv": CSV.replace("item_id,title,kg_co2e", "Item ID, Product Name, kg CO2e").encode(),
    "thousands.csv": CSV.replace("1250.25", '"1,250.25"').encode(),
    "joined.csv": (ITEMS[:1].to_csv(index=False) + ITEMS[1:].to_csv(index=False)).encode(),
    "wrapped-header.csv": CSV.replace("kg_co2e", '"Carbon footprint\n(kg CO2e)"').encode(),
    "spaced.csv": CSV.replace("Café mug", ' "Café mug"').encode(),
    "items.csv.gz": gzip.compress(CSV.encode()),
    "items.jsonl": ITEMS.to_json(orient="records", lines=True).encode(),
    "items.json": ITEMS.to_json(orient="records", indent=2).encode(),
    "items.parquet": ITEMS.to_parquet(),
    "shop.item": ITEMS.set_axis(["item_id:token", "title:token_seq", "kg_co2e:float"], axis=1)
    .to_csv(index=False, sep="\t")
    .encode(),
}


@pytest.fixture
def file(tmp_path):
    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def assert_clean(table):
    assert table.frame[list(ITEMS)].to_dict("list") == ITEMS.to_dict("list")


@pytest.mark.parametrize("name", SAVINGS)
def test_a_file_reads_the_same_however_it_was_saved(file, name):
    assert_clean(read_items(file(SAVINGS[name], name)))


def test_workbooks_folders_and_dataframes_read_the_same(tmp_path):
    with pd.ExcelWriter(tmp_path / "items.xlsx") as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="Cover", index=False)
        ITEMS.to_excel(book, sheet_name="Items", index=False, startrow=2)
    (tmp_path / "parts").mkdir()
    ITEMS[:1].to_parquet(tmp_path / "parts" / "0.parquet")
    ITEMS[1:].to_parquet(tmp_path / "parts" / "1.parquet")
    (tmp_path / "parts" / "_SUCCESS").touch()
    for source in (tmp_path / "items.xlsx", tmp_path / "parts", ITEMS.set_index("item_id"), ITEMS.astype("category")):
        assert_clean(read_items(source))


@pytest.mark.parametrize("text", ["Acme™ kettle", "Ж0", "CO₂"])
def test_a_single_odd_character_does_not_change_the_encoding(file, text):
    rows = "".join(f"{number},mug\n" for number in range(1000))
    assert read_items(file(f"item_id,title\n{rows}x,{text}\n")).frame["title"].iloc[-1] == text


def test_typed_numbers_have_no_decimal_mark():
    frame = pd.DataFrame({"item_id": list("abc"), "kg_co2e": [1.125, "2,5", 3]})
    for settings in (ReadSettings(), ReadSettings(decimal=",")):
        assert read_items(frame, settings).frame["kg_co2e"].tolist() == [1.125, 2.5, 3]


def test_of_several_sheets_the_named_one_is_read(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for sheet in ("Candidates", "Heldout"):
            pd.DataFrame({"user_id": [sheet], "item_id": "a"}).to_excel(book, sheet_name=sheet)
    assert read_heldout(tmp_path / "book.xlsx").frame["user_id"].tolist() == ["Heldout"]
    with pytest.raises(InputError, match="could both be"):
        read_interactions(tmp_path / "book.xlsx")


def test_parquet_parts_keep_their_columns_and_folder_names(tmp_path):
    for item, part in (("007", {"title": [b"mug"]}), ("7", {"title": [b"pan"], "kg_co2e": [2.0]})):
        (tmp_path / f"item_id={item}").mkdir()
        pd.DataFrame(part).to_parquet(tmp_path / f"item_id={item}" / "0.parquet")
    frame = read_items(tmp_path).frame.fillna(0)
    assert frame[list(ITEMS)].to_numpy().tolist() == [["007", "mug", 0], ["7", "pan", 2]]


def test_a_time_of_day_joins_its_date(file):
    times = read_interactions(file("user_id,item_id,time,date\nu,a,6:00 PM,2026-01-01\n")).frame["timestamp"]
    assert times[0] == pd.Timestamp("2026-01-01 18:00Z")


def test_events_in_both_splits_are_counted(file):
    table = read_heldout(file("user_id,item_id,split\nu,a,test\nu,a,valid\nu,b,test\nu,b,train\n"))
    assert table.counts == {"training row, dropped": 1, "test event that is in validation too": 1}


def test_numeric_ids_join_their_text():
    frame = pd.DataFrame({"user_id": [1.0, 20.0], "item_id": [2**60 + 1, 7]})
    assert read_interactions(frame).frame.to_dict("list") == {"user_id": ["1", "20"], "item_id": [str(2**60 + 1), "7"]}


@pytest.mark.parametrize(
    ("later", "earlier"),
    [
        ("1700000001000", "1700000000000"),
        ("1700000001", "1700000000000"),
        ("1700000000000000001", "1700000000000000000"),
        ("2026-04-03T10:00:00-02:00", "2026-04-03T11:00:00Z"),
        ("2026-04-03 00:00:01", "2026-04-03"),
        ("01/05/2026", "13/04/2026"),
        ("5/1/26 1:00 PM", "4/13/26 2:00 AM"),
        ("4/13/2026 1:00 PM", "4/13/2026 2:00 AM"),
        ("01.05.2026 09:00", "02.04.2026 10:00"),
        ("3 Apr 2026", "4 Jan 2026"),
        ("46115.5", "46115.25"),
        ("10", "9"),
        ("Wed 01/04/2026", "Fri 13/03/2026"),
        ("3 Apr 2026 13:00 GMT+0000", "3 Apr 2026 14:05 GMT+0200"),
    ],
)
def test_times_order_events(file, later, earlier):
    frame = read_interactions(file(f"user_id,item_id,timestamp\nu,B,{later}\nu,A,{earlier}\n")).frame
    assert frame["timestamp"][1] < frame["timestamp"][0]


def test_an_ambiguous_date_asks_for_the_month(file):
    path = file("user_id,item_id,date\nu,a,03/04/2026\nu,b,04/03/2026\n")
    with pytest.raises(InputError, match=r"row 2.*03/04/2026.*month"):
        read_interactions(path)
    assert read_interactions(path, ReadSettings(day_first=True)).frame["timestamp"].dt.month.tolist() == [4, 3]


@pytest.mark.parametrize(
    ("reader", "content", "message"),
    [
        (read_items, "item_id,kg_co2e\na,1\n\nb,-2\n", r"table.csv, row 4: kg_co2e is '-2'"),
        (read_items, "item_id,kg_co2e\na,inf\n", r"row 2: kg_co2e is 'inf'"),
        (read_items, "item_id,kg_co2e\na,1\nb,heavy\n", r"row 3: kg_co2e is 'heavy'"),
        (read_items, "item_id,kg_co2e\na,1\nb,3\na,2\n", r"row 4: kg_co2e is '2'.*'a' is listed above with 1"),
        (read_items, 'item_id,kg_co2e\na,"1,250"\n', r"row 2.*decimal comma"),
        (read_items, "item_id,title\na,mug\nb,mug, blue\n", r"row 3: 3 fields.*header has 2: item_id, title"),
        (read_items, 'item_id,title\na,"12 inch pan\nb,mug\nc,cup\n', r"row 2: a quote is not closed"),
        (read_items, "item_id,title\n,mug\n", r"row 2: item_id is ''"),
        (read_items, "item_id,CO2 saved\na,500\n", r"is the column 'CO2 saved' the kg_co2e"),
        (read_items, "item_id,kg_co2e,kg_co2e\na,1,2\n", "two columns"),
        (read_items, "item_id,kg_co2e\na,1\nb,2\nTotal,3\n", "row 4: item_id is 'Total'"),
        (read_items, 'item_id\ttitle\na\t"Best pan\nb\tPan 12"\n', "row 2: a quote is not closed"),
        (read_interactions, "user_id,item_id,date\nu,a,25-12-30\n", "Which is the year"),
        (read_interactions, "user_id,item_id,date\nu,a,2026-01-01\nu,b,today\n", "row 3: timestamp is 'today'"),
        (read_items, "", "is empty"),
        (read_items, "item_id,title\n", "no rows"),
        (read_interactions, "who,item_id\n1,2\n", r"no column 'user_id'.*'who', 'item_id'"),
        (read_interactions, "user_id,item_id,timestamp\nu,a,5\nu,b,\nu,c,6\n", r"row 3: timestamp is ''"),
        (read_candidates, "user_id,item_id,score\nu,a,NaN\n", r"row 2: score is 'NaN'"),
        (read_candidates, "user_id,item_id,score\nu,a,1\nu,a,2\n", r"row 3: score is '2'"),
        (read_heldout, "user_id,item_id,split\nu,a,holdout\n", r"row 2: split is 'holdout'"),
    ],
)
def test_bad_input_names_the_row_and_the_value(file, reader, content, message):
    with pytest.raises(InputError, match=message):
        reader(file(content))


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.csv.gz", "a.jsonl"])
def test_a_damaged_file_is_named(file, name):
    with pytest.raises(InputError, match=name):
        read_items(file(b"not what the name says", name))


def test_a_zero_footprint_is_unknown_unless_the_settings_say_otherwise(file):
    path = file("item_id,kg_co2e\na,0\nb,\nc,n/a\n")
    assert read_items(path).frame["kg_co2e"].isna().all()
    assert read_items(path).counts == {"zero footprint, taken as unknown": 1}
    assert read_items(path, ReadSettings(zero_is_unknown=False)).frame["kg_co2e"][0] == 0


def test_columns_can_be_mapped(file):
    settings = ReadSettings(columns={"items": {"item_id": "code", "kg_co2e": "env_score"}})
    frame = read_items(file("code,id,env_score,nutri_score\n5,x,2.5,9\n"), settings).frame
    assert frame[["item_id", "kg_co2e"]].to_dict("list") == {"item_id": ["5"], "kg_co2e": [2.5]}


def test_amazon_variants_join_their_parent(file):
    reviews = [{"user_id": "u", "asin": asin, "parent_asin": "P", "timestamp": 1} for asin in ("v1", "v2")]
    frame = read_interactions(file("\n".join(map(json.dumps, reviews)), "reviews.jsonl")).frame
    assert frame["item_id"].tolist() == ["P", "P"]


def test_the_public_files_need_no_mapping(shared_data):
    for name in ("catalogue.xlsx", "catalogue_excel.csv", "catalogue_utf8.csv"):
        reference = read_reference(shared_data / "carbon_catalogue" / name).frame
        assert len(reference) == 866
        assert reference["weight_kg"].isna().all()  # it is a factor of the label
    assert [len(read_items(path).frame) for path in sorted((shared_data / "amazon_raw").iterdir())] == [2320, 1137]
    recipes = read_interactions(shared_data / "recipes" / "interactions.csv").frame
    assert split_log(recipes, DataSettings(min_user_events=5, max_user_events=50)).log.n_users == 7903


@pytest.mark.parametrize("text", ["str", object, "category"])
def test_a_spreadsheet_runs_nothing_from_a_csv(tmp_path, text):
    frame = pd.DataFrame({"item_id": ["=1+1", "-12"], "title": ["=1+1", "@SUM(A1)"], "score": [-1.5, 2.0]})
    write_table(frame.astype({"item_id": text, "title": text}), Location.parse(tmp_path / "out.csv"))
    assert (tmp_path / "out.csv").read_text().splitlines()[1:] == ["'=1+1,'=1+1,-1.5", "-12,'@SUM(A1),2.0"]


ID_TEXT = st.text('0123456789abcNAnul.,;\t"=+-@(é ', min_size=1).map(str.strip).filter(bool)


@given(st.lists(ID_TEXT, min_size=1, max_size=8, unique=True), st.sampled_from(["csv", "parquet"]))
def test_ids_and_footprints_survive_writing_and_reading(tmp_path_factory, ids, ending):
    path = tmp_path_factory.getbasetemp() / f"round-trip.{ending}"
    frame = pd.DataFrame({"item_id": ids, "kg_co2e": np.exp(np.arange(len(ids)) - 3.3)})
    write_table(frame, Location.parse(path))
    assert read_items(path).frame[list(frame)].to_dict("list") == frame.to_dict("list")


@given(st.text('item_d,;\t"\n\r 1.kgco2e', max_size=60))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_bytes(f"item_id,kg_co2e{text}".encode())
    try:
        ids = read_items(path).frame["item_id"]
    except InputError as error:
        assert "fuzz.csv" in str(error)  # noqa: PT017
    else:
        assert ids.is_unique
