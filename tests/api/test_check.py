import subprocess
import sys
from unittest.mock import ANY

import pandas as pd
import pytest

from greentilt import Config, InputError, Study
from greentilt.api.check import check
from greentilt.api.checked import Column, Split

EVENTS = (
    "Export;;;;\n\nCustomer;SKU;Stars;ts;Channel\n"
    "u;a;4,5;1700000000000;web\nu;b;5;1700000001000;web\n;;;;\nu;c;4;1700000002000;web\nu;c;4;1700000003000;web\n"
    "u;007;1;1700000060000;app\nv;a;4;1700000004000;web\n"
)
ITEMS = "item_id,title,kg_co2e\na,Café mug,1.5\nb,pan,0\nc,pot,3\n7,lid,\n"


@pytest.fixture
def files(tmp_path):
    def write(**contents):
        for name, content in contents.items():
            (tmp_path / f"{name}.csv").write_text(content, "cp1252")
        return [tmp_path / f"{name}.csv" for name in contents]

    return write


def test_it_says_how_each_file_was_understood(files):
    checked = check(files(a=EVENTS, b=ITEMS), {}, Config(data={"min_rating": 2, "min_user_events": 2}))
    events, items = checked.tables
    assert (events.role, events.layout.separator, events.layout.header_row) == ("interactions", ";", 3)
    assert events.columns["rating"] == Column("Stars", "number, decimal comma", span=(1, 5))
    span = pd.Timestamp("2023-11-14 22:13:20Z"), pd.Timestamp("2023-11-14 22:14:20Z")
    assert events.columns["timestamp"] == Column("ts", "Unix milliseconds", span=span)
    assert (events.ignored, events.rows, events.kept, events.counts) == (["Channel"], 7, 6, {"blank row, skipped": 1})
    dropped = {"rated too low or not at all": 1, "repeat of an item": 1, "user with too few events": 1}
    assert events.split == Split("leave-last-out", 1, 3, {"training": 1, "validation": 1, "test": 1}, dropped, 0, ANY)
    assert (items.role, items.layout.encoding, items.columns["kg_co2e"].unknown) == ("items", "windows-1252", 2)
    (join,) = checked.joins
    assert (join.ids, join.found, join.missing_examples) == (4, 3, ["007"])
    assert not checked.problems
    for words in ("split by semicolons, header in row 3", "2023-11-14 22:13:20 UTC", "3 of the 4", "No problem"):
        assert words in checked.text


@pytest.mark.parametrize(
    ("name", "headers", "role"),
    [
        ("a", "user_id,item_id", "interactions"),
        ("a", "user_id,item_id,title,brand,price", "interactions"),
        ("a", "user_id,item_id,score,timestamp", "interactions"),
        ("a", "user_id,item_id,score", "candidates"),
        ("test_scores", "user_id,item_id,score,timestamp", "candidates"),
        ("a", "user_id,item_id,split", "heldout"),
        ("test", "user_id,item_id", "heldout"),
        ("latest", "user_id,item_id", "interactions"),
        ("a", "id,title,kg_co2e", "items"),
        ("a", "item_id", "items"),
        ("a", "title,kg_co2e", "reference"),
        ("my_reference", "id,title,kg_co2e", "reference"),
        ("a", "user_id", "users"),
        ("users", "id,name", "users"),
        ("allowed", "item_id", "allowed"),
    ],
)
def test_a_role_follows_from_the_columns_and_then_the_name(files, name, headers, role):
    row = ",".join("test" if header == "split" else "1" for header in headers.split(","))
    assert [table.role for table in check(files(**{name: f"{headers}\n{row}\n"}), {}, Config()).tables] == [role]


def test_bare_events_beside_scores_are_held_out():
    scores = pd.DataFrame({"user_id": ["u", "v"], "item_id": "a", "score": 1.0})
    checked = check([pd.DataFrame({"user_id": ["u", "w"], "item_id": "a"})], {"candidates": scores}, Config())
    assert [table.role for table in checked.tables] == ["candidates", "heldout"]
    assert [(join.column, join.found, join.ids) for join in checked.joins] == [("user_id", 1, 2), ("item_id", 1, 1)]


def test_a_workbook_holds_a_table_on_each_sheet_named_for_one(tmp_path):
    with pd.ExcelWriter(tmp_path / "shop.xlsx") as book:
        pd.DataFrame({"user_id": "u", "item_id": list("abc")}).to_excel(book, sheet_name="Interactions")
        pd.DataFrame({"item_id": list("ab")}).to_excel(book, sheet_name="Items")
    checked = check([tmp_path / "shop.xlsx"], {}, Config())
    assert [(table.role, table.kept) for table in checked.tables] == [("interactions", 3), ("items", 2)]


def test_the_config_names_columns_and_indicators(files):
    config = Config(
        read={"columns": {"items": {"item_id": "code"}}}, indicators={"EIS": {"column": "env", "better": "lower"}}
    )
    (items,) = check(files(a="code,env\na,-1\nb,2\n"), {}, config).tables
    assert items.columns["indicator:EIS"] == Column("env", "number", span=(-1, 2))


def test_one_bad_file_hides_nothing(files, tmp_path):
    sources = files(
        a="item_id,kg_co2e\na,-1\n",
        b="x,y\n1,2\n",
        c="user_id,thing\nu,a\n",
        d="user_id,item_id\nu,9\n",
        e=ITEMS,
        f="user_id,item_id,split\nu,a,test\n",
    )
    checked = check([tmp_path / "absent.csv", *sources], {}, Config())
    assert [table.role for table in checked.tables] == ["interactions", "items", "heldout"]
    causes = "no such file", "'x', 'y'", "no column 'item_id'", "row 2: kg_co2e", "no validation", "both", "such as '9'"
    for cause, problem in zip(causes, checked.problems, strict=True):
        assert cause in problem
        assert problem in checked.text


def test_nothing_to_check_is_refused():
    with pytest.raises(InputError, match="No table"):
        check([], {}, Config())


def test_it_imports_neither_torch_nor_ray(files):
    program = (
        "import sys; from greentilt import Config; from greentilt.api.check import check; "
        "assert not check(sys.argv[1:], {}, Config()).problems; assert not {'torch', 'ray'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, *files(a=EVENTS, b=ITEMS)], check=True)


def test_scores_on_which_nothing_can_be_measured_are_a_problem():
    scores = pd.DataFrame({"user_id": list("uuvv"), "item_id": list("abab"), "score": [2.0, 1.0] * 2})
    orders = pd.DataFrame({"Customer ID": list("uv"), "StockCode": list("ab"), "InvoiceNo": [1, 2]})
    checked = check([scores, orders], {}, Config())
    assert [table.role for table in checked.tables] == ["candidates", "heldout"]
    assert "Nothing can be measured" in checked.problems[0]


def test_a_catalog_that_hardly_joins_the_log_is_a_problem():
    log = pd.DataFrame({"user_id": list("uvw") * 16, "item_id": [f"p{n}" for n in range(48)]})
    items = pd.DataFrame({"item_id": ["p1", "other"], "kg_co2e": 1.0})
    assert "Hardly any item" in Study().check(interactions=log, items=items).problems[0]
