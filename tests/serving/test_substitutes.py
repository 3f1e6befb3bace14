"""The substitute relation and the table of alternatives, on hand-written shelves."""

import numpy as np
import pandas as pd
import pytest

from greentilt import Config, InputError, Study
from greentilt.data.catalog import Catalog
from greentilt.data.footprints import own_footprints
from greentilt.data.indicators import CARBON_ALONE
from greentilt.data.intervals import Z_80, Z_95
from greentilt.data.log import Log
from greentilt.data.tables.read import read_table
from greentilt.data.tables.write import write_table
from greentilt.serving.substitutes.alternatives import alternatives_table
from greentilt.serving.substitutes.evidence import type_probabilities
from greentilt.serving.substitutes.products import SURE_TYPE, Products
from greentilt.serving.substitutes.relation import MOST_SUBSTITUTES, find_substitutes
from greentilt.store.locations import Location


def shelf(titles, kg=1.0, category="", price=np.nan, **footprint_columns):
    """A catalog of measured items, unless `footprint_columns` say otherwise. An item's id is its row."""
    items = pd.DataFrame({"item_id": np.arange(len(titles)).astype(str), "title": titles, "kg_co2e": kg})
    table = read_table("items", items.assign(category=category, price=price))
    return Catalog.of(table, own_footprints(table.frame).assign(**footprint_columns), CARBON_ALONE)


def estimated(titles, kg, product_type, spread=2.0, type_share=0.5, source="library", **more):
    kg = np.array(kg, float)
    errors = {"kg_low": kg / spread, "kg_high": kg * spread, "type_share": type_share, "catalog_doubt": 0.0}
    return shelf(titles, kg, source=source, product_type=product_type, **errors, **more)


def related(catalog, log=None):
    substitutes = find_substitutes(Products.of(catalog, log)).of_item
    return set(zip(substitutes.rows.tolist(), substitutes.items.tolist(), strict=True))


def offered(catalog):
    table = alternatives_table(catalog, None)
    return table[["item_id", "alternative_id"]].astype(int).to_numpy().tolist()


@pytest.mark.parametrize("basis", [{"category": "shelf"}, {"product_type": "thing"}])
@pytest.mark.parametrize(
    ("title", "substitute", "other"),
    [
        ("Acme cross-cut paper shredder", "Bolt cross-cut paper shredder", "Acme cross-cut paper shredder oil"),
        ("HP 60 black ink cartridge", "Remanufactured HP 60XL black ink cartridge", "HP 61 black ink cartridge"),
        ("HP 60 black ink cartridge", "HP 60 ink cartridge, black", "HP 60 cyan ink cartridge"),
        ("HP 95 CN04#140 ink cartridge", "HP 95 ink cartridge", "HP 60 CC64#140 ink cartridge"),
        ("Acme gel pen", "Bolt gel pen", "Acme gel pen refill"),
        ("Acme gel pen", "Bolt gel pen", "Acme gel pen, pack of 10"),
        ("SET/4 SPOTTY MUGS", "Spotty mugs, set of 4", "SPOTTY MUG"),
        ("Acme shampoo, 250 ml", "Bolt shampoo, 8.5 oz", "Acme shampoo, 100 ml"),
        ("UV nail lamp with gloves", "UV nail lamp", "Anti-UV nail gloves for nail lamp"),
        ("Copy paper, A4", "Recycled copy paper, A4", "Copy paper, A3"),
        ("Eau de toilette for women", "Rose eau de toilette for women", "Eau de toilette for men"),
        ("Robin Christmas card", "Holly Christmas card", "Robin birthday card"),
        ("Cordless phone, 2 handsets", "Bolt cordless phone, 2 handsets", "Cordless phone, 4 handsets"),
    ],
)
def test_a_substitute_serves_the_same_need(title, substitute, other, basis):
    assert related(shelf([title, substitute, other], **basis)) == {(0, 1), (1, 0)}


def test_types_decide_and_categories_stand_in_for_them():
    types, categories = ["mug", "mug", "vase", "", ""], ["a", "b", "a", "a", "c"]
    pairs = related(shelf(["Blue stoneware"] * 5, product_type=types, category=categories))
    assert {pair for pair in pairs if pair[0] < pair[1]} == {(0, 1), (0, 3), (2, 3)}


def test_without_types_and_categories_titles_must_be_much_closer():
    titles = ["Spicy bean chili", "Easy spicy bean chili", "Smoky bean chili"]
    assert (0, 2) in related(shelf(titles, category="mains"))
    assert related(shelf(titles)) == {(0, 1), (1, 0)}


def test_prices_must_be_alike_where_both_are_known():
    pairs = related(shelf(["Desk lamp"] * 4, price=[20, 29, 31, np.nan], category="lamps"))
    assert {other for item, other in pairs if item == 0} == {1, 3}


def test_buyers_count_only_in_training_events():
    catalog = shelf(["Aurora", "Borealis", "Cirrus"], product_type="perfume")
    starts = np.arange(0, 18, 3)  # six shoppers buy all three, and the last of them in the test split
    items = np.tile(np.arange(3, dtype=np.int32), 6)
    log = Log(starts, np.array(["0", "1", "2"], object), np.append(starts, 18), items, starts + 2, starts + 2)
    assert related(catalog) == set()
    assert related(catalog, log) == {(0, 1), (1, 0)}


