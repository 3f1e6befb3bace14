"""A stated footprint is restated for the same service, as an estimate is."""

import numpy as np
import pandas as pd
import pytest

from greentilt import Config, InputError, Study
from greentilt.data.footprints import KG_COLUMNS, SERVICE_NUMBERS
from greentilt.jobs.stages.footprints import ActorRunner

TITLES = {
    "led": "LED bulb",
    "filament": "Incandescent bulb",
    "steel": "Insulated water bottle",
    "plastic": "Bottled water",
    "laptop": "Laptop",
}
ITEMS = pd.DataFrame({"item_id": list(TITLES), "title": list(TITLES.values())})
LED_SHARE = 4 / 15  # bulbs are restated for 4,000 hours, and an LED burns for 15,000


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    def estimates(self, products, measured):
        return self.estimator.start(measured, self.settings)(products)

    monkeypatch.setattr(ActorRunner, "estimates", estimates)


def estimate(items=ITEMS, fixes=None, **settings):
    corrections = fixes and pd.DataFrame([fixes])
    return Study(Config(estimate=settings)).estimate(items, corrections=corrections).set_index("item_id")


def measured(**kg):
    return ITEMS.assign(kg_co2e=ITEMS["item_id"].map(kg))


def ranked(footprints, fixes=None):
    scores = pd.DataFrame({"user_id": "u", "item_id": ["filament", "led"], "score": [2, 1]})
    lists = Study().rerank(scores, footprints.reset_index(), lam=1, corrections=fixes and pd.DataFrame([fixes]))
    return lists["item_id"].tolist()


@pytest.mark.parametrize(
    ("items", "fixes"),
    [
        (measured(led=56), None),
        (ITEMS, {"item_id": "led", "kg_co2e": 56}),
        (ITEMS.assign(category=["LED bulbs", "", "", "", ""]), {"category": "LED bulbs", "kg_co2e": 56}),
    ],
)
def test_a_measured_led_keeps_its_figure_and_beats_an_estimated_filament(items, fixes):
    found = estimate(items, fixes)
    led = found.loc["led"]
    assert led[["kg_co2e", "kg_expected", "product_type"]].tolist() == [56, 56, "led bulb"]
    assert led["kg_same_service"] == pytest.approx(56 * LED_SHARE)
    assert led["kg_use"] == pytest.approx(9 * 15 * 0.4, rel=0.02)  # watts, thousands of hours and the grid
    assert led["kg_making"] + led["kg_use"] == pytest.approx(56)
    assert ranked(found) == ["led", "filament"]


def test_a_measured_bottle_is_still_washed_on_the_users_grid():
    steel = estimate(measured(steel=5), grid_kg_per_kwh=0.1).loc["steel"]
    assert steel[["kg_co2e", "kg_same_service"]].tolist() == pytest.approx([5, 5 / 1000 + 0.02 * 0.1])


def test_a_figure_far_from_its_reading_is_typed_only_by_a_correction():
    items = measured(led=0.01, laptop=0.5)
    found = estimate(items).loc[["led", "laptop"]]
    assert found[["product_type", "kg_same_service"]].to_numpy().tolist() == [["", 0.01], ["", 0.5]]
    led = estimate(items, {"item_id": "led", "product_type": "led bulb"}).loc["led"]
    assert led["kg_same_service"] == pytest.approx(0.01 * LED_SHARE)


def test_a_measured_catalog_is_restated_only_where_rivals_meet():
    items = measured(led=56, filament=24, steel=3, laptop=300).dropna()
    assert estimate(items)["kg_same_service"].tolist() == pytest.approx([56 * LED_SHARE, 24 * 4, 3, 300])
    alone = estimate(items[items["item_id"] != "filament"])
    assert alone[["product_type", "kg_same_service"]].to_numpy().tolist() == [["", 56], ["", 3], ["", 300]]


def test_one_estimated_rival_in_a_measured_catalog_restates_its_family():
    laptops = pd.DataFrame({"item_id": [f"laptop {n}" for n in range(30)], "title": "Laptop", "kg_co2e": 300})
    found = estimate(pd.concat([measured(led=56)[:2], laptops]))
    assert found["product_type"].tolist() == ["led bulb", "incandescent bulb", *[""] * 30]


def test_a_footprints_file_keeps_its_values_and_a_new_row_is_read():
    file = estimate(measured(led=56))
    file.loc["led", "kg_same_service"] = 2
    added = pd.DataFrame({"item_id": ["new"], "title": "LED bulb", "kg_co2e": 30})
    again = estimate(pd.concat([file.reset_index(), added]))
    assert again["kg_same_service"].tolist() == pytest.approx([2, *file["kg_same_service"][1:], 30 * LED_SHARE])


