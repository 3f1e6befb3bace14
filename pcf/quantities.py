"""What a title says about amount and size. Whether a figure is believable is for the reader to say."""

import re
from itertools import compress
from math import isnan, nan
from typing import NamedTuple

from greentilt.pcf.unit_words import with_english_units


class Quantities(NamedTuple):
    """The amounts that a title states. Each is finite and positive, or NaN where the title gives none."""

    mass_kg: float = nan
    litres: float = nan
    pieces: float = nan  # in one pack: "100 count", "12-piece", "50 per box"
    contents: float = nan  # named things: "500 sheets" are the pieces of a ream, but not of a stapler
    packs: float = nan  # copies of the whole: "pack of 3", "6 x 330 ml"
    inches: float = nan
    metres: float = nan
    square_metres: float = nan  # the product of the two longest sides of "5 x 8 ft"
    gigabytes: float = nan


_KG = {  # each unit's pattern, and its size
    r"kgs?|kilos?|kilogram(?:me)?s?": 1.0,
    r"g|gr|gms?|gram(?:me)?s?": 1e-3,
    r"lbs?|pounds?": 0.45359237,
    r"oz|ounces?|onz": 0.028349523,
    r"tonnes?|metric tons?": 1000.0,
}
_LITRES = {
    r"(?:fl|fluid)[. -]*(?:oz|ounces?)": 0.02957353,
    r"ml|millilit(?:er|re)s?": 1e-3,
    r"cl": 1e-2,
    r"dl": 0.1,
    r"l|ltrs?|lit(?:er|re)s?": 1.0,
    r"qts?|quarts?": 0.946353,
    r"pints?": 0.473176,
    r"gal|gallons?": 3.785412,
    r"(?:cu|cubic)[. -]*(?:ft|feet|foot)": 28.316847,
    r"hl|hectolit(?:er|re)s?": 100.0,
}
_METRES = {
    r"inch(?:es)?|in(?![ -]?(?:[0-9]|one\b))|\"|''": 0.0254,  # not the "in" of "2 in 1"
    r"ft|feet|foot|'": 0.3048,
    r"yds?|yards?": 0.9144,
    r"mm": 1e-3,
    r"cm": 1e-2,
    r"m|met(?:er|re)s?": 1.0,
}
_GIGABYTES = {r"gb": 1.0, r"tb": 1000.0}
_NUMBER_WORDS = {
    "two": 2, "twin": 2, "double": 2, "three": 3, "triple": 3, "four": 4, "five": 5, "six": 6, "eight": 8, "ten": 10,
    "twelve": 12,
}  # fmt: skip
_ANY_NUMBER_WORD = "|".join(_NUMBER_WORDS)
_ANY_LENGTH = "|".join(_METRES)
_ANY_CONTENT = "|".join(_LITRES | _KG)

_DIGITS = (  # "1,500", "10 1/2" or "1.5"
    r"[0-9]{1,3}(?:,[0-9]{3}){1,2}(?![0-9])|(?:[0-9]{1,3}[ -])?[1-7]/[2348](?![0-9])|[0-9]{1,6}(?:[.,][0-9]{1,6})?"
)
_NUMBER_START = r"(?:(?<![a-z0-9.#$/])|(?<=[0-9]x)|(?<=[a-z]/))(?<![0-9],)"  # not within a code or price
_NUMBER = rf"(?=[0-9.]){_NUMBER_START}({_DIGITS}|\.[0-9]{{1,6}})"
_WHOLE = rf"{_NUMBER_START}([1-9][0-9]{{0,2}},[0-9]{{3}}|[1-9][0-9]{{0,4}}|{_ANY_NUMBER_WORD})(?![0-9]|[.,][0-9])"
_UNIT_END = r"(?![a-wyz]|x[a-z])"  # no letter follows, except the "x" of "330mlx24"


def _number_with_unit(units: dict[str, float]) -> re.Pattern[str]:
    """A pattern whose first group is the number. Each unit has a later group, in the order of the table."""
    return re.compile(rf"{_NUMBER}[ -]?(?:{'|'.join(f'({unit})' for unit in units)}){_UNIT_END}")


