"""What one table settles about another, for a run and for `check` alike."""

import pandas as pd
import pytest

from greentilt import Config, InputError
from greentilt.api.check import check
from greentilt.api.reading import open_run, read_tables
from greentilt.store.locations import Location

TITLES = ["Blue mug", "Tea towel", "Frying pan"]
CATALOG = pd.DataFrame({"ID": [11, 12, 13], "SKU": ["007", "008", "009"], "Handle": list("xyz"), "Name": TITLES})


def log_of(ids, header="item_id", **columns):
    return pd.DataFrame({"user_id": list("uuuvvv"), header: list(ids) * 2} | columns)


def tables(log, items=None, **read):
    return read_tables(Config(read=read), {"interactions": log, "items": items})


@pytest.mark.parametrize("header", ["item_id", "tuote"])
@pytest.mark.parametrize(
    "ids", [[11, 12, 13], ["007", "008", "009"], [7, 8, 9], ["0011", "0012", "0013"], "xyz", TITLES]
)
def test_the_catalog_takes_the_ids_that_the_log_uses(header, ids):
    log = log_of(ids, header)
    read = tables(log, CATALOG)
    assert read["interactions"].frame.merge(read["items"].frame)["title"].tolist() == TITLES * 2
    assert read["items"].frame["item_id"].tolist() == list(map(str, ids))
    (join,) = check([log, CATALOG], {}, Config()).joins
    assert join.found == 3


def test_ids_that_differ_only_in_zeros_stay_apart_where_both_are_used():
    items = pd.DataFrame({"item_id": ["007", "7", "8", "9"], "title": "Mug"})
    assert tables(log_of(["007", "08", "9"]), items)["items"].frame["item_id"].tolist() == ["007", "7", "8", "9"]


def test_of_two_id_columns_the_run_keeps_the_one_that_joins(tmp_path):
    log = log_of([1, 2, 3], "product_id", sku=["007", "008", "009"] * 2)
    inputs = open_run(Config(), Location.parse(tmp_path), {"interactions": log, "items": CATALOG})
    assert inputs.tables["interactions"].frame["item_id"][0] == "007"
    assert inputs.config.read.precedent.columns["item_id"] == "sku"


def test_a_catalog_takes_the_logs_prices_and_currency_and_shows_its_fees():
    items = pd.DataFrame({"item_id": list("abc"), "title": ["Mug", "Pan", "Shipping"]})
    log = log_of("abc", price=[2, 9, 5, 4, 9, 5], currency="EUR")
    read = tables(log, items, rates={"EUR": 0.5})
    assert read["items"].frame[["price", "price_usd"]].to_numpy().tolist() == [[3, 6], [9, 18]]
    assert read["interactions"].frame["item_id"].tolist() == list("abab")
    assert tables(log, items.assign(price=1), rates={"EUR": 0.5})["items"].frame["price_usd"].tolist() == [2, 2]


def test_order_lines_with_titles_need_no_catalog():
    log = log_of("abc", "StockCode", Description=TITLES * 2, InvoiceNo=range(6), co2_g=[500, 900, 4000] * 2)
    expected = [["a", "Blue mug", 0.5], ["b", "Tea towel", 0.9], ["c", "Frying pan", 4]]
    for items in (tables(log)["items"], read_tables(Config(), {"items": log})["items"]):
        assert items.frame[["item_id", "title", "kg_co2e"]].to_numpy().tolist() == expected
    assert [table.role for table in check([log], {}, Config()).tables] == ["interactions", "items"]
    with pytest.raises(InputError, match="another footprint"):
        tables(log.assign(co2_g=range(1, 7)))
    with pytest.raises(InputError, match="No items table was given"):
        tables(log_of("abc"))


@pytest.mark.parametrize(
    ("columns", "role"),
    [
        ({"Kunde": list("uuvv"), "Artikelnummer": list("abab"), "Name": "Blaue Tasse"}, "interactions"),
        ({"Invoice": [1, 1, 2, 2], "sku": list("abab"), "title": "Blue mug", "price": 2}, "interactions"),
        ({"kuka": ["x1", "x1", "x2", "x2"], "sku": list("abab"), "title": "Blue mug", "price": 2}, None),
        ({"product_id": list("aabb"), "title": "Blue shirt", "colour": ["red", "blue"] * 2}, "items"),
        ({"Bestellnummer": range(4), "Bezeichnung": list("abcd"), "Preis": 2}, "items"),
        ({"sku": list("abcd"), "title": "Blue mug", "created_at": "2026-01-01", "quantity": 3}, "items"),
    ],
)
def test_a_log_is_never_taken_for_a_catalog(columns, role):
    checked = check([pd.DataFrame(columns).replace(list("abcd"), ["aa", "bb", "cc", "dd"])], {}, Config())
    assert next((table.role for table in checked.tables), None) == role


def test_footprints_a_thousand_times_the_usual_are_asked_about():
    items = pd.DataFrame(
        {"item_id": [1, 2, 3], "title": ["Oat drink", "Beef mince", "Rice"], "co2": [450, 13000, 1200]}
    )
    with pytest.raises(InputError, match="kg_co2e: g") as error:
        read_tables(Config(), {"items": items})
    assert check([items], {}, Config()).problems[0].endswith(str(error.value).partition(":")[2])
    in_grams = Config(read={"units": {"items": {"kg_co2e": "g"}}})
    assert read_tables(in_grams, {"items": items})["items"].frame["kg_co2e"].tolist() == pytest.approx([0.45, 13, 1.2])
    assert not check([items.assign(co2=[0.45, 13, 1.2])], {}, Config()).problems


def test_prices_that_cannot_be_dollars_inform_no_estimate():
    items = pd.DataFrame({"item_id": range(20), "title": "Cotton T-shirt", "price": 2250})
    table = read_tables(Config(), {"items": items})["items"]
    assert table.frame["price_usd"].isna().all()
    assert "read.currency" in next(iter(table.counts))
    assert read_tables(Config(read={"currency": "JPY"}), {"items": items})["items"].frame["price_usd"][0] < 30


def test_check_refuses_a_catalog_with_nothing_to_estimate_from():
    (problem,) = check([pd.DataFrame({"item_id": [1, 2], "price": 3})], {}, Config()).problems
    assert "neither footprints nor words" in problem
