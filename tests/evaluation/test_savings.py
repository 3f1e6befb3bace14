import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from greentilt.data.intervals import ASSUMED_SHARING
from greentilt.data.log import Ragged
from greentilt.evaluation import uncertainty
from greentilt.evaluation.decomposition import split_saving
from greentilt.evaluation.measuring import worth_measuring

Z = stats.norm.ppf(0.9)
SEEDS = st.integers(0, 2**32 - 1)


def shop(seed, size, types=4, widest=1.0):
    """Two exposures and footprints, of which a fifth are measured and some have no type."""
    random = np.random.default_rng(seed)
    kg, sigma = random.lognormal(size=size), random.uniform(0.1, 1, size) * widest * (random.random(size) > 0.2)
    before = random.exponential(size=size) * (np.arange(size) % 7 != 6)
    after = before * random.random(size) / np.sqrt(kg) + 0.1 * (np.arange(size) % 5 == 1)
    bounds = {"kg_low": kg * np.exp(-Z * sigma), "kg_high": kg * np.exp(Z * sigma)}
    sharing = {"type_share": random.uniform(0.1, 0.8, size), "catalog_doubt": 0.3}
    footprints = pd.DataFrame({"kg_expected": kg, **bounds, **sharing})
    names = random.choice(["", *map(str, range(types))], size)
    return before, after * before.sum() / after.sum(), footprints.assign(product_type=names)


def log_covariance(footprints):
    """Of the items' and their types' errors, and of those that all estimates share."""
    sigma = np.log(footprints["kg_high"] / footprints["kg_low"]).to_numpy() / (2 * Z)
    names, log_kg = footprints["product_type"].to_numpy(), np.log(footprints["kg_expected"].to_numpy())
    typed = np.sqrt(footprints["type_share"].to_numpy()) * (names != "")
    correlation = np.outer(typed, typed) * (names[:, None] == names)
    np.fill_diagonal(correlation, 1)
    contrast = np.clip((log_kg - log_kg[sigma > 0].mean()) / log_kg[sigma > 0].std(), -3, 3)
    common = sigma * footprints["catalog_doubt"].to_numpy()
    return correlation * np.outer(sigma, sigma), np.outer(common, common) * (1 + np.outer(contrast, contrast))


def drawn_interval(before, after, kg, covariance):
    errors = np.random.default_rng(1).multivariate_normal(-covariance.diagonal() / 2, covariance, 10_000, method="eigh")
    drawn = kg * np.exp(errors)
    return np.quantile(drawn @ after / (drawn @ before) - 1, [0.025, 0.975])


def test_every_list_weighs_one():
    lists = Ragged(np.array([0, 2, 2, 3]), np.array([0, 2, 2]))
    assert uncertainty.exposure(lists, 4).tolist() == [0.5, 0, 1.5, 0]


@pytest.mark.parametrize(("drawn_items", "types"), [(1000, 4), (30, 0), (30, 2), (30, 40)])
def test_pooling_the_light_items_keeps_the_interval(monkeypatch, drawn_items, types):
    monkeypatch.setattr(uncertainty, "DRAWN_ITEMS", drawn_items)
    before, after, footprints = shop(0, 300, types)
    low, high = drawn_interval(before, after, footprints["kg_expected"].to_numpy(), sum(log_covariance(footprints)))
    found = uncertainty.change_interval(before, after, footprints, 0, seed=0)
    assert found == pytest.approx((low, high), abs=0.06 * (high - low))


def test_a_table_that_says_nothing_of_sharing_gets_the_assumed():
    before, after, footprints = shop(0, 50)
    silent, stated = footprints.drop(columns=list(ASSUMED_SHARING)), footprints.assign(**ASSUMED_SHARING)
    assert len({uncertainty.change_interval(before, after, table, 0, seed=0) for table in (silent, stated)}) == 1


