"""Puts other languages' words for units and counts into English, where they stand beside a number."""

# ruff: noqa: RUF001

import re

from greentilt.pcf.words import fold

# Model-labelled. A unit follows its number, and a pack's word comes before it.
UNITS = {
    "g": "gramm|gramos|grammi|gramas|grs|グラム|克|г|гр|그램|غرام|جرام|غم|جم",
    "kg": "kilogramm|kilogramos|quilos|キロ|千克|公斤|кг|킬로|كيلو|كغ|كجم",
    "ml": "ミリリットル|毫升|мл|مل",
    "l": "litros|litro|litri|lt|リットル|升|л|리터|لتر",
    "cm": "センチ|厘米|公分|см|سم",
    "m": "metros|metro|metri",
    "inch": "zoll|pouces|pulgadas|pollici|polegadas|インチ|型|英寸|寸|吋|дюймов|дюйма|인치|بوصة|انش",
    "gb": "go|гб",
    "pcs": (
        "stück|stk|st|teilig|tlg|pces|pce|piezas|unidades|unités|uds|ud|un|und|pzas|pezzi|pz|stuks|delig|peças"
        "|個|枚|本|个|片|件|支|шт|штук|개|개입|매|قطعة|قطع|حبة"
    ),
    "pack": "er pack|er-pack|er set|er-set|er|パック|袋|包|уп|팩",
    "pairs": "paar|paires|pares|paia|足|双|пар",
    "rolls": "rollen|rouleaux|rollos|rotoli|rolos|ロール|卷|рулонов",
    "sheets": "blatt|feuilles|hojas|fogli|vel|folhas|张|листов",
    "capsules": (
        "kapseln|tabletten|tabs|beutel|dosettes|comprimés|cápsulas|comprimidos|compresse|bustine|zakjes|capsule"
    ),
}
PACKS = (
    "packung mit|lot de|pack de|paquet de|boîte de|set de|ensemble de|paquete de|lote de|caja de|juego de"
    "|confezione da|pacco da|set di|set da|pak van|set van|pacote de|pacote com|kit com|conjunto de|jogo de"
    "|упаковка|набор из"
)

_ENGLISH = {fold(word): english for english, words in UNITS.items() for word in words.split("|")}
_LETTER = "a-z\u0430-\u044f\u0620-\u064a"  # of the scripts that end a word with a space
_UNIT = re.compile(rf"([0-9])[ -]?({'|'.join(sorted(_ENGLISH, key=len, reverse=True))})(?![{_LETTER}]|[ -]jahre)")
_PACK = re.compile(rf"\b(?:{fold(PACKS)}) (?=[0-9])")


def with_english_units(folded: str) -> str:
    """From a text from `words.fold`: "lot de 6" gives "pack of 6", and "65 zoll" gives "65 inch"."""
    return _UNIT.sub(_in_english, _PACK.sub("pack of ", folded))


def _in_english(match: re.Match[str]) -> str:
    is_ordinal = match[0] in ("1st", "1er")
    return match[0] if is_ordinal else f"{match[1]} {_ENGLISH[match[2]]} "
