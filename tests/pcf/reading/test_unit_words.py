import pytest

from greentilt.pcf.quantities import parse_quantities
from greentilt.pcf.unit_words import PACKS, UNITS, with_english_units
from greentilt.pcf.words import fold


def words_in_english(title):
    return with_english_units(fold(title)).split()


@pytest.mark.parametrize(
    ("title", "english"),
    [
        ("Lot de 6 verres", "pack of 6 verres"),
        ("Fernseher 65 Zoll", "fernseher 65 inch"),
        ("Socken 4er-Pack", "socken 4 pack"),
        ("Topfset 12-teilig", "topfset 12 pcs"),
        ("Aceite 2 litros", "aceite 2 l"),
        ("Clé USB 64 Go", "cle usb 64 gb"),
        ("Caffè 500 grammi confezione da 3", "caffe 500 g pack of 3"),
        ("Рис 900 г", "рис 900 g"),  # noqa: RUF001
        ("大米5公斤", "大米5 kg"),
        ("牛奶250毫升12个", "牛奶250 ml 12 pcs"),
    ],
)
def test_a_unit_beside_a_number_is_read_as_the_english_one(title, english):
    assert words_in_english(title) == english.split()
    assert str(parse_quantities(fold(title))) == str(parse_quantities(english))


@pytest.mark.parametrize(
    "title", ["1st birthday card", "1er âge", "Set de table", "Zoll defibrillator", "2 stools", "3 golf balls", "5 kg"]
)
def test_other_words_are_left_alone(title):
    assert with_english_units(fold(title)) == fold(title)


def test_every_listed_word_is_found():
    for english, words in UNITS.items():
        assert [word for word in words.split("|") if words_in_english(f"3 {word}") != ["3", english]] == []
    assert [word for word in PACKS.split("|") if words_in_english(f"{word} 3") != ["pack", "of", "3"]] == []