_MASS, _VOLUME, _LENGTH, _STORAGE = map(_number_with_unit, (_KG, _LITRES, _METRES, _GIGABYTES))
_SIDE = rf"({_DIGITS})[ -]?(?:({_ANY_LENGTH}){_UNIT_END})?\.? ?[lwhd]?"
_BY = r"[ -]?(?:x|by|\*)[ -]?"
_SIDES = re.compile(rf"(?=[0-9]){_NUMBER_START}{_SIDE}{_BY}{_SIDE}(?:{_BY}{_SIDE})?(?![a-z0-9])")
_NOT_A_MEASURE = rf"(?![ -]?(?:{_ANY_CONTENT}|{_ANY_LENGTH}){_UNIT_END})"
_PACKS = re.compile(
    r"(?=[0-9 tdfseplcb])(?:"  # the first characters of what follows, which fail fast
    rf"\b(?:pack|set|case|lot|box|bundle|bag|pk|package|carton)s? of {_WHOLE}{_NOT_A_MEASURE}"  # "pack of 3"
    rf"|{_WHOLE}[ -]?(?:packs?|pk|pak|pck|pairs?|bottles|cans|boxes|jars|tubes|reams?|multipack)\b(?! of [0-9])"
    rf"|{_WHOLE} ?x ?(?=[0-9.]{{1,7}} ?(?:{_ANY_CONTENT})\b)"  # "6 x 330 ml"
    rf"|(?:[0-9 ](?:{_ANY_CONTENT})) ?x ?{_WHOLE.removeprefix(_NUMBER_START)}{_NOT_A_MEASURE})"  # "330 ml x 6"
)
_PIECE_NOUNS = (
    r"sheets|rolls|bags|capsules|pods|tablets|wipes|pads|bars|labels|cards|envelopes"
    r"|eggs|diapers|nappies|softgels|sachets|sticks|pens|pencils|markers|folders|tissues|pouches|k-cups"
)
_COUNT = re.compile(
    rf"(?=[1-9tdfse]){_WHOLE}(?:[ -]?(?:count|ct|cnt|pcs?|pieces?)\b"
    r"|(?: [a-z]{3,})? ?(?:per |/ ?)(?:box|pack|pk|pkg|bag|case|carton|set|bx|roll)\b)"
)
_CONTENTS = re.compile(rf"(?=[1-9tdfse]){_WHOLE}{_NOT_A_MEASURE}(?: [a-z]{{3,12}}){{0,2}}?[ -]?(?:{_PIECE_NOUNS})\b")
_DOZEN = re.compile(r"(?:(?<![0-9.])([1-9])[ -])?\bdozen\b")
_PER_UNIT = re.compile(
    r"\b(?:per|one|an?) (kg|kilogram|lit(?:er|re)|(?:metric )?ton(?:ne)?)\b|\b(metric ton|tonne)s?\b"
)
_LONGEST_LEAD = len("confezione da ")  # of the words before a number that say what it means
_ANY_NUMBER = re.compile(rf"[0-9]|dozen|{_ANY_NUMBER_WORD}")
_FEET_AND_INCHES = re.compile(
    r"(?<![0-9.])([0-9]{1,2})(?:'|[ -]?feet) ?([0-9]|1[01])(?:\"|''|[ -]?inch(?:es)?|(?= ?x| |$))"
)
_FOLDED_FRACTION = re.compile(" ?([0-9])\N{FRACTION SLASH}")  # `fold` turns "1¾" into 1, 3, this slash and 4
_THOUSANDS_POINT = re.compile(r"(?<![0-9.,])([1-9][0-9]?)\.([0-9]{2}0)(?= ?(?:g|ml|mm)\b)")  # "1.500 ml"
# These only look like amounts: load ratings, protein, 4G, RAM, included extras, a rack's pairs and the brand 3M.
_NOT_AN_AMOUNT = re.compile(
    r"(?=[0-9.,huscmwi])(?:"
    r"(?:holds?|up to|supports?|capacity of|makes) [0-9.,]{1,7}[ -]?[a-z]+"
    r"|[0-9.,]{1,7}[ -]?(?:lbs?|pounds?|kg|g)\.? (?:weight |load )?(?:capacity|load|limit|test|(?:of )?protein)"
    r"|(?<![0-9.,])(?:2\.4|[345])g(?= (?:lte|wireless|wifi|phone|smartphone|unlocked)|\b.*[0-9] ?(?:gb|mah)\b)"
    r"|[0-9]{1,3} ?gb (?:of )?ram"
    r"|(?:with|includes?|w/) [0-9]{1,4}[ -]?[a-z]+|[0-9]{1,3}[ -]?pairs?(?=.{0,30}(?:rack|organizer|storage))"
    r"|(?<![0-9.])3m(?= [a-z])(?! (?:long|cable|cord|lead)))"
)


