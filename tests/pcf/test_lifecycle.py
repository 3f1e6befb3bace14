import numpy as np
import pandas as pd
import pytest

from greentilt.pcf.condition_words import without_condition_words
from greentilt.pcf.library.load import FOLDER, load_library, split_list
from greentilt.pcf.lifecycle import life_cycle_columns, read_life_cycle
from greentilt.pcf.rivals import stated_rivals
from greentilt.pcf.settings import EstimateSettings

LIBRARY = load_library(EstimateSettings())
TYPES = LIBRARY.types.reset_index(names="row").set_index("name")


def restated(titles, names, units=1.0, category="", **settings):
    """The table for items whose footprints are those of their types, times `units`."""
    titles, names, units = np.broadcast_arrays(np.atleast_1d(titles), names, units)
    types = TYPES.loc[names]
    rows, mass_kg = types["row"].to_numpy(), types["mass_kg"].to_numpy() * units
    life = read_life_cycle(titles.tolist(), [category] * len(rows), rows, units, mass_kg, EstimateSettings(**settings))
    kg = types["kg_co2e"].to_numpy() * units * life.factor
    return life_cycle_columns(life, kg, kg).assign(kg_co2e=kg, factor=life.factor, note=life.note)


def test_the_tables_name_things_that_exist():
    assert LIBRARY.rivals["life"].count() == len(pd.read_csv(FOLDER / "rivals.csv"))
    assert (LIBRARY.types["fuel_share"] > 0).sum() == len(pd.read_csv(FOLDER / "fuels.csv"))
    named = {name for cell in LIBRARY.conditions["applies_to"] for name in split_list(cell)}
    assert named <= set(LIBRARY.types[["department", "group", "material", "name"]].to_numpy().ravel())
    lamps = LIBRARY.rivals.dropna(subset="watts")
    use = LIBRARY.types.loc[lamps.index, "use_kg_co2e"]
    assert use.tolist() == pytest.approx((0.4 * lamps["watts"] * lamps["life"]).tolist(), rel=0.03)


NOT_NEW = {
    0.3: [
        "Laptop (Renewed)", "Certified Refurbished Laptop", "Laptop - generalüberholt", "Laptop reconditionné",
        "Laptop reacondicionado", "Laptop RICONDIZIONATO", "Gereviseerde Laptop", "Laptop [recondicionado]",
    ],
    0.2: [
        "Used Laptop", "Laptop, used", "Pre-owned Laptop", "Gebrauchter Laptop", "Laptop d'occasion", "Laptop usato",
        "Laptop de segunda mano", "Tweedehands Laptop", "Laptop usado",
    ],
    0.5: ["Remanufactured Laptop", "Laptop remanufacturé"],
}  # fmt: skip


@pytest.mark.parametrize("factor", NOT_NEW)
def test_goods_that_are_not_new_are_read_alike_and_differ_in_making_alone(factor):
    found = restated(NOT_NEW[factor], "laptop")
    assert np.allclose(found["kg_making"], factor * TYPES.at["laptop", "made_kg_co2e"])
    assert np.allclose(found["kg_use"], TYPES.at["laptop", "use_kg_co2e"])
    assert found["note"].str.fullmatch(rf"; making x{factor} for [a-z-]+ \(model-labelled\)").all()
    assert set(without_condition_words(NOT_NEW[factor])) == {"Laptop"}


def test_recycled_goods_gain_by_their_stated_share():
    titles = [
        "Recycled paper", "Recyclingpapier A4", "Papier recyclé", "Papel reciclado", "Carta riciclata",
        "Gerecycled papier", "Aus recyceltem Papier", "Paper, 30% recycled", "Papier 100 % recyclé",
    ]  # fmt: skip
    assert restated(titles, "copy paper")["factor"].tolist() == pytest.approx(1 - 0.22 * np.r_[[0.7] * 7, 0.3, 1])


