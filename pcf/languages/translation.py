"""Puts foreign texts into rough English: the glossary's terms, in the order of an English title."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby, pairwise

import pandas as pd

from greentilt.pcf.languages.detection import ENGLISH, LanguageDetector
from greentilt.pcf.languages.glossary import LANGUAGES, Piece, tokens_of
from greentilt.pcf.library.load import read_types, type_phrases, word_class
from greentilt.pcf.words import fold, stems_of

HEAD_PHRASE_NOUNS = 3  # in a head-first title, later nouns are a seller's keywords
NOTE_CHARACTERS = 60
_FOR, _COMMA = Piece("", "for", "links"), Piece(",")
_CLAUSE_MARKS = set(",;:|()[]>/+&-\u3010\u3011")
_SILENT_LINKS = ("of", "the")
_GENERAL_FOODS = (
    "juice",
    "drink",
    "oil",
    "cream",
    "sauce",
    "syrup",
    "seeds",
    "meat",
    "fillet",
    "food",
)  # say too little alone


class Translator:
    """Translates the tables of an estimator whose English encoder is `name`."""

    def __init__(self, name: str) -> None:
        self._detector = LanguageDetector(name)

    def translate(self, items: pd.DataFrame) -> pd.DataFrame:
        """The items with `title`, `category` and `detail` in English. They may have the columns of `with_languages`.

        Two columns are added. `foreign_title` is the original, where the multilingual encoder may read it.
        `translation_note` ends the item's evidence. Both are empty for an English title.
        """
        blank = [""] * len(items)
        expected = [codes.split() or [ENGLISH] for codes in items.get("languages", blank)]
        titles = items["title"].tolist()
        codes = list(map(self._detector.detect, titles, expected, items["category"], strict=True))
        english = list(map(self._in_english, titles, codes, strict=True))
        has_encoder = items.get("multilingual_revision", blank)
        return items.assign(
            title=english,
            category=self._column_in_english(items["category"], expected),
            detail=self._column_in_english(items["detail"], expected),
            foreign_title=[
                title if code != ENGLISH and revision else ""
                for title, code, revision in zip(titles, codes, has_encoder, strict=True)
            ],
            translation_note=list(map(_note, titles, english, codes, strict=True)),
        )

    def _column_in_english(self, column: pd.Series, expected: list[list[str]]) -> list[str]:
        keys = list(zip(column.tolist(), map(tuple, expected), strict=True))
        english = {key: self._in_english(key[0], self._detector.detect(key[0], list(key[1]))) for key in set(keys)}
        return [english[key] for key in keys]

    def _in_english(self, text: str, code: str) -> str:
        if code == ENGLISH:
            return text
        pieces = tokens_of(text)
        if language := LANGUAGES.get(code):
            pieces = list(self._detector.glossaries[code].split(pieces))
            if language.is_head_first:
                runs = groupby(pieces, _opens_clause)
                pieces = [each for is_mark, run in runs for each in (run if is_mark else self._head_last(list(run)))]
            else:
                pieces = list(self._with_heads_marked(pieces))
        kept = (piece for piece in pieces if not self._is_unknown(piece) and piece.english not in _SILENT_LINKS)
        return "".join(map(_spelt, kept)).strip()

    def _is_unknown(self, piece: Piece) -> bool:
        """Whether it is a foreign word that the glossary lacks. Brands, loanwords and model numbers are not."""
        if piece.english or (piece.text.isascii() and not piece.text.isalpha()) or piece.text in _CLAUSE_MARKS:
            return False
        return not (piece.text.isascii() and (len(piece.text) <= 3 or self._detector.is_english(piece.text)))

    def _head_last(self, clause: Sequence[Piece]) -> list[Piece]:
        """A head-first clause with its first nouns reversed and last: "jus de pomme 1 l" gives "1 l apple juice".

        After an unknown word and "of", a noun is what the product serves: "courroie de lave-linge" is no machine.
        """
        places = [place for place, piece in enumerate(clause) if _is_noun(piece)]
        nouns = [clause[place] for place in places]
        others = [piece for piece in clause if not _is_noun(piece)]
        if places and places[0] > 1 and clause[places[0] - 1].english == "of" and self._is_unknown(clause[0]):
            return [*others, _FOR, *reversed(nouns)]
        keywords = nouns[HEAD_PHRASE_NOUNS:]
        return [*others, *reversed(nouns[:HEAD_PHRASE_NOUNS]), *([_COMMA, *keywords] if keywords else [])]

    def _with_heads_marked(self, pieces: list[Piece]) -> Iterator[Piece]:
        """The pieces, with each compound put so that English grammar finds its head.

        With an unknown head, it is not what its beginning names: a "Sofaschoner" is something for a sofa. Unless the
        library has the pair, "Salatgurke" gives "cucumber" alone, as a fruit or vegetable at the end would be taken
        for a flavour, and "Apfeltüte" gives "apple" without its container.
        """
        is_container = False
        for piece, following in pairwise([*pieces, _COMMA]):
            if is_container:
                is_container = False
            elif piece.english == "of":
                yield piece._replace(english="from")  # which ends the head's clause
            elif not (_is_noun(piece) and following.is_glued and following.text[0].isalpha()):
                yield piece
            elif not following.english:
                yield from (_FOR, piece, Piece(";"))
            elif stems_of(f"{piece.english} {following.english}") in self._phrases:
                yield piece
            elif following.kind not in ("food", "descriptions") or following.english in _GENERAL_FOODS:
                is_container = piece.kind == "food" and following.english in word_class("pack") | {"bowl", "basket"}
                yield piece

    @cached_property
    def _phrases(self) -> set[tuple[str, ...]]:
        return {stems_of(text) for _, text, _ in type_phrases(read_types())}


def _is_noun(piece: Piece) -> bool:
    return piece.kind not in ("", "links", "units", "descriptions")


def _opens_clause(piece: Piece) -> bool:
    return piece.text in _CLAUSE_MARKS or (piece.kind == "links" and piece.english not in _SILENT_LINKS)


def _spelt(piece: Piece) -> str:
    if piece.english:
        return f" {piece.english}"
    return piece.text if piece.is_glued and not (piece.text.isalpha() and len(piece.text) > 2) else f" {piece.text}"


def _note(title: str, english: str, code: str) -> str:
    if code not in LANGUAGES or english == fold(title) or not any(map(str.isalpha, english)):
        return ""
    return f'; {LANGUAGES[code].name} read as "{english[:NOTE_CHARACTERS]}"'
