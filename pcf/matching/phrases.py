"""Finds the library's phrases in a title. Which of them names the product is decided in `heads`."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from greentilt.pcf.library.load import type_phrases
from greentilt.pcf.matching.clauses import Role, Title
from greentilt.pcf.words import fold, stems_of, words_of

# Scores are log odds, against a one-word name that heads the title.
PER_ADJACENT_WORD = 1.2
PER_GAPPED_WORD = 1.2
PER_SCATTERED_WORD = 0.7
GAP_COST = 0.1
MAX_GAP = 4
MISSING_PLURAL_COST = 3.5  # "short" is not "shorts"
OTHER_SPACING_COST = 0.3
BARE_NOUN_COST = 2.0
OTHER_SENSE_COST = 4.0
_FILLERS = frozenset({"and", "of", "the", "a", "in", "to", "for", "with"})


class Phrase(NamedTuple):
    type: int
    stems: tuple[str, ...]
    is_line: bool
    is_plural: bool


@dataclass(slots=True)
class Mention:
    """Words `start` to `end` (inclusive) of a title, read as one phrase."""

    phrase: Phrase
    start: int
    end: int
    score: float
    is_adjacent: bool = True

    @property
    def last_run(self) -> int:
        """Where the words begin that surely belong to the phrase."""
        return self.start if self.is_adjacent else self.end


class PhraseBook:
    """Names, synonyms and product lines, indexed for adjacent and for scattered words."""

    def __init__(self, types: pd.DataFrame) -> None:
        self._by_letters: dict[str, list[Phrase]] = defaultdict(list)
        self._by_last_and_first: dict[str, dict[str, list[Phrase]]] = defaultdict(lambda: defaultdict(list))
        nouns: dict[str, set[int]] = defaultdict(set)
        for row, text, is_line in type_phrases(types):
            stems = stems_of(text)
            is_plural = len(stems) == 1 and words_of(fold(text))[0].endswith("s") and not stems[0].endswith("s")
            phrase = Phrase(row, stems, is_line, is_plural)
            self._by_letters["".join(stems)].append(phrase)
            if len(stems) > 1:
                self._by_last_and_first[stems[-1]][stems[0]].append(phrase)
                if not is_line and len(stems[-1]) > 2 and stems[-1].isalpha():
                    nouns[stems[-1]].add(row)
        self._prefixes = {letters[:size] for letters in self._by_letters for size in range(1, len(letters) + 1)}
        self.nouns = {noun: self._senses(noun, sorted(rows)) for noun, rows in nouns.items()}
        """For a phrase's last word ("holder"): the types it could mean alone, and the score of each."""

    def _senses(self, noun: str, rows: list[int]) -> tuple[list[int], float]:
        cost = OTHER_SENSE_COST if noun in self._by_letters else BARE_NOUN_COST
        return rows, -cost - 0.5 * math.log(len(rows))

    def find(self, title: Title) -> list[Mention]:
        """Every phrase in the title, less those that lie inside a longer one."""
        adjacent = list(self._adjacent(title))
        if len(adjacent) > 1:
            adjacent = [inner for inner in adjacent if not any(_inside(inner, outer) for outer in adjacent)]
        return adjacent + [
            mention
            for mention in self._scattered(title)
            if not any(_settles(outer, mention, title) for outer in adjacent)
        ]

    def _adjacent(self, title: Title) -> Iterator[Mention]:
        """Spaces are ignored, so that "tea pot" finds "teapot"."""
        stems = title.stems
        for start in range(len(stems)):
            letters = ""
            for end in range(start, len(stems)):
                letters += stems[end]
                if letters not in self._prefixes:
                    break
                crosses_mark = end > start and title.clauses[end] != title.clauses[end - 1]
                if crosses_mark and stems[end] not in _FILLERS and stems[end] != "on":
                    break
                for phrase in self._by_letters.get(letters, ()):
                    score = PER_ADJACENT_WORD * min(len(phrase.stems) - 1, 3)
                    if len(phrase.stems) != end - start + 1:
                        if min(map(len, stems[start : end + 1])) < 3 and len(letters) < 7:
                            continue  # "to y", "s pot"
                        score -= OTHER_SPACING_COST
                    if phrase.is_plural and not title.words[end].endswith("s"):
                        score -= MISSING_PLURAL_COST
                    yield Mention(phrase, start, end, score)

    def _scattered(self, title: Title) -> Iterator[Mention]:
        """ "Electric glass kettle" and "kettle, electric" both hold "electric kettle"."""
        present = set(title.stems)
        for end, last in enumerate(title.stems):
            by_first = self._by_last_and_first.get(last)
            for first in sorted(present & by_first.keys()) if by_first else ():
                for phrase in self._by_last_and_first[last][first]:
                    if present.issuperset(phrase.stems) and (mention := _place(phrase, title, end)):
                        yield mention


def _place(phrase: Phrase, title: Title, end: int) -> Mention | None:
    extra_words = min(len([stem for stem in phrase.stems if stem not in _FILLERS]) - 1, 3)
    start, wanted = end, len(phrase.stems) - 2
    while wanted >= 0 and start > 0 and title.clauses[start - 1] == title.clauses[end]:
        start -= 1
        wanted -= title.stems[start] == phrase.stems[wanted]
    gap = end - start + 1 - len(phrase.stems)
    if wanted < 0 and gap <= MAX_GAP * (2 if len(phrase.stems) > 2 else 1):
        is_initial = len(phrase.stems[-1]) == 1 and gap > 1  # the "s" of "galaxy s" could be anything
        score = PER_GAPPED_WORD * extra_words - GAP_COST * gap + 0.5 * phrase.is_line
        return Mention(phrase, start, end, score, is_adjacent=False) if gap and not is_initial else None
    others = [title.stems.index(stem) for stem in phrase.stems[:-1]]
    # "Air conditioner, ..., carbon filter" lists a feature: the noun may not trail far behind its modifiers.
    if phrase.is_line or any(title.roles[at] == Role.EXTRA or end - at > 2 * MAX_GAP for at in others):
        return None
    return Mention(phrase, end, end, PER_SCATTERED_WORD * extra_words - 0.5, is_adjacent=False)


def _inside(inner: Mention, outer: Mention) -> bool:
    longer = outer.end - outer.start > inner.end - inner.start
    return longer and outer.start <= inner.start and inner.end <= outer.end


def _settles(adjacent: Mention, scattered: Mention, title: Title) -> bool:
    """Whether the adjacent phrase has a better claim to the scattered one's words."""
    if adjacent.start <= scattered.end < adjacent.end:
        return True
    if not adjacent.phrase.is_line or adjacent.end == adjacent.start:
        return False
    if not scattered.phrase.is_line:
        return adjacent.end == scattered.end  # "Apple TV 4K" is no "4K TV"
    last = title.stems[adjacent.end]  # "Pixel Buds Pro" is no "Pixel Pro"
    return adjacent.start == scattered.start and last.isalpha() and len(last) > 2 and last not in scattered.phrase.stems
