import json

import numpy as np
import pandas as pd
import pytest

from greentilt import Config
from greentilt.data.footprints import KG_COLUMNS
from greentilt.data.tables.read import read_items
from greentilt.evaluation.backtest import back_test, hidden_footprints
from greentilt.jobs.stages.footprints import catalog_footprints
from greentilt.pcf import catalog
from greentilt.pcf.calibrated import CalibratedEstimator
from greentilt.pcf.encoder import Encoder
from greentilt.store.cache import StageCache
from greentilt.store.locations import Location


@pytest.fixture(scope="module")
def items(shop):
    """With a repeated row, so that the index has a gap."""
    some = shop[1].sample(70, random_state=0)
    return read_items(pd.concat([some[:3], some]))


def table(kg, sources, width=1.0):
    kg = np.array(kg, float)
    bounds = {"kg_low": kg / width, "kg_high": kg * width}
    return pd.DataFrame({"kg_expected": kg, **bounds, "source": sources, "product_type": ""})


def test_claim_and_truth_are_of_the_hidden_items_alone():
    hidden = table([8, 2, 100, 50], ["learnt", "learnt", "learnt", "own"], width=1.5)
    truth = table([10, 5, 90, 50], ["own", "own", "learnt", "own"])
    found = back_test(np.array([3.0, 1, 3, 1]), np.array([1.0, 1, 0, 6]), hidden, truth, 0.01, seed=0)
    assert found["low"] < found["claimed"] < found["true"] < found["high"]
    expected = {"hidden": 2, "measured_share": 0.5, "claimed": 5 / 6.5 - 1, "true": 7.5 / 8.75 - 1}
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert json.loads(json.dumps(found, allow_nan=False)) == found


def test_lists_without_a_hidden_item_test_nothing():
    hidden, truth = table([8, 2], ["learnt", "learnt"]), table([10, 2], ["own", "learnt"])
    found = back_test(np.array([1.0, 1]), np.array([0.0, 2]), hidden, truth, np.nan, seed=0)
    assert found == {"hidden": 1, "measured_share": 0.5, "claimed": None, "low": None, "high": None, "true": None}


@pytest.mark.parametrize("change", [{"title": ""}, {"title": "Mug"}, {"kg_co2e": [2.0] * 29 + [None] * 41}])
def test_too_few_measured_titles_are_not_hidden(items, change, tmp_path):
    store = StageCache(Location.parse(tmp_path))
    assert hidden_footprints(store, read_items(items.frame.assign(**change)), None, Config()) is None
    assert not store.used


def test_equal_titles_are_hidden_together_whatever_the_order(items):
    frame = pd.concat([items.frame, items.frame.assign(title=items.frame["title"].str.upper())], ignore_index=True)
    folds = catalog.hiding_folds(frame)
    assert folds[:70].tolist() == folds[70:].tolist()
    assert folds.tolist() == catalog.hiding_folds(frame[::-1])[::-1].tolist()
    assert ((folds == catalog.NO_FOLD) == frame["kg_co2e"].isna()).all()


@pytest.mark.slow
def test_one_start_gives_the_real_estimates_and_the_hidden_ones(items, tmp_path):
    store, frame = StageCache(Location.parse(tmp_path)), items.frame
    real, _ = catalog_footprints(store, items, None, Config(), back_test=True)
    hidden = hidden_footprints(store, items, None, Config())
    assert len(store.computed) == 1
    measured = frame["kg_co2e"].notna()
    assert (hidden["source"] == "learnt").all()
    assert real["kg_expected"][measured].tolist() == frame["kg_co2e"][measured].tolist()
    pd.testing.assert_frame_equal(hidden[~measured], real[~measured])
    pd.testing.assert_frame_equal(real, catalog_footprints(store, items, None, Config())[0], rtol=1e-3)

    fold = catalog.hiding_folds(frame) == 3
    alone = CalibratedEstimator(Encoder(Config().estimate.encoder), catalog.measured_products(frame[~fold], None))
    np.testing.assert_allclose(hidden[fold][KG_COLUMNS], alone.estimate(frame[fold])[KG_COLUMNS], rtol=1e-3)


@pytest.mark.slow
def test_another_estimator_is_denied_a_share(items, tmp_path):
    config, frame = Config(estimate={"estimator": "neighbours", "neighbours": 1}), items.frame
    hidden = hidden_footprints(StageCache(Location.parse(tmp_path)), items, None, config)
    kept = hidden["source"] == "own"
    assert kept.sum() / frame["kg_co2e"].count() == pytest.approx(0.6, abs=0.05)
    assert hidden["kg_co2e"][~kept & frame["kg_co2e"].notna()].isin(frame["kg_co2e"][kept]).all()
