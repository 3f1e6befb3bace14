"""Finds the library's phrases in items' texts. Which mention names the product is for the network to say.

A run of words is compared by a polynomial hash of its stems' letters. So "tea pot" finds "teapot", and all the runs
of a batch are looked up at once.
"""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from greentilt.pcf.library.phrases import ENGLISH_KINDS, KINDS
from greentilt.pcf.reading.tokens import Tokens, Vocabulary, ragged_positions
from greentilt.pcf.words import singular

ADJACENT, INFLECTED, SCATTERED, REVERSED = MANNERS = range(4)
LONGEST_PHRASE = 5
PAIR_GAPS = {SCATTERED: (2, 3, 4), REVERSED: (-1, -2, -3)}  # from a phrase's first word to its last
MOST_MENTIONS = 48  # of one item; the loosest are dropped
MOST_SENSES = 12  # a phrase that could mean more types says nothing
HASHED_BYTES = 32
_BASE = np.uint64(0x9E3779B97F4A7C15)
_POWERS = _BASE ** np.arange(HASHED_BYTES + 1, dtype=np.uint64)
_FOREIGN_ENDING = re.compile(r"(?<=...)(?:jes?|[aeiosnx]+|[\u0430\u0435\u0438\u043e\u0443\u044b\u044c\u044f]+)$")


class Mentions(NamedTuple):
    """Arrays of shape (items, `MOST_MENTIONS`)."""

    type: np.ndarray  # the type's row, or -1 for an empty slot
    start: np.ndarray  # the first token
    end: np.ndarray  # the last token
    kind: np.ndarray  # the phrase's, among `KINDS`
    manner: np.ndarray  # one of `MANNERS`, times `LONGEST_PHRASE`, plus the tokens after the first


class PhraseTable(NamedTuple):
    """Phrases in the order of their hash."""

    key: np.ndarray
    type: np.ndarray
    kind: np.ndarray


class PhraseIndex(NamedTuple):
    """The ways to name each type."""

    whole: PhraseTable
    foreign: PhraseTable  # by stems that ignore the endings of other languages
    pairs: PhraseTable  # of two words, which a title may separate or swap


def index_phrases(phrases: pd.DataFrame, vocabulary: Vocabulary) -> PhraseIndex:
    """From a table with the columns `type`, `text` and `kind`, as `library.phrases` gives it."""
    tokens = vocabulary.of_phrases(phrases["text"].tolist())
    row, kind = phrases["type"].to_numpy(), phrases["kind"].to_numpy()
    words = (tokens.spelling > 0).sum(axis=1)
    hashes, shifts = _hashes(tokens, singular)
    last = hashes[np.arange(len(row)), words - 1]
    is_noun = kind < KINDS.index("line")
    is_foreign = kind >= len(ENGLISH_KINDS)
    has_head = is_noun & (words > 1)
    has_link = is_foreign & (words == 3)  # "funda de sofa" may be "funda para sofa"
    head_kind = np.full(has_head.sum(), KINDS.index("head noun"))
    whole = [(_joined(hashes, shifts), row, kind), (last[has_head], row[has_head], head_kind)]
    foreign = _joined(*_hashes(tokens, _foreign_stem)), row, kind
    pairs = hashes[:, 0] + _BASE * last, row, kind
    return PhraseIndex(
        _table(*map(np.concatenate, zip(*whole, strict=True))),
        _table(*(column[is_foreign] for column in foreign)),
        _table(*(column[(words == 2) | has_link] for column in pairs)),
    )


