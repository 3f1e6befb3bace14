"""The statistics of the other items in a group, against loops."""

import numpy as np
import pandas as pd
import pytest

from greentilt.pcf.pooling.context import COUNTED_CANDIDATES, PRIOR_ITEMS, Group, _log_share

ITEMS = 40


@pytest.fixture(params=[(0, True), (1, True), (2, False)], ids=str)
def case(request):
    """A group, the say of each item about each other, the families and a generator.

    The variants of a product share one vote, which is left out at the item's own value. So they get equal values here.
    """
    seed, has_texts = request.param
    random = np.random.default_rng(seed)
    family = np.r_[random.integers(18, size=ITEMS - 1), 18]
    texts = [*random.choice(["", "mugs", "pans", "rugs"], ITEMS - 1), "alone"] if has_texts else ["shop"] * ITEMS
    products = list(zip(texts, family, strict=True))
    say = np.zeros((ITEMS, ITEMS))
    for item, other in np.ndindex(ITEMS, ITEMS):
        if texts[item] == texts[other] != "" and family[item] != family[other]:
            say[item, other] = 1 / products.count(products[other])
    return Group.of(pd.Series(texts) if has_texts else None, family), say, family, random


def test_sums_leave_out_the_item_and_count_variants_once(case):
    group, say, family, random = case
    values = random.normal(size=ITEMS)[family]
    np.testing.assert_allclose(group.sum_of_others(values), say @ values, atol=1e-9)


def test_means_and_deviations_are_those_of_the_others(case):
    group, say, family, random = case
    values, weight = random.normal(size=ITEMS)[family], random.uniform(0.2, 1, ITEMS)[family]
    found = np.column_stack(group.mean_of_others(values, weight))
    for item, weights in enumerate(say * weight):
        count = weights.sum()
        mean = np.average(values, weights=weights) if count else 0
        sd = np.sqrt((weights @ (values - mean) ** 2 + PRIOR_ITEMS) / (count + PRIOR_ITEMS))
        assert found[item] == pytest.approx([mean, sd, count / (count + 2)], abs=1e-5)


def test_a_candidates_share_is_that_of_its_kind_among_the_others(case):
    group, say, family, random = case
    kinds, weight = random.integers(6, size=(ITEMS, 5))[family], random.dirichlet(np.ones(5), ITEMS)[family]
    found = _log_share(group, kinds, weight)
    for item, slot in np.ndindex(kinds.shape):
        alike = everything = PRIOR_ITEMS
        for other, counted in np.ndindex(ITEMS, COUNTED_CANDIDATES):
            vote = say[item, other] * weight[other, counted]
            everything += vote
            alike += vote * (kinds[other, counted] == kinds[item, slot])
        assert found[item, slot] == pytest.approx(np.log(alike / everything) / 3, abs=1e-5)


def test_an_items_own_value_does_not_reach_it():
    group = Group.of(pd.Series(["mugs", "mugs", "mugs", "pans", "", ""]), np.arange(6))
    assert group.sum_of_others(np.array([1.0, 2, 400, 8, 16, 32])).tolist() == [402, 401, 3, 0, 0, 0]
