"""The reader's words, and the vectors that they start from before any label is seen.

Two pretrained encoders embed each word alone. The English one knows more about goods and brands, and the
multilingual one puts a foreign word beside its translation.
"""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from tokenizers import Tokenizer

from greentilt.pcf.encoder import Encoder, Vectors, model_folder, unit_rows
from greentilt.pcf.reading.tokens import SHORTEST_LATIN_PART
from greentilt.pcf.words import fold

ENGLISH_ENCODER = "sentence-transformers/all-mpnet-base-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
FEWEST_COMPOUNDS = 3
WIDTH = 192
MULTILINGUAL_WEIGHT = 0.7
COMMON_WORDS = {  # how many of the multilingual encoder's commonest words are taken, by script
    "[a-z]{3,}": 42_000,
    "[\u3040-\u30ff\u3400-\u9fff]+": 14_000,
    "[\u0430-\u044f]{3,}": 8_000,
    "[\u0e00-\u0e7f]{2,}": 3_500,
    "[\u0620-\u064a]{3,}": 3_000,
    "[\u1100-\u11ff]{3,}": 2_500,
}


def common_words() -> tuple[dict[str, str], set[str]]:
    """The encoders' own words, each folded and with its usual spelling, and which of them are English."""
    english = {word for word in _tokens(ENGLISH_ENCODER) if re.fullmatch("[a-z]+", word)}
    spellings = {word: word for word in sorted(english)}
    tokens = _tokens(MULTILINGUAL_ENCODER)
    for script, count in COMMON_WORDS.items():
        found: dict[str, str] = {}
        for token in tokens:
            word = token.removeprefix("\u2581")
            is_fragment = word == token and script.startswith(("[a-z]", "[\u0430"))
            if len(found) < count and not is_fragment and re.fullmatch(script, folded := fold(word)):
                found.setdefault(folded, word.lower())
        spellings = found | spellings
    return spellings, english


def _tokens(encoder: str) -> list[str]:
    """An encoder's tokens, the commonest first."""
    vocabulary = Tokenizer.from_file(str(model_folder(encoder) / "tokenizer.json")).get_vocab()
    return sorted(vocabulary, key=vocabulary.__getitem__)


def words_in(texts: Iterable[str], fewest: int) -> dict[str, str]:
    """The folded words that at least `fewest` of the texts have, each with its commonest spelling."""
    counts = Counter(word for text in texts for word in set(re.findall(r"[^\W\d_]+", text.lower())))
    return {fold(word): word for word, count in reversed(counts.most_common()) if count >= fewest and len(word) < 25}


def compound_parts(compounds: Iterable[str], known: set[str]) -> dict[str, str]:
    """The words that several compounds end in after a known word, as "schlauch" in "gartenschlauch"."""
    ends = Counter(
        word[cut:]
        for word in compounds
        for cut in range(SHORTEST_LATIN_PART, len(word) - SHORTEST_LATIN_PART + 1)
        if word[:cut] in known
    )
    return {end: end for end, count in ends.items() if count >= FEWEST_COMPOUNDS and end not in known}


def embed(encoder: str, words: list[str], cache: Path) -> Vectors:
    """Centred unit vectors. They take minutes, so they are kept in the folder `cache`."""
    path = cache / f"{encoder.partition('/')[2]}.npz"
    known, vectors = [], []
    if path.exists():
        with np.load(path) as stored:
            known, vectors = stored["words"].tolist(), [stored["vectors"]]
    if missing := sorted(set(words) - set(known)):
        known, vectors = known + missing, [*vectors, Encoder(encoder).encode(missing).astype(np.float16)]
        np.savez(path, words=known, vectors=np.vstack(vectors))
    wanted = np.vstack(vectors)[pd.Index(known).get_indexer(pd.Index(words))].astype(np.float32)
    return unit_rows(wanted - wanted.mean(axis=0))


def word_vectors(spellings: list[str], is_english: np.ndarray, is_about_goods: np.ndarray, cache: Path) -> Vectors:
    """Vectors of shape (words, WIDTH), along the directions in which the words about goods differ most.

    A foreign word's English vector is predicted from its multilingual one, by ridge regression on the English words.
    """
    multilingual = embed(MULTILINGUAL_ENCODER, spellings, cache)
    english = embed(ENGLISH_ENCODER, np.array(spellings)[is_english].tolist(), cache)
    both = multilingual[is_english]
    predicted = unit_rows(multilingual @ np.linalg.solve(both.T @ both + np.eye(both.shape[1]), both.T @ english))
    predicted[is_english] = english
    joined = np.hstack([predicted, MULTILINGUAL_WEIGHT * multilingual])
    joined -= joined[is_about_goods].mean(axis=0)
    variances, directions = np.linalg.eigh(joined[is_about_goods].T @ joined[is_about_goods])
    return unit_rows(joined @ (directions[:, -WIDTH:] / variances[-WIDTH:] ** 0.25)[:, ::-1])
