"""The hashed search for phrases, against a plain search on their letters."""

import numpy as np
import pandas as pd
import pytest

from greentilt.pcf.library.phrases import KINDS
from greentilt.pcf.reading.phrases import (
    ADJACENT,
    INFLECTED,
    LONGEST_PHRASE,
    MOST_MENTIONS,
    MOST_SENSES,
    REVERSED,
    SCATTERED,
    _foreign_stem,
    find_mentions,
    index_phrases,
)
from greentilt.pcf.reading.tokens import SYMBOLS, Vocabulary
from greentilt.pcf.words import singular

WORDS = ["tea", "pot", "pots", "teapot", "lamp", "lampe", "lampen", "de", "sofa", "funda", "fundas", "mug", "red"]
VOCABULARY = Vocabulary([*SYMBOLS, *WORDS])


def mentions(phrases, titles):
    """Of each title, as (type, start, end, kind, manner)."""
    table = pd.DataFrame(phrases, columns=["type", "text", "kind"])
    index = index_phrases(table.assign(kind=table["kind"].map(KINDS.index)), VOCABULARY)
    found = np.stack(find_mentions(index, VOCABULARY.of_phrases(titles)), axis=-1).tolist()
    return [
        [(row, start, end, KINDS[kind], how // LONGEST_PHRASE) for row, start, end, kind, how in item if row >= 0]
        for item in found
    ]


def spelled(words, stem=singular):
    return "".join(map(stem, words))


def plain_search(phrases, title):
    """Where a type is found twice at one place, the closest match counts."""
    title, found = title.split(), {}
    phrases = [(row, text.split(), kind) for row, text, kind in phrases]
    heads = [(row, words[-1:], "head noun") for row, words, kind in phrases if kind in ("name", "synonym")]
    foreign = [(row, words, kind) for row, words, kind in phrases if kind in ("de", "es")]
    pairs = [phrase for phrase in phrases if len(phrase[1]) == 2 or (len(phrase[1]) == 3 and phrase in foreign)]
    spans = [(start, end) for start in range(len(title)) for end in range(start, min(start + 5, len(title)))]
    for start, end in spans:
        run = title[start : end + 1]
        for manner, stem, sought in ((ADJACENT, singular, phrases + heads), (INFLECTED, _foreign_stem, foreign)):
            for row, words, kind in sought:
                if spelled(run, stem) == spelled(words, stem):
                    found.setdefault((row, start, end), (kind, manner))
        for manner, first, last, lengths in ((SCATTERED, 0, -1, (3, 4, 5)), (REVERSED, -1, 0, (2, 3, 4))):
            for row, words, kind in pairs:
                ends = [singular(word) for word in (run[first], run[last], words[0], words[-1])]
                if len(run) in lengths and ends[:2] == ends[2:]:
                    found.setdefault((row, start, end), (kind, manner))
    return sorted((*place, *how) for place, how in found.items())


@pytest.mark.parametrize("seed", range(5))
def test_random_phrases_are_found_as_by_a_plain_search(seed):
    random = np.random.default_rng(seed)

    def text(most_words):
        return " ".join(random.choice(WORDS, random.integers(1, most_words + 1)))

    kinds = ["name", "synonym", "line", "de", "es"]
    phrases = [(int(random.integers(MOST_SENSES)), text(3 if n % 4 else 5), kinds[n % 5]) for n in range(25)]
    titles = ["", *(text(7) for _ in range(50)), *(phrase for _, phrase, _ in phrases)]
    expected = [plain_search(phrases, title) for title in titles]
    assert [sorted(found) for found in mentions(phrases, titles)] == expected
    assert {mention[-1] for found in expected for mention in found} == {ADJACENT, INFLECTED, SCATTERED, REVERSED}


PHRASES = [(0, "tea pot", "name"), (1, "funda de sofa", "es"), (2, "lampe", "de")]


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Red TEAPOT", [(0, 1, 1, "name", ADJACENT)]),
        ("tea pots", [(0, 0, 1, "name", ADJACENT), (0, 1, 1, "head noun", ADJACENT)]),
        ("funda para sofá", [(1, 0, 2, "es", SCATTERED)]),
        ("sofa funda", [(1, 0, 1, "es", REVERSED)]),
        ("Lampen", [(2, 0, 0, "de", INFLECTED)]),
        ("mug", []),
    ],
)
def test_each_manner_by_hand(title, expected):
    assert mentions(PHRASES, [title]) == [expected]


def test_a_phrase_does_not_run_from_one_item_into_the_next():
    assert mentions(PHRASES, ["funda de", "sofa tea", "sofa", "funda"]) == [[]] * 4


def test_a_head_noun_of_too_many_types_says_nothing():
    pots = [(10 + n, f"{n} pot", "name") for n in range(MOST_SENSES)]
    assert len(mentions(pots + PHRASES[1:], ["pot"])[0]) == MOST_SENSES
    assert mentions(pots + PHRASES, ["pot"]) == [[]]


def test_the_loosest_mentions_make_room():
    (found,) = mentions(PHRASES, ["pot " * MOST_MENTIONS + "teapot"])
    assert len(found) == MOST_MENTIONS
    assert found[0] == (0, MOST_MENTIONS, MOST_MENTIONS, "name", ADJACENT)
