"""Foreign titles. The translations are model-labelled."""

import numpy as np
import pandas as pd
import pytest

from greentilt.data.footprints import KG_COLUMNS
from greentilt.pcf.calibrated import CalibratedEstimator
from greentilt.pcf.encoder import Encoder
from greentilt.pcf.languages.detection import LanguageDetector
from greentilt.pcf.languages.glossary import LANGUAGES
from greentilt.pcf.languages.survey import catalog_languages, with_languages
from greentilt.pcf.library.load import read_glossary
from greentilt.pcf.settings import EstimateSettings

GLOSSARY_ONLY = EstimateSettings(multilingual_encoder="")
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
SERVES_A_HEAVY_HOST = [
    "Kühlschrankmagnet",
    "Waschmaschinenschlauch",
    "Funda iPhone 15 transparente",
    "Roulement de lave-linge",
    "Custodia per portatile",
    "冷蔵庫用 マット",
    "Bunter Gemüsemix",
]
ENGLISH_TITLES = [
    "Zoltar Tee",
    "Pain relief gel",
    "Garden hose",
    "L'Oréal Elnett spray",
    "Coffee mug",
    "Zxq 41",
]


@pytest.fixture(scope="module")
def detector():
    return LanguageDetector(GLOSSARY_ONLY.encoder)


def test_the_glossary_has_a_column_per_language_and_a_row_per_term():
    glossary = read_glossary()
    assert set(glossary) == {"en", "file", *LANGUAGES}
    assert glossary["en"].is_unique


def test_a_foreign_title_gets_the_footprint_of_its_english_one(library_only, products):
    english = [title for title, others in SAME_PRODUCT.items() for _ in others]
    foreign = [title for others in SAME_PRODUCT.values() for title in others]
    found = library_only.estimate(with_languages(products(foreign), GLOSSARY_ONLY))
    ratio = (found["kg_co2e"] / library_only.estimate(products(english))["kg_co2e"]).set_axis(foreign)
    assert ratio[~ratio.between(0.8, 1.25)].to_dict() == {}
    assert found["evidence"][0].endswith('German read as "beef mince 1 kg"')


def test_a_foreign_accessory_is_not_its_host(library_only, products):
    found = library_only.estimate(with_languages(products(SERVES_A_HEAVY_HOST), GLOSSARY_ONLY))
    assert found["kg_expected"].set_axis(SERVES_A_HEAVY_HOST).loc[lambda kg: kg > 15].to_dict() == {}


def test_a_foreign_category_names_the_type(library_only, products):
    items = products(["Vindum 300", "Kühlschrank"], category=["Möbel > Matratzen", ""])
    assert library_only.estimate(with_languages(items, GLOSSARY_ONLY))["product_type"][0] == "mattress"


def test_the_catalog_settles_a_word_that_two_languages_have(library_only, products):
    german = with_languages(products(["Tee", "Vollkornbrot", "Apfelsaft"]), GLOSSARY_ONLY)
    english = with_languages(products(["Tee", "Wholemeal bread", "Apple juice"]), GLOSSARY_ONLY)
    assert [library_only.estimate(items)["product_type"][0] for items in (german, english)] == ["tea bag", "t-shirt"]


def test_an_odd_title_in_an_english_catalog_is_read_without_the_multilingual_encoder(library_only, products):
    items = products([*ENGLISH_TITLES, "洗濯機"])
    assert with_languages(items, EstimateSettings(multilingual_encoder="would not be found")) is items
    found = library_only.estimate(items)
    assert found["product_type"].iloc[-1] == "washing machine"
    assert not found["evidence"][:-1].str.contains("read as").any()


def test_a_foreign_word_under_an_english_category_is_a_model_name(library_only, products):
    found = library_only.estimate(products(["Lavadora"] * 2, category=["Scarves", ""]))
    assert found["product_type"].tolist() == ["scarf", "washing machine"]


def test_the_languages_do_not_depend_on_the_order_of_rows(detector):
    titles = pd.Series([f"{name} {number}" for name in ("Apfelsaft", "Erdbeeren", "Mug") for number in range(300)])
    assert catalog_languages(titles, detector) == catalog_languages(titles[::-1], detector) == ["de", "en"]


def test_a_missing_multilingual_encoder_leaves_the_glossary(library_only, products):
    items = with_languages(products(["Zanahorias"]), EstimateSettings(multilingual_encoder="not a model name"))
    assert library_only.estimate(items)["product_type"][0] == "carrot"


@pytest.mark.slow
def test_the_encoder_reads_languages_outside_the_glossary_alike_in_every_shard(sentence_encoder, products):
    settings = EstimateSettings()
    estimator = CalibratedEstimator(sentence_encoder, multilingual=Encoder(settings.multilingual_encoder))
    items = with_languages(products(["Ψυγείο", "Κρασί", "Apfelsaft", "Coffee mug"]), settings)
    together = estimator.estimate(items)
    assert "fri" in together["evidence"][0]  # a fridge or a refrigerator
    assert "wine" in together["evidence"][1]
    alone = pd.concat([estimator.estimate(items.iloc[[row]]) for row in range(len(items))], ignore_index=True)
    np.testing.assert_allclose(together[KG_COLUMNS], alone[KG_COLUMNS], rtol=1e-3)
