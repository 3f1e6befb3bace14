"""Logs as shops export them: the columns, guests, kinds of event, returns and fees."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greentilt.data.tables.orders.derived_catalog import derived_catalog
from greentilt.data.tables.read import read_interactions
from greentilt.data.tables.settings import ReadSettings
from greentilt.errors import InputError

SEEDED = settings(max_examples=40, derandomize=True, deadline=None)


@pytest.fixture
def read(tmp_path):
    def read_text(text, name="log.csv", **options):
        (tmp_path / name).write_text(text)
        return read_interactions(tmp_path / name, ReadSettings(**options))

    return read_text


def rows(table, *columns):
    return list(table.frame[list(columns)].itertuples(index=False, name=None))


# Each export holds the same orders: Ann buys 2 mugs at 4.50 and a towel at 3, and then Bob buys a mug.
EXPORTS = {
    "online retail": """Invoice,StockCode,Description,Quantity,InvoiceDate,Price,Customer ID,Country
1,M1,BLUE MUG,2,12/13/2025 9:00,4.5,ann,UK
1,T1,TEA TOWEL,1,12/13/2025 9:00,3,ann,UK
1,POST,POSTAGE,1,12/13/2025 9:00,18,ann,UK
7,T1,damaged,-5,12/13/2025 9:30,0,,UK
2,M1,BLUE MUG,1,12/14/2025 9:00,4.5,bob,UK
""",
    "shopify": """Name,Email,Financial Status,Paid at,Currency,Total,Created at,Lineitem quantity,Lineitem name,\
Lineitem price,Lineitem sku,Billing Name,Cancelled at,Id
#1,ann,paid,2025-12-13 10:00:00 +0000,EUR,12,2025-12-13 09:00:00 +0000,2,Blue Mug,4.50,M1,Ann A,,551
#1,,,,,,,1,Tea Towel,3.00,T1,,,
#3,ann,refunded,,EUR,7.5,2025-12-13 11:00:00 +0000,1,Blue Mug,4.50,M1,Ann A,,553
#3,,,,,,,1,Tea Towel,3.00,T1,,,
#4,bob,paid,,EUR,3,2025-12-13 12:00:00 +0000,1,Tea Towel,3.00,T1,Bob B,2025-12-13 13:00:00 +0000,554
#2,bob,paid,,EUR,4.5,2025-12-14 09:00:00 +0000,1,Blue Mug,4.50,M1,Bob B,,552
""",
    "woocommerce": """Order Number,Order Status,Order Date,First Name (Billing),Email (Billing),Order Total Amount,\
SKU,Item #,Item Name,Quantity (- Refund),Item Cost
1,Completed,2025-12-13 09:00,Ann,ann,12,M1,1,Blue Mug,2,4.5
1,Completed,2025-12-13 09:00,Ann,ann,12,T1,2,Tea Towel,1,3
3,Failed,2025-12-13 10:00,Bob,bob,3,T1,1,Tea Towel,1,3
2,Processing,2025-12-14 09:00,Bob,bob,4.5,M1,1,Blue Mug,1,4.5
""",
    "magento": """item_id,order_id,parent_item_id,customer_id,created_at,updated_at,product_id,product_type,sku,name,\
qty_canceled,qty_ordered,qty_refunded,price,row_total
1,1,NULL,ann,2025-12-13 09:00:00,2025-12-20 09:00:00,70,configurable,M1,Blue Mug,0,3.0000,1.0000,4.5,13.5
2,1,1,ann,2025-12-13 09:00:00,2025-12-20 09:00:00,71,simple,M1,Blue Mug-S,0,3.0000,0,0,0
3,1,NULL,ann,2025-12-13 09:00:00,2025-12-20 09:00:00,80,simple,T1,Tea Towel,0,1.0000,0,3,3
4,2,NULL,bob,2025-12-14 09:00:00,2025-12-20 09:00:00,70,configurable,M1,Blue Mug,0,1.0000,0,4.5,4.5
5,2,NULL,bob,2025-12-14 09:00:00,2025-12-20 09:00:00,80,simple,T1,Tea Towel,1,1.0000,0,3,3
""",
    "german": """Bestellnummer;Kundennummer;Bestelldatum;Uhrzeit;Artikelnummer;Bezeichnung;Menge;Einzelpreis
