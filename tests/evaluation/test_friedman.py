import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from greentilt.evaluation.friedman import mean_ranks


def test_a_hand_worked_case():
    ranks = mean_ranks(np.array([[3, 2, 1], [3, 1, 2], [5, 5, 0], [9, 8, 7]]))
    assert ranks.means.tolist() == [1.125, 2.125, 2.75]


@pytest.mark.parametrize(("methods", "q"), [(2, 1.960), (4, 2.569), (7, 2.949)])
def test_the_critical_difference_has_demsars_values(methods, q):
    expected = q * np.sqrt(methods * (methods + 1) / (6 * 14))
    assert mean_ranks(np.zeros((14, methods))).critical_difference == pytest.approx(expected, abs=1e-3)


@given(st.integers(0, 999), st.integers(3, 8), st.integers(2, 30))
def test_the_p_value_is_scipys_with_ties(seed, methods, comparisons):
    scores = np.random.default_rng(seed).integers(4, size=(comparisons, methods))
    scores[0, :2] = 0, 1
    assert mean_ranks(scores).p_value == pytest.approx(stats.friedmanchisquare(*scores.T).pvalue)


def test_equal_methods_do_not_differ():
    assert mean_ranks(np.ones((5, 3))).p_value == 1
