"""Titles as TF-IDF vectors, and an index from each word to the items that it says most about."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, diags_array

from greentilt.models.backbones.hybrid.sparse import PART_NAMES, best_of_rows, parts
from greentilt.store.locations import Location

WORDS, POSTINGS = "words.parquet", "postings.safetensors"
ITEMS_PER_WORD = 300  # so that a word in every title does not make the search quadratic
LONGEST_TEXT = 300  # characters
UNSPACED = r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}])"  # each of these characters counts as a word


@dataclass(frozen=True)
class TitleIndex:
    """The words of a catalog.

    Attributes:
        rarity: The inverse document frequency of each word.
        postings: (words, items) each word's weight in the vectors of its best items.
    """

    rarity: pd.Series
    postings: csr_array

    @classmethod
    def of(cls, texts: pd.Series, sold: np.ndarray) -> tuple[Self, csr_array]:
        """The index and the (items, words) vectors. Of items with equal titles, those that `sold` more are found."""
        rows, words = _words(texts)
        columns, vocabulary = words.factorize()
        present = _presence(rows, columns, (len(texts), len(vocabulary)))
        rarity = pd.Series(np.log1p(len(texts) / present.sum(axis=0)), vocabulary)
        vectors = _unit_vectors(present, rarity)
        favoured = diags_array((1 + sold.astype(np.float64)) ** 0.02) @ vectors
        return cls(rarity, best_of_rows(favoured.T.tocsr(), ITEMS_PER_WORD)), vectors

    @classmethod
    def read(cls, folder: Location, n_items: int) -> Self:
        """What `write` stored."""
        rarity, arrays = (folder / WORDS).read_frame().set_index("word")["rarity"], (folder / POSTINGS).read_arrays()
        return cls(rarity, csr_array(tuple(arrays[name] for name in PART_NAMES[::-1]), (len(rarity), n_items)))

    def write(self, folder: Location) -> None:
        """Store the index in a model's folder."""
        (folder / WORDS).write_frame(pd.DataFrame({"word": self.rarity.index, "rarity": self.rarity.to_numpy()}))
        (folder / POSTINGS).write_arrays(dict(zip(PART_NAMES, parts(self.postings), strict=True)))

    def vectors(self, texts: pd.Series) -> csr_array:
        """(texts, words) for titles that came later. Their new words are left out."""
        rows, words = _words(texts)
        columns = self.rarity.index.get_indexer(words)
        known = columns >= 0
        return _unit_vectors(_presence(rows[known], columns[known], (len(texts), len(self.rarity))), self.rarity)


def texts_of(items: pd.DataFrame) -> pd.Series:
    """What is compared of each item: its title, its brand and the last level of its category."""
    leaves = items["category"].str.replace(".*>", "", regex=True)
    return (items["title"].str[:LONGEST_TEXT] + " " + items["brand"] + " " + leaves).str.strip()


def _words(texts: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Every word of the texts, in lower case, and the position of its text."""
    spaced = pc.replace_substring_regex(pa.array(texts.str.lower()), UNSPACED, r" \1 ")
    split = pc.split_pattern_regex(spaced, r"[^\pL\pN\pM]+")
    rows, words = pc.list_parent_indices(split).to_numpy(), pc.list_flatten(split).to_pandas()
    return rows[words != ""], words[words != ""]


def _presence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
    return csr_array((np.ones(len(rows)), (rows, columns)), shape).sign()


def _unit_vectors(present: csr_array, rarity: pd.Series) -> csr_array:
    weighted = present.multiply(rarity.to_numpy()).tocsr()
    lengths = np.sqrt(weighted.power(2).sum(axis=1))
    return diags_array(1 / np.where(lengths > 0, lengths, 1)) @ weighted
