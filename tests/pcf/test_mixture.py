import numpy as np
import pytest
from scipy import stats

from greentilt.pcf.mixture import BLOCK_ROWS, LogMixture

TWO = LogMixture(np.array([[0.3, 0.7]]), np.array([[0.0, 2.0]]), np.array([[0.5, 1.0]]))
GRID = np.linspace(-8, 12, 200_001)


def density(mixture):
    return (mixture.weight[0] * stats.norm.pdf(GRID[:, None], mixture.mean[0], mixture.sd[0])).sum(axis=1)


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_quantiles_and_mean_agree_with_scipy(share):
    oracle = stats.Mixture([stats.Normal(mu=0, sigma=0.5), stats.Normal(mu=2, sigma=1)], weights=[0.3, 0.7])
    assert TWO.quantile(share)[0] == pytest.approx(oracle.icdf(share), abs=1e-6)
    assert TWO.expected_kg()[0] == pytest.approx(np.trapezoid(np.exp(GRID) * density(TWO), GRID))


def test_a_small_chance_of_a_huge_type_does_not_set_the_mean():
    cable_or_television = LogMixture(np.array([[0.95, 0.05]]), np.log([[1.0, 800.0]]), np.full((1, 2), 0.5))
    assert cable_or_television.expected_kg()[0] < 1.5


def test_observing_is_bayes_rule():
    likelihood = 0.75 * stats.norm.pdf(3.0, GRID, 0.8) + 0.25 * stats.norm.pdf(0, 0, 3.0)
    posterior = density(TWO) * likelihood
    observed = TWO.observe(np.array([3.0]), sd=0.8, outlier_share=0.25, outlier_sd=3.0)
    np.testing.assert_allclose(density(observed), posterior / np.trapezoid(posterior, GRID), atol=1e-9)


def test_a_catalog_of_several_blocks_gets_its_quantiles_in_order():
    mean = np.linspace(-5, 5, 2 * BLOCK_ROWS + 1)
    found = LogMixture.single(mean, np.full(len(mean), 0.5)).quantile(0.9)
    np.testing.assert_allclose(found, mean + 0.5 * 1.2815516, atol=1e-5)
