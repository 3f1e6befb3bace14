"""How much of a title is the name of a type. A title that holds nothing else describes the type's typical unit."""

from collections.abc import Sequence

import numpy as np

from greentilt.pcf.library.phrases import KINDS
from greentilt.pcf.reading.network import FIRST_LOOSE_MANNER, Texts
from greentilt.pcf.reading.tokens import FIELD_TOKENS, SYMBOLS, UNKNOWN

# `quantities` reads these together with their numbers.
AMOUNT_WORDS = "g kg oz lb ml cl l fl cm mm m inch ft x of pack pk pc pcs piece count ct sheet sheets".split()  # noqa: SIM905


def telling_words(vocabulary: Sequence[str]) -> np.ndarray:
    """Which rows of a vocabulary are neither marks nor parts of an amount."""
    silent = {*SYMBOLS, *AMOUNT_WORDS} - {UNKNOWN}
    return np.array([word not in silent for word in vocabulary])


def names_type(texts: Texts) -> np.ndarray:
    """Which mentions are a whole phrase of their type, with its words in order."""
    return (texts.type >= 0) & (texts.manner < FIRST_LOOSE_MANNER) & (texts.kind != KINDS.index("head noun"))


def mention_shares(texts: Texts, is_telling: np.ndarray) -> np.ndarray:
    """The share of its title's telling words that each mention takes up, or 0 unless it `names_type`."""
    is_counted = is_telling[texts.word] & (texts.place < FIELD_TOKENS["title"])
    before = np.cumulative_sum(is_counted, axis=1, dtype=np.float32, include_initial=True)
    words = np.take_along_axis(before, texts.end + 1, axis=1) - np.take_along_axis(before, texts.start, axis=1)
    return words * names_type(texts) / np.maximum(before[:, -1:], 1)


def named_shares(texts: Texts, shares: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """From `mention_shares`, the largest share of each of the types `rows`, (items, candidates)."""
    return (shares[:, None] * (texts.type[:, None] == rows[..., None])).max(axis=2, initial=0)
