import numpy as np
import pandas as pd
import pytest

from greentilt import Config, InputError
from greentilt.data.indicators import Impacts, Indicator

MEALS = pd.DataFrame({"fsa": [4, 12, 8, np.nan], "who": [6, 2, 0, 3]})
BOTH = {"fsa": Indicator(), "who": Indicator(better="higher", weight=3)}


def test_equation_23_by_hand():
    impacts = Impacts.of(MEALS, BOTH, rows=np.array([0, 1, 3, -1]))
    # Aligned fsa: 1, 0, and 0.5 for the mean of 8. Aligned who: 1, 1/3, 1/2, and 2.75 / 6 for the mean.
    assert impacts.greenness == pytest.approx([1, 0.25, 0.5, (0.5 + 1.375) / 4])
    assert impacts.objective == "burden"
    assert impacts.cost == pytest.approx(1 - impacts.greenness)
    assert impacts.measures["fsa"].tolist() == [4, 12, 8, 8]
    assert np.isnan(impacts.kg).all()


def test_a_single_amount_is_its_own_objective_and_a_weight_of_0_only_reports():
    impacts = Impacts.of(MEALS, BOTH | {"who": Indicator(better="higher", weight=0)})
    assert list(impacts.measures) == ["kg_co2e", "fsa", "who"]
    assert impacts.cost.tolist() == [4, 12, 8, 8]


def test_an_unknown_value_is_not_the_greenest_where_higher_is_better():
    impacts = Impacts.of(pd.DataFrame({"who": [5, 5, 2, np.nan]}), {"who": Indicator(better="higher")})
    assert impacts.measures["who"][3] == 4


@pytest.mark.parametrize(
    ("indicators", "message"),
    [
        ({"ndcg": "lower"}, "cannot name"),
        ({"water use": "lower"}, "cannot name"),
        ({"kg_co2e": "higher"}, "only a weight"),
        ({"fsa": {"weight": 0}}, "above 0"),
        ({}, "above 0"),
        ({"fsa": "smaller"}, "'lower' or 'higher'"),
    ],
)
def test_unsound_indicators_are_refused(indicators, message):
    with pytest.raises(InputError, match=message):
        Config(indicators=indicators)
