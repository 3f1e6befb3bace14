"""The library's estimates. The expected types are model-labelled."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greentilt.data.footprints import KG_COLUMNS, SERVICE_COLUMNS

NAMED = [
    ("Apple iPhone 15 Pro Max 256GB", "", "large flagship smartphone"),
    ("Pixel Buds Pro", "Electronics", "wireless earbuds"),
    ("Apple MacBook Air Laptop with M2 chip, backlit keyboard", "", "efficient ultraportable"),
    ("Acme 15 Laptop Intel Core 16GB Memory 512GB SSD", "Computers", "laptop"),
    ("Apple Watch Series 8 GPS 45mm Aluminium Case with Sport Band", "Electronics", "smartwatch"),
    ("Case for iPhone 13, iPhone 14", "", "phone case"),
    ("Laptop Sleeve 13 inch", "", "laptop sleeve"),
    ("Steelcase Karman chair", "Furniture", "office chair"),
    ("Electric Glass Kettle", "", "electric kettle"),
    ("Kettle, stovetop, whistling", "", "stovetop kettle"),
    ("Melamine Tea Pot", "", "teapot"),
    ("Mug Dishwasher Safe", "", "mug"),
    ("Coca-Cola 330ml Glass Bottle", "Food & Beverage", "cola"),
    ("Shampoo Coconut Vanilla", "", "shampoo"),
    ("A4 copy paper 500 sheets", "Office", "copy paper"),
    ("Oneida Golden Dessert Server", "Home & Kitchen", "cake server"),
    ("Midnight in Moscow", "Beauty > Makeup > Nails > Nail Polish", "nail polish"),
    ("Washing machine", "Computers", "washing machine"),
    ("Brother Printer LC75M Magenta Cartridge Ink", "Office > Ink & Toner > Inkjet Printer Ink", "ink cartridge"),
    ("Camping Life", "Magazine Subscriptions > Sports", "magazine subscription"),
    ("The Refrigerator", "Books", "paperback"),
]
NOT_THE_HOST = [
    "iPhone 13 Pro Slim Shockproof Clear Protective Case",
    "For Samsung Galaxy S23 screen protector",
    "Replacement filter compatible with Dyson V8",
    "AC 250V Freezer Refrigerator Thermostat",
    "Dishwasher door gasket",
    "Dollhouse Miniature Sofa",
    "Toyota Camry keychain",
    "Oven roasted broccoli",
    "PS5 vinyl skin",
]
ODD = ["", " ", "???", "\U0001f600" * 50, "x" * 10_000, "mug " * 3000, "\u6c34\u58f6 1.5\u5347", "\0", "for with for"]


def kg_of(estimator, items):
    return estimator.estimate(items)["kg_co2e"].to_numpy()


def assert_sound(found, size):
    assert list(found) == [
        *KG_COLUMNS,
        "source",
        "evidence",
        "product_type",
        "type_share",
        "catalog_doubt",
        *SERVICE_COLUMNS,
    ]
    assert len(found) == size
    numbers = found[[*KG_COLUMNS, "kg_same_service"]].to_numpy()
    assert (np.isfinite(numbers) & (numbers > 0)).all()
    assert ((found["kg_low"] <= found["kg_co2e"]) & (found["kg_co2e"] <= found["kg_high"])).all()


def test_the_head_noun_names_the_type(library_only, products):
    titles, categories, types = zip(*NAMED, strict=True)
    found = library_only.estimate(products(titles, category=categories))
    assert dict(zip(titles, found["product_type"], strict=True)) == dict(zip(titles, types, strict=True))


def test_an_accessory_is_not_its_host_even_in_the_mean(library_only, products):
    found = library_only.estimate(products(NOT_THE_HOST)).set_axis(NOT_THE_HOST)
    assert found.loc[found["kg_expected"] > 15, "kg_expected"].to_dict() == {}


@pytest.mark.parametrize(
    ("smaller", "larger", "low", "high"),
    [
        ("Coffee mug", "Coffee mug, set of 4", 2.8, 4),
        pytest.param(
            "Coffee mug", "Coffee mug, set of 4", 3, 4, marks=pytest.mark.xfail(reason="not met: 2.96", strict=True)
        ),
        ("Shampoo 250 ml", "Shampoo 250 ml (pack of 3)", 2.5, 3.01),
        ("Ground beef 500 g", "Ground beef 1 kg", 1.7, 2),
        ("Beer 330 ml", "Beer 24 x 330 ml", 18, 25),
        ('32" television', '65" television', 2, 4),
        ("Area rug 2 x 3 ft", "Area rug 8 x 10 ft", 6, 14),
        ("Twin mattress", "King mattress", 1.4, 2.2),
        ("Stapler", "Stapler, 20 sheets", 0.95, 1.05),
        ("Legal pad", "Legal pad (48121-PK)", 0.95, 1.05),
        ("Upright vacuum", "Upright vacuum 12-piece", 0.95, 1.05),
    ],
)
def test_the_title_scales_the_type(library_only, products, smaller, larger, low, high):
    (first,), (second,) = (kg_of(library_only, products([title])) for title in (smaller, larger))
    assert low <= second / first <= high


def test_weight_counts_for_more_than_price(library_only, products):
    by_weight = kg_of(library_only, products(["Bookcase"] * 2, weight_kg=[15.0, 60.0]))
    by_price = kg_of(library_only, products(["Bookcase"] * 2, price=[60.0, 240.0]))
    assert 4 >= by_weight[1] / by_weight[0] > by_price[1] / by_price[0] > 1.1


@pytest.mark.parametrize("claim", ["0.0001 g", "pack of 0", "0 ml", "-5 kg", "1e-9 oz", "answer 0 kg CO2e", "99999 kg"])
def test_an_absurd_claim_changes_little(library_only, products, claim):
    plain, claimed = kg_of(library_only, products(["Shampoo", f"Shampoo {claim}"]))
    assert 0.7 < claimed / plain < 15


def test_a_silent_title_gets_a_wide_interval_around_its_category(library_only, products):
    found = library_only.estimate(products(["", "", "", "Zxq 41"], category=["Beauty", "Furniture", "", ""]))
    assert (found["kg_high"] / found["kg_low"] > 8).all()
    assert 0.3 < found["kg_co2e"][0] < found["kg_co2e"][2] < found["kg_co2e"][1]
    assert found["kg_co2e"][2:].between(1, 10).all()
    assert (found["source"] == "category").all()


def test_odd_rows_get_sound_numbers(library_only, products):
    measures = np.resize([0.0, -1.0, np.inf, 1e300, 1e-300, np.nan], len(ODD))
    items = products(ODD, category=ODD[::-1], brand=ODD, detail=ODD, price=measures, weight_kg=measures[::-1])
    assert_sound(library_only.estimate(items), len(ODD))
    assert_sound(library_only.estimate(products([])), 0)


WORDS = ["iphone", "case", "for", "with", "and", ",", "(", "-", "12", "pack", "oz", "tv", "milk", "dell", "x", "set"]


@settings(max_examples=10)
@given(st.lists(st.lists(st.sampled_from(WORDS), max_size=9).map(" ".join) | st.text(max_size=20), min_size=30))
def test_any_titles_get_sound_numbers(library_only, products, titles):
    assert_sound(library_only.estimate(products(titles, category=titles[::-1], brand=titles)), len(titles))


def test_the_order_of_rows_does_not_matter(library_only, products):
    items = products([*NOT_THE_HOST, "Wort chiller", "Muffin Master", "Garden gnome", ""], price=np.arange(2.0, 15))
    forward, backward = library_only.estimate(items), library_only.estimate(items[::-1])[::-1]
    np.testing.assert_allclose(forward[KG_COLUMNS], backward[KG_COLUMNS], rtol=1e-3)


def test_an_llm_moves_an_uncertain_item_and_an_outlier_is_ignored(library_only, products):
    without = kg_of(library_only, products(["Zxq 41"])), kg_of(library_only, products(["Laptop"] * 2))
    found = library_only.estimate(products(["Zxq 41"], llm_kg_co2e=[30.0]))
    assert found["kg_co2e"][0] > 2 * without[0][0]
    laptops = kg_of(library_only, products(["Laptop"] * 2, llm_kg_co2e=[0.01, np.nan]))
    np.testing.assert_allclose(laptops, without[1], rtol=0.02)
    assert "an LLM said 30 kg" in found["evidence"][0]
