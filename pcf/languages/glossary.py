"""Looks up one language's words in the library's glossary, through inflections and compounds."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from greentilt.pcf.library.load import split_list
from greentilt.pcf.words import fold

MAX_TERM_WORDS = 4
MAX_COMPOUND_LETTERS = 40
MAX_UNSPACED_LETTERS = 12
_UNSPACED = "\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff"  # kana and Han characters
_TOKEN = re.compile(rf"[{_UNSPACED}]+|[^\W\d_{_UNSPACED}]+|[0-9]+(?:[.,/][0-9]+)*|\S")
_WORD_JOINER = re.compile(r"(?<=[^\W\d])[-'](?=[^\W\d])")
_VARIANTS = str.maketrans({"ß": "ss", "œ": "oe", "æ": "ae"} | dict(zip("أإآةى", "اااهي", strict=True)))
_TO_KATAKANA = {code: code + 0x60 for code in range(0x3041, 0x3097)}
# A few katakana or one Korean syllable. Beside unknown ones, they are part of another word.
_SHORT_SOUNDS = re.compile("[\u30a1-\u30fa\u30fc]{1,3}|[\uac00-\ud7a3]")


class Language(NamedTuple):
    """What translating needs to know of a language's grammar."""

    name: str
    inflection: str = ""  # a pattern for what a title's word has beyond its stem
    ending: str = ""  # the same for a word as the glossary lists it
    feminine: tuple[str, str] = ("", "")  # an adjective's ending, and what replaces it
    is_head_first: bool = False  # "jus de pomme", where English says "apple juice"
    has_compounds: bool = False
    is_unspaced: bool = False


_ITALIAN_ENDING = r"(?<=...)h?[aeio]$"
_RUSSIAN_ENDING = r"(?<=...)(?:[аеиоуыьюя]{1,2}|ов|ых|[аяо]ми?)$"
_IBERIAN = (r"(?<=...)e?s$", r"(?<=...)e?s?$", ("o", "a"))
LANGUAGES = {
    "de": Language("German", r"(?<=...)(?:e[nrs]?|n|s)$|(?<=[aou])e", r"(?<=...)e$", has_compounds=True),  # "oe" is "ö"
    "fr": Language("French", r"(?<=...)[sx]$", r"(?<=....)s$", ("", "e"), is_head_first=True),
    "es": Language("Spanish", *_IBERIAN, is_head_first=True),
    "it": Language("Italian", _ITALIAN_ENDING, _ITALIAN_ENDING, is_head_first=True),
    "nl": Language("Dutch", r"(?<=..(.))(?:\1?en|e|s|jes?)$", r"(?<=...)e$", has_compounds=True),
    "pt": Language("Portuguese", *_IBERIAN, is_head_first=True),
    "ja": Language("Japanese", is_unspaced=True),
    "zh": Language("Chinese", is_unspaced=True),
    "ko": Language("Korean", is_unspaced=True),
    "ru": Language("Russian", _RUSSIAN_ENDING, _RUSSIAN_ENDING),
    "ar": Language("Arabic", "^(?:ب?ال|لل)", feminine=("", "ه"), is_head_first=True),  # noqa: RUF001
}
OTHER_SCRIPTS = ("ja", "zh", "ko", "ru", "ar")  # than the Latin


class Piece(NamedTuple):
    """A part of a text, with its English if the glossary has it."""

    text: str
    english: str = ""
    kind: str = ""  # the glossary's file, such as "links" or "units"
    is_glued: bool = False  # to the piece before, as in "500g" or in a compound


def tokens_of(text: str) -> list[Piece]:
    """The words, numbers and punctuation marks of any text, in the spelling in which they are looked up."""
    text = _WORD_JOINER.sub(" ", unicodedata.normalize("NFC", fold(text)).translate(_VARIANTS))
    return [Piece(match[0], is_glued=text[match.start() - 1] != " ") for match in _TOKEN.finditer(text)]


