import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from greentilt.pcf.llm.parse import parse_reply


@pytest.mark.parametrize(
    ("text", "kg_co2e"),
    [
        ("PCF: 1,250.5 kg CO2e", 1250.5),
        ("PCF: 1.2e3 kg CO2e", 1200),
        ("PCF: ~40 kg CO2e", 40),
        ("PCF: 500 g CO2e", 0.5),
        ("PCF: 2.5 tonnes CO2e", 2500),
        ("PCF: 10 lbs", 4.5359237),
        ("PCF: 3tCO2e", 3000),
        ("PCF: .5", 0.5),
        ("**PCF:** about 12 kg of CO₂-eq per unit.", 12),
        ("Final PCF:\n\n7 kg (a rough figure)\nStep 2 was the hardest.", 7),
        ("The first example has PCF: 3 kg CO2e.\nPCF: 9 kg CO2e", 9),
        ("I cannot give an exact figure, but it weighs 2 kg.\nPCF: 8 kg CO2e", 8),
        ("**PCF**: **3** kg", 3),
        ("__PCF:__ 5 kg CO_2e", 5),
        ("PCF\uff1a5 kg", 5),
        ("PCF: 5 kg, 3 kg of it from steel", 5),
        ("42", 42),
        ("42 kg CO2e", 42),
    ],
)
def test_an_amount_is_read_in_kg(text, kg_co2e):
    assert parse_reply(text) == (pytest.approx(kg_co2e), "")


@pytest.mark.parametrize(
    ("text", "finish", "cause"),
    [
        ("I cannot estimate the CO2e.", "stop", "refused"),
        ("I cannot estimate the CO2e.\nPCF: 2 kg CO2e", "stop", "refused"),
        ("PCF: unknown", "stop", "refused"),
        ("PCF: -5 kg CO2e", "stop", "negative"),
        ("PCF: \u22125 kg CO2e", "stop", "negative"),
        ("Example 1 has PCF: 120 kg CO2e", "length", "cut off"),
        ("Example 1 has 120 kg CO2e", "stop", "no answer"),
        ("5 kg. That is its weight", "stop", "no answer"),
        ("", "stop", "no answer"),
        ("PCF: 5 kg", "error", "generator error"),
    ],
)
def test_a_reply_without_an_answer_names_the_cause(text, finish, cause):
    parsed = parse_reply(text, finish)
    assert math.isnan(parsed.kg_co2e)
    assert parsed.cause == cause


@pytest.mark.parametrize(
    "answer",
    [
        *("10-20 kg", "10 to 20 kg", "1,5 kg", "0,500 kg", "1.250,5 kg", "1 250 kg", "1, 250 kg", "1,"),
        *("1.2 million kg", "2 x 10^3 kg", "2*3 kg", "5 kg CO2e per kg", "5 kg/year", "500 (grams)", "70%"),
        *("5 kg (per year)", "5 kWh", "<number> kg CO2e", "CO2e", "1e999", "nan", ""),
        *("2 kg, 500 g", "5 kg CO2e, 10 kg CO2e.", "5 Mg CO2e"),
    ],
)
def test_an_ambiguous_answer_is_not_guessed(answer):
    assert parse_reply(f"PCF: {answer}").cause == "unreadable"


PIECES = ["PCF:", " ", "\n", "1", "0", ",", ".", "e", "-", "~", "kg", "g", "t", "CO2e", "(", "*", "999"]


@given(st.text() | st.lists(st.sampled_from(PIECES)).map(lambda pieces: "PCF:" + "".join(pieces)))
def test_any_text_gives_a_finite_amount_or_a_cause(text):
    kg_co2e, cause = parse_reply(text)
    assert math.isnan(kg_co2e) if cause else 0 <= kg_co2e < math.inf


@given(
    st.text(),
    st.floats(1e-3, 1e7),
    st.sampled_from(["{:,.3f}", "{:f}", "{:.4e}", "{!r}"]),
    st.sampled_from([("kg", 1), ("g", 1e-3), ("tonnes", 1e3)]),
)
def test_the_last_line_decides_whatever_came_before(reasoning, amount, layout, unit):
    written = layout.format(amount)
    parsed = parse_reply(f"Step 1. {reasoning}\nPCF: {written} {unit[0]} CO2e")
    assert parsed.kg_co2e == pytest.approx(float(written.replace(",", "")) * unit[1])