1;ann;13.12.2025;09:00;M1;Blaue Tasse;2;4,50 €
1;ann;13.12.2025;09:00;T1;Geschirrtuch;1;3,00 €
1;ann;13.12.2025;09:00;V1;Versandkosten;1;4,90 €
2;bob;14.12.2025;09:00;M1;Blaue Tasse;1;4,50 €
""",
    "french": """N° de commande;Code client;Date de commande;Référence produit;Désignation;Quantité;Montant
1;ann;13/12/2025 09:00;M1;Tasse bleue;2;9,00
1;ann;13/12/2025 09:00;T1;Torchon;1;3,00
1;ann;13/12/2025 09:00;P;Frais de port;1;5,00
2;bob;14/12/2025 09:00;M1;Tasse bleue;1;4,50
""",
    "olist": """order_id,customer_id,order_status,order_purchase_timestamp,order_delivered_customer_date,order_item_id,\
product_id,seller_id,price,freight_value,customer_unique_id,qty
1,c1,delivered,2025-12-13 09:00:00,2025-12-20 09:00:00,1,M1,s,4.5,1,ann,2
1,c1,delivered,2025-12-13 09:00:00,2025-12-20 09:00:00,2,T1,s,3,1,ann,1
3,c3,canceled,2025-12-13 10:00:00,,1,T1,s,3,1,ann,1
2,c2,delivered,2025-12-14 09:00:00,2025-12-21 09:00:00,1,M1,s,4.5,1,bob,1
""",
    "analytics": """event_date,event_timestamp,event_name,user_id,user_pseudo_id,user_first_touch_timestamp,\
