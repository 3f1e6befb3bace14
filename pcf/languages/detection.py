"""Tells a text's language by its words, as a naive Bayes classifier. Scores are log odds against English."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

import numpy as np

from greentilt.pcf.footprints import Floats
from greentilt.pcf.languages.glossary import LANGUAGES, OTHER_SCRIPTS, Glossary, tokens_of
from greentilt.pcf.library.load import read_brands, read_glossary, read_types, type_phrases
from greentilt.pcf.token_vectors import read_tokenizer
from greentilt.pcf.words import MAX_CHARACTERS, fold, singular, words_of

ENGLISH, OTHER = "en", "other"
CODES = [ENGLISH, OTHER, *LANGUAGES]
TERM_SCORE = 5.0  # for a word that the language has and English has not
SHARED_SCORE = 0.7  # for a word that both have, or a term of one or two letters
LOANWORD_SCORE = -2.0  # for an English word that the language has not
UNKNOWN_SCORE = 1.0  # for a word that neither has, since far more English words are known
MAX_SPELLING_SCORE = 2.0  # the most that such a word scores, by how it is spelt
SCRIPT_SCORE = 8.0  # for a word in another script than the Latin
MINOR_LANGUAGE_COST = 1.0  # for a language of the catalog other than its first
UNEXPECTED_COST = 3.0  # for a language that the catalog is not known to have
ODD_TITLE_COST = 4.0  # the same in an English catalog
MODEL_NAME_COST = 7.5  # the same under an English category
CACHED_WORDS = 1 << 16


class LanguageDetector:
    """English words are those of the library, and those that the encoder `name` has as whole tokens."""

    def __init__(self, name: str) -> None:
        types = read_types()
        words = [(word, is_line) for _, text, is_line in type_phrases(types) for word in words_of(fold(text))]
        self._library_words = {word for word, is_line in words if not is_line}
        self._names = {*(word for word, is_line in words if is_line), *read_brands(types)} - self._library_words
        self._english = {*self._library_words, *self._names, *read_tokenizer(name).get_vocab()}
        self._word_scores = lru_cache(CACHED_WORDS)(self._score_word)

    @cached_property
    def glossaries(self) -> dict[str, Glossary]:
        table = read_glossary()
        return {code: Glossary(code, table) for code in LANGUAGES}

    def is_english(self, word: str) -> bool:
        return word.isascii() and (word in self._english or singular(word) in self._english)

    def detect(self, text: str, expected: Sequence[str], category: str = "") -> str:
        """The likeliest of `CODES`.

        Args:
            text: A title or another text of an item.
            expected: The catalog's languages, the most common first.
            category: The title's. Under an English one in an English catalog, a lone foreign word is a model's name.
        """
        if expected == [ENGLISH] and self.is_plainly_english(text):
            return ENGLISH
        unexpected_cost = UNEXPECTED_COST
        if expected == [ENGLISH]:
            unexpected_cost = MODEL_NAME_COST if category and self.is_plainly_english(category) else ODD_TITLE_COST
        prior = np.where(np.isin(CODES, [ENGLISH, *expected]), -MINOR_LANGUAGE_COST, -unexpected_cost)
        prior[CODES.index(expected[0])] = 0
        return CODES[np.argmax(self.scores(text) + prior)]

    def scores(self, text: str) -> Floats:
        """The log likelihood ratio of each of `CODES`."""
        words = {token.text for token in tokens_of(text) if token.text.isalpha()}
        return sum(map(self._word_scores, sorted(words)), np.zeros(len(CODES)))

    def is_plainly_english(self, text: str) -> bool:
        """Whether all words are in ASCII and most are English. This spares English catalogs most of the scoring."""
        if not text.isascii() and any(letter.isalpha() and not letter.isascii() for letter in text):
            return False
        words = [word for word in words_of(text[:MAX_CHARACTERS].lower()) if len(word) > 2 and word.isalpha()]
        return 2 * sum(map(self.is_english, words)) > len(words) or not words

    def _score_word(self, word: str) -> Floats:
        covered = np.array([0, 0, *(_share_known(word, glossary) for glossary in self.glossaries.values())])
        if not unicodedata.name(word[0], "").startswith("LATIN"):
            # `OTHER` comes first in `CODES`, so it wins where no glossary knows a word.
            return SCRIPT_SCORE * np.isin(CODES, [OTHER, *OTHER_SCRIPTS]) + TERM_SCORE * covered
        if len(word) <= 2 or word in self._names:  # a brand is at home in every language
            return SHARED_SCORE * covered
        if self.is_english(word):
            scores = np.where(covered == 1, SHARED_SCORE, LOANWORD_SCORE)
        else:
            spelling = np.array([model.log_probability(word) for model in self._spelling_models])
            odds = np.clip(UNKNOWN_SCORE + (spelling - spelling[0]) / 2, -MAX_SPELLING_SCORE, MAX_SPELLING_SCORE)
            scores = np.where(covered > 0, np.maximum(TERM_SCORE * covered, odds), odds)
        scores[0] = 0
        return scores

    @cached_property
    def _spelling_models(self) -> list[SpellingModel]:
        """One for each of `CODES`. That of `OTHER` knows only how common each letter is."""
        foreign = [glossary.words for glossary in self.glossaries.values()]
        letters = Counter("".join(word for words in foreign for word in words if word.isascii()))
        return [SpellingModel(words, letters) for words in (self._library_words, (), *foreign)]


class SpellingModel:
    """The probability of each letter after the two before it, smoothed by shorter contexts and last by `letters`."""

    SMOOTHING = 5.0

    def __init__(self, words: Iterable[str], letters: Counter[str]) -> None:
        self._counts = Counter(gram[skip:] for word in words for gram in _trigrams(word) for skip in (0, 1))
        self._contexts: Counter[str] = Counter()
        for gram, count in self._counts.items():
            self._contexts[gram[:-1]] += count
        self._base = {letter: count / letters.total() for letter, count in letters.items()} | {" ": 0.13}

    def log_probability(self, word: str) -> float:
        total = 0.0
        for trigram in _trigrams(word):
            probability = self._base.get(trigram[-1], 1e-3)
            for gram in (trigram[1:], trigram):
                probability = (self._counts[gram] + self.SMOOTHING * probability) / (
                    self._contexts[gram[:-1]] + self.SMOOTHING
                )
            total += math.log(probability)
        return total


def _trigrams(word: str) -> list[str]:
    padded = f"  {word} "
    return [padded[start : start + 3] for start in range(len(word) + 1)]


def _share_known(word: str, glossary: Glossary) -> float:
    """The share of a word's letters that the glossary explains."""
    if word in glossary.words:
        return 1.0
    parts = glossary.parts(word)
    if len(parts) == 1 and not glossary.language.is_unspaced:
        return 0.9  # by its stem, which related languages may share
    return min(sum(len(part.text) for part in parts if part.english) / len(word), 0.9)