def test_false_friends_change_nothing():
    titles = [
        "Recycling bin", "Recycle bin", "Brush used for pans", "Tray, can be used", "Used oil container",
        "Renewed hope cream", "Necklace in a recycled gift box", "Mug with recycled kraft box", "Recyclable mug",
        "Mug, 100% recycled packaging", "Tasse in recycelter Geschenkbox", "Collier dans une boîte en carton recyclé",
        "Taza con caja de cartón reciclado", "Pincel usado para pintar", "Tazza, confezione riciclata", "Unused mug",
        "Mok in gerecyclede verpakking", "Clock with sweep second hand", "Toner, not remanufactured", "Carpet", "",
    ]  # fmt: skip
    found = restated(titles, "mug")
    assert [title for title, note in zip(titles, found["note"], strict=True) if note] == []
    assert without_condition_words(titles).tolist() == titles
    assert restated("Renewed glow", "face cream").at[0, "factor"] == 1


def test_the_rest_of_a_title_is_kept():
    plain = {
        "Laptop, refurbished, 16 GB": "Laptop, 16 GB",
        "Vase, recycled glass": "Vase, glass",
        "Refurbished: Phone 64 GB": "Phone 64 GB",
        "Phone (Renewed) black": "Phone black",
        "A4 Recyclingpapier": "A4 papier",
        "Kühlschrank Energieeffizienzklasse A, weiß": "Kühlschrank, weiß",
        "Refurbished": "Refurbished",
    }
    assert without_condition_words(list(plain)).tolist() == list(plain.values())


def test_a_category_may_state_the_condition():
    assert restated("Mug", "mug", category="Home > Used mugs").at[0, "factor"] == pytest.approx(0.2)
    assert restated("Atlas", "textbook", category="New, Used & Rental Textbooks").at[0, "factor"] == 1


@pytest.mark.parametrize(
    ("title", "name", "factor"),
    [
        ("Fridge, energy class A", "refrigerator", 0.8),
        ("Kühlschrank A+++", "refrigerator", 0.6),
        ("Réfrigérateur classe énergétique F", "refrigerator", 1.16),
        ("Frigorífico clase B", "refrigerator", 0.87),
        ("Koelkast energielabel C", "refrigerator", 0.93),
        ("ENERGY STAR fridge", "refrigerator", 0.85),
        ("Class A amplifier", "av receiver", 1),
        ("Wärmepumpentrockner A++", "tumble dryer", 0.45),
        ("Heat pump dryer", "heat pump dryer", 1),
        ("LED bulb 60W equivalent", "led bulb", 1),
        ("LED bulb 15W equivalent", "led bulb", 1),
        ("LED bulb 60W", "led bulb", 1),
        ("LED bulb 40W Equivalent, 4.5W", "led bulb", 0.5),
        ("LED E27 4,5 W ersetzt 40 W, 30.000 Stunden", "led bulb", 1),
        ("Ampoule LED 18W 7 500 heures", "led bulb", 1),
        ("100 Watt bulb, 1,500 hours", "incandescent bulb", 2.5),
    ],
)
def test_efficiency_changes_use_alone(title, name, factor):
    found = restated(title, name).iloc[0]
    assert found["kg_use"] == pytest.approx(factor * TYPES.at[name, "use_kg_co2e"])
    assert found["kg_making"] == pytest.approx(TYPES.at[name, "made_kg_co2e"])


def test_the_grid_scales_electricity_but_not_fuel():
    names = ["electric kettle", "gas grill", "water heater", "mug"]
    found = restated("", names, grid_kg_per_kwh=0.1)
    assert found["kg_use"].tolist() == pytest.approx((TYPES.loc[names, "use_kg_co2e"] * [0.25, 1, 0.55, 1]).tolist())
    assert found["note"].tolist()[:2] == ["; use x0.25 for a grid of 0.1 kg per kWh", ""]


def test_services_by_hand():
    found = restated(["", "30,000 hours", "", "", ""], ["led bulb", "led bulb", "mug", "rice", "pencil eraser"], 2)
    assert found["service"].tolist()[1:] == ["1,000 hours of light", "one drink served", "1 kg", "one piece"]
    assert found["kg_same_service"][:3].tolist() == pytest.approx(
        [56 / 15 * 4, 111 / 30 * 4, (0.38 * 2.8 / 1500 + 0.015 * 0.4) * 60]
    )
    assert found["kg_same_service"][3:].tolist() == found["kg_co2e"][3:].tolist()
    assert found.at[3, "kg_per_service"] == pytest.approx(TYPES.at["rice", "kg_co2e"] / TYPES.at["rice", "mass_kg"])


