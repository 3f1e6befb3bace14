"""Cheap text vectors: no transformer runs, so they cost microseconds a title and need no torch."""

import zlib
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain

import numpy as np
import scipy.sparse
from safetensors import safe_open
from tokenizers import Tokenizer

from greentilt.errors import InputError
from greentilt.pcf.encoder import Vectors, model_folder, unit_rows
from greentilt.pcf.words import fold, words_of

EMBEDDING_TENSORS = ("word_embeddings.weight", "embed_tokens.weight", "tok_embeddings.weight")
SPELLING_SIZE = 384


class TokenEncoder:
    """Embeds a text as the mean of its tokens' input embeddings in the encoder `name`. Word order is lost."""

    def __init__(self, name: str) -> None:
        folder = model_folder(name)
        self._tokenizer = read_tokenizer(name)
        try:
            with safe_open(folder / "model.safetensors", framework="np") as weights:
                names = weights.keys()
                table = weights.get_tensor(next(key for key in names if key.endswith(EMBEDDING_TENSORS)))
        except Exception as error:  # the library raises bare Exception
            raise _unusable(name, error) from error
        self._tokenizer.no_padding()
        self._table = (table - table.mean(axis=0)).astype(np.float32)

    def encode(self, texts: Iterable[str]) -> Vectors:
        """Unit vectors of shape (texts, the encoder's width). A text without words gets zeros."""
        plain = [" ".join(filter(str.isalpha, words_of(fold(text)))) for text in texts]
        tokens = [encoding.ids for encoding in self._tokenizer.encode_batch_fast(plain, add_special_tokens=False)]
        return _unit_sums(tokens, self._table)


def read_tokenizer(name: str) -> Tokenizer:
    """The tokenizer of the encoder `name`."""
    path = model_folder(name) / "tokenizer.json"
    try:
        return Tokenizer.from_file(str(path))
    except Exception as error:  # the library raises bare Exception
        raise _unusable(name, error) from error


def _unusable(name: str, error: Exception) -> InputError:
    return InputError(
        f"The `calibrated` estimator needs tokenizer.json and a float32 or float16 model.safetensors "
        f"with token embeddings in the encoder {name!r} ({error!r}). Choose another `estimate.encoder`."
    )


def spelling_vectors(texts: Iterable[str]) -> Vectors:
    """Unit vectors of hashed words and character trigrams, which tell model numbers and sizes apart.

    The shape is (texts, SPELLING_SIZE). Half of the hash slots count negatively, so that collisions cancel on average.
    """
    distinct_words = (dict.fromkeys(words_of(fold(text))) for text in texts)
    slots = [[slot for word in words for slot in _hash_slots(word)] for words in distinct_words]
    axes = np.eye(SPELLING_SIZE, dtype=np.float32)
    return _unit_sums(slots, np.vstack([axes, -axes]))


@lru_cache(maxsize=1 << 14)
def _hash_slots(word: str) -> list[int]:
    trigrams = [f" {word} "[start : start + 3] for start in range(len(word))]
    return [zlib.crc32(piece.encode()) % (2 * SPELLING_SIZE) for piece in [word, *trigrams]]


def _unit_sums(rows: list[list[int]], table: Vectors) -> Vectors:
    """For each list of indices, the sum of those rows of the table, scaled to length 1."""
    starts = np.cumsum([0, *map(len, rows)])
    columns = np.fromiter(chain.from_iterable(rows), np.int64, starts[-1])
    counts = scipy.sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), shape=(len(rows), len(table)))
    return unit_rows(counts @ table)