class Glossary:
    """The terms of one language. Where two rows have the same term, the earlier wins.

    Attributes:
        words: Every word of its terms.
    """

    def __init__(self, code: str, table: pd.DataFrame) -> None:
        self.language = LANGUAGES[code]
        self._inflection = re.compile(self.language.inflection)
        self._terms: dict[str, Piece] = {}
        self._units: dict[str, Piece] = {}
        for english, cell, kind in table[["en", code, "file"]].to_numpy():
            for term in split_list(cell):
                key = self._key([token.text for token in tokens_of(term)])
                for spelling in self._spellings(key, kind):
                    (self._units if kind == "units" else self._terms).setdefault(spelling, Piece(key, english, kind))
        ending = re.compile(self.language.ending)
        self._by_stems = {_stems(key, ending): piece for key, piece in reversed(self._terms.items())}
        self.words = {word for key in (*self._terms, *self._units) for word in key.split()}

    def split(self, tokens: Sequence[Piece]) -> Iterator[Piece]:
        """The longest terms among the tokens, and the tokens that are part of none."""
        start = 0
        while start < len(tokens):
            for end in range(min(start + MAX_TERM_WORDS, len(tokens)), start, -1):
                key = self._key([token.text for token in tokens[start:end]])
                neighbours = (*tokens[start - 1 : start], *tokens[end : end + 1])
                is_counted = any(token.text[0].isdigit() for token in neighbours)
                if piece := (is_counted and self._units.get(key)) or self._term(key):
                    yield piece
                    break
            else:
                yield from self.parts(tokens[start].text) or [tokens[start]]
            start = end

    def parts(self, word: str) -> list[Piece]:
        """The terms in one word and what lies between them, or nothing if it has no term."""
        if piece := self._term(word):
            return [piece]
        if self.language.is_unspaced:
            return self._unspaced_parts(word)
        if self.language.has_compounds and len(word) <= MAX_COMPOUND_LETTERS:
            return self._compound_parts(word)
        return []

    def _key(self, words: list[str]) -> str:
        return ("" if self.language.is_unspaced else " ").join(words)

    def _spellings(self, key: str, kind: str) -> list[str]:
        masculine, feminine = self.language.feminine
        is_adjective = kind == "descriptions" and key.endswith(masculine)
        return [key, key.translate(_TO_KATAKANA), *([key.removesuffix(masculine) + feminine] if is_adjective else [])]

    def _term(self, key: str) -> Piece | None:
        """The term itself, its plural, or last any other with its stems."""
        if piece := self._terms.get(key) or self._terms.get(key.removesuffix("s") if len(key) > 3 else key):
            return piece
        stems = _stems(key, self._inflection)
        return self._terms.get(stems) or self._by_stems.get(stems)

    def _noun(self, letters: str) -> Piece | None:
        piece = self._term(letters)
        return piece if piece and piece.kind != "links" else None

    def _compound_parts(self, word: str) -> list[Piece]:
        """A compound ends in its head. Failing that, a long term at its beginning is all that is known of it."""
        for cut in range(2, len(word) - 1):
            beginning, head = word[:cut], self._noun(word[cut:])
            if head is None or len(word) - cut < len(head.text):
                continue
            if first := self._noun(beginning):
                return [first, head._replace(is_glued=True)]
            if self._is_likely_cut(beginning, head):
                return [*(self._compound_parts(beginning) or [Piece(beginning)]), head._replace(is_glued=True)]
        for cut in range(len(word) - 3, 4, -1):
            if first := self._noun(word[:cut]):
                return [first, Piece(word[cut:], is_glued=True)]
        return []

    def _is_likely_cut(self, beginning: str, head: Piece) -> bool:
        """Short heads occur by chance, and letters left over after a term show a wrong cut: "Tomaten-st-reifen"."""
        if len(head.text) == 2:
            return len(beginning) > 6 and any(self._noun(beginning[cut:]) for cut in range(len(beginning) - 3))
        is_long = len(beginning) >= 3 and len(head.text) >= (3 if len(beginning) > 3 else 4)
        return is_long and not any(len(beginning) > 6 and self._noun(beginning[:-stray]) for stray in (1, 2))

    def _unspaced_parts(self, run: str) -> list[Piece]:
        """The longest terms from left to right, except those that may be chance."""
        pieces, start = [], 0
        while start < len(run):
            lengths = range(min(len(run) - start, MAX_UNSPACED_LETTERS), 0, -1)
            known = (self._terms.get(run[start : start + length]) for length in lengths)
            pieces.append(next(filter(None, known), Piece(run[start])))
            start += len(pieces[-1].text)
        is_stray = [not piece.english and bool(_SHORT_SOUNDS.fullmatch(piece.text)) for piece in pieces]
        return [
            piece
            for place, piece in enumerate(pieces)
            if piece.english
            and not (_SHORT_SOUNDS.fullmatch(piece.text) and any(is_stray[max(place - 1, 0) : place + 2]))
        ]


def _stems(key: str, ending: re.Pattern[str]) -> str:
    return " ".join(ending.sub("", word) for word in key.split())
