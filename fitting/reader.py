"""From labelled items to what `train_reader` takes, and from what it gives to the reader's weights."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from fitting.examples import ExampleMaker
from fitting.train_reader import Examples, Recipe, train_reader
from fitting.vocabulary import common_words, compound_parts, word_vectors, words_in
from greentilt.pcf.condition_words import without_condition_words
from greentilt.pcf.library.load import read_types
from greentilt.pcf.library.phrases import ENGLISH_KINDS, KINDS, phrase_table
from greentilt.pcf.reading.amounts import log_ratios, stated_amounts, typical_amounts
from greentilt.pcf.reading.names import mention_shares, named_shares, telling_words
from greentilt.pcf.reading.network import Texts, Types
from greentilt.pcf.reading.reader import CHUNK_ROWS, MEASURE_COLUMNS
from greentilt.pcf.reading.text_encoder import TextEncoder
from greentilt.pcf.reading.tokens import PLACES, SYMBOLS
from greentilt.pcf.weights import Arrays, ReaderWeights

MIXED_LANGUAGE_SHOPS = ("lazada", "merchant_feed", "shopee")
COMPOUNDING = ("de", "nl")
LONGEST_SIMPLE_WORD = 8


class TrainingSet(NamedTuple):
    """Words are numbered among the `used` ones, since the others cannot change."""

    examples: Examples
    types: Types
    folds: np.ndarray  # of the examples
    used: np.ndarray  # rows of the vocabulary
    vocabulary: list[str]
    vectors: np.ndarray  # of the whole vocabulary, before fitting

    def reader_weights(self, fitted: Arrays, type_names: list[str]) -> ReaderWeights:
        """From the result of `train_reader`."""
        arrays = dict(fitted)
        words = self.vectors @ arrays.pop("projection")
        words[self.used] += arrays.pop("word changes")
        return ReaderWeights(self.vocabulary, type_names, arrays | {"words": words})


def training_set(items: pd.DataFrame, types: pd.DataFrame, cache: Path) -> TrainingSet:
    """From the items of `labels.training_shops` and the library's types."""
    vocabulary, vectors = _vocabulary(items, types, cache)
    table = ExampleMaker(types, items[items["label_kg_co2e"].notna()]).examples()
    table["title"] = without_condition_words(table["title"])
    encoder = TextEncoder(types, vocabulary)
    chunks = [encoder.encode(table[start : start + CHUNK_ROWS]) for start in range(0, len(table), CHUNK_ROWS)]
    texts = Texts(*map(_stacked, zip(*chunks, strict=True)))
    used = np.union1d(np.union1d(texts.word, encoder.types.words), np.arange(len(SYMBOLS)))
    rows = table["type"].to_numpy()
    named = named_shares(texts, mention_shares(texts, telling_words(vocabulary)), rows[:, None])[:, 0]
    examples = Examples(
        texts._replace(word=np.searchsorted(used, texts.word)),
        rows,
        np.log(table[["kg", "mass", "price"]].to_numpy(np.float32)),
        np.log(types[MEASURE_COLUMNS].to_numpy(np.float32))[rows],
        log_ratios(stated_amounts(table["title"]), typical_amounts(types)[rows]),
        named < 1,
        table["chance"].to_numpy(),
    )
    described = encoder.types._replace(words=np.searchsorted(used, encoder.types.words))
    return TrainingSet(examples, described, table["fold"].to_numpy(), used, vocabulary, vectors)


def fit_reader(training: TrainingSet, held_out: int | None, path: Path, threads: int) -> None:
    """Fit without the shops of one fold, and save."""
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    examples = training.examples._replace(chance=training.examples.chance * (training.folds != held_out))
    fitted = train_reader(examples, training.types, training.vectors[training.used], PLACES, Recipe())
    training.reader_weights(fitted, read_types()["name"].tolist()).save(path)


def _stacked(parts: tuple[np.ndarray, ...]) -> np.ndarray:
    width = max(part.shape[1] for part in parts)
    return np.vstack([np.pad(part, ((0, 0), (0, width - part.shape[1]))) for part in parts])


def _vocabulary(items: pd.DataFrame, types: pd.DataFrame, cache: Path) -> tuple[list[str], np.ndarray]:
    """The encoders' common words, the library's, and those that several titles have, with their first vectors."""
    phrases = phrase_table(types)
    is_english_phrase = phrases["kind"] < len(ENGLISH_KINDS)
    is_english_item = (items["language"] == "en") & ~items["shop"].isin(MIXED_LANGUAGE_SHOPS)
    english, foreign = (
        words_in([*items.loc[item, "title"].unique(), *items.loc[item, "category"]], fewest=2)
        | words_in([*phrases.loc[phrase, "text"], *types["shelf"]], fewest=1)
        for item, phrase in ((is_english_item, is_english_phrase), (~is_english_item, ~is_english_phrase))
    )
    # A shop's long compounds stay out, so that they are split as those of a new shop will be.
    phrase_words = words_in(phrases["text"], fewest=1)
    foreign = {word: text for word, text in foreign.items() if len(word) <= LONGEST_SIMPLE_WORD or word in phrase_words}
    common, common_english = common_words()
    compounding = [
        *items.loc[items["language"].isin(COMPOUNDING), "title"],
        *phrases.loc[phrases["kind"].isin(map(KINDS.index, COMPOUNDING)), "text"],
    ]
    foreign = compound_parts(words_in(compounding, fewest=1), {*foreign, *common}) | foreign
    spellings = common | foreign | english
    words = sorted(spellings.keys() - set(SYMBOLS))
    is_english = np.array([word in english or (word in common_english and word not in foreign) for word in words])
    is_about_goods = np.array([word in english or word in foreign for word in words])
    vectors = word_vectors([spellings[word] for word in words], is_english, is_about_goods, cache)
    return [*SYMBOLS, *words], np.pad(vectors, ((len(SYMBOLS), 0), (0, 0)))
