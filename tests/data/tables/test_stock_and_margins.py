"""What the business rules read: stock, margins and each shopper's strength."""

import numpy as np
import pandas as pd
import pytest

from greentilt.data.tables.joining import read_together
from greentilt.data.tables.products.margins import WITHOUT_UNIT
from greentilt.data.tables.read import read_table
from greentilt.data.tables.settings import ReadSettings
from greentilt.errors import InputError


@pytest.fixture
def read(tmp_path):
    def read_columns(cells, role="items", **settings):
        table = pd.DataFrame(cells)
        if role != "strengths" and "item_id" not in table:
            table.insert(0, "item_id", [f"item-{row}" for row in range(len(table))])
        table.to_csv(tmp_path / "table.csv", index=False)
        return read_together([(role, tmp_path / "table.csv")], ReadSettings(**settings), {})[0][1]

    return read_columns


@pytest.mark.parametrize("role", ["items", "allowed"])
@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("stock", ["12", "0", "", "-2"]),
        ("Stock level", ["1,250", "0.0", "n/a", "0,00"]),
        ("qty_on_hand", [">10", "0 pcs", "", "0"]),
        ("inventory_quantity", ["0.5", "(2)", "", "2-"]),
        ("In stock?", ["backorder", "0", "", "no"]),
        ("in_stock", ["TRUE", "False", "", "N"]),
        ("stock_status", ["instock", "outofstock", "onbackorder", "Sold out"]),
        ("availability", ["preorder", "out_of_stock", "Only 3 left", "https://schema.org/OutOfStock"]),
        ("stock", ["In stock", "Out of stock", "", "Not in stock"]),
        ("Verfügbarkeit", ["Auf Lager", "Nicht verfügbar", "", "ausverkauft"]),
        ("outOfStock", ["FALSE", "TRUE", "", "1"]),
    ],
)
def test_stock_in_its_usual_forms(read, role, header, cells):
    table = read({header: cells}, role)
    assert table.frame["in_stock"].tolist() == [True, False, True, False]
    assert not table.counts


@pytest.mark.parametrize("cells", [[3.0, 0.0, np.nan], pd.array([True, False, None]), pd.array([3, 0, None])])
def test_stock_in_a_dataframe(cells):
    table = read_table("items", pd.DataFrame({"item_id": list("abc"), "stock": cells}))
    assert table.frame["in_stock"].tolist() == [True, False, True]


@pytest.mark.parametrize(
    "columns",
    [
        {"StockCode": ["0", "85123A"]},
        {"quantity": [0, 6]},
        {"out_of_stock_qty": [0, 0], "Low stock amount": [0, 2]},
        {"stock": ["chicken", "vegetable"]},
    ],
)
def test_other_columns_are_not_stock(read, columns):
    assert "in_stock" not in read(columns).frame


def test_stock_that_nobody_keeps_up_is_ignored(read):
    table = read({"stock": ["0"] * 9 + [""]})
    assert "in_stock" not in table.frame
    assert list(table.counts.values()) == [9]
    assert read({"stock": ["0"] + [""] * 9}).frame["in_stock"].sum() == 9
    assert read({"stock": ["0"] * 9 + ["1"]}).frame["in_stock"].sum() == 1
    assert "in_stock" not in read({"stock": [0, 1]}, columns={"items": {"stock": None}}).frame


def test_a_count_of_zero_does_not_hide_what_the_shop_still_sells(read):
    shopify = {
        "Variant Inventory Tracker": ["shopify", "shopify", "", "shopify"],
        "Variant Inventory Qty": [4, 0, 0, -3],
        "Variant Inventory Policy": ["deny", "deny", "deny", "continue"],
    }
    assert read(shopify).frame["in_stock"].tolist() == [True, False, True, True]
    assert read({"Stock": [0, 5], "In stock?": [1, 0]}).frame["in_stock"].tolist() == [True, False]


def test_an_item_on_several_rows_is_in_stock_if_one_is(read):
    table = read({"item_id": list("aabbcc"), "stock": ["0", "2", "", "0", "", "ask us"]})
    assert table.frame["in_stock"].tolist() == [True, False, True]
    assert table.counts["stock not understood, taken as in stock"] == 1


@pytest.mark.parametrize(
    ("columns", "unit"),
    [
        ({"cost": ["6", "30", "0"]}, None),
        ({"Cost per item": ["$6.00", "$30.00", ""]}, None),
        ({"margin": ["40%", "70%", ""]}, None),
        ({"Gross margin (%)": [40, 70, None]}, None),
        ({"margin_rate": [0.4, 0.7, None]}, None),
        ({"margin": [0.4, 0.7, None]}, None),
        ({"margin": [40, 70, None]}, None),  # 40 is more than the price
        ({"margin": [4, 70, None]}, None),  # the typical margin is above a price, and yet none is above its own
        ({"margin": ["$4", "$70", ""]}, None),
        ({"profit": [4, 70, None]}, None),
        ({"margin": [40, 70, None]}, "percent"),
    ],
)
def test_a_margin_becomes_money(read, columns, unit):
    table = read({"price": [10, 100, 20]} | columns, units={"items": {"margin": unit}} if unit else {})
    assert table.frame["margin"].tolist() == pytest.approx([4, 70, np.nan], nan_ok=True)


@pytest.mark.parametrize(
    "columns",
    [{"price": [90, 100], "margin": [30, 40]}, {"price": [2, 3], "margin": [0.3, 0.4]}, {"margin": [0.3, 0.4]}],
)
def test_a_margin_that_reads_two_ways_waits_for_its_unit(read, columns):
    table = read(columns)
    assert "margin" not in table.frame
    assert table.counts == {WITHOUT_UNIT: 2}
    assert read(columns, units={"items": {"margin": "money"}}).frame["margin"].tolist() == columns["margin"]


def test_a_cost_is_taken_from_the_price_that_the_orders_give():
    orders = pd.DataFrame({"user_id": ["u", "v"], "item_id": "a", "quantity": 1, "price": [9.0, 11.0]})
    sources = [("interactions", orders), ("items", pd.DataFrame({"item_id": ["a"], "cost": [6]}))]
    assert read_together(sources, ReadSettings(), {})[1][1].frame["margin"].tolist() == [4]


def test_a_cost_in_another_currency_gives_no_margin(read):
    table = read({"price": ["€10", "€20"], "cost": ["£6", "£7"]})
    assert table.frame["margin"].isna().all()
    assert table.counts == {"cost in GBP beside prices in EUR, ignored": 2}


def test_strengths(read):
    table = read({"Customer ID": ["007", "b", "c", "d", "007"], "factor": ["0", "1.5", "50%", "", "0"]}, "strengths")
    assert table.frame.to_dict("list") == {"user_id": ["007", "b", "c", "d"], "strength": [0, 1.5, 0.5, 1]}


@pytest.mark.parametrize("second", [("b", "-1"), ("b", "inf"), ("b", "high"), ("b", "2 kg"), ("a", "0")])
def test_a_bad_strength_is_refused_with_its_row(read, second):
    with pytest.raises(InputError, match="row 3: strength"):
        read({"user_id": ["a", second[0]], "strength": ["1", second[1]]}, "strengths")
