import pandas as pd
import pytest

from greentilt.pcf.reading.tokens import FIRST_PART, LAST_PART, MIDDLE_PART, SYMBOLS, WHOLE, Vocabulary
from greentilt.pcf.words import fold

GERMAN = ["kinder", "fahrrad", "fahr", "helm", "arbeit", "tisch", "kaffee", "tasse", "rad"]
WORDS = [*SYMBOLS, *GERMAN, "mug", "and", "cup", "cupboard", "board", "不锈钢", "保温", "杯", "水", "水杯"]
VOCABULARY = Vocabulary(WORDS)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("Kaffeetasse", [("kaffee", FIRST_PART), ("tasse", LAST_PART)]),
        ("Kinderfahrradhelm", [("kinder", FIRST_PART), ("fahrrad", MIDDLE_PART), ("helm", LAST_PART)]),
        ("Arbeitstische", [("arbeit", FIRST_PART), ("tisch", LAST_PART)]),
        ("Tassen", [("tasse", WHOLE)]),
        ("Cupboards", [("cupboards", WHOLE)]),  # a known word
        ("Mugcup", [("mugcup", WHOLE)]),  # parts that are too short
        ("Wilhelmina", [("wilhelmina", WHOLE)]),  # a part that explains too little
        ("不锈钢保温杯", [("不锈钢", FIRST_PART), ("保温", MIDDLE_PART), ("杯", LAST_PART)]),
        ("新款大容量水杯", [("水杯", WHOLE)]),
        ("新款", [("新款", WHOLE)]),
    ],
)
def test_an_unknown_word_is_split_into_the_fewest_known_ones(text, parts):
    assert VOCABULARY.split(fold(text)) == parts


def test_voiced_kana_tell_a_bed_from_a_pet():
    assert VOCABULARY.split(fold("ベッド")) != VOCABULARY.split(fold("ペット"))


def test_plurals_numbers_and_marks_have_rows():
    (rows,) = VOCABULARY.of_phrases(["Mugs & cups; 12 [350] 123456 zzz"]).word
    assert [WORDS[row] for row in rows] == ["mug", "and", "cup", ",", "12", "(", "000", ")", "0000", "?"]


def test_fields_follow_one_another_and_a_category_counts_from_its_end():
    rows = [("Mug", "Board > Cup", "Helm", ""), ("", "", "", ""), ("cup " * 50, "board " * 20 + "mug", "", "")]
    tokens = VOCABULARY.of_items(pd.DataFrame(rows, columns=["title", "category", "brand", "detail"]))
    short, empty, long = ([WORDS[row] for row in item if row] for item in tokens.word)
    assert short == ["mug", "\n", "board", ">", "cup", "\n", "helm", "\n"]
    assert tokens.place[0, :8].tolist() == [0, 1, 35, 34, 33, 32, 44, 45]
    assert empty == ["\n"]
    assert long == [*["cup"] * 31, "\n", *["board"] * 10, "mug", "\n"]
