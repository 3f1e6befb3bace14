import subprocess
import sys

import numpy as np
import pandas as pd

from greentilt.pcf.library import load
from greentilt.pcf.library.phrases import LANGUAGES, phrase_table
from greentilt.pcf.reading.amounts import SIZE_KINDS
from greentilt.pcf.words import fold, words_of

TYPES = load.read_types()


def test_every_type_is_complete():
    assert len(TYPES) >= 2000
    assert TYPES["name"].is_unique
    assert load.read_materials()["material"].is_unique
    numbers = TYPES[["kg_co2e", "mass_kg", "pieces", "price_usd"]].to_numpy()
    assert (np.isfinite(numbers) & (numbers > 0)).all()
    assert TYPES["spread"].between(1.2, 10).all()
    assert set(TYPES["size_kind"]) == {"", *SIZE_KINDS}
    assert (TYPES.loc[~TYPES["size_kind"].isin(["", "content"]), "size"] > 0).all()
    assert [phrase for phrase in phrase_table(TYPES)["text"] if not words_of(fold(phrase))] == []


def test_translations_and_brands_name_types_that_exist():
    translations = pd.read_csv(load.FOLDER / "translations.csv", index_col="name")
    assert translations.index.is_unique
    assert translations.columns.tolist() == LANGUAGES
    made = {name for cell in pd.read_csv(load.FOLDER / "brands.csv")["types"] for name in load.split_list(cell)}
    assert {*translations.index, *made} - set(TYPES["name"]) == set()


def test_each_type_is_found_by_its_own_name(library_only, products):
    examples = load.library_examples()
    found = library_only.estimate(products(TYPES["name"], category=examples["category"]))
    # The labels may resize a type, so it is the typical footprint of the type found that must agree.
    typical = TYPES.set_index("name")["kg_co2e"].reindex(found["product_type"]).fillna(np.inf).to_numpy()
    off = np.abs(np.log(typical / examples["kg_co2e"]))
    assert TYPES.loc[off > np.log(2), "name"].tolist() == []


def test_the_digest_follows_the_data(tmp_path, monkeypatch):
    monkeypatch.setattr(load, "FOLDER", tmp_path)
    (tmp_path / "brands.csv").write_text("a")
    before = load.library_digest()
    (tmp_path / "brands.csv").write_text("b")
    assert load.library_digest() != before


def test_estimates_and_cache_keys_need_no_torch():
    script = """
import sys, pandas as pd
from greentilt.pcf.encoder import model_revision
from greentilt import Estimator
from greentilt.pcf.settings import EstimateSettings
model_revision(EstimateSettings().encoder)
row = dict(title="Coffee mug", category="", brand="", detail="", price=9.0, weight_kg=0.4)
Estimator.named('calibrated')().start(None, EstimateSettings())(pd.DataFrame([row]))
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
