import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from greentilt.pcf.library import load
from greentilt.pcf.scaling import DEVICE_STORAGE, SIZE_RULES
from greentilt.pcf.words import stems_of

TYPES = load.read_types()


def test_every_type_is_complete():
    assert len(TYPES) >= 2000
    assert TYPES["name"].is_unique
    assert load.read_materials()["material"].is_unique
    numbers = TYPES[["kg_co2e", "mass_kg", "pieces", "price_usd"]].to_numpy()
    assert (np.isfinite(numbers) & (numbers > 0)).all()
    assert TYPES["spread"].between(1.2, 10).all()
    assert set(TYPES["size_kind"]) == {"", "content", *SIZE_RULES}
    assert (TYPES.loc[TYPES["size_kind"].isin(list(SIZE_RULES)), "size"] > 0).all()
    assert all(stems_of(phrase) for _, phrase, _ in load.type_phrases(TYPES))


@pytest.mark.parametrize("name", ["categories.csv", "modifiers.csv"])
def test_rules_name_shelves_that_exist(name):
    named = {shelf for cell in pd.read_csv(load.FOLDER / name)["shelves"] for shelf in load.split_list(cell)}
    assert named | set(DEVICE_STORAGE) <= {*TYPES["department"], *TYPES["group"]}


def test_each_type_is_found_by_its_own_name(library_only, products):
    examples = load.library_examples()
    found = library_only.estimate(products(TYPES["name"], category=examples["category"]))
    off = np.abs(np.log(found["kg_co2e"] / examples["kg_co2e"]))
    assert TYPES.loc[off > np.log(2), "name"].tolist() == []


def test_the_digest_follows_the_data(tmp_path, monkeypatch):
    monkeypatch.setattr(load, "FOLDER", tmp_path)
    (tmp_path / "words.csv").write_text("a")
    before = load.library_digest()
    (tmp_path / "words.csv").write_text("b")
    assert load.library_digest() != before


def test_clear_titles_and_cache_keys_need_no_torch():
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


def test_each_specification_finds_its_example():
    examples = pd.read_csv(load.FOLDER / "specifications.csv")["example"]
    for (pattern, _), example in zip(load.read_specifications(TYPES), examples, strict=True):
        assert pattern.search(example.lower())