def find_mentions(index: PhraseIndex, tokens: Tokens) -> Mentions:
    """Every phrase in every item, once for each type that it can mean."""
    columns = ["item", *Mentions._fields]
    found = pd.DataFrame(np.hstack(list(_matches(index, tokens))).T, columns=columns)
    found = found.sort_values("item", kind="stable").drop_duplicates(["item", "type", "start", "end"])
    looseness = np.where(found["kind"] == KINDS.index("head noun"), len(MANNERS), found["manner"] // LONGEST_PHRASE)
    found = found.iloc[np.lexsort([found["start"], looseness, found["item"]])]
    item, slot = ragged_positions(np.bincount(found["item"], minlength=len(tokens.word)))
    arrays = np.zeros((len(Mentions._fields), len(tokens.word), MOST_MENTIONS), np.int16)
    arrays[0] = -1
    is_kept = slot < MOST_MENTIONS
    arrays[:, item[is_kept], slot[is_kept]] = found[list(Mentions._fields)].to_numpy()[is_kept].T
    return Mentions(*arrays)


def _matches(index: PhraseIndex, tokens: Tokens) -> Iterator[np.ndarray]:
    """Arrays whose rows are the item and then the fields of `Mentions`."""
    item, start = np.nonzero(tokens.spelling)
    length = (tokens.spelling > 0).sum(axis=1)[item]

    def look_up(table: PhraseTable, keys: np.ndarray, gap: int, manner: int) -> np.ndarray:
        first = np.searchsorted(table.key, keys).clip(max=len(table.key) - 1)
        hits = np.flatnonzero((table.key[first] == keys) & (start + gap >= 0) & (start + gap < length))
        hit, sense = ragged_positions(np.searchsorted(table.key, keys[hits], side="right") - first[hits])
        at, entry = hits[hit], first[hits[hit]] + sense
        span = start[at] + min(gap, 0), start[at] + max(gap, 0)
        how = np.full(len(at), manner * LONGEST_PHRASE + abs(gap))
        return np.array([item[at], table.type[entry], *span, table.kind[entry], how])

    strict = [values[item, start] for values in _hashes(tokens, singular)]
    loose = [values[item, start] for values in _hashes(tokens, _foreign_stem)]
    for table, (hashes, shifts), manner in ((index.whole, strict, ADJACENT), (index.foreign, loose, INFLECTED)):
        keys = hashes
        for gap in range(LONGEST_PHRASE):
            yield look_up(table, keys, gap, manner)
            keys = hashes + shifts * np.roll(keys, -1)
    for manner, gaps in PAIR_GAPS.items():
        for gap in gaps:
            yield look_up(index.pairs, strict[0] + _BASE * np.roll(strict[0], -gap), gap, manner)


def _foreign_stem(word: str) -> str:
    return _FOREIGN_ENDING.sub("", word.replace("ae", "a").replace("oe", "o").replace("ue", "u"))


def _hashes(tokens: Tokens, stem: Callable[[str], str]) -> tuple[np.ndarray, np.ndarray]:
    """Each token's hash, and the factor on the hash of whatever follows it. Both wrap around at 64 bits."""
    stems = np.array([stem(spelling).encode() for spelling in tokens.spellings], f"S{HASHED_BYTES}")
    hashes = stems.view(np.uint8).reshape(-1, HASHED_BYTES) @ _POWERS[:-1]
    return hashes[tokens.spelling], _POWERS[np.strings.str_len(stems)][tokens.spelling]


def _joined(hashes: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """The hash of each whole row."""
    return (hashes * (np.cumprod(np.hstack([np.ones_like(shifts[:, :1]), shifts[:, :-1]]), axis=1))).sum(axis=1)


def _table(key: np.ndarray, row: np.ndarray, kind: np.ndarray) -> PhraseTable:
    """Of a type's equal phrases, the first is kept."""
    table = pd.DataFrame({"key": key, "type": row, "kind": kind}).drop_duplicates(["key", "type"])
    is_vague = table.groupby("key")["type"].transform("size") > MOST_SENSES
    table = table[(table["key"] != 0) & ~(is_vague & (table["kind"] == KINDS.index("head noun")))]
    return PhraseTable(*(column.to_numpy() for _, column in table.sort_values("key", kind="stable").items()))
