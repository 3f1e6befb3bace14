import numpy as np
import pandas as pd
import pytest

from greentilt import Config, Study
from greentilt.errors import InputError
from greentilt.pcf.encoder import model_revision
from greentilt.pcf.estimators.neighbours import NeighbourMean
from greentilt.pcf.neighbours import nearest_outside_group
from greentilt.pcf.settings import EstimateSettings
from greentilt.pcf.token_vectors import TokenEncoder

TITLES = ["Coffee mug", "Tea cup", "Espresso cup", "Laptop", "Desktop computer", "Cement", "Steel beam"]


@pytest.mark.parametrize("k", [3, 50])
def test_the_estimate_is_the_plain_mean_of_the_nearest(sentence_encoder, products, k):
    kg = 2.0 ** np.arange(len(TITLES))
    queries = ["Ceramic mug", "Notebook PC", ""]
    found = NeighbourMean().start(products(TITLES, kg_co2e=kg), EstimateSettings(neighbours=k))(products(queries))
    similarity = sentence_encoder.encode(queries) @ sentence_encoder.encode(TITLES).T
    np.testing.assert_allclose(found["kg_co2e"], kg[np.argsort(-similarity)[:, :k]].mean(axis=1))
    assert ((found["kg_low"] < found["kg_co2e"]) & (found["kg_co2e"] <= found["kg_high"])).all()
    assert '"Coffee mug"' in found["evidence"][0]


def test_neighbours_without_a_reference_names_the_remedy():
    with pytest.raises(InputError, match="--reference"):
        Study(Config(estimate={"estimator": "neighbours"})).estimate(pd.DataFrame({"item_id": ["a"], "title": "Mug"}))


def test_a_query_never_finds_its_own_group():
    vectors = np.random.default_rng(0).normal(size=(9, 4)).astype(np.float32)
    groups = np.array([0, 0, 0, 0, 0, 0, 0, 1, 2])
    _, rows = nearest_outside_group(vectors, vectors, groups, groups, 3)
    for query, found in enumerate(rows):
        allowed = [row for row in np.argsort(-vectors @ vectors[query]) if groups[row] != groups[query]]
        assert list(found) == [*allowed, -1][:3]


def test_the_encoder_gives_unit_vectors_for_any_text(sentence_encoder):
    vectors = sentence_encoder.encode(["mug", "", "\ud800", "mug", "x" * 10_000])
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-5)
    assert (vectors[0] == vectors[3]).all()


def test_a_folders_revision_follows_its_files_and_an_unusable_one_is_refused(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    before = model_revision(str(tmp_path))
    (tmp_path / "config.json").write_text("{ }")
    assert model_revision(str(tmp_path)) != before
    with pytest.raises(InputError, match=r"estimate\.encoder"):
        TokenEncoder(str(tmp_path))
    with pytest.raises(InputError, match=r"estimate\.encoder"):
        model_revision(str(tmp_path / "absent"))
