"""What a back-test hides from an estimator, and what an estimator may return."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from greentilt import Estimator, InputError
from greentilt.data.footprints import KG_COLUMNS, SERVICE_COLUMNS
from greentilt.data.tables.read import read_items
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.stages.footprints import ActorRunner
from greentilt.pcf import catalog
from greentilt.pcf.estimation import Estimation
from greentilt.pcf.settings import EstimateSettings
from greentilt.store.cache import StageCache
from greentilt.store.locations import Location


@pytest.fixture(scope="module")
def items(shop):
    """With a repeated row, so that the index has a gap."""
    some = shop[1].sample(70, random_state=0)
    return read_items(pd.concat([some[:3], some]))


def estimation(folder, items, **settings):
    settings = EstimateSettings(**settings)
    runner = ActorRunner(
        StageCache(Location.parse(folder)), Estimator.named(settings.estimator)(), settings, ClusterSettings()
    )
    return Estimation(runner.estimator, runner, items, None)


@pytest.mark.parametrize("change", [{"title": ""}, {"title": "Mug"}, {"kg_co2e": [2.0] * 29 + [None] * 41}])
def test_too_few_measured_titles_are_not_hidden(items, change, tmp_path):
    job = estimation(tmp_path, read_items(items.frame.assign(**change)).frame)
    assert job.with_measured_hidden() is None
    assert not job.runner.cache.used


def test_equal_titles_are_hidden_together_whatever_the_order(items):
    frame = pd.concat([items.frame, items.frame.assign(title=items.frame["title"].str.upper())], ignore_index=True)
    folds = catalog.hiding_folds(frame)
    assert folds[:70].tolist() == folds[70:].tolist()
    assert folds.tolist() == catalog.hiding_folds(frame[::-1])[::-1].tolist()
    assert ((folds == catalog.NO_FOLD) == frame["kg_co2e"].isna()).all()


def test_the_cut_to_a_thousand_rows_leaves_no_twin_among_the_measured():
    seen = {}

    class Spy(Estimator):
        name = "spy"

        def run(self, runner, products, measured):
            seen.update(asked=products["title"].str.lower(), measured=measured["title"].str.lower())
            return pd.DataFrame({"kg_co2e": 1.0, "kg_expected": 1.0, "source": "spy"}, products.index), {}

    titles = [f"{word} {number}" for word in ("mug", "Mug", "MUG") for number in range(1500)]
    frame = read_items(pd.DataFrame({"item_id": range(4500), "title": titles, "kg_co2e": 2.0})).frame
    Estimation(Spy(), SimpleNamespace(settings=EstimateSettings()), frame, None).with_measured_hidden()
    assert (len(seen["asked"]), len(seen["measured"])) == (1000, 3498)
    assert not set(seen["asked"]) & set(seen["measured"])


@pytest.mark.slow
def test_one_start_gives_the_real_estimates_and_the_hidden_ones(items, tmp_path):
    job, frame = estimation(tmp_path, items.frame), items.frame
    real, _ = job.footprints(back_test=True)
    hidden = job.with_measured_hidden()
    assert [name.partition("-")[0] for name in job.runner.cache.computed] == ["readings", "estimates"]
    measured = frame["kg_co2e"].notna()
    assert (hidden["source"] == "learnt").all()
    assert real["kg_expected"][measured].tolist() == frame["kg_co2e"][measured].tolist()
    pd.testing.assert_frame_equal(hidden[~measured], real[~measured])
    pd.testing.assert_frame_equal(real, job.footprints()[0], rtol=1e-3)

    fold = catalog.hiding_folds(frame) == 3
    alone, _ = estimation(tmp_path, frame.assign(kg_co2e=frame["kg_co2e"].mask(fold))).footprints()
    np.testing.assert_allclose(hidden[fold][KG_COLUMNS], alone[fold][KG_COLUMNS], rtol=1e-3)


@pytest.mark.slow
def test_another_estimator_is_denied_a_share(items, tmp_path):
    frame = items.frame
    hidden = estimation(tmp_path, frame, estimator="neighbours", neighbours=1).with_measured_hidden()
    kept = hidden["source"] == "own"
    assert kept.sum() / frame["kg_co2e"].count() == pytest.approx(0.6, abs=0.05)
    assert hidden["kg_co2e"][~kept & frame["kg_co2e"].notna()].isin(frame["kg_co2e"][kept]).all()


def table_from(result):
    class Mine(Estimator):
        name = "mine"

        def estimate(self, products, measured):
            return result

    return Mine().start(None, EstimateSettings())(pd.DataFrame({"title": ["Mug", "Sofa"]}))


@pytest.mark.parametrize("result", [[6, np.nan], np.array([6, 0]), pd.Series([6, None], index=[9, 4])])
def test_plain_numbers_get_an_interval_and_zero_is_unknown(result):
    table = table_from(result)
    assert table.loc[0, [*KG_COLUMNS, "source"]].tolist() == [6, 2, 18, 6, "mine"]
    assert table["kg_co2e"].isna().tolist() == [False, True]


def test_a_table_keeps_what_it_says():
    table = table_from(pd.DataFrame({"kg_co2e": [6, 3], "kg_low": [5, None], "evidence": "weighed"}))
    assert table[["kg_low", "evidence"]].to_numpy().tolist() == [[5, "weighed"], [1, "weighed"]]


def test_a_service_is_optional_and_defaults_to_the_unit_sold():
    said = {"kg_making": [2, None], "kg_use": [4, None], "kg_same_service": [1, None], "service": ["one use", None]}
    table = table_from(pd.DataFrame({"kg_co2e": [6, 3], "kg_expected": [7, 4], **said}))
    assert table[SERVICE_COLUMNS].fillna(-1).to_numpy().tolist() == [
        [2, 4, 1, "one use", -1, -1],
        [-1, -1, 4, "", -1, -1],
    ]


@pytest.mark.parametrize(
    "result",
    [
        pd.DataFrame({"kg_co2e": [1, 1], "kg_making": 1, "kg_use": 1}),
        pd.DataFrame({"kg_co2e": [1, 1], "kg_same_service": -1}),
        None,
        3,
        [1],
        [1, -1],
        [1, np.inf],
        ["a", "b"],
        pd.DataFrame({"kg": [1, 2]}),
        pd.DataFrame({"kg_co2e": [1, 1], "kg_low": 9}),
    ],
)
def test_anything_else_is_refused_with_the_estimators_name(result):
    with pytest.raises(InputError, match="The estimator mine"):
        table_from(result)
