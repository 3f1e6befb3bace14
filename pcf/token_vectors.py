"""Cheap text vectors: no transformer runs, so they cost microseconds a title and need no torch."""

import zlib
from collections.abc import Sequence

import numpy as np
import scipy.sparse
from safetensors import safe_open
from tokenizers import Tokenizer

from greentilt.errors import InputError
from greentilt.pcf.encoder import Vectors, model_folder, unit_rows
from greentilt.pcf.words import fold, words_of

TABLE_NAMES = ("word_embeddings.weight", "embed_tokens.weight", "tok_embeddings.weight")
SPELLING_SIZE = 384


class TokenEncoder:
    """The mean of an encoder's input embeddings: meaning without word order."""

    def __init__(self, name: str) -> None:
        folder = model_folder(name)
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            with safe_open(folder / "model.safetensors", framework="np") as weights:
                names = weights.keys()
                table = weights.get_tensor(next(key for key in names if key.endswith(TABLE_NAMES)))
        except Exception as error:  # both libraries raise bare Exception
            raise InputError(
                f"The `calibrated` estimator needs tokenizer.json and a float32 or float16 model.safetensors "
                f"with token embeddings in the encoder {name!r} ({error!r}). Choose another `estimate.encoder`."
            ) from error
        self._tokenizer.no_padding()
        self._table = (table - table.mean(axis=0)).astype(np.float32)

    def encode(self, texts: Sequence[str]) -> Vectors:
        """Unit vectors, (len(texts), d); zeros for a text without words."""
        plain = [" ".join(word for word in words_of(fold(text)) if word.isalpha()) for text in texts]
        tokens = [encoding.ids for encoding in self._tokenizer.encode_batch_fast(plain, add_special_tokens=False)]
        return _sum_rows(tokens, self._table)


def spelling_vectors(texts: Sequence[str]) -> Vectors:
    """Unit vectors of hashed words and character trigrams. They tell model numbers and sizes apart."""
    slots_of: dict[str, list[int]] = {}
    slots = []
    for text in texts:
        words = dict.fromkeys(words_of(fold(text)))
        for word in words:
            if word not in slots_of:
                padded = f" {word} "
                pieces = [word, *(padded[start : start + 3] for start in range(len(word)))]
                slots_of[word] = [zlib.crc32(piece.encode()) % (2 * SPELLING_SIZE) for piece in pieces]
        slots.append([slot for word in words for slot in slots_of[word]])
    # Half of the slots count negatively, so that collisions cancel on average.
    axes = np.eye(SPELLING_SIZE, dtype=np.float32)
    return _sum_rows(slots, np.vstack([axes, -axes]))


def _sum_rows(rows: list[list[int]], table: Vectors) -> Vectors:
    starts = np.cumsum([0, *map(len, rows)])
    columns = np.fromiter((column for row in rows for column in row), np.int64, starts[-1])
    counts = scipy.sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), shape=(len(rows), len(table)))
    return unit_rows(counts @ table)