def test_thousands_of_equal_titles_leave_room_for_others():
    titles = ["Potato chips 9 oz"] * 3000 + ["Salted potato chips 9 oz"] * 3
    catalog = shelf(titles, price=np.linspace(2, 2.5, len(titles)), category="snacks")
    substitutes = find_substitutes(Products.of(catalog)).of_item
    assert (substitutes.lengths == MOST_SUBSTITUTES).all()
    assert (substitutes.rows != substitutes.items).all()
    assert {3000, 3001, 3002} <= set(substitutes.take(np.array([2999])).items)


def test_the_order_of_the_catalog_changes_nothing():
    random = np.random.default_rng(0)
    words = random.choice(["oak", "pine", "tall", "round", "plain", "carved", "rustic", "folding"], (400, 3))
    titles = pd.Series([f"{' '.join(each)} {random.choice(['table', 'chair'])}" for each in words])
    prices, order = random.uniform(10, 40, 400), random.permutation(400)
    shuffled = related(shelf(titles[order].tolist(), price=prices[order], category="furniture"))
    assert {(order[a], order[b]) for a, b in shuffled} == related(shelf(titles, price=prices, category="furniture"))


def test_a_saving_is_for_the_same_amount():
    # The second is a smaller pack with the same kg per litre. The third is larger and heavier, but lighter per litre.
    titles = ["Oat drink 1 l", "Oat drink 800 ml", "Barista oat drink 1250 ml", "Plain oat drink 1 l"]
    table = alternatives_table(shelf(titles, [1.0, 0.8, 1.05, 0.95], category="drinks", price=[2, 2, 2.5, 2]), None)
    assert table[table["item_id"] == "0"].to_dict("records") == [
        {
            **{"item_id": "0", "title": titles[0], "rank": 1, "alternative_id": "2", "alternative_title": titles[2]},
            **{"kg_saved": pytest.approx(0.16), "kg_co2e": 1, "alternative_kg_co2e": pytest.approx(0.84)},
            **{"price": 2, "alternative_price": 2.5, "beyond_error": True},
            "reason": "Same category, with a similar title. About 16% less CO2e, by the footprints given for both.",
        }
    ]


@pytest.mark.parametrize("type_share", [0.0, 0.5, 0.9])
def test_errors_that_a_type_shares_cancel(type_share):
    factor = np.exp(Z_95 * np.sqrt(2 * (1 - type_share)) * np.log(2) / Z_80)  # at which a gap equals its error
    kg = [100, 100 / factor * 1.01, 100 / factor * 0.99]
    catalog = estimated(["Steel tray", "Wooden tray", "Bamboo tray"], kg, "tray", type_share=type_share)
    table = alternatives_table(catalog, None)
    assert table[["alternative_id", "rank", "beyond_error"]].to_numpy().tolist() == [["2", 1, True], ["1", 2, False]]
    assert table["reason"][0].endswith("with bamboo in place of metal.")


def test_two_shades_of_one_product_differ_only_in_their_estimates():
    titles = ["Acme gel polish, Rubble", "Acme gel polish, Rose"]
    assert offered(estimated(titles, [1, 0.4], "nail polish")) == []
    assert offered(shelf(titles, [1, 0.4], product_type="nail polish")) == [[0, 1]]


@pytest.mark.parametrize("source", ["category", "category correction", "category mean"])
def test_no_gap_rests_on_a_stand_in(source):
    titles = ["Steel tray", "Wooden tray", "Bamboo tray"]
    assert offered(estimated(titles, [9, 3, 1], "tray")) == [[0, 2], [0, 1], [1, 2]]
    assert offered(estimated(titles, [9, 3, 1], "tray", source=["library", source, "library"])) == [[0, 2]]


def test_an_item_out_of_stock_has_alternatives_and_is_none():
    catalog = shelf(["Tall writing desk", "Low writing desk", "Plain writing desk"], [90, 60, 30], category="desks")
    catalog.items["in_stock"] = [False, True, False]
    assert offered(catalog) == [[0, 1]]


def test_a_catalog_without_footprints_is_refused():
    with pytest.raises(InputError, match="no footprints"):
        alternatives_table(shelf(["Desk"], np.nan), None)


def test_titles_stay_text_in_a_spreadsheet(tmp_path):
    table = alternatives_table(shelf(["=cmd|desk", "+cmd|desk"], [2, 1]), None)
    write_table(table, Location.parse(tmp_path / "greener.csv"))
    assert ",'=cmd|desk,1,1,'+cmd|desk," in (tmp_path / "greener.csv").read_text()


def test_what_the_estimator_reads_becomes_a_reason():
    titles = ["A19 incandescent light bulb, E27", "A19 LED light bulb, E27", "LED light bulb, GU10"]
    titles += ["Dell Latitude 14 inch laptop", "Refurbished Dell Latitude 14 inch laptop", "Mini jumper"]
    items = pd.DataFrame({"item_id": list("abcdef"), "title": titles})
    footprints = Study(Config()).estimate(items)
    table = alternatives_table(Catalog.of(read_table("items", items), footprints, CARBON_ALONE), None)
    assert table[["item_id", "alternative_id"]].to_numpy().tolist() == [["a", "b"], ["d", "e"]]
    assert table["reason"][0].endswith("for 1,000 hours of light, over its whole life.")
    assert table["reason"][1].endswith("its listing says: refurbished.")
    per_service = footprints["kg_per_service"]
    assert table["kg_saved"][0] == pytest.approx(footprints["kg_expected"][0] * (1 - per_service[1] / per_service[0]))
    assert type_probabilities(footprints)[-1] < SURE_TYPE < type_probabilities(footprints)[0]
