import math
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import constants

from greentilt.pcf.quantities import parse_quantities
from greentilt.pcf.words import fold, singular


def stated(title):
    quantities = parse_quantities(fold(title))._asdict()
    return {name: value for name, value in quantities.items() if not math.isnan(value)}


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Oat drink 1,5 L", {"litres": 1.5}),
        ("Flour 1,500 g", {"mass_kg": 1.5}),
        ("Polish .5 fl. oz", {"litres": 0.5 * constants.fluid_ounce * 1000}),
        ("Cola 6 x 330ml", {"litres": 0.33, "packs": 6}),
        ("Cola 330ml x 24", {"litres": 0.33, "packs": 24}),
        ("Tea 100 Count (Pack of 3)", {"pieces": 100, "packs": 3}),
        ("Ink, Twin Pack", {"packs": 2}),
        ("13-Piece Brush Set, Set of 12 Brushes and a Pouch", {"pieces": 13}),
        ("Pens, 2 dozen", {"pieces": 24}),
        ("Paper, 500 Sheets", {"contents": 500}),
        ("Cement per tonne", {"mass_kg": 1000}),
        ("Box of 12 oz candles", {"mass_kg": 12 * constants.ounce}),
        ("Laptop 16GB RAM 1TB", {"gigabytes": 1000}),
        ('Pan 10 1/2"', {"inches": 10.5, "metres": 10.5 * constants.inch}),
        ("Rug 5'6\" x 8'", {"metres": 8 * constants.foot, "square_metres": 44 * constants.foot**2}),
        ("Bookcase 80x28x202 cm", {"metres": 2.02, "square_metres": 0.8 * 2.02}),
        ("Coffee 1\u00be lb", {"mass_kg": 1.75 * constants.pound}),
        ("Patty \u2153 lb", {"mass_kg": constants.pound / 3}),
        ("Hinge 2 \u215b in", {"inches": 2.125, "metres": 2.125 * constants.inch}),
        ("Drill bit 3\u204416 inch", {}),
        ("Mehl 1.000 g", {"mass_kg": 1}),
        ("Gold 1.125 g", {"mass_kg": 0.001125}),
        ("Sack 1.500 kg", {"mass_kg": 1.5}),
        ("Rock 1,000,000,000,000 kg", {}),
        ("2 in 1 shampoo", {}),
        ("3M Command hooks", {}),
        ("Shelf holds 200 lbs", {}),
        ("Protein bar 20g protein", {}),
        ("Model X100L", {}),
        ("Sheets, 500-Thread-Count", {}),
        ("Mold with 25-Pack sticks", {}),
        ("Mug, pack of 0, 0 g", {}),
    ],
)
def test_reads_amounts_and_ignores_lookalikes(title, expected):
    assert stated(title) == pytest.approx(expected, rel=1e-4)


UNITS = {
    "kg": ("mass_kg", 1),
    "grams": ("mass_kg", constants.gram),
    "lb": ("mass_kg", constants.pound),
    "Ounces": ("mass_kg", constants.ounce),
    "ml": ("litres", 1e-3),
    "Fl Oz": ("litres", constants.fluid_ounce / constants.litre),
    "gallon": ("litres", constants.gallon / constants.litre),
    "cu. ft.": ("litres", constants.foot**3 / constants.litre),
    "feet": ("metres", constants.foot),
    "yards": ("metres", constants.yard),
}


@given(st.integers(1, 99_999), st.sampled_from(sorted(UNITS)), st.sampled_from(["", " ", "-"]), st.sampled_from(".,"))
def test_units_agree_with_scipy(hundredths, unit, space, point):
    field, size = UNITS[unit]
    number = f"{hundredths / 100:.2f}".replace(".", point)
    assert stated(f"Acme thing, {number}{space}{unit} (blue)")[field] == pytest.approx(hundredths / 100 * size, 1e-5)


PARTS = ["0", "1", "12", "1,000", "999999999999", ".", ",", "/", "1/2", "-", " ", " ", "x", "by", '"', "'", "oz"]
PARTS += ["kg", "in", "ft", "m", "l", "pack", "pack of ", "count", "dozen", "six", "\u00bd", "\u0663", "\u00b2", "e9"]
PARTS += ["\u00be", "\u2044", ".500", "g"]


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(PARTS), max_size=14).map("".join) | st.text(max_size=40))
def test_any_text_gives_positive_finite_numbers_or_nothing(title):
    assert all(0 < value < math.inf for value in stated(title).values())


@pytest.mark.parametrize("piece", ["1", "1 ", "1,111", "1x", "1/2 ", "1' ", "with 1 "])
def test_long_repetition_does_not_backtrack(piece):
    started = time.process_time()
    stated(piece * 10_000)
    assert time.process_time() - started < 0.2


@pytest.mark.parametrize(
    "pair",
    ["berry berries", "cookie cookies", "glass glasses", "knife knives", "quiche quiches", "box boxes", "tire tyres"],
)
def test_a_word_and_its_plural_share_a_stem(pair):
    one, many = pair.split()
    assert singular(one) == singular(many)