def test_unchanged_lists_have_no_uncertainty(monkeypatch):
    monkeypatch.setattr(uncertainty, "DRAWN_ITEMS", 5)
    before, _, footprints = shop(0, 50)
    assert uncertainty.change_interval(before, before, footprints, 0, seed=0) == pytest.approx((0, 0), abs=1e-6)
    assert worth_measuring(before, before, footprints, 5).empty


@given(SEEDS)
def test_each_item_to_measure_is_the_best_by_gaussian_conditioning(seed):
    before, after, footprints = shop(seed, 12, types=2)
    kg, (covariance, common) = footprints["kg_expected"].to_numpy(), log_covariance(footprints)
    steps = 1e-6 * np.diag(kg)
    slope = np.subtract(*(moved @ after / (moved @ before) for moved in (kg + steps, kg - steps))) / 2e-6

    def deviation(measured):
        known = covariance[:, measured]
        left = covariance - known @ np.linalg.pinv(known[measured]) @ known.T
        rest = slope * ~np.isin(np.arange(12), measured)
        return np.sqrt(max(slope @ left @ slope + rest @ common @ rest, 0))

    found, whole = worth_measuring(before, after, footprints, 4), np.sqrt(slope @ (covariance + common) @ slope)
    assert len(found) > 0
    for place, narrowing in enumerate(found["narrowing"]):
        above = list(found.index[:place])
        best = min(deviation([*above, row]) for row in range(12))
        assert deviation([*above, found.index[place]]) == pytest.approx(best, abs=1e-6)
        assert narrowing == pytest.approx(1 - best / whole, abs=1e-4)


def test_the_narrowing_is_that_of_the_drawn_interval():
    before, after, footprints = shop(3, 60, widest=0.6)
    footprints["catalog_doubt"] = 0.0
    kg, (covariance, _) = footprints["kg_expected"].to_numpy(), log_covariance(footprints)
    found = worth_measuring(before, after, footprints, 6)
    known = covariance[:, found.index]
    left = covariance - known @ np.linalg.solve(known[found.index], known.T)
    wide, narrow = (np.ptp(drawn_interval(before, after, kg, each)) for each in (covariance, left))
    assert found["narrowing"].iloc[-1] == pytest.approx(1 - narrow / wide, abs=0.04)


def test_only_estimates_are_worth_measuring_and_all_of_them_leave_nothing():
    before, after, footprints = shop(0, 20)
    found = worth_measuring(before, after, footprints, 100)
    assert (found["kg_high"] > found["kg_low"]).all()
    assert found.index.is_unique
    assert found["narrowing"].iloc[-1] == pytest.approx(1, abs=1e-3)
    assert worth_measuring(before, after, footprints.assign(kg_low=1.0, kg_high=1.0), 5).empty


@pytest.mark.parametrize(
    ("after", "within", "mix"),
    [([0, 1, 1, 0], -100 / 302, 0), ([0, 0, 2, 0], 0, -298 / 302), ([0, 0.5, 1.5, 0], -75 / 302, -124 / 302)],
)
def test_the_split_of_laptops_and_cables(after, within, mix):
    kg, categories = np.array([300.0, 200, 2, 1]), np.array([0, 0, -1, -1])
    found = split_saving(np.array([1.0, 0, 1, 0]), np.array(after, float), kg, categories)
    assert found == pytest.approx({"within": within, "mix": mix})


@given(SEEDS)
def test_the_parts_add_up_and_swap_signs_with_the_sides(seed):
    before, after, footprints = shop(seed, 15)
    kg, categories = footprints["kg_expected"].to_numpy(), np.random.default_rng(seed).integers(-1, 8, 15)
    there, back = split_saving(before, after, kg, categories), split_saving(after, before, kg, categories)
    ratio = after @ kg / (before @ kg)
    assert there["within"] + there["mix"] == pytest.approx(ratio - 1)
    assert there["within"] == pytest.approx(-back["within"] * ratio)
    assert split_saving(before, after, kg, np.arange(15))["within"] == pytest.approx(0)
