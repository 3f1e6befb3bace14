import json

import numpy as np
import pandas as pd
import pytest

from greentilt.evaluation.backtest import back_test


def table(kg, sources, width=1.0):
    kg = np.array(kg, float)
    bounds = {"kg_low": kg / width, "kg_high": kg * width}
    return pd.DataFrame({"kg_expected": kg, **bounds, "source": sources, "product_type": ""})


def test_claim_and_truth_are_of_the_hidden_items_alone():
    hidden = table([8, 2, 100, 50], ["learnt", "learnt", "learnt", "own"], width=1.5)
    truth = table([10, 5, 90, 50], ["own", "own", "learnt", "own"])
    found = back_test(np.array([3.0, 1, 3, 1]), np.array([1.0, 1, 0, 6]), hidden, truth, 0.01, seed=0).to_json()
    assert found["low"] < found["claimed"] < found["true"] < found["high"]
    expected = {"hidden": 2, "measured_share": 0.5, "claimed": 5 / 6.5 - 1, "true": 7.5 / 8.75 - 1}
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert json.loads(json.dumps(found, allow_nan=False)) == found


def test_lists_without_a_hidden_item_test_nothing():
    hidden, truth = table([8, 2], ["learnt", "learnt"]), table([10, 2], ["own", "learnt"])
    found = back_test(np.array([1.0, 1]), np.array([0.0, 2]), hidden, truth, np.nan, seed=0).to_json()
    assert found == {"hidden": 1, "measured_share": 0.5, "claimed": None, "low": None, "high": None, "true": None}
