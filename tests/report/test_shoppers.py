"""The shoppers and products that a report shows, and the ids that it must not."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from greentilt import Config, Study
from greentilt.report import clipping
from tests.report.examples import words_of


@pytest.fixture(scope="module")
def mailed(order_shop, tmp_path_factory):
    """A shop whose ids are email addresses, which are in its paths and settings too. Some footprints are unknown."""
    orders, items = order_shop
    folder = tmp_path_factory.mktemp("shoppers") / "s7@shop.com"
    folder.mkdir()
    orders = orders.assign(user_id=(orders["user_id"] + "@shop.com").replace({"@shop.com": "till-4711"}))
    orders.to_csv(folder / "orders.csv", index=False)
    choice = {"margin": 0, "budget": 0.3}
    read = {"guests": ["till-4711", "s8@shop.com"]}
    config = Config(interactions=str(folder / "orders.csv"), backbones=["most-bought"], read=read, choice=choice)
    study = Study(config.with_overrides({"rerank.lambdas": 20}), folder / "run")
    return study.run(items=items), orders


def test_no_id_is_in_the_report_or_the_summary_and_guests_stay_guests(mailed):
    result, orders = mailed
    folder = Path(str(result.folder))
    for text in ((folder / "report.html").read_text(), (folder / "summary.json").read_text(), str(result.summary)):
        assert not re.search(r"@shop\.com|till-4711", text)
    assert "Run a command in the run's folder" in words_of((folder / "report.html").read_text())
    today = orders[orders["user_id"].isin(["till-4711", "s8@shop.com", "s9@shop.com"])]
    assert set(Study(out=folder).recommend(interactions=today)["user_id"]) == {"s9@shop.com"}


def test_each_shopper_has_a_real_history_from_before_the_test(mailed):
    result, orders = mailed
    shoppers = result.record.shoppers
    ids = [item.item_id for item in shoppers.items]
    known = orders[~orders["user_id"].isin(["till-4711", "s8@shop.com"])]
    earlier = known[known["timestamp"] < known.groupby("user_id")["timestamp"].transform("max")]
    histories = [set(each[::-1].drop_duplicates()[:8]) for _, each in earlier.groupby("user_id")["item_id"]]
    assert len(shoppers.sample) >= 20
    assert result.report().decode().count('<details class="shopper"') == len(shoppers.sample)
    for shopper in shoppers.sample:
        assert shopper.history
        assert shopper.before != shopper.after
        assert any({ids[at] for at in shopper.history} <= history for history in histories)


def test_exposure_equals_a_count_of_the_lists_and_estimates_are_marked(scored_shop):
    candidates, items, heldout = scored_shop(300)
    items = items.assign(title="", kg_co2e=items["kg_co2e"].where(items.index % 2 == 0))
    config = Config(methods=["linear"], choice={"margin": 0, "budget": 0.3}, rerank={"lambdas": 20})
    study = Study(config)
    result = study.sweep(candidates, items, heldout.assign(split=["validation", "test"] * 150))
    tested = heldout["user_id"][1::2].tolist()
    before, after = (study.recommend(tested, setting=each)["item_id"].value_counts() / 150 for each in (0, None))
    change, exposure = after.sub(before, fill_value=0), result.record.exposure
    assert [each.after - each.before for each in exposure.gains] == pytest.approx(change.nlargest(10).tolist())
    assert [each.after - each.before for each in exposure.losses] == pytest.approx(change.nsmallest(10).tolist())
    assert not any(shopper.history for shopper in result.record.shoppers.sample)
    words = words_of(result.report().decode())
    for item in (*exposure.gains, *exposure.losses):
        assert item.is_estimate == bool(int(item.item_id) % 2)
        assert (f" {item.item_id} ≈" in words) == item.is_estimate


def test_clipping_keeps_the_leaf_and_what_tells_variants_apart():
    assert clipping.category("Office > Supplies > Paper & Pads > Notebooks", 30) == "… Paper & Pads > Notebooks"
    assert clipping.category("Office Electronics, Printers & Accessories, Laser Printers", 30) == "… Laser Printers"
    title = "Acme Premium Gel Pen with Soft Grip, {} Ink, Fine Point for School and Office, Pack of {}"
    variants = [(colour, count) for colour in ("Black", "Blue") for count in ("12", "24")]
    short = clipping.titles([title.format(*each) for each in variants], 45)
    for (colour, count), text in zip(variants, short.values(), strict=True):
        assert text.startswith("Acme Premium Gel Pen")
        assert {colour, count} <= set(text.split())


@given(st.lists(st.text("ab >,é", max_size=120), max_size=5), st.integers(10, 60))
def test_clipped_text_fits_and_short_text_stays(texts, length):
    for text, short in clipping.titles(texts, length).items():
        for each in (short, clipping.category(text, length)):
            assert each == text if len(text) <= length else 0 < len(each) <= length
