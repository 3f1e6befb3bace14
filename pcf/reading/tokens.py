"""From an item's texts to one row of words, as the network and the phrase index see them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from greentilt.pcf.unit_words import with_english_units
from greentilt.pcf.words import WORD, fold, singular

PADDING, UNKNOWN, FIELD_END = "", "?", "\n"
MARKS = {",": ",", ";": ",", "(": "(", "[": "(", "\u3010": "(", ")": ")", "]": ")", "\u3011": ")", " -": "|", "|": "|"}
MARKS |= {":": "|", ">": ">", "/": "/", "+": "+", "&": "and", '"': "inch", "%": "%", FIELD_END: FIELD_END}
NUMBERS = [*map(str, range(25)), "00", "000", "0000"]  # a larger number is known only by its length
SYMBOLS = [PADDING, UNKNOWN, *sorted(set(MARKS.values()) - {"and", "inch"}), *NUMBERS]  # every vocabulary's first rows

FIELD_TOKENS = {"title": 32, "category": 12, "brand": 4, "detail": 12}  # later words are a description
PLACES = sum(FIELD_TOKENS.values())
WHOLE, FIRST_PART, MIDDLE_PART, LAST_PART = range(4)
LONGEST_PART, SHORTEST_LATIN_PART = 24, 4
CACHED_WORDS = 1 << 16

_TOKEN = re.compile("|".join([WORD.pattern, *map(re.escape, MARKS)]))
_LEADING_TAGS = re.compile(r"^(?:[\[\u3010][^\]\u3011]{1,20}[\]\u3011] ?)+(?=.*[a-z]{3})")  # advertising: "[COD]"
_UNSPACED = re.compile("[\u0e00-\u0e7f\u1100-\u11ff\u3040-\u30ff\u3400-\u9fff]")


class Tokens(NamedTuple):
    """Texts as arrays of shape (texts, tokens), padded with zeros."""

    word: np.ndarray  # the row in the vocabulary
    part: np.ndarray  # `WHOLE`, or which part of a compound it is
    place: np.ndarray  # below `PLACES`; it tells the field and the position there
    spelling: np.ndarray  # the row in `spellings`, since a word that the vocabulary lacks may still be in a phrase
    spellings: list[str]


class Vocabulary:
    """The words that have a vector. Another word is split into these, as a compound or as unspaced text."""

    def __init__(self, words: Sequence[str]) -> None:
        self._row = dict(zip(words, range(len(words)), strict=True))
        self._parts = lru_cache(CACHED_WORDS)(self._find_parts)

    def of_items(self, items: pd.DataFrame) -> Tokens:
        """Each item's fields one after another. Of a category the end is kept, since its last level says most."""
        fields = []
        for name, limit in FIELD_TOKENS.items():
            codes, texts = pd.factorize(items[name])
            split = [self.split(with_english_units(_LEADING_TAGS.sub("", fold(text)))) for text in texts.tolist()]
            kept = [parts[1 - limit :] if name == "category" else parts[: limit - 1] for parts in split]
            ended = [[*parts, (FIELD_END, WHOLE)] if parts or name == "title" else [] for parts in kept]
            fields.append([ended[code] for code in codes.tolist()])
        lengths = np.array([list(map(len, field)) for field in fields]).T
        field, position = ragged_positions(lengths.ravel())
        field_number = field % len(FIELD_TOKENS)
        is_category = field_number == list(FIELD_TOKENS).index("category")
        position = np.where(is_category, lengths.ravel()[field] - 1 - position, position)
        places = np.cumsum([0, *FIELD_TOKENS.values()])[field_number] + position
        parts = list(chain.from_iterable(chain.from_iterable(zip(*fields, strict=True))))
        return self._padded(parts, lengths.sum(axis=1), places)

    def of_phrases(self, phrases: Sequence[str]) -> Tokens:
        """Short texts, whole."""
        split = [self.split(fold(phrase)) for phrase in phrases]
        return self._padded(list(chain.from_iterable(split)), np.array(list(map(len, split))), 0)

    def split(self, folded: str) -> list[tuple[str, int]]:
        """The tokens of a text from `words.fold`, each with the part of its word that it is."""
        return list(chain.from_iterable(map(self._parts, _TOKEN.findall(folded))))

    def _padded(self, parts: list[tuple[str, int]], lengths: np.ndarray, places: np.ndarray | int) -> Tokens:
        number_of = {(PADDING, WHOLE): 0}
        numbers = np.zeros((len(lengths), lengths.max(initial=1)), np.int32)
        is_token = np.arange(numbers.shape[1]) < lengths[:, None]
        numbers[is_token] = [number_of.setdefault(part, len(number_of)) for part in parts]
        place = np.zeros_like(numbers)
        place[is_token] = places
        spellings, kinds = zip(*number_of, strict=True)
        rows = np.array(list(map(self._row_of, spellings)), np.int32)
        return Tokens(rows[numbers], np.array(kinds, np.int32)[numbers], place, numbers, list(spellings))

    def _row_of(self, token: str) -> int:
        if token in self._row:
            return self._row[token]
        if token.isascii() and token.isdigit():
            return self._row["0" * min(len(token), 4)]
        return self._row.get(singular(token), self._row[UNKNOWN])

    def _find_parts(self, token: str) -> tuple[tuple[str, int], ...]:
        token = MARKS.get(token, token)
        parts = self._compound_parts(token) if self._row_of(token) == self._row[UNKNOWN] else []
        if len(parts) < 2:
            return ((parts[0] if parts else token, WHOLE),)
        kinds = [FIRST_PART, *[MIDDLE_PART] * (len(parts) - 2), LAST_PART]
        return tuple(zip(parts, kinds, strict=True))

    def _compound_parts(self, word: str) -> list[str]:
        """The fewest known words that spell nearly all of a word, or none. Endings and linking letters are skipped."""
        is_unspaced = bool(_UNSPACED.search(word))
        shortest = 1 if is_unspaced else SHORTEST_LATIN_PART
        skip_cost = 1.5 if is_unspaced else 0.7  # where a part costs 1
        best: list[tuple[float, list[str]]] = [(0, [])]
        for end in range(1, len(word) + 1):
            cost, parts = best[-1][0] + skip_cost, best[-1][1]
            for start in range(max(end - LONGEST_PART, 0), end - shortest + 1):
                if best[start][0] + 1 < cost and word[start:end] in self._row:
                    cost, parts = best[start][0] + 1, [*best[start][1], word[start:end]]
            best.append((cost, parts))
        parts = best[-1][1]
        return parts if is_unspaced or sum(map(len, parts)) >= 0.7 * len(word) else []


def ragged_positions(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs of these lengths laid end to end, each element's run and its position in that."""
    run = np.repeat(np.arange(len(lengths)), lengths)
    return run, np.arange(len(run)) - (np.cumsum(lengths) - lengths)[run]
