"""Exports whose headers or values are out of the ordinary, and a day's orders after a run."""

import numpy as np
import pandas as pd
import pytest
import yaml

from greentilt import Config, InputError
from greentilt.api.check import check
from greentilt.api.reading import open_run, read_tables
from greentilt.store.locations import Location

ROWS = np.arange(240)
TITLES = np.array(["Blue mug", "Tea towel", "Frying pan", "Wool socks", "Candle"])
LINES = pd.DataFrame({
    "order_id": ROWS // 2,
    "customer_id": [f"c{row // 2 % 19}" for row in ROWS],
    "date": pd.Timestamp("2026-01-01") + pd.to_timedelta(ROWS // 2, "D"),
    "sku": 100 + ROWS % 5,
    "product_name": TITLES[ROWS % 5],
    "qty": 1 + ROWS % 2,
})  # fmt: skip
PRICES = np.array([4.25, 3.5, 19.99, 7.95, 12.0])[ROWS % 5]
IS_MARKED = ROWS // 2 % 4 == 0
PAIRS = pd.DataFrame({"user_id": ROWS // 20, "item_id": ROWS % 20})
FALLING = 0.9871 - ROWS % 20 / 25


def read(role, source, **settings):
    return read_tables(Config(read=settings), {role: source})[role]


def answered(role, source):
    """The table, read with the lines of config that its refusal prints."""
    with pytest.raises(InputError) as error:
        read(role, source)
    return read(role, source, **yaml.safe_load(str(error.value).partition("\n\n")[2])["read"])


def roles(*sources):
    return [table.role for table in check(sources, {}, Config()).tables]


def test_a_price_is_told_by_going_with_its_item():
    lines = LINES.assign(Each=PRICES, Ext=PRICES * LINES["qty"], Cost=PRICES - 1)
    assert read("interactions", lines).frame["price"].tolist() == PRICES.tolist()


def test_a_catalogs_price_and_footprint_are_told_by_their_units():
    items = answered("items", pd.DataFrame({"sku": list("ab"), "name": "Mug", "x": "£4.00", "y": "900 g CO2e"}))
    assert (items.currency, items.frame["price"][0], items.frame["kg_co2e"][0]) == ("GBP", 4, 0.9)


def test_prices_in_cents_inform_no_estimate_until_their_unit_is_set():
    items = pd.DataFrame({"sku": range(30), "name": "Ceramic mug", "price": 89_900, "currency": "USD"})
    assert read("items", items.assign(price=8_990)).frame["price_usd"].isna().all()
    assert read("items", items, units={"items": {"price": "cents"}}).frame["price_usd"][0] == 899


@pytest.mark.parametrize("guest", ["Walk-in Customer", "CASH", "99999", "0000"])
def test_a_tills_guests(guest):
    lines = LINES.assign(customer_id=LINES["customer_id"].mask(IS_MARKED, guest))
    assert (read("interactions", lines).frame["user_id"] == "").tolist() == IS_MARKED.tolist()


@pytest.mark.parametrize(
    ("header", "undone", "kept"),
    [
        ("status", "Cancelled by customer", "Shipped"),
        ("stato", "Rimborsato", "Completato"),
        ("return_status", "Returned", "Not Returned"),
        ("Retoure", "ja", "nein"),
    ],
)
def test_lines_that_were_undone(header, undone, kept):
    assert len(read("interactions", LINES.assign(**{header: np.where(IS_MARKED, undone, kept)})).frame) == 180


def test_a_letter_for_a_return_is_asked_about():
    table = answered("interactions", LINES.assign(trans_type=np.where(IS_MARKED, "R", "S")))
    assert table.counts["return or refund, dropped"] == 60


def test_a_shop_of_gift_cards_keeps_them():
    assert len(read("interactions", LINES.assign(product_name=LINES["product_name"] + " gift card")).frame) == 240


@pytest.mark.parametrize(
    "written",
    ["3 février 2026", "3. Februar 2026", "3 de febrero de 2026", "2026年2月3日", "Feb 2, 2026 4:00:00 PM PST"],
)
def test_dates_in_words(written):
    assert read("interactions", LINES.assign(date=written)).frame["timestamp"][0] == pd.Timestamp("2026-02-03T00:00Z")


def test_a_few_order_lines_are_no_catalog_and_a_stock_list_is_no_log():
    skus = [*range(100, 111), 100]
    lines = LINES.head(12).assign(sku=skus).rename(columns={"order_id": "DocNum", "customer_id": "CardCode"})
    assert "for the interactions table" in check([lines], {}, Config()).text
    assert roles(lines.drop(columns=["DocNum", "CardCode"])) == ["items"]


def test_check_names_a_separator_of_two_characters(tmp_path):
    (tmp_path / "items.csv").write_text("sku||name||co2\na||Mug||1\nb||Shirt||5\n")
    assert "split by '||'" in check([tmp_path / "items.csv"], {}, Config()).text


@pytest.mark.parametrize("columns", [{"als_score": FALLING}, {"cosine_distance": 1 - FALLING}])
def test_scores_under_other_headers(columns):
    scores = PAIRS.assign(**columns)
    assert roles(scores) == ["candidates"]
    ranked = scores.assign(rank=ROWS % 20)
    for source in (scores, ranked, scores.rename(columns={"user_id": "Kundennummer"})):
        assert np.allclose(np.diff(read("candidates", source).frame["score"][:20]), -0.04)


@pytest.mark.parametrize("columns", [{"p": FALLING}, {"l2": 1 - FALLING}, {"a_score": FALLING, "b_score": FALLING / 2}])
def test_the_answer_about_unnamed_scores_keeps_the_best_first(columns):
    assert "for the candidates table" in check([PAIRS.assign(**columns)], {}, Config()).text
    assert answered("candidates", PAIRS.assign(**columns)).frame["score"][:20].is_monotonic_decreasing


@pytest.mark.parametrize("header", ["relevance", "rank"])
def test_labels_beside_scores_are_held_out(header):
    labels = PAIRS[::20].assign(**{header: 1})
    assert roles(labels, PAIRS.assign(score=FALLING)) == ["heldout", "candidates"]
    assert roles(labels, PAIRS.assign(rank=ROWS % 20)) == ["heldout", "candidates"]


def after_a_run(log, today, folder, items=None):
    config = open_run(Config(), Location.parse(folder), {"interactions": log, "items": items}).config
    return read("interactions", today, **config.model_dump(mode="json")["read"]).frame


def test_todays_orders_are_read_as_the_runs_log_was(tmp_path):
    log = LINES.assign(
        customer_id=LINES["customer_id"].mask(IS_MARKED, "-1"),
        date=LINES["date"].dt.strftime("%d/%m/%Y"),
        price=PRICES * LINES["qty"],
        sku=LINES["sku"].astype("str").mask(ROWS % 5 == 4, "ZZ"),
        product_name=LINES["product_name"].mask(ROWS % 5 == 4, "Pallet charge"),
    )
    today = after_a_run(log, log.iloc[[1, 3, 4]], tmp_path)
    assert today["user_id"].tolist() == ["", "c1"]
    assert today["timestamp"].dt.day.tolist() == [1, 2]
    assert today["price"].tolist() == [3.5, 7.95]


def test_today_may_have_other_headers_and_no_purchase(tmp_path):
    log = LINES.assign(event=np.where(IS_MARKED, "purchase", "compare"))
    assert after_a_run(log, log[2:4], tmp_path)["purchase"].tolist() == [False, False]
    assert len(after_a_run(log, PAIRS[:3], tmp_path)) == 3


def test_a_fee_that_only_the_catalog_shows_is_one_today_too(tmp_path):
    items = pd.DataFrame({"item_id": range(20), "title": ["Shipping"] + ["Mug"] * 19})
    assert after_a_run(PAIRS, PAIRS[:3], tmp_path, items)["item_id"].tolist() == ["1", "2"]