ecommerce.transaction_id,items.item_id,items.item_name,items.price,items.quantity
20251213,1765616400000000,page_view,,ann,1700000000000000,,,,,
20251213,1765616400000000,purchase,,ann,1700000000000000,1,M1,Blue Mug,4.5,2
20251213,1765616400000000,purchase,,ann,1700000000000000,1,T1,Tea Towel,3,1
20251213,1765616500000000,purchase,bob,7.7,1700000000000000,3,T1,Tea Towel,3,1
20251213,1765616600000000,refund,bob,7.7,1700000000000000,3,(not set),(not set),,
20251214,1765702800000000,purchase,bob,7.7,1700000000000000,2,M1,Blue Mug,4.5,1
""",
}


@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_gives_the_same_orders(read, name, as_frame):
    text = EXPORTS[name]
    table = read_interactions(pd.read_csv(io.StringIO(text), sep=None, engine="python")) if as_frame else read(text)
    assert rows(table, "user_id", "item_id", "quantity", "price") == [
        ("ann", "M1", 2, 4.5),
        ("ann", "T1", 1, 3),
        ("bob", "M1", 1, 4.5),
    ]
    assert table.frame["order_id"].str.lstrip("#").tolist() == ["1", "1", "2"]
    assert table.frame["timestamp"].dt.strftime("%d %H").tolist() == ["13 09", "13 09", "14 09"]
    assert table.currency == ("EUR" if name in ("shopify", "german") else "USD")
    dropped = sum(count for cause, count in table.counts.items() if cause.endswith("dropped"))
    assert dropped + len(table.frame) == table.reading.rows
    if name != "olist":
        items = derived_catalog(table)
        assert rows(items, "item_id", "price") == [("M1", 4.5), ("T1", 3)]
        assert items.frame["title"].str.contains("(?i)mug|tasse").tolist() == [True, False]


def test_nested_analytics_events(read):
    def event(second, name, items, order=None):
        common = {"event_date": "20251213", "event_timestamp": 1765616400000000 + second * 10**6, "event_name": name}
        common |= {"event_params": [{"key": "page", "value": {"string_value": "/"}}], "user_id": None}
        ids = {"user_pseudo_id": "1.1", "device": {"category": "mobile"}, "ecommerce": {"transaction_id": order}}
        return json.dumps(common | ids | {"items": items})

    mug, towel = (
        {"item_id": name, "item_name": f"Blue {name}", "price": 3, "quantity": 1} for name in ("mug", "towel")
    )
    events = event(0, "page_view", []), event(1, "view_item", [mug]), event(2, "purchase", [mug, towel], "T1")
    table = read("\n".join(events), "events.json")
    assert rows(table, "user_id", "item_id", "order_id", "purchase") == [
        ("1.1", "mug", "", False),
        ("1.1", "mug", "T1", True),
        ("1.1", "towel", "T1", True),
    ]
    assert rows(derived_catalog(table), "title", "category") == [("Blue mug", ""), ("Blue towel", "")]


@pytest.mark.parametrize(
    ("text", "columns", "expected"),
    [
        (
            "timestamp,visitorid,event,itemid,transactionid\n1,7,view,5,\n2,7,addtocart,5,\n3,7,transaction,5,40\n",
            ("order_id", "purchase"),
            [("", False), ("", False), ("40", True)],
        ),
        (
            "event_time,event_type,product_id,category_id,price,user_id,user_session\n"
            "2019-10-01 00:00:00 UTC,cart,5,9,2.5,7,a\n2019-10-01 00:00:01 UTC,remove_from_cart,5,9,2.5,7,a\n"
            "2019-10-01 00:00:02 UTC,purchase,6,9,3,7,a\n",
            ("user_id", "item_id", "purchase"),
            [("7", "5", False), ("7", "6", True)],
        ),
        (
            "order_id,product_id,add_to_cart_order,user_id,order_number,order_dow\n9,5,1,7,2,3\n8,5,1,7,1,3\n",
            ("order_id", "timestamp"),
            [("9", 2), ("8", 1)],
        ),
        ("order_id,product_id,add_to_cart_order\n9,5,1\n9,6,2\n", ("user_id", "item_id"), [("", "5"), ("", "6")]),
        ("user_id,item_id,was\nu,a,pv\nu,a,buy\n", ("purchase",), [(False,), (True,)]),
        ("user_id,item_id,purchased\nu,a,0\nu,b,1\n", ("purchase",), [(False,), (True,)]),
        (
            "Member_number,Date,itemDescription\n1,21-07-2015,whole milk\n",
            ("user_id", "item_id"),
            [("1", "whole milk")],
        ),
        ("user,item,qty,price\nu,a,1,2\nv,a,2,4\nw,a,3,6\nx,a,5,10\n", ("price",), [(2,)] * 4),
        ("user,item,qty,price\nu,a,3 pcs,２.５\nu,a,(1),2.5\nu,a,1-,2.5\n", ("quantity", "price"), [(1, 2.5)]),  # noqa: RUF001
        ("user,item,InvoiceDate\nu,a,46115.5\n", ("timestamp",), [(46115.5,)]),
        ("Kunde,item\n" + ",a\n" * 10_000 + "u,b\n", ("user_id",), [("",)] * 10_000 + [("u",)]),
        ("user,item,order_id,total\nu,a,1,9\nu,b,1,9\n", ("order_id",), [("1",), ("1",)]),
        ("item_id,order_id,user_id,sku\n1,1,u,A\n2,1,u,B\n3,2,u,A\n", ("item_id",), [("A",), ("B",), ("A",)]),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_other_logs(read, text, columns, expected):
    table = read(text)
    assert rows(table, *columns) == expected
    assert ("price" in table.frame) == ("price" in text)


def test_scaled_prices_are_in_no_currency(read):
    table = read("t_dat,customer_id,article_id,price,sales_channel_id\n2018-09-20,a,0663713001,0.05,2\n")
    assert (rows(table, "item_id", "timestamp"), table.currency) == (
        [("0663713001", pd.Timestamp("2018-09-20T00Z"))],
        "XXX",
    )


def test_a_review_is_no_order_line(read):
    table = read("user_id,item_id,rating,title\nu,a,5,Shipping\nv,a,4,Very good\nv,b,1,Manual\n")
    assert (list(table.frame), len(table.frame)) == (["user_id", "item_id", "rating"], 3)
    with pytest.raises(InputError, match=r"no titles.*--items"):
        derived_catalog(table)


@pytest.mark.parametrize(
    ("headers", "first", "second"),
    [
        ("gekauft_am", "2026-04-03", "2026-04-02"),
        ("x", "3 Apr 2026", "2 Apr 2026"),
        ("x", "1770000001", "1770000000"),
        ("date", "01012026", "12312025"),
        ("date", "1012026", "31122025"),
        ("date,moment", "2026-04-03,2026-04-03 18:00", "2026-04-03,2026-04-03 09:00"),
        ("date,time", "2026-04-03,1775239200", "2026-04-03,1775206800"),
        ("date,hora", "2026-04-03,18:00", "2026-04-03,09:00"),
        ("birth_date,x,shipped", "1980-01-01,2026-04-03,2026-04-04", "1990-01-01,2026-04-02,2026-04-09"),
    ],
)
def test_the_finest_time_is_found_by_its_values(read, headers, first, second):
    times = read(f"user_id,item_id,{headers}\nu,a,{first}\nu,b,{second}\n").frame["timestamp"]
    assert times.dtype.kind == "M"
    assert times[0] > times[1]


def test_placeholders_among_times_are_counted(read):
    table = read("user_id,item_id,timestamp\nu,a,1600000000123\nu,b,-1\nu,c,1500000000000\n")
    assert table.frame["timestamp"].dt.year.tolist() == [2020, 2017]
    assert table.counts == {"placeholder for a time, dropped": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user_id,item_id,a,b\nu,a,2026-01-01,2026-02-01\n", "'a' or 'b' the time"),
        ("user_id,item_id,date\nu,a,03042026\n", "Which is the month"),
        ("order_id,customer_id,line_item_1\n1,2,name:Mug|quantity:1\n", "a row of its own"),
        ("customer_id,name,created_at\n1,Ann Lee,2026-01-01\n", "no column 'item_id'"),
        ("kuka,item_id\nx1,a\nx1,b\nx2,a\n", "user_id: kuka"),
        ("item_id,order_id,user_id,product_id\n1,1,u,7\n2,2,u,8\n", "item_id: product_id"),
        ("user_id,item_id,behavior_type\nu,a,1\nu,a,4\n", "events:\n    '1': view\n    '4': purchase"),
    ],
)
def test_what_is_ambiguous_is_asked(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_columns_in_an_unknown_language_are_told_by_their_values():
    orders = [(order, f"k{order % 3}", f"2026-01-{10 + order} 09:00") for order in range(9)]
    lines = [(*order, f"t{(order[0] + line) % 5}", 1 + line) for order in orders for line in range(2)]
    log = pd.DataFrame(
        [*lines, (9, "k2", "2026-02-01 09:00", "t4", -2)], columns=["tilaus", "kuka", "aika", "tuote", "kpl"]
    )
    with pytest.raises(InputError, match="user_id: kuka\n      item_id: tuote"):
        read_interactions(log)
    columns = {"user_id": "kuka", "item_id": "tuote"}
    with pytest.raises(InputError, match="quantity: kpl"):
        read_interactions(log, ReadSettings(columns={"interactions": columns}))
    table = read_interactions(log, ReadSettings(columns={"interactions": columns | {"quantity": "kpl"}}))
    assert (table.frame["order_id"].nunique(), len(table.frame), table.frame["timestamp"][0].day) == (9, 17, 10)


def test_a_category_or_a_refunded_sum_says_nothing_of_an_event(read):
    table = read("user_id,item_id,type,category,refunded\nu,a,cartoon,Sale,0.00\nu,b,product,Basket,1.50\n")
    assert rows(table, *table.frame) == [("u", "a"), ("u", "b")]


def test_settings_overrule_the_guesses(read):
    text = "user_id,item_id,name,action\n9,a,Postage,1\nu,b,Blue mug,4\nu,c,Wrapping,4\nu,b,Blue mug,5\n"
    table = read(text, events={1: "view", 4: "purchase", 5: "ignore"}, guests=[9], fees=["c"])
    assert rows(table, "user_id", "item_id", "purchase") == [("", "a", False), ("u", "b", True)]


@pytest.mark.parametrize("placeholder", ["0", "None", "null", "NA", "guest", "-1"])
def test_a_placeholder_is_a_guest_only_if_it_holds_much_of_the_log(placeholder):
    def users(lines):
        ids = [placeholder] * lines + ["1", "2", "3"] * 3
        return set(read_interactions(pd.DataFrame({"user_id": ids, "item_id": "a"})).frame["user_id"])

    assert users(3) == {placeholder, "1", "2", "3"}
    assert users(20) == {"", "1", "2", "3"}


FEES = (
    "POSTAGE", "DOTCOM POSTAGE", "Next Day Carriage", "Manual", "Discount", "SAMPLES", "Bank Charges", "AMAZON FEE",
    "CRUK Commission", "Adjust bad debt", "Shipping (DHL Paket)", "Gastos de envío", "Nachnahmegebühr", "Tip",
    "Gift Card - $25.00", "Acme Gift Voucher £10", "Gutschein 20 EUR", "Royal Mail 2nd Class", "Gift wrapping",
)  # fmt: skip
GOODS = (
    "POSTAGE STAMP WRAPPING PAPER", "FRENCH CARRIAGE LANTERN", "Manual coffee grinder", "JBL Charge", "Kostüm Fee",
    "Shipping boxes", "Manual - Ford Focus", "Gift card holder", "Perfume samples", "Porto Tawny", "Q-Tips", "Bank",
)  # fmt: skip


def test_fees_are_told_from_goods_by_their_titles():
    titles = [*FEES, *GOODS]
    lines = pd.DataFrame({"user_id": "u", "sku": range(100, 100 + len(titles)), "name": titles, "quantity": 1})
    table = read_interactions(lines)
    assert derived_catalog(table).frame["title"].tolist() == list(GOODS)
    assert table.counts == {"fee or adjustment, dropped": len(FEES)}


def test_a_refund_undoes_the_order_that_it_names(read):
    table = read("user_id,item_id,order_id,event,qty\nu,a,1,purchase,2\nu,a,2,purchase,3\nu,a,1,refund,2\n")
    assert rows(table, "order_id", "quantity") == [("2", 3)]


def test_a_guests_return_undoes_no_other_guests_purchase(read):
    table = read("user_id,item_id,order_id,qty\n,a,1,2\n,a,C2,-2\n")
    assert rows(table, "order_id", "quantity") == [("1", 2)]


LINES = st.tuples(st.sampled_from("uv"), st.sampled_from("ab"), st.sampled_from([1, 2, 3, -1, -2, -4]))


@SEEDED
@given(st.lists(LINES, max_size=14), st.randoms(use_true_random=False))
def test_returns_agree_with_putting_back_one_piece_at_a_time(lines, random):
    lines = [("w", "c", 1), *lines]
    pieces = []  # the line of each piece that a shopper still has
    for number, (user, item, quantity) in enumerate(lines):
        pieces += [number] * quantity
        for _ in range(-quantity):
            if owned := [each for each in pieces if lines[each][:2] == (user, item)]:
                pieces.remove(max(owned))
    shuffled = random.sample(range(len(lines)), len(lines))
    frame = pd.DataFrame(lines, columns=["user_id", "item_id", "quantity"]).assign(timestamp=range(len(lines)))
    table = read_interactions(frame.iloc[shuffled])
    assert rows(table, "timestamp", "quantity") == [(each, pieces.count(each)) for each in shuffled if each in pieces]
    assert sum(table.counts.values()) + len(table.frame) == len(lines)


CELLS = st.sampled_from(
    ["", "0", "1", "-1", "2.5", "a b", "€3", "inf", "None", "refund", "paid", "2026-01-02", "1e999"]
)
HEADERS = "order_id", "quantity", "price", "total", "name", "event", "status", "currency", "x", "sku", "weight", "co2"


@SEEDED
@given(st.dictionaries(st.sampled_from(HEADERS), st.lists(CELLS, min_size=3, max_size=3), max_size=5))
def test_any_order_lines_are_read_or_refused(columns):
    try:
        table = read_interactions(pd.DataFrame({"user_id": ["u", "u", ""], "item_id": ["a", "a", "b"]} | columns))
        if table.product_cells:
            assert derived_catalog(table).frame["item_id"].is_unique
    except InputError:
        return
    assert set(table.frame) <= {"user_id", "item_id", "timestamp", "order_id", "quantity", "price", "purchase"}
    assert np.all(table.frame.get("quantity", 1) > 0)


def test_the_gift_shop_without_its_headers(shared_data):
    log = pd.read_csv(
        shared_data / "giftshop" / "orders.csv.gz", nrows=10_000, dtype=str, header=0, names=list("abcdefgh")
    )
    with pytest.raises(InputError, match="user_id: g\n      item_id: b"):
        read_interactions(log)
    with pytest.raises(InputError, match="quantity: d"):
        read_interactions(log, ReadSettings(columns={"interactions": {"user_id": "g", "item_id": "b"}}))


def test_the_gift_shop(shared_data):
    table = read_interactions(shared_data / "giftshop" / "orders.csv.gz")
    items = derived_catalog(table).frame.set_index("item_id")
    assert not {"POST", "DOT", "M", "C2", "D", "S", "BANK CHARGES", "AMAZONFEE", "CRUK", "B"} & set(items.index)
    assert items.loc["85123A", ["title", "price"]].tolist() == ["WHITE HANGING HEART T-LIGHT HOLDER", 2.95]
    assert 0.24 < (table.frame["user_id"] == "").mean() < 0.26
    assert table.frame["quantity"].max() < 74_215  # that order was cancelled minutes later