def test_a_correction_of_a_footprints_file_keeps_the_service():
    file, fixes = estimate(), {"item_id": "led", "kg_co2e": 150}
    assert ranked(file, fixes) == ["led", "filament"]
    led = estimate(file.reset_index(), fixes).loc["led"]
    assert led[[*KG_COLUMNS, "source", "product_type"]].tolist() == [*[150] * 4, "own", "led bulb"]
    assert [led["kg_same_service"], led["kg_making"] + led["kg_use"]] == pytest.approx([150 * LED_SHARE, 150])


@pytest.mark.parametrize(("product_type", "same_service"), [("halogen bulb", 56 * 4 / 2), ("", 56), ("my lamp", 56)])
def test_an_edited_type_takes_the_old_types_service_with_it(product_type, same_service):
    file = estimate(measured(led=56))
    file.loc["led", "product_type"] = product_type
    led = estimate(file.reset_index()).loc["led"]
    assert (led["product_type"], led["kg_same_service"]) == (product_type, pytest.approx(same_service))
    assert np.isfinite(led[SERVICE_NUMBERS].astype(float)).all() == (product_type == "halogen bulb")


def test_a_corrected_mass_needs_an_own_type_with_a_mass(tmp_path):
    items, fixes = pd.DataFrame({"item_id": ["d"], "title": "Didgeridoo"}), {"item_id": "d", "mass_kg": 6}
    (tmp_path / "types.csv").write_text("name,kg_co2e\ndidgeridoo,12\n")
    with pytest.raises(InputError, match=r"'didgeridoo' has no mass .* Give that type its mass_kg"):
        estimate(items, fixes, types=tmp_path / "types.csv")
    (tmp_path / "types.csv").write_text("name,kg_co2e,mass_kg\ndidgeridoo,12,3\n")
    assert estimate(items, fixes, types=tmp_path / "types.csv").loc["d", "kg_co2e"] == pytest.approx(24, rel=0.02)


def shop(*titles, **columns):
    return pd.DataFrame({"item_id": list("abc")[: len(titles)], "title": titles} | columns)


def test_a_misread_twin_does_not_overrule_a_correction():
    items = shop("Laptop 14", "Laptop Pro 14", "Laptop Air 14", kg_co2e=[0.5, None, None])
    kg = estimate(items, {"item_id": "b", "product_type": "laptop"})["kg_co2e"]
    assert kg["b"] > 100
    assert kg["c"] < 2


def test_a_placeholder_price_does_not_overrule_a_corrected_type():
    items = shop("Oslo 3-seater", "Oak table", "Desk lamp", price=[1, 600, 80])
    assert estimate(items, {"item_id": "a", "product_type": "sofa"}).at["a", "kg_co2e"] > 100


def test_a_misreading_passes_no_lifetime_to_its_lookalike():
    found = estimate(shop("Rechargeable battery RX1", "Rechargeable battery RX2", kg_co2e=[900, None]))
    assert found.at["b", "kg_same_service"] == found.at["b", "kg_expected"] > 500


@pytest.mark.parametrize(("item", "kg"), [("a", 900), ("c", 5)])
def test_a_new_figure_in_a_file_keeps_no_service_that_was_misread_or_stood_in(item, kg):
    written = estimate(shop("Rechargeable battery RX1", "Incandescent bulb", ""))
    edited = written.copy()
    edited.loc[item, "kg_co2e"] = kg
    for found in (estimate(edited.reset_index()), estimate(written.reset_index(), {"item_id": item, "kg_co2e": kg})):
        assert found.loc[item, ["product_type", "kg_same_service"]].tolist() == ["", kg]


def test_a_heavier_pack_is_no_worse_for_each_use():
    found = estimate(shop(*["AA alkaline batteries"] * 2, weight_kg=[0.1, 1], price=[4, 20]))
    assert found.at["b", "kg_co2e"] > 3 * found.at["a", "kg_co2e"]
    assert found.at["b", "kg_same_service"] == pytest.approx(found.at["a", "kg_same_service"], rel=0.3)


def test_a_clean_grid_makes_no_measurement_a_misreading():
    found = estimate(shop("LED bulb", "Halogen bulb", kg_co2e=[56, 35]), grid_kg_per_kwh=0.02)
    assert found.at["a", "kg_same_service"] < found.at["b", "kg_same_service"] / 3


def test_a_file_without_services_is_ranked_per_unit_sold():
    found = estimate(estimate(measured(led=56)).drop(columns=["kg_same_service", "kg_per_service"]).reset_index())
    assert found["kg_same_service"].tolist() == found["kg_expected"].tolist()
