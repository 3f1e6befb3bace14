"""How close a text is in meaning to each product type."""

import hashlib
import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from greentilt.pcf.encoder import Encoder, Vectors, model_revision, unit_rows
from greentilt.pcf.library.load import split_list, type_phrases
from greentilt.pcf.token_vectors import TokenEncoder
from greentilt.pcf.words import fold

MAX_WORDS = 12  # what the product is comes early, and the transformer's time grows with length
LINE_WEIGHT = 0.3


class TypeMeanings:
    """Cosine similarities, (texts, types): rough ones for every text, and the transformer's for a few."""

    def __init__(self, types: pd.DataFrame, encoder: Encoder, tokens: TokenEncoder) -> None:
        self._types, self._encoder, self._tokens = types, encoder, tokens
        rows, phrases, is_line = zip(*type_phrases(types), strict=True)
        summed = tokens.encode(types["name"].tolist())
        np.add.at(summed, list(rows), tokens.encode(phrases) * np.where(is_line, LINE_WEIGHT, 1)[:, None])
        self._rough = unit_rows(unit_rows(summed) + 0.25 * tokens.encode(types["group"].tolist()))
        shelves = types["department"] + " " + types["group"]
        members = pd.DataFrame(self._rough).groupby(shelves).transform("mean").to_numpy()
        self._shelves = unit_rows(unit_rows(members) + tokens.encode(shelves.tolist()))

    def rough(self, texts: Sequence[str]) -> Vectors:
        return self._tokens.encode(texts) @ self._rough.T

    def of_shelf(self, texts: Sequence[str]) -> Vectors:
        """Similarity to the department and group of each type."""
        return self._tokens.encode(texts) @ self._shelves.T

    def careful(self, texts: Sequence[str]) -> Vectors:
        openings = [" ".join([word for word in fold(text).split() if not _is_code(word)][:MAX_WORDS]) for text in texts]
        return self._encoder.encode(openings) @ self._careful.T

    @cached_property
    def _careful(self) -> Vectors:
        texts = [
            ", ".join([name, *split_list(synonyms)[:2]])
            for name, synonyms in zip(self._types["name"], self._types["synonyms"], strict=True)
        ]
        key = hashlib.sha256("\n".join([model_revision(self._encoder.name), *texts]).encode()).hexdigest()
        path = cache_folder() / f"types-{key[:24]}.npy"
        with suppress(OSError, ValueError, EOFError):
            return np.load(path)
        vectors = self._encoder.encode(texts)
        with suppress(OSError):  # a read-only home only costs time
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
                np.save(file, vectors)
            Path(file.name).replace(path)
        return vectors


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "greentilt"


def _is_code(word: str) -> bool:
    """Model numbers split into many tokens and mean nothing."""
    return sum(map(str.isdigit, word)) > 1 or len(word) > 25
