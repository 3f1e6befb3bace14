"""The beliefs are planted, so that nothing here depends on how titles are matched."""

from typing import NamedTuple

import numpy as np
import pytest

from greentilt.data.intervals import ASSUMED_SHARING
from greentilt.pcf.footprints import footprint_table
from greentilt.pcf.learning.misreadings import misreading_probability
from greentilt.pcf.learning.own import OwnLearner
from greentilt.pcf.learning.products import Measured, Products
from greentilt.pcf.mixture import LogMixture
from greentilt.pcf.token_vectors import TokenEncoder

SD = 0.6
SIZE = 600


class Belief(NamedTuple):
    """The fields of a belief that learning reads."""

    mixture: LogMixture
    product_type: list[str]
    source: list[str]
    evidence: list[str]


class Shop:
    """Items with a planted belief, of which some can be measured."""

    def __init__(self, items, types, log_kg, tokens):
        self.titles = items["title"].to_numpy(object)
        mixture = LogMixture.single(log_kg, np.full(len(items), SD))
        self.belief = Belief(mixture, types, ["library"] * len(items), [""] * len(items))
        self.products = Products.describe(items, self.belief, tokens)

    def measured(self, rows, errors):
        return Measured.join([self.products.take(rows)], self.products.prior_mean[rows] + errors, self.titles[rows])

    def change(self, rows, errors):
        """The footprints after measuring `rows`, with each figure in kg divided by what it was before."""
        learner = OwnLearner(self.measured(rows, errors))
        before, after = table(self.belief), learner.calibrate(table(learner.update(self.belief, self.products)))
        return after.assign(**{name: after[name] / before[name] for name in before if name.startswith("kg_")})


def table(belief):
    median, low, high = (np.exp(belief.mixture.quantile(share)) for share in (0.5, 0.1, 0.9))
    texts = {name: getattr(belief, name) for name in ("source", "evidence", "product_type")}
    return footprint_table(median=median, low=low, high=high, expected=belief.mixture.expected_kg(), **texts)


@pytest.fixture(scope="module")
def tokens(sentence_encoder):
    return TokenEncoder(sentence_encoder.name)


@pytest.fixture(scope="module")
def shop(products, tokens):
    """Unrelated items, heaviest first."""
    random = np.random.default_rng(0)
    titles = ["".join(letters) for letters in random.choice(list("abcdefghijklmnopqrstuvwxyz"), (SIZE, 12))]
    return Shop(products(titles), titles, -np.sort(random.normal(0, 1.5, SIZE)), tokens)


def share_moved(change):
    return (abs(change[["kg_co2e", "kg_low", "kg_high", "kg_expected"]] - 1) > 0.1).any(axis=1).mean()


@pytest.mark.parametrize("factor", [0.01, 0.1, 1, 10, 100])
@pytest.mark.parametrize("count", [1, 3, 10, 30])
def test_measuring_the_heaviest_items_leaves_the_rest_alone(shop, count, factor):
    change = shop.change(np.arange(count), np.log(factor))[count:]
    assert share_moved(change) < (0.02 if count <= 10 else 0.1)
    lighter = change[100:]
    assert share_moved(lighter) < 0.01  # random titles may be alike
    assert (lighter[list(ASSUMED_SHARING)] == list(ASSUMED_SHARING.values())).all(axis=1).mean() > 0.99


def test_a_few_outliers_among_sound_measurements_are_found_and_teach_nothing(shop):
    sound, outliers = np.arange(10, SIZE, 10), np.array([0, 1, 305])
    noise = np.random.default_rng(1).normal(0, SD, len(sound))
    rows, errors = np.r_[outliers, sound], np.r_[np.log([0.01, 0.01, 100]), noise]
    assert np.flatnonzero(misreading_probability(shop.measured(rows, errors)) > 0.5).tolist() == [0, 1, 2]
    with_outliers, without = (shop.change(*case).drop(rows) for case in ((rows, errors), (sound, noise)))
    np.testing.assert_allclose(with_outliers["kg_expected"], without["kg_expected"], rtol=1e-3)


@pytest.mark.parametrize(("count", "factor"), [(12, 3), (12, 0.2), (60, 100)])
def test_a_shift_that_a_fair_sample_shows_is_learnt(shop, count, factor):
    random = np.random.default_rng(2)
    change = shop.change(random.choice(SIZE, count, replace=False), random.normal(np.log(factor), 0.3, count))
    assert change["kg_co2e"].between(factor / 1.5, factor * 1.5).mean() > 0.85


def test_lookalikes_follow_a_misread_item_and_true_ones_of_its_type_do_not(products, tokens):
    titles = ["Blue paisley notebook", "Green fern notebook", "Dell Inspiron 15", "HP Pavilion notebook", "Blue mug"]
    items = products(titles, price=[0.5, 0.8, np.nan, 600, 3])
    shop = Shop(items, [*["laptop"] * 4, "mug"], np.log([145, 145, 145, 145, 1]), tokens)
    change = shop.change(np.array([0]), np.log(0.01))
    np.testing.assert_allclose(change["kg_co2e"][1:], [0.01, 1, 1, 1], rtol=0.1)
    assert change["kg_expected"][1] < 0.015
    assert 'misread like "Blue paisley notebook", which was estimated at 145 kg' in change["evidence"][1]
    assert change["source"].tolist() == ["learnt", "learnt", "library", "library", "library"]
