import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import softmax

from greentilt.data.footprints import KG_COLUMNS
from greentilt.data.intervals import ASSUMED_SHARING
from greentilt.pcf.calibrated import CalibratedEstimator
from greentilt.pcf.learning.residuals import SHARES, MeanCorrection, share_within_types
from greentilt.pcf.library.load import read_types


def test_means_that_are_too_extreme_are_drawn_in_but_sure_ones_stay():
    random = np.random.default_rng(0)
    expected = random.lognormal(0, 1, 4000)
    correction = MeanCorrection(expected, np.ones(4000), 1.5 * expected**0.6 * random.gamma(2, 0.5, 4000))
    asked = np.array([0.2, 1, 5])
    np.testing.assert_allclose(asked * correction.factor(asked, np.ones(3)), 1.5 * asked**0.6, rtol=0.06)
    np.testing.assert_allclose(correction.factor(asked, np.full(3, 0.1)), 1, atol=0.02)


def test_a_product_in_another_unit_does_not_set_the_means():
    expected = np.random.default_rng(0).lognormal(0, 1, 100)
    correction = MeanCorrection(expected, np.ones(100), expected * np.r_[1000, np.ones(99)])
    np.testing.assert_allclose(correction.factor(expected, np.ones(100)), 1, atol=0.2)


@pytest.mark.parametrize("share", [0.05, 0.3, 0.8])
def test_a_planted_share_is_found(share):
    random = np.random.default_rng(0)
    types = random.integers(1, 500, 3000)
    errors = np.sqrt(share) * random.normal(size=500)[types] + np.sqrt(1 - share) * random.normal(size=3000)
    assert share_within_types(2 + 3 * errors, types) == pytest.approx(share, abs=0.04)


@given(st.integers(0, 2**32 - 1))
def test_the_share_is_the_posterior_mean_of_a_dense_normal(seed):
    random = np.random.default_rng(seed)
    errors, types = stats.zscore(random.normal(size=9)), random.integers(0, 4, 9)
    together = ((types[:, None] == types) & (types != 0)) - np.diag(types != 0).astype(float)
    covariances = np.eye(9) + SHARES[:, None, None] * together
    deviance = np.linalg.inv(covariances) @ errors @ errors + np.linalg.slogdet(covariances)[1]
    assert share_within_types(errors, types) == pytest.approx(softmax(-deviance / 2) @ SHARES)


def foods(products, size, of_type, of_item):
    random, known = np.random.default_rng(0), read_types().query("department == 'groceries'")[::6]
    rows = random.integers(len(known), size=size)
    errors = of_type * random.normal(size=len(known))[rows] + of_item * random.normal(size=size)
    titles = [f"{name} #{number}" for number, name in enumerate(known["name"].iloc[rows])]
    return products(titles, category="Grocery", kg_co2e=known["kg_co2e"].to_numpy()[rows] * np.exp(errors), own=True)


def test_a_catalog_shows_how_far_its_errors_are_shared(sentence_encoder, products):
    asked = products(["Office chair"])
    shared, apart = (
        CalibratedEstimator(sentence_encoder, foods(products, 150, *errors)).estimate(asked).iloc[0]
        for errors in ((0.8, 0.2), (0, 0.8))
    )
    assert apart["type_share"] < 0.2 < 0.7 < shared["type_share"]
    assert shared["catalog_doubt"] < ASSUMED_SHARING["catalog_doubt"] / 3


def test_a_fold_is_estimated_as_if_it_had_never_been_measured(sentence_encoder, products, pooled):
    measured = pooled(foods(products, 45, 0.5, 0.5)).assign(fold=np.arange(45) % 3)
    found = CalibratedEstimator(sentence_encoder, measured).estimate(measured)[KG_COLUMNS]
    hidden, plain = measured["fold"] == 1, measured.drop(columns="fold")
    expected = CalibratedEstimator(sentence_encoder, plain[~hidden]).estimate(plain[hidden])[KG_COLUMNS]
    np.testing.assert_allclose(found[hidden], expected, rtol=1e-3)