def parse_quantities(folded: str) -> Quantities:
    """The amounts in a title from `words.fold`. Of several masses, volumes or counts, the first wins."""
    per_unit, first_number = _PER_UNIT.search(folded), _ANY_NUMBER.search(folded)
    if not per_unit and not first_number:
        return Quantities()
    # Every pattern costs time for every character, so each sees only the text in which it could match.
    start = folded.rfind(" ", 0, max(first_number.start() - _LONGEST_LEAD, 0)) + 1 if first_number else len(folded)
    text = with_english_units(folded[start:])
    text = text if text.isascii() else _FOLDED_FRACTION.sub(r" \1/", text)
    text = _NOT_AN_AMOUNT.sub(" ", _THOUSANDS_POINT.sub(r"\1\2", text) if "." in text else text)
    text = _FEET_AND_INCHES.sub(_as_feet, text) if "'" in text or "feet" in text else text
    packs, count = _first_whole(_PACKS, text), _first_whole(_COUNT, text)
    if count / 2 < packs < count and f"set of {packs:g}" in text:  # "13-piece: set of 12 brushes and a pouch"
        packs = nan
    if isnan(count) and "dozen" in text and (dozen := _DOZEN.search(text)):
        count = 12.0 * int(dozen[1] or 1)
    masses, volumes = _values(_MASS, _KG, text), _values(_VOLUME, _LITRES, text)
    if per_unit and not masses and not volumes:
        masses = [1000.0 if "ton" in per_unit[0] else 1.0]
    lengths = _values(_LENGTH, _METRES, text)
    inches = [_number(match[1]) for match in _LENGTH.finditer(text) if match[2]] if lengths else []  # the first unit
    return Quantities(
        mass_kg=masses[0] if masses else nan,
        litres=volumes[0] if volumes else nan,
        pieces=count,
        contents=_first_whole(_CONTENTS, text),
        packs=packs,
        inches=next(filter(None, inches), nan),
        metres=max(lengths, default=nan),
        square_metres=_area(text),
        gigabytes=max(_values(_STORAGE, _GIGABYTES, text), default=nan) if "gb" in text or "tb" in text else nan,
    )


def _as_feet(match: re.Match[str]) -> str:
    return f"{int(match[1]) + int(match[2]) / 12:.2f} ft"


def _number(text: str) -> float:
    if text in _NUMBER_WORDS:
        return float(_NUMBER_WORDS[text])
    if "/" in text:
        whole, numerator, denominator = text[:-4], text[-3], text[-1]
        return int(whole or 0) + int(numerator) / int(denominator)
    has_thousands = text.count(",") > 1 or re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", text)
    return float(text.replace(",", "" if has_thousands else "."))


def _values(pattern: re.Pattern[str], units: dict[str, float], text: str) -> list[float]:
    """Every amount above zero that a pattern from `_number_with_unit(units)` finds, in the table's base unit."""
    values = [_number(number) * next(compress(units.values(), groups)) for number, *groups in pattern.findall(text)]
    return values and [value for value in values if value > 0]


def _first_whole(pattern: re.Pattern[str], text: str) -> float:
    match = pattern.search(text)
    return _number(next(filter(None, match.groups()))) if match else nan


def _area(text: str) -> float:
    """Square metres from "5 x 8 ft" or "80x28x202 cm". A side without a unit has the last unit that is given."""
    match = _SIDES.search(text)
    if not match:
        return nan
    numbers, units = match.group(1, 3, 5), match.group(2, 4, 6)
    last_unit = next(filter(None, reversed(units)), None)
    if last_unit is None:
        return nan
    metres = sorted(
        _number(number) * next(size for name, size in _METRES.items() if re.fullmatch(name, unit or last_unit))
        for number, unit in zip(numbers, units, strict=True)
        if number
    )
    return metres[-1] * metres[-2] or nan
