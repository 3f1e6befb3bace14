"""Titles in other languages than English. The expectations are model-labelled."""

import pytest

SAME_PRODUCT = {
    "Minced beef 1 kg": [
        "Rindergehacktes 1 kg", "Viande hachée de bœuf 1 kg", "Carne molida de res 1 kg", "Macinato di manzo 1 kg",
        "Rundergehakt 1 kg", "Carne moída de vaca 1 kg", "牛挽肉 1キロ", "牛肉馅 1公斤", "Фарш говяжий 1 кг",
        "소고기 다짐육 1kg", "لحم مفروم بقري 1 كيلو",
    ],
    "Apple juice 1 l": ["Apfelsaft 1 l", "Jus de pommes 1 l", "Succo di mele 1 l", "りんごジュース 1L"],
    "Television 65 inch": ["Fernseher 65 Zoll", "Téléviseur 65 pouces", "テレビ 65インチ"],
    "Cucumber": ["Salatgurken", "Pepinos", "Огурцы"],
    "Apples": ["Apfeltüte", "Appels"],
    "Beer, pack of 6": ["Bière, lot de 6", "Bier 6er Pack"],
}  # fmt: skip
MISSED = {"Apfeltüte", "りんごジュース 1L"}
SERVES_A_HEAVY_HOST = [
    "Kühlschrankmagnet",
    "Waschmaschinenschlauch",
    "Funda iPhone 15 transparente",
    "Roulement de lave-linge",
    "Custodia per portatile",
    "冷蔵庫用 マット",
    "Bunter Gemüsemix",
]


def test_a_foreign_title_gets_the_footprint_of_its_english_one(library_only, products):
    pairs = [(title, foreign) for title, others in SAME_PRODUCT.items() for foreign in others]
    kg = {title: library_only.estimate(products([title]))["kg_co2e"][0] for title in {*sum(pairs, ())}}
    ratios = {foreign: kg[foreign] / kg[title] for title, foreign in pairs}
    assert all(0.7 <= ratio <= 1.3 for ratio in ratios.values())
    off = {title: round(ratio, 2) for title, ratio in ratios.items() if not 0.8 <= ratio <= 1.25}
    assert off.keys() <= MISSED
    if off:
        pytest.xfail(f"not met: {off}")


def test_a_foreign_accessory_is_not_its_host(library_only, products):
    found = library_only.estimate(products(SERVES_A_HEAVY_HOST))
    assert found["kg_expected"].set_axis(SERVES_A_HEAVY_HOST).loc[lambda kg: kg > 15].to_dict() == {}


def test_a_foreign_category_names_the_type(library_only, products):
    items = products(["Vindum 300", "Kühlschrank"], category=["Möbel > Matratzen", ""])
    assert library_only.estimate(items)["product_type"][0] == "mattress"


def test_the_catalog_settles_a_word_that_two_languages_have(library_only, products):
    drinks = products(["Tee", "Kräutertee", "Grüner Tee", "Vollkornbrot", "Apfelsaft", "Filterkaffee"])
    clothes = products(["Tee", "Hoodie", "Polo shirt", "Tank top", "Jeans", "Socks"])
    found = [library_only.estimate(items)["product_type"][0] for items in (drinks, clothes)]
    assert found == ["tea bag", "t-shirt"]


def test_an_odd_title_in_an_english_catalog_is_read(library_only, products):
    found = library_only.estimate(products(["Pain relief gel", "Garden hose", "Coffee mug", "Zanahorias", "洗濯機"]))
    assert found["product_type"][3:].tolist() == ["carrot", "washing machine"]
