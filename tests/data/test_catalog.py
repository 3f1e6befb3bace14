"""An unknown footprint gets one stand-in, which the lists, the costs and the intervals all share."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from greentilt.data.catalog import Catalog
from greentilt.data.footprints import KG_COLUMNS, own_footprints
from greentilt.data.indicators import CARBON_ALONE, Indicator
from greentilt.data.intervals import ASSUMED_SHARING
from greentilt.data.tables.read import read_table


def catalog_of(items):
    table = read_table("items", items)
    return Catalog.of(table, own_footprints(table.frame), CARBON_ALONE)


@given(st.lists(st.sampled_from([1.0, 2.0, 50.0, np.nan]), min_size=1, max_size=9).filter(lambda kg: np.nansum(kg)))
def test_blank_and_unlisted_items_count_alike_and_never_as_the_greenest(kg):
    ids = [f"i{number}" for number in range(len(kg))]
    catalog = catalog_of(pd.DataFrame({"item_id": ids, "kg_co2e": kg}))
    known = np.array(kg)[~np.isnan(kg)]
    stand_in = known.mean()
    asked = np.array(["unlisted", *ids], object)
    expected = np.nan_to_num([np.nan, *kg], nan=stand_in)
    for each in (catalog, catalog_of(catalog.footprints)):  # the output of `estimate` may come back as the items
        np.testing.assert_allclose(each.impacts(asked).kg, expected)
        np.testing.assert_allclose(each.footprints_of(asked)["kg_expected"], expected)
        assert each.footprints_of(asked)["item_id"].tolist() == asked.tolist()


def test_a_catalog_without_any_footprint_has_none():
    catalog = catalog_of(pd.DataFrame({"item_id": ["a"]}))
    assert catalog.footprints is None
    assert np.isnan(catalog.impacts(np.array(["a"])).kg).all()


def test_estimates_of_an_earlier_release_get_the_assumed_sharing():
    old = pd.DataFrame({"item_id": ["a"], **dict.fromkeys(KG_COLUMNS, 2.0), "source": "library"})
    table = catalog_of(old).footprints_of(np.array(["b", "a"]))
    assert table[list(ASSUMED_SHARING)].to_dict("records") == [ASSUMED_SHARING] * 2


def test_a_token_price_is_kept_from_the_estimator():
    table = read_table("items", pd.DataFrame({"item_id": ["a", "b"], "title": "Sofa", "price": [0.01, 400]}))
    assert table.in_dollars["price"].isna().tolist() == [True, False]
    assert table.frame["price"].tolist() == [0.01, 400]


def test_the_columns_of_service_are_read_back(tmp_path):
    service = {"kg_making": 0.5, "kg_use": 1.5, "kg_same_service": 0.2, "service": "1 kg", "kg_per_service": 4.0}
    written = pd.DataFrame({"item_id": ["a"], **dict.fromkeys(KG_COLUMNS, 2.0), "source": "library", **service})
    catalog_of(written).footprints.to_csv(tmp_path / "footprints.csv", index=False)
    assert catalog_of(tmp_path / "footprints.csv").footprints[list(service)].to_dict("records") == [service]
    assert catalog_of(written.drop(columns=list(service))).footprints["kg_same_service"].tolist() == [2.0]


def test_an_unknown_item_gets_the_mean_and_spread_of_a_category_with_enough_known():
    kg = [1, 1, 1, 1, 11, None, 100, None]
    items = pd.DataFrame({"item_id": list("abcdefgh"), "category": ["pens"] * 6 + ["sofas"] * 2, "kg_co2e": kg})
    table = read_table("items", items.assign(water=kg), indicators={"water": "water"})
    catalog = Catalog.of(table, own_footprints(table.frame), CARBON_ALONE | {"water": Indicator()})
    assert catalog.footprints.loc[5, [*KG_COLUMNS, "source"]].tolist() == pytest.approx([3, 1, 7, 3, "category mean"])
    assert catalog.footprints.loc[7, "source"] == "catalog mean"
    asked = np.array(["f", "h", "unlisted"], object)
    for values in (catalog.impacts(asked).measures["water"], catalog_of(catalog.footprints).impacts(asked).kg):
        assert values == pytest.approx([3, 115 / 6, 115 / 6])


def test_the_catalog_median_of_an_earlier_release_is_still_unknown():
    old = pd.DataFrame({"item_id": list("abcd"), **dict.fromkeys(KG_COLUMNS, (1, 2, 9, 2))})
    table = catalog_of(old.assign(source=["own"] * 3 + ["catalog median"])).footprints
    assert table.loc[3, ["kg_expected", "source"]].tolist() == [4, "catalog mean"]
