from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from fitting.labels import labelled_shop
from fitting.scores import shop_scores
from fitting.shops import TEST_SHOPS
from greentilt import Estimator
from greentilt.data.footprints import KG_COLUMNS
from greentilt.data.tables.read import read_items, read_reference
from greentilt.errors import InputError
from greentilt.pcf.benchmark import ALL, SMALL, held_out_groups, run_benchmark, score
from greentilt.pcf.calibrated import CalibratedEstimator
from greentilt.pcf.estimators.calibrated import Calibrated
from greentilt.pcf.settings import EstimateSettings

NO_CLUSTER = SimpleNamespace(settings=EstimateSettings())  # only an LLM's benchmark needs more of a runner

PAPERS, COMPANY = "leave-one-out", "company-out"


@pytest.fixture(scope="module")
def reference(products):
    titles = [f"{name} {size}" for name in ("Office chair", "Laptop", "Coffee mug") for size in range(6)]
    kg = np.random.default_rng(0).lognormal(np.repeat([4.5, 8.5, 0], 6), 1)
    return products([*titles, "laptop  0"], kg_co2e=[*kg, 40_000], brand=np.resize(list("ABCD"), 19), own=False)


@pytest.mark.parametrize("protocol", [PAPERS, COMPANY])
def test_no_label_reaches_the_predictions_of_its_own_group(library_only, reference, protocol):
    groups = held_out_groups(reference, protocol)
    hidden = groups == groups[6]
    assert hidden[18]
    changed = reference.assign(kg_co2e=np.where(hidden, 1e-3, reference["kg_co2e"]))
    before, after = (library_only.estimate_held_out(table, groups)[KG_COLUMNS] for table in (reference, changed))
    np.testing.assert_allclose(before[hidden], after[hidden], rtol=1e-5)  # rounding alone reaches 1e-6
    assert not np.allclose(before[~hidden], after[~hidden])


@pytest.mark.parametrize("protocol", [PAPERS, COMPANY])
def test_baselines_and_hooks_see_only_permitted_rows(reference, protocol):
    groups = held_out_groups(reference, protocol)
    mask, true = groups[:, None] == groups, reference["kg_co2e"].to_numpy()

    class Heavy(Estimator):
        name = "heavy"

        def estimate(self, items, measured):
            assert "kg_co2e" not in items
            assert not set(items["title"]) & set(measured["title"])
            assert protocol == PAPERS or not set(items["brand"]) & set(measured["brand"])
            return np.full(len(items), 30_000.0)

        def held_out(self, runner, items, groups, neighbours):
            assert items["weight_kg"].isna().all()
            assert items["brand"].isin(list("ABCD")).all() == (protocol == PAPERS)
            assert not np.take_along_axis(mask, neighbours[1], axis=1).any()
            return super().held_out(runner, items, groups, neighbours)

    result = run_benchmark(reference.assign(weight_kg=true), Heavy(), NO_CLUSTER, protocol)
    np.testing.assert_allclose(result.predictions["constant_kg_co2e"], [np.median(true[~row]) for row in mask])
    scores, small = result.scores.set_index(["estimator", "scope"]).loc["heavy"], true[true <= 10_000]
    assert scores.loc[ALL, "mae"] == pytest.approx(np.abs(30_000 - true).mean())
    assert scores.loc[SMALL, "mae"] == pytest.approx((10_000 - small).mean())
    assert scores.loc[SMALL, "mae_uncapped"] == pytest.approx((30_000 - small).mean())


def test_scores_on_a_worked_example():
    kg = np.array([2.0, 30.0, 25.0])
    found = score(np.array([1.0, 10.0, 100.0]), pd.DataFrame({"kg_co2e": kg, "kg_low": kg / 2, "kg_high": kg * 2}))
    expected = {"n": 3, "rmse": (6026 / 3) ** 0.5, "mae": 32, "median_ae": 20, "spearman": 0.5, "median_factor": 3}
    assert found == pytest.approx(expected | {"coverage": 1 / 3})


def test_a_reference_that_cannot_be_split_is_refused(reference):
    with pytest.raises(InputError, match="brand"):
        held_out_groups(reference.assign(brand=""), "company-out")
    with pytest.raises(InputError, match="two different titles"):
        held_out_groups(reference.assign(title="Mug"), "leave-one-out")


@pytest.fixture(scope="module")
def catalogue(shared_data):
    return read_reference(shared_data / "carbon_catalogue" / "catalogue.xlsx").frame


@pytest.fixture(scope="module")
def catalogue_scores(catalogue):
    scores = {name: run_benchmark(catalogue, Calibrated(), NO_CLUSTER, name).scores for name in (PAPERS, COMPANY)}
    return {name: table[table["scope"] == SMALL].set_index("estimator") for name, table in scores.items()}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("protocol", "estimator", "metric", "low", "high"),
    [
        (PAPERS, "neighbour mean", "spearman", 0.708, 0.748),
        (PAPERS, "calibrated", "rmse", 0, 1256),  # that of release 0.2
        pytest.param(
            PAPERS, "calibrated", "rmse", 0, 1200, marks=pytest.mark.xfail(reason="not met: 1,222", strict=True)
        ),
        (PAPERS, "calibrated", "mae", 0, 450),
        (PAPERS, "calibrated", "median_ae", 0, 25),
        (PAPERS, "calibrated", "spearman", 0.82, 1),
        (PAPERS, "calibrated", "coverage", 0.7, 0.9),
        (COMPANY, "calibrated", "spearman", 0.5, 1),
        (COMPANY, "calibrated", "median_factor", 1, 4.5),
        (COMPANY, "calibrated", "coverage", 0.7, 0.9),
    ],
)
def test_targets_on_the_carbon_catalogue(catalogue_scores, protocol, estimator, metric, low, high):
    assert low <= catalogue_scores[protocol].loc[estimator, metric] <= high


@pytest.mark.slow
def test_the_catalogue_leaves_a_shops_items_alone(catalogue, shared_data, library_only, sentence_encoder, products):
    informed = CalibratedEstimator(sentence_encoder, catalogue)
    for shop in ("amazon_home", "amazon_beauty", "amazon_office"):
        rows = read_items(shared_data / shop / "items.csv").frame.sample(1000, random_state=0)
        items = products(rows["title"], category=rows["category"].to_numpy())
        change = informed.estimate(items)["kg_expected"] / library_only.estimate(items)["kg_expected"]
        assert change.between(0.8, 1.25).mean() >= 0.99


@pytest.mark.slow
def test_shops_that_nothing_was_fitted_on(shared_data, library_only):
    shops = [labelled_shop(shared_data, shop) for shop in TEST_SHOPS]
    scores = pd.DataFrame(shop_scores(items, library_only.estimate(items)) for items in shops).mean()
    assert scores["spearman"] >= 0.8
    assert scores["median_factor"] <= 1.5
    assert scores["far_off"] <= 0.04
    assert 0.7 <= scores["coverage"] <= 0.9