def test_an_item_without_a_type_keeps_its_footprint():
    ones = np.ones(2)
    life = read_life_cycle(["Thing", "Used thing"], ["", None], np.array([-1, -1]), ones, ones, EstimateSettings())
    assert life.factor.tolist() == pytest.approx([1, 0.2])
    found = life_cycle_columns(life, ones, 2 * ones)
    assert found[["kg_same_service", "service"]].to_numpy().tolist() == [[2, ""]] * 2
    assert found[["kg_making", "kg_use", "kg_per_service"]].isna().all(axis=None)


@pytest.mark.parametrize("grid", [0.05, 0.4, 0.8])
def test_the_greener_rival_wins_at_any_pack_size(grid):
    rivals = LIBRARY.rivals.assign(name=LIBRARY.types["name"]).dropna(subset="life")
    rivals = rivals.loc[rivals.index.repeat(5)].reset_index(drop=True)
    units = np.random.default_rng(0).lognormal(0, 2, len(rivals))
    kg = restated("", rivals["name"].to_numpy(str), units, grid_kg_per_kwh=grid)["kg_same_service"]
    is_greener = rivals["kind"].isin(["led", "reusable", "rechargeable"])
    is_worse = ~is_greener & (rivals["name"] != "razor blade refill")
    worst, best = kg[is_greener].groupby(rivals["family"]).max(), kg[is_worse].groupby(rivals["family"]).min()
    assert worst[worst >= best].index.tolist() == []


def test_a_title_overrules_the_reader_between_rivals():
    cases = [
        ("LED Lampe ersetzt Halogen", "halogen bulb", "led bulb"),
        ("Ampoule halogène", "led bulb", "halogen bulb"),
        ("Wifi LED bulb", "smart bulb", "smart bulb"),
        ("Pilas recargables", "alkaline battery", "rechargeable battery"),
        ("Non-rechargeable cells", "alkaline battery", "alkaline battery"),
        ("Pannolini lavabili", "diaper", "cloth diaper"),
        ("Disposable liners for washable nappies", "diaper", "diaper"),
        ("Washable sofa", "sofa", "sofa"),
    ]
    titles, matched, meant = map(list, zip(*cases, strict=True))
    rows = stated_rivals(titles, TYPES.loc[matched, "row"].to_numpy(), LIBRARY)
    assert TYPES.index[rows].tolist() == meant


PAIRS = [
    ("LED bulb 9W, 4-pack", "Incandescent bulb 60W"),
    ("LED bulb", "Halogen bulb, pack of 10"),
    ("Rechargeable AA batteries, 8 pack", "Alkaline AA batteries, 2 pack"),
    ("Stainless steel water bottle", "Disposable plastic water bottle"),
    ("Reusable cloth diapers, 6 pack", "Disposable diapers, 20 count"),
    ("Menstrual cup", "Tampons, 16 count"),
    ("Apple iPhone 13 (Renewed)", "Apple iPhone 13"),
    ("Remanufactured toner cartridge", "Toner cartridge"),
    ("LED Glühbirne E27 4er Pack", "Halogen Glühbirne mit 42 W"),
    ("Ordinateur portable reconditionné", "Ordinateur portable"),
    ("Pañales lavables", "Pañales desechables"),
    ("Lavatrice classe energetica A", "Lavatrice classe energetica E"),
    ("Tweedehands fiets", "Fiets"),
    ("Camiseta de algodão reciclado", "Camiseta de algodão"),
    ("Ampoule LED", "Ampoule à incandescence"),
    ("Piles rechargeables", "Piles alcalines"),
]


def test_the_estimator_ranks_the_greener_version_first(library_only, products):
    found = library_only.estimate(products(sum(PAIRS, ())))
    greener, other = (found[side::2].reset_index(drop=True) for side in (0, 1))
    wins = greener["kg_same_service"] < other["kg_same_service"]
    assert [pair for pair, won in zip(PAIRS, wins, strict=True) if not won] == []
    assert np.allclose(greener["kg_making"] + greener["kg_use"], greener["kg_co2e"])
    assert "making x0.3 for renewed" in greener.at[6, "evidence"]


def test_a_rival_that_the_title_denies_is_no_candidate(library_only, products):
    items = products(["Disposable plastic water bottle 500 ml", "Steel water bottle"], price=[9, 20])
    found = library_only.estimate(items)
    assert found["product_type"][0] == "disposable water bottle"
    assert "or water bottle" not in found["evidence"][0]
