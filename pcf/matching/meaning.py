"""How close a text is in meaning to each product type."""

import hashlib
import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from greentilt.pcf.encoder import Encoder, Vectors, model_revision, unit_rows
from greentilt.pcf.library.load import split_list, type_phrases
from greentilt.pcf.token_vectors import TokenEncoder
from greentilt.pcf.words import fold

MAX_WORDS = 12  # what the product is comes early, and the transformer's time grows with length
MULTILINGUAL_SCALE = 1.5  # its cosines are centred, lie closer together and have little help from `rough`
LINE_WEIGHT = 0.3  # of a product line in its type's vector, where a name or synonym has 1


class TypeMeanings:
    """Cosine similarities of texts to the types, as arrays of shape (texts, types)."""

    def __init__(
        self, types: pd.DataFrame, encoder: Encoder, tokens: TokenEncoder, multilingual: Encoder | None = None
    ) -> None:
        self._types, self._encoder, self._tokens, self._multilingual = types, encoder, tokens, multilingual
        rows, phrases, is_line = zip(*type_phrases(types), strict=True)
        summed = tokens.encode(types["name"])
        np.add.at(summed, list(rows), tokens.encode(phrases) * np.where(is_line, LINE_WEIGHT, 1)[:, None])
        self._token_vectors = unit_rows(unit_rows(summed) + 0.25 * tokens.encode(types["group"]))
        shelf_means = pd.DataFrame(self._token_vectors).groupby(types["shelf"]).transform("mean").to_numpy()
        self._shelf_vectors = unit_rows(unit_rows(shelf_means) + tokens.encode(types["shelf"]))

    def rough(self, texts: Sequence[str]) -> Vectors:
        """Similarity by mean token embeddings, which is cheap enough for every text."""
        return self._tokens.encode(texts) @ self._token_vectors.T

    def of_shelf(self, texts: Sequence[str]) -> Vectors:
        """Rough similarity to the department and group of each type."""
        return self._tokens.encode(texts) @ self._shelf_vectors.T

    def careful(self, texts: Sequence[str], originals: Sequence[str]) -> Vectors:
        """Similarity by a transformer, which is better and much slower.

        Args:
            texts: English texts.
            originals: For each, the foreign title that the multilingual encoder is to read instead, or "".
        """
        is_foreign = np.array(originals, object) != ""
        similarity = np.empty((len(texts), len(self._types)), np.float32)
        if not is_foreign.all():
            english = [_first_words(fold(text)) for text in compress(texts, ~is_foreign)]
            similarity[~is_foreign] = self._encoder.encode(english) @ self._english_vectors.T
        if is_foreign.any():
            assert self._multilingual is not None
            vectors = self._multilingual.encode([_first_words(title.lower()) for title in originals if title])
            centre = self._multilingual_vectors.mean(axis=0)
            cosines = unit_rows(vectors - centre) @ unit_rows(self._multilingual_vectors - centre).T
            similarity[is_foreign] = MULTILINGUAL_SCALE * cosines
        return similarity

    @cached_property
    def _english_vectors(self) -> Vectors:
        return self._type_vectors(self._encoder)

    @cached_property
    def _multilingual_vectors(self) -> Vectors:
        assert self._multilingual is not None
        return self._type_vectors(self._multilingual)

    def _type_vectors(self, encoder: Encoder) -> Vectors:
        """The types' embeddings. They are cached on disk under a hash of the model's revision and the texts."""
        texts = [", ".join([row.name, *split_list(row.synonyms)[:2]]) for row in self._types.itertuples()]
        key = hashlib.sha256("\n".join([model_revision(encoder.name), *texts]).encode()).hexdigest()
        cache_home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        path = cache_home / "greentilt" / f"types-{key[:24]}.npy"
        with suppress(OSError, ValueError, EOFError):
            return np.load(path)
        vectors = encoder.encode(texts)
        with suppress(OSError):  # a read-only home only costs time
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
                np.save(file, vectors)
            Path(file.name).replace(path)
        return vectors


def _first_words(text: str) -> str:
    """The start of a text without its model numbers, which split into many tokens and mean nothing."""
    words = [word for word in text.split() if sum(map(str.isdigit, word)) <= 1 and len(word) <= 25]
    return " ".join(words[:MAX_WORDS])
