"""Turns items and the library's types into the network's inputs."""

from itertools import batched, chain

import numpy as np
import pandas as pd

from greentilt.pcf.library.phrases import phrase_table
from greentilt.pcf.reading.network import Texts, Types
from greentilt.pcf.reading.phrases import PhraseIndex, PhraseTable, find_mentions, index_phrases
from greentilt.pcf.reading.tokens import Vocabulary
from greentilt.pcf.reading.types import describe_types
from greentilt.pcf.reading.user_cache import cached_arrays


class TextEncoder:
    """Knows a vocabulary's `words` and the phrases of a library's `types`.

    With a `version` that stands for both, the index of phrases is kept on disk.
    """

    def __init__(self, types: pd.DataFrame, words: list[str], version: str | None = None) -> None:
        self._vocabulary = Vocabulary(words)

        def describe() -> list[np.ndarray]:
            phrases = phrase_table(types)
            index = index_phrases(phrases, self._vocabulary)
            return [*describe_types(types, phrases, self._vocabulary), *chain.from_iterable(index)]

        arrays = cached_arrays(f"phrases-{version}", describe) if version else describe()
        self.types = Types._make(arrays[: len(Types._fields)])
        tables = batched(arrays[len(Types._fields) :], len(PhraseTable._fields), strict=True)
        self._index = PhraseIndex._make(map(PhraseTable._make, tables))

    def encode(self, items: pd.DataFrame) -> Texts:
        """From a table with the columns `title`, `category`, `brand` and `detail`."""
        tokens = self._vocabulary.of_items(items)
        return Texts(tokens.word, tokens.part, tokens.place, *find_mentions(self._index, tokens))
