import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from greentilt.data.indicators import Impacts
from greentilt.data.log import Ragged
from greentilt.evaluation.effects import PairedLists, gini, points_by_activity, side_effects, typical_query


def rows(*lists):
    return Ragged(np.cumsum([0, *map(len, lists)]), np.concatenate(lists).astype(np.int32))


LISTS = PairedLists(
    users=np.array([0, 1, 2]),
    targets=rows([0], [1], [2]),
    before=rows([0, 1], [0, 1], [0, 2]),
    after=rows([1, 0], [1, 3], [3, 1]),
)
KG = np.array([8.0, 2, 4, 1, 9])


@given(st.lists(st.integers(0, 9), min_size=1).filter(any))
def test_gini_is_half_the_relative_mean_difference(counts):
    shown = np.array(counts, float)
    assert gini(shown) == pytest.approx(np.abs(shown[:, None] - shown).mean() / shown.mean() / 2)


def test_side_effects_by_hand():
    effects = side_effects(LISTS, np.array([10, 4, np.nan, 1, 7]))
    assert effects["coverage"] == [0.6, 0.6]
    assert effects["mean_price"] == pytest.approx([38 / 5, 24 / 6])
    assert (effects["lists_changed"], effects["items_replaced"]) == pytest.approx((2 / 3, 3 / 6))
    assert side_effects(LISTS, np.full(5, np.nan))["mean_price"] is None


def test_light_and_heavy_users_by_hand():
    groups = points_by_activity(LISTS, np.array([2, 3, 30]), Impacts.of(pd.DataFrame({"kg_co2e": KG})), 2)
    assert groups[["group", "most_events", "users"]].to_numpy().tolist() == [["light", 3, 2], ["heavy", 30, 1]]
    assert groups["kg_change"].tolist() == pytest.approx([13 / 20 - 1, 3 / 12 - 1])
    assert groups["ndcg_change"].tolist() == pytest.approx([0, -1])


def test_the_example_is_a_query_that_saves():
    assert typical_query(LISTS, KG) == 1
