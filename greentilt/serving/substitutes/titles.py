"""What a title says about the need that a product serves."""

import html
import re
from math import isnan, nan, prod
from typing import NamedTuple

from greentilt.pcf.quantities import Quantities, parse_quantities
from greentilt.pcf.words import fold, singular
from greentilt.serving.substitutes import vocabulary

_TOKEN = re.compile(r"[^\W_]+")
_UNSPACED = re.compile("([\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff])")  # Thai, kana and Han: a character is a word
_END_OF_NAME = re.compile(r",|\(|\[| - |\||;|\bw/")
_NUMBER_WORDS = {"two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
_LOOSE_COUNT = re.compile(  # "S/4 mugs", "12 pegs" or "120 colors"
    rf"(?:\b(?:set|s|pack|box) ?/ ?|\bset |^)([1-9][0-9]{{0,2}}|{'|'.join(_NUMBER_WORDS)})"
    r"(?=x? (?:[a-z]{3}|#|- |t-|3d))(?! (?:inch|watt|tier|step|drawer|piece|gram|met|lit))"
    r"|\b([1-9][0-9]{0,2})[ -](?:assorted )?(?:colou?rs?|each|stems?|towelettes)\b"
)
_MADE_FOR = re.compile(r" (?:for|fits|fur|pour|para|voor) (?!(?:wo)?m[ae]n\b)([^,.(;|]*)")
_ALL_IN_ONE = re.compile(r"\ball[ -]in[ -]one\b|\bmulti[ -]function")
_MEASURE = re.compile(
    r"[0-9.,/]+[ -]?(?:(?:fl\W*)?oz|ounces?|ml|g|kg|lbs?|mm|cm|m|inch(?:es)?|\"|ft|feet|pages?|yield|packs?"
    r"|pk|count|ct|pcs?|pieces?|each|per|%)(?![a-z])|\b(?:pack|set|box) of [0-9]+"
    r"|#[0-9]{3}\b"  # a region's suffix, which all of a maker's cartridges share
)
_RATING = re.compile(
    r"\b([2-9]|[0-9]{2})[ -]?"
    r"(sheet|handset|line|drawer|tier|tab|ring|hole|port|slice|cup|seat|person|digit|light|hook)s?\b"
)
_POINT = re.compile(r"(?<![0-9])0?(\.[0-9]{1,2}) ?mm")  # of a pen or a lead
_SIDES = re.compile(r"([0-9][0-9./-]*)\W{0,2}(?:inch(?:es)?|in|cm|mm)?\W{0,2}x ?([0-9][0-9./-]*[0-9]|[0-9])")


class Sizes(NamedTuple):
    """Each is NaN where the title states none."""

    contents: float  # kg or litres, of one piece
    pieces: float
    inches: float
    metres: float
    square_metres: float
    gigabytes: float


class TitleFacts(NamedTuple):
    """All that is compared of a title.

    Attributes:
        words: Those that describe the product.
        head: The last word of the product's own name, as "oil" in "Shredder oil for Fellowes, 12 oz".
        made_for: What it goes with, as "fellowes" there.
        line: The first two words of that name, which the variants of one product share.
        marks: Its roles and features, in one text, which a substitute must share.
        choices: Such as ("paper", "a4"). A substitute makes the same choice or none.
        models: The codes and numbers that are no measures.
        colours: In one text.
        material: The only one that it names, or "".
        is_fitted: Whether it says that the product is made for one model of another.
        sizes: The amounts that it states.
    """

    words: frozenset[str]
    head: str
    made_for: frozenset[str]
    line: str
    marks: str
    choices: frozenset[tuple[str, str]]
    models: frozenset[str]
    colours: str
    material: str
    is_fitted: bool
    sizes: Sizes


def read_title(title: str) -> TitleFacts:
    """The facts of one title, as a shop wrote it."""
    text = _ALL_IN_ONE.sub("multifunction", fold(html.unescape(title)))
    tokens, name = _tokens(text), _tokens(_END_OF_NAME.split(text, maxsplit=1)[0])
    name = name[: next((at for at, word in enumerate(name) if at and word in vocabulary.CONNECTIVES), len(name))]
    words = frozenset(filter(_describes, tokens))
    nouns = [word for word in name if _describes(word) and word not in vocabulary.FEATURES]
    marks = _meant(name, vocabulary.ROLES) + _meant(tokens, vocabulary.FEATURES)
    marks += sorted({number + unit for number, unit in _RATING.findall(text.replace("dual", "2"))})
    sizes = _sizes(parse_quantities(text), _LOOSE_COUNT.search(text))
    if "set" in name and isnan(sizes.pieces) and "kit" not in marks:
        marks.append("kit")
    choices = {kind: " ".join(_meant(tokens, meanings)) for kind, meanings in vocabulary.CHOICES.items()}
    if point := _POINT.search(text):
        choices["point"] = point[1]
    if sides := _SIDES.search(text):
        choices["sides"] = " x ".join(sorted(side.replace("-1/2", ".5") for side in sides.groups()))
    materials = _meant(tokens, vocabulary.MATERIALS)
    models = [token for token in _tokens(_MEASURE.sub(" ", text)) if not token.isalpha()]
    return TitleFacts(
        words=words,
        head=nouns[-1] if nouns else "",
        made_for=frozenset(_tokens(" ".join(_MADE_FOR.findall(text)[:1]))).intersection(words).difference(name),
        line=" ".join(nouns[:2]),
        marks=" ".join(sorted(marks)),
        choices=frozenset((kind, choice) for kind, choice in choices.items() if choice),
        models=frozenset(model.removesuffix("xl") for model in models),
        colours=" ".join(_meant(tokens, vocabulary.COLOURS)),
        material=materials[0] if len(materials) == 1 else "",
        is_fitted=not vocabulary.FITTED.isdisjoint(tokens),
        sizes=sizes,
    )


def _tokens(text: str) -> list[str]:
    return [singular(token) for token in _TOKEN.findall(text if text.isascii() else _UNSPACED.sub(r" \1 ", text))]


def _describes(word: str) -> bool:
    is_plain = word not in vocabulary.FILLER and word not in vocabulary.COLOURS and word not in vocabulary.CONDITIONS
    return is_plain and word.isalpha()


def _meant(words: list[str], meanings: dict[str, str]) -> list[str]:
    return sorted({meanings[word] for word in meanings.keys() & words})


def _sizes(stated: Quantities, loose_count: re.Match[str] | None) -> Sizes:
    in_pack = stated.contents if isnan(stated.pieces) else stated.pieces
    counts = {count for count in (in_pack, stated.packs) if not isnan(count)}  # "12 count (pack of 12)" is twelve
    if loose_count and not counts:
        number = loose_count[1] or loose_count[2]
        counts = {_NUMBER_WORDS.get(number) or int(number)}
    pieces = prod(counts) if counts else nan
    contents = stated.litres if isnan(stated.mass_kg) else stated.mass_kg
    return Sizes(contents, pieces, stated.inches, stated.metres, stated.square_metres, stated.gigabytes)
