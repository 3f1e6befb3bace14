"""Catalogs as shops export them: variants, ids, units and currencies."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from greentilt.data.tables.read import read_items
from greentilt.data.tables.settings import ReadSettings
from greentilt.errors import InputError


@pytest.fixture
def read(tmp_path):
    def read_text(text, **options):
        (tmp_path / "items.csv").write_text(text)
        return read_items(tmp_path / "items.csv", ReadSettings(**options))

    return read_text


def rows(table, *columns):
    return list(table.frame[list(columns)].itertuples(index=False, name=None))


SHOPIFY_ROWS = """parka,Parka,Acme,,Jackets,S,'5001,1400,lb,220.00,a.jpg
parka,,,,,M,,1500,lb,220.00,
parka,,,,,,,,,,b.jpg
"""


@pytest.mark.parametrize(
    "headers",
    [
        "Handle,Title,Vendor,Product Category,Type,Option1 Value,Variant SKU,Variant Grams,Variant Weight Unit,"
        "Variant Price,Image Src",
        "URL handle,Title,Vendor,Product category,Type,Option1 value,SKU,Weight value (grams),Weight unit for display,"
        "Price,Product image URL",
    ],
)
def test_shopify_variants_get_their_products_words(read, headers):
    table = read(f"{headers}\n{SHOPIFY_ROWS}")
    assert rows(table, "item_id", "title", "category", "brand", "price") == [
        ("5001", "Parka", "Jackets", "Acme", 220),
        ("Parka - M", "Parka", "Jackets", "Acme", 220),
    ]
    assert table.frame["weight_kg"].tolist() == pytest.approx([1.4, 1.5])


def test_woocommerce_parents_and_variations_complete_each_other(read):
    table = read(
        "ID,Type,SKU,Name,Weight (lbs),Sale price,Regular price,Categories,Parent\n"
        '1,variable,tee,Tee,1,,,"Clothing > Tops, Sale",\n2,variation,tee-s,Tee - S,,9,20,,tee\n'
        "3,variable,cap,Cap,,,,Hats,\n4,variation,cap-s,Cap - S,,,5,,id:3\n"
    )
    assert rows(table, "category", "price") == [("Clothing > Tops", 20)] * 2 + [("Hats", 5)] * 2
    assert table.frame["weight_kg"][1] == pytest.approx(0.45359237)


def test_magento_has_a_path_of_categories_and_weights_without_a_unit(read):
    text = "sku,attribute_set_code,product_type,categories,name,weight\n"
    text += 'a,Top,simple,"Default Category/Men/Tops,Default Category/Sale",Tee,2\n'
    assert (rows(read(text), "category"), read(text).frame["weight_kg"].count()) == ([("Men > Tops",)], 0)
    assert read(text, units={"items": {"weight_kg": "lb"}}).frame["weight_kg"][0] == pytest.approx(0.907, abs=1e-3)


def test_a_description_may_be_made_of_several_columns(read):
    text = "product_id,department,product_category,product_type,package_size\n1,GROCERY,FRUIT,APPLE SAUCE,50 OZ\n"
    assert rows(read(text), "title", "category") == [("APPLE SAUCE 50 OZ", "FRUIT")]
    columns = {"items": {"title": ["package_size", "product_type"], "category": ["department", "product_category"]}}
    assert rows(read(text, columns=columns), "title", "category") == [("50 OZ APPLE SAUCE", "GROCERY > FRUIT")]


def test_rows_without_ids_go_by_their_titles(read):
    assert rows(read("Kategorie,Name\nObst,Apfel\nObst,Apfel\n"), "item_id") == [("Apfel",), ("Apfel #2",)]
    assert rows(read("Barcode;Name\n;Apfel\n40;Birne\n"), "item_id") == [("Apfel",), ("40",)]


@pytest.mark.parametrize(
    ("headers", "cells", "kg"),
    [
        ("weightInGms", "2400", 2.4),
        ("Gewicht (g)", "2400", 2.4),
        ("weight_oz", "16", 0.45359237),
        ("shipping_weight", "2.4 kg", 2.4),
        ("weight_kg", "500 g", 0.5),
        ("weight,weight_unit", "500,GRAMS", 0.5),
        ("anything", '"2,4kg"', 2.4),
        ("Einheit", "Stück (2 x 180 g)", 0.36),
    ],
)
def test_weights_are_converted(read, headers, cells, kg):
    assert read(f"item_id,title,{headers}\n1,Pan,{cells}\n").frame["weight_kg"][0] == pytest.approx(kg)


@pytest.mark.parametrize(
    ("headers", "cells"),
    [
        ("CO2 (g)", "450"),
        ("gCO2e", "450"),
        ("tCO₂e", "0.00045"),
        ("co2e", "450 g"),
        ("co2e", "0.45 kg CO2e"),
        ("footprint,unit", "450,g CO2e"),
        ("footprint,unit", "450,g"),
        ("footprint,footprint_unit,weight_g", "90,gCO2e/100g,500"),
        ("emissions_kg", "0.45"),
        ("GWP (kg)", "0.45"),
        ("ghg,carbon_kg", "0.45,0.45"),
        ("CO2-Fußabdruck (kg)", "0.45"),
        ("kg_co2e,carbon_neutral,co2_transport", "0.45,yes,0.1"),
    ],
)
def test_footprints_are_converted(read, headers, cells):
    assert read(f"item_id,title,{headers}\n1,Oat drink,{cells}\n").frame["kg_co2e"][0] == pytest.approx(0.45)


def test_a_footprint_per_mass_is_asked_about_and_then_multiplied(read):
    text = "code,product_name,quantity,carbon-footprint_100g\n01,Oat drink,1 l,45\n02,Beef,500 g,2600\n03,Egg,,9\n"
    with pytest.raises(InputError, match="units:\n    items:\n      kg_co2e: g/100g"):
        read(text)
    table = read(text, units={"items": {"kg_co2e": "g/100g"}})
    assert table.frame["kg_co2e"].fillna(0).tolist() == pytest.approx([0.45, 13, 0])
    assert table.counts == {"footprint per mass without a weight, taken as unknown": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item_id,co2,emissions\n1,2,3\n", "'co2' or 'emissions' the footprint"),
        ("item_id,kg_co2e,ghg\n1,,3\n2,1,1\n", "'kg_co2e' or 'ghg' the footprint"),
        ("item_id,title,gwp_fossil\n1,Pan,3\n", "kg_co2e: gwp_fossil"),
        ("item_id,title,co2e_per_kg\n1,Pan,3\n", "kg_co2e: kg/kg"),
        ("item_id,co2e\n1,3 stars\n", "row 2: kg_co2e is '3 stars'"),
        ("item_id,title,co2e\n1,Pan,3\n2,Pot,4\n3,,7\n", "row 4.*adds up"),
        ("item_id;kg_co2e\n1;1.250\n2;850\n", "row 2.*read.decimal"),
        ("item_id,title,price\n1,Pan,Rp 10.000\n", "row 2.*read.decimal"),
        ("item_id,title,price\n1,Pan,150 kr\n", "SEK.*read.currency"),
        ("item_id,title,price\n1,Pan,9500 CLP\n", "read.rates.CLP"),
    ],
)
def test_what_is_ambiguous_is_asked(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


RATES = {"EUR": 0.5, "SEK": 10, "INR": 100, "PLN": 4, "CAD": 2, "CLP": 1000, "BRL": 5, "CNY": 8}


@pytest.mark.parametrize(
    ("headers", "cells", "options", "currency", "price"),
    [
        ("price", "1500", {}, "USD", 1500),
        ("price", '"$1,500.00"', {}, "USD", 1500),
        ("price", "750 €", {}, "EUR", 750),
        ("price", '"750,- EUR"', {}, "EUR", 750),
        ("Price (€)", "750", {}, "EUR", 750),
        ("price_eur", "750", {"currency": "SEK"}, "EUR", 750),
        ("price_cents", "150000", {}, "USD", 1500),
        ("price", "15000000", {"currency": "inr", "units": {"items": {"price": "paise"}}}, "INR", 150000),
        ("price", '"₹1,50,000"', {}, "INR", 150000),
        ("price", "Rs. 150000", {"currency": "INR"}, "INR", 150000),
        ("price", '"6 000,00 zł"', {}, "PLN", 6000),
        ("price", "R$ 7500", {}, "BRL", 7500),
        ("price", "15000 kr", {"currency": "SEK"}, "SEK", 15000),
        ("price", "¥12000", {"currency": "CNY"}, "CNY", 12000),
        ("price,currency", "$3000,CAD", {}, "CAD", 3000),
        ("price", "1500000 CLP", {}, "CLP", 1500000),
        ("price", "5508.75 AED", {}, "AED", 5508.75),
    ],
)
def test_a_price_stays_in_its_currency_and_is_the_same_in_dollars(read, headers, cells, options, currency, price):
    table = read(f"item_id,title,{headers}\n1,Laptop,{cells}\n", rates=RATES, **options)
    assert (table.currency, table.frame["price"][0]) == (currency, price)
    assert table.in_dollars["price"][0] == pytest.approx(1500)


def test_a_mixed_catalog_is_put_into_its_most_common_currency(read):
    table = read("item_id,title,price\n1,Pan,100 SEK\n2,Pan,200 SEK\n3,Pan,$10\n4,Pan,$5 - $9\n")
    assert table.currency == "SEK"
    assert 60 < table.frame["price"][2] < 140  # by the installed rates
    assert table.in_dollars["price"][2] == pytest.approx(10)
    assert table.counts == {"price in USD, converted to SEK": 1, "unusable price, ignored": 1}


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.integers(1, 900), st.sampled_from(["g", " G", " kg", "lb", " oz"])), min_size=1, max_size=5)
)
def test_each_cell_keeps_its_own_unit(weights):
    kg = {"g": 0.001, "kg": 1, "lb": 0.45359237, "oz": 0.45359237 / 16}
    frame = pd.DataFrame({"item_id": range(len(weights)), "weight": [f"{number}{unit}" for number, unit in weights]})
    expected = [number * kg[unit.strip().lower()] for number, unit in weights]
    assert read_items(frame).frame["weight_kg"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "items", "currency"),
    [
        ("hofladen_produkte.csv", 1735, "USD"),
        ("lazada.csv", 1000, "MYR"),
        ("magento_products.csv", 1994, "USD"),
        ("merchant_feed.xml", 263, "AED"),
        ("shopify_snowdevil.csv", 621, "USD"),
        ("woo_sample_products.csv", 24, "USD"),
        ("zepto_v2.csv", 3732, "USD"),
    ],
)
def test_the_public_catalogs(shared_data, name, items, currency):
    table = read_items(shared_data / "catalogs" / name)
    assert (len(table.frame), table.currency, (table.frame["title"] != "").all()) == (items, currency, True)
