"""Finds the library's phrases in a title. Which of them names the product is decided in `heads`.

Scores, bonuses and costs are log odds, relative to a one-word name that is the title's head noun.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from greentilt.pcf.library.load import type_phrases, word_class
from greentilt.pcf.matching.clauses import Role, Title
from greentilt.pcf.words import fold, stems_of, words_of

WORD_BONUS = 1.2  # for each of up to three words that a phrase has beyond its first
SCATTERED_WORD_BONUS = 0.7  # the same, where the words are out of order or far apart
GAP_COST = 0.1  # for each foreign word inside a phrase
MAX_GAP = 4
MISSING_PLURAL_COST = 3.5  # "short" is not "shorts"
OTHER_SPACING_COST = 0.3
BARE_NOUN_COST = 2.0
OTHER_SENSE_COST = 4.0  # for a bare noun that is also a whole phrase of the library
_FILLERS = {"and", "of", "the", "a", "in", "to", "for", "with"}


class Phrase(NamedTuple):
    """One way to name a product type."""

    row: int  # of the type
    stems: tuple[str, ...]
    is_line: bool  # a brand or product line, such as "kindle"
    is_plural: bool  # a single word that names the type only in the plural
    is_flavour: bool  # a food that is as often the flavour or scent of something else
    is_heavy: bool
    is_consumable: bool


@dataclass(slots=True)
class Mention:
    """The words of a title from `start` to `end`, inclusive, read as one phrase."""

    phrase: Phrase
    start: int
    end: int
    score: float
    is_adjacent: bool = True  # whether the phrase's words follow one another directly
    cost: float = 0.0  # what the title's grammar holds against it, set by `heads`

    @property
    def certain_start(self) -> int:
        """The position from which every word up to `end` surely belongs to the phrase."""
        return self.start if self.is_adjacent else self.end


class PhraseIndex:
    """The names, synonyms and product lines of the types, indexed for adjacent and for scattered words.

    Attributes:
        noun_rows: For the last word of longer phrases, such as "holder", the types that it could mean by itself.
    """

    def __init__(self, types: pd.DataFrame) -> None:
        self._by_letters: dict[str, list[Phrase]] = defaultdict(list)
        self._by_last_and_first: dict[str, dict[str, list[Phrase]]] = defaultdict(lambda: defaultdict(list))
        nouns = defaultdict(set)
        records = list(types.itertuples())
        for row, text, is_line in type_phrases(types):
            stems, record = stems_of(text), records[row]
            is_plural = len(stems) == 1 and words_of(fold(text))[0].endswith("s") and not stems[0].endswith("s")
            is_produce = record.group in ("fruit", "vegetables", "herbs and spices")
            is_flavour = is_produce or word_class("flavour").issuperset(stems)
            phrase = Phrase(row, stems, is_line, is_plural, is_flavour, record.is_heavy, record.size_kind == "content")
            self._by_letters["".join(stems)].append(phrase)
            if len(stems) > 1:
                last = stems[-1]
                self._by_last_and_first[last][stems[0]].append(phrase)
                if not is_line and len(last) > 2 and last.isalpha():
                    nouns[last].add(row)
        self._prefixes = {letters[:size] for letters in self._by_letters for size in range(1, len(letters) + 1)}
        self.noun_rows = {noun: sorted(rows) for noun, rows in nouns.items()}

    def rows_named(self, stems: tuple[str, ...]) -> list[int]:
        """The types that a phrase of the library can mean."""
        return [phrase.row for phrase in self._by_letters.get("".join(stems), ())]

    def noun_score(self, noun: str) -> float:
        """The score that a key of `noun_rows` gives each of its types. It falls with their number."""
        cost = OTHER_SENSE_COST if noun in self._by_letters else BARE_NOUN_COST
        return -cost - 0.5 * math.log(len(self.noun_rows[noun]))

    def find(self, title: Title) -> list[Mention]:
        """Every phrase in the title, except those whose words a longer one explains."""
        found = list(self._adjacent(title))
        adjacent = [inner for inner in found if not any(_lies_inside(inner, outer) for outer in found)]
        return adjacent + [
            mention
            for mention in self._scattered(title)
            if not any(_overrules(outer, mention, title) for outer in adjacent)
        ]

    def _adjacent(self, title: Title) -> Iterator[Mention]:
        """Phrases whose words follow one another. Spaces are ignored, so that "tea pot" finds "teapot"."""
        stems = title.stems
        for start in range(len(stems)):
            letters = ""
            for end in range(start, len(stems)):
                letters += stems[end]
                if letters not in self._prefixes:
                    break
                opens_clause = end > start and title.clauses[end] != title.clauses[end - 1]
                if opens_clause and stems[end] not in _FILLERS and stems[end] != "on":
                    break
                for phrase in self._by_letters.get(letters, ()):
                    score = WORD_BONUS * min(len(phrase.stems) - 1, 3)
                    if len(phrase.stems) != end - start + 1:
                        if min(map(len, stems[start : end + 1])) < 3 and len(letters) < 7:
                            continue  # short fragments spell words by chance, as "to y" and "s pot" do
                        score -= OTHER_SPACING_COST
                    if phrase.is_plural and not title.words[end].endswith("s"):
                        score -= MISSING_PLURAL_COST
                    yield Mention(phrase, start, end, score)

    def _scattered(self, title: Title) -> Iterator[Mention]:
        """Phrases with gaps or in another order: "electric kettle" in "electric glass kettle" or "kettle, electric"."""
        present = set(title.stems)
        for end, last in enumerate(title.stems):
            if by_first := self._by_last_and_first.get(last):
                for first in sorted(present & by_first.keys()):
                    for phrase in by_first[first]:
                        if present.issuperset(phrase.stems) and (mention := _scattered_mention(phrase, title, end)):
                            yield mention


def _scattered_mention(phrase: Phrase, title: Title, end: int) -> Mention | None:
    """The mention of a phrase whose last word is at `end` and whose other words are somewhere in the title.

    The words are first sought in order, backwards through the clause. Failing that, they may stand anywhere, unless
    the last is far behind the others: "air conditioner, ..., carbon filter" lists a feature, and is no "air filter".
    """
    extra_words = min(sum(stem not in _FILLERS for stem in phrase.stems) - 1, 3)
    start, missing = end, list(phrase.stems[:-1])
    while missing and start > 0 and title.clauses[start - 1] == title.clauses[end]:
        start -= 1
        if title.stems[start] == missing[-1]:
            missing.pop()
    gap = end - start + 1 - len(phrase.stems)
    if not missing and gap <= (2 * MAX_GAP if len(phrase.stems) > 2 else MAX_GAP):
        is_stray_letter = len(phrase.stems[-1]) == 1 and gap > 1  # the "s" of "galaxy s" could be anything
        if not gap or is_stray_letter:
            return None
        score = WORD_BONUS * extra_words - GAP_COST * gap
        return Mention(phrase, start, end, score + 0.5 if phrase.is_line else score, is_adjacent=False)
    others = map(title.stems.index, phrase.stems[:-1])
    if phrase.is_line or any(title.roles[other] == Role.EXTRA or end - other > 2 * MAX_GAP for other in others):
        return None
    return Mention(phrase, end, end, SCATTERED_WORD_BONUS * extra_words - 0.5, is_adjacent=False)


def _lies_inside(inner: Mention, outer: Mention) -> bool:
    is_longer = outer.end - outer.start > inner.end - inner.start
    return is_longer and outer.start <= inner.start and inner.end <= outer.end


def _overrules(adjacent: Mention, scattered: Mention, title: Title) -> bool:
    """Whether the adjacent phrase has a better claim to the scattered one's words."""
    if adjacent.start <= scattered.end < adjacent.end:
        return True
    if not adjacent.phrase.is_line or adjacent.end == adjacent.start:
        return False
    if not scattered.phrase.is_line:
        return adjacent.end == scattered.end  # "Apple TV 4K" is no "4K TV"
    last = title.stems[adjacent.end]  # "Pixel Buds Pro" is no "Pixel Pro"
    return adjacent.start == scattered.start and last.isalpha() and len(last) > 2 and last not in scattered.phrase.stems
