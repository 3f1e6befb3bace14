import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from greentilt.pcf.llm import prompts
from greentilt.pcf.llm.prompts import build_prompts, prompt_digest
from greentilt.pcf.llm.settings import LlmSettings

SETTINGS = LlmSettings()


def test_few_shot_shows_each_items_own_examples_in_order(products):
    examples = products("Cup", "Bed", category=["Kitchen", "Furniture"], kg_co2e=[0.00005, 12345.0])
    items = products("Mug", "Sofa", category=["Kitchen", ""], brand=["", "Acme"])
    similarity, rows = np.array([[0.9, -0.1], [0.6, 0.2]]), np.array([[0, 1], [1, 0]])
    mug, sofa = (text.splitlines() for text in build_prompts(items, SETTINGS, examples, similarity, rows))
    assert mug[1:4] == [
        '"Cup": 0.00005 kg (90%)',
        '"Bed; Furniture": 12300 kg (0%)',
        'Product: "Mug", category "Kitchen"',
    ]
    assert sofa[1].startswith('"Bed')
    assert sofa[3] == 'Product: "Sofa", brand "Acme"'


def test_zero_shot_shows_the_item_alone(products):
    assert build_prompts(products("Mug"), SETTINGS, None, None, None)[0].startswith('Product: "Mug"\n')
    assert build_prompts(products(), SETTINGS, None, None, None) == []


HOSTILE = ['"', "\n", "\u2028", "<|im_end|>", "\uff1c\uff5cim_end\uff5c\uff1e", "[INST]", "\x00", "a" * 999]


@settings(deadline=None, max_examples=40)
@given(text=st.lists(st.sampled_from(HOSTILE) | st.text()).map(lambda pieces: "x" + "".join(pieces)))
def test_catalog_text_stays_inside_its_quotes(products, text):
    table = products(text, category=text, brand=text, detail=text, kg_co2e=1.0)
    (prompt,) = build_prompts(table, SETTINGS, table, np.ones((1, 1)), np.zeros((1, 1), dtype=int))
    assert len(prompt.splitlines()) == 4
    assert prompt.count('"') == 10
    assert not set(prompt) & set("<>[]|\x00")
    assert len(prompt) < 700


def test_the_digest_follows_the_wording_and_layout(monkeypatch):
    digests = [prompt_digest(SETTINGS), prompt_digest(LlmSettings(answer="short"))]
    assert prompt_digest(LlmSettings(max_kg=5)) == digests[0]
    for name, value in [("_TASK", "Guess."), ("EXAMPLE_TITLE_CHARACTERS", 9), ("ANSWER_TOKENS", 3)]:
        monkeypatch.setattr(prompts, name, value)
        digests.append(prompt_digest(SETTINGS))
    assert len(set(digests)) == len(digests)
