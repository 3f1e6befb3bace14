"""Reads items with the fitted network."""

from functools import lru_cache

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from greentilt.pcf.condition_words import without_condition_words
from greentilt.pcf.library.load import Library, load_library
from greentilt.pcf.library.phrases import KINDS
from greentilt.pcf.reading import network
from greentilt.pcf.reading.amounts import (
    AMOUNT_TERMS,
    SINGLE_PIECE_TERM,
    TYPICAL_TERMS,
    log_ratios,
    stated_amounts,
    typical_amounts,
)
from greentilt.pcf.reading.names import mention_shares, named_shares, names_type, telling_words
from greentilt.pcf.reading.readings import CANDIDATES, NO_TYPE, Readings
from greentilt.pcf.reading.text_encoder import TextEncoder
from greentilt.pcf.reading.tokens import FIELD_TOKENS, PLACES
from greentilt.pcf.reading.user_cache import cached_arrays
from greentilt.pcf.rivals import stated_rivals
from greentilt.pcf.settings import EstimateSettings
from greentilt.pcf.weights import ReaderWeights, reader_digest
from greentilt.store.stage import hash_of_json

REVISION = 2  # raise it when this package would read the same texts differently with the same weights
CHUNK_ROWS = 4096  # are turned into tokens together
BATCH_ROWS = 128  # of about one length, which go through the network together and stay in the processor's cache
OWN_TYPE_BONUS = 9.0  # in log odds, where a title has a phrase of a type that the user has added
WHOLE_TITLE_BONUS = 4.0  # where a phrase and its amounts are all that is said of an item
LINE_BONUS = 1.5  # for a product line on the likeliest type's shelf: "MacBook Air" says which laptop
CORRECTION_BONUS = 200.0
PLANT_KG = 10_000.0  # heavier types are as common as any in the examples, but far rarer in a catalog
LEAST_PROBABILITY = 1e-9
MEASURE_COLUMNS = ["kg_co2e", "mass_kg", "price_usd"]  # of the types, in the order of `network.MEASURES`


class Reader:
    """Reads items as the types of a library, which may hold other types than the weights were fitted on."""

    def __init__(self, library: Library, weights: ReaderWeights, version: str | None = None) -> None:
        self._library, types = library, library.types
        self._encoder = TextEncoder(types, weights.vocabulary, version)
        learnt = pd.DataFrame(weights.arrays["types"], weights.type_names).reindex(types["name"], fill_value=0)
        self._weights = weights.arrays | {
            "types": learnt.to_numpy(np.float32),
            "kernels": network.mixing_kernels(PLACES),
        }
        vectors = cached_arrays(f"types-{version}", self._type_vectors) if version else self._type_vectors()
        self._vectors = network.TypeVectors._make(vectors)
        self._names, self._is_own = pd.Index(types["name"]), types["is_own"].to_numpy()
        self._is_new = self._is_own & ~self._names.isin(weights.type_names)
        self._is_telling = telling_words(weights.vocabulary)
        self._shelf = pd.factorize(types["shelf"])[0]
        self._rarity = np.log1p(types["kg_co2e"].to_numpy(np.float32) / PLANT_KG) * ~types["is_bulk"].to_numpy()
        self._typical_amounts = typical_amounts(types)
        self._typical_measures = np.log(types[MEASURE_COLUMNS].to_numpy(np.float32))

    def _type_vectors(self) -> list[np.ndarray]:
        described = self._encoder.types
        with threadpool_limits(1, "blas"):  # or the number of threads would show in the last digits
            bags = described.bags @ self._weights["words"][described.words]
            return list(network.type_vectors(np, self._weights, described, bags))

    def read(self, items: pd.DataFrame) -> Readings:
        """Read one or more items. An optional column `product_type` holds the types that are known already."""
        with threadpool_limits(1, "blas"):  # the products are small, and threads would only wait for one another
            chunks = [self._read_chunk(items[start : start + CHUNK_ROWS]) for start in range(0, len(items), CHUNK_ROWS)]
        return Readings(*map(np.concatenate, zip(*chunks, strict=True)))

    def _read_chunk(self, items: pd.DataFrame) -> Readings:
        """A rival that the title plainly names, as by "washable", takes the place and the chances of the others."""
        known = self._names.get_indexer(items.get("product_type", [""] * len(items)))
        readings = self._read_as(items, known)
        titles = items["title"].repeat(CANDIDATES + 1)
        rivals = stated_rivals(titles, readings.type.ravel(), self._library).reshape(readings.type.shape)
        rivals[known >= 0] = readings.type[known >= 0]
        if len(rows := np.flatnonzero(rivals[:, 0] != readings.type[:, 0])):
            again = self._read_as(items.iloc[rows], rivals[rows, 0])
            for name in ("type", "log_kg", "log_mass", "log_price", "log_units"):
                getattr(readings, name)[rows, 0] = getattr(again, name)[:, 0]
        is_merged = (rivals == rivals[:, :1]) & (np.arange(CANDIDATES + 1) > 0)
        probability = np.exp(readings.log_probability)
        readings.log_probability[:, 0] = np.log(probability[:, 0] + (probability * is_merged).sum(axis=1))
        readings.log_probability[is_merged] = np.log(LEAST_PROBABILITY)
        return readings

    def _read_as(self, items: pd.DataFrame, known: np.ndarray) -> Readings:
        # A refurbished and a new item must be read alike, so that they differ by the life cycle's factor alone.
        items = items.assign(title=without_condition_words(items["title"]))
        texts, stated = self._encoder.encode(items), stated_amounts(items["title"])
        order = np.argsort((texts.word > 0).sum(axis=1), kind="stable")
        batches = [
            self._read_batch(texts.trimmed(rows), stated[rows], known[rows])
            for rows in np.split(order, range(BATCH_ROWS, len(order), BATCH_ROWS))
        ]
        return Readings(*map(np.concatenate, zip(*batches, strict=True))).take(np.argsort(order))

    def _read_batch(self, texts: network.Texts, stated: np.ndarray, known: np.ndarray) -> Readings:
        summary = network.summarise(np, self._weights, texts)
        shares = mention_shares(texts, self._is_telling)
        log_odds = network.type_log_odds(np, self._weights, texts, summary, self._vectors)
        self._add_rules(log_odds, texts, shares, known)
        rows, probability = _likeliest(log_odds)

        ratios = log_ratios(stated[:, None], self._typical_amounts[rows])
        by_words, by_amounts = network.sizes(np, self._weights, summary, self._vectors, rows, ratios)
        most = abs(np.nan_to_num(ratios))[:, :, None]
        by_amounts = by_amounts.clip(-most, most)  # twice the amount is never more than twice the footprint
        named = named_shares(texts, shares, rows)
        # No word is left to say that it differs from the typical unit.
        by_words[named == 1] = by_amounts[named == 1, :, SINGLE_PIECE_TERM] = 0
        is_own = self._is_own[rows]  # the user's figure stands, and only what the type has a typical value of scales it
        by_words[is_own] = 0
        by_amounts[is_own] *= np.isin(np.arange(ratios.shape[-1]), TYPICAL_TERMS)
        typed = self._typical_measures[rows] + by_words + by_amounts.sum(axis=-1)
        measures = np.hstack([typed, network.untyped_measures(self._weights, summary)[:, None]])
        log_kg, log_mass, log_price = np.unstack(measures, axis=-1)
        log_units = by_amounts[..., network.MEASURES.index("mass"), :AMOUNT_TERMS].sum(axis=-1)
        beginning = texts.word[:, :2].astype(np.int64) << [40, 20][: texts.word.shape[1]]
        return Readings(
            np.pad(rows, ((0, 0), (0, 1)), constant_values=NO_TYPE).astype(np.int32),
            np.log(np.maximum(probability, LEAST_PROBABILITY)),
            log_kg,
            log_mass,
            log_price,
            np.pad(log_units, ((0, 0), (0, 1))),
            np.pad(named, ((0, 0), (0, 1))),
            beginning.sum(axis=1, keepdims=True) + rows[:, :1],
        )

    def _add_rules(self, log_odds: np.ndarray, texts: network.Texts, shares: np.ndarray, known: np.ndarray) -> None:
        """Add to the log odds what the labels cannot teach, because they hold no user's types and few bare names."""
        log_odds -= self._rarity
        is_named = names_type(texts)
        item, slot = np.nonzero(is_named & self._is_new[texts.type])
        log_odds[item, texts.type[item, slot]] += OWN_TYPE_BONUS
        is_title_alone = (texts.place < FIELD_TOKENS["title"]).all(axis=1, keepdims=True)
        item, slot = np.nonzero((shares == 1) & is_title_alone)
        log_odds[item, texts.type[item, slot]] += WHOLE_TITLE_BONUS
        item, slot = np.nonzero(is_named & (texts.kind == KINDS.index("line")))
        line = texts.type[item, slot]
        log_odds[item, line] += LINE_BONUS * (self._shelf[line] == self._shelf[log_odds.argmax(axis=1)[item]])
        log_odds[known >= 0, known[known >= 0]] += CORRECTION_BONUS


def reader_of(settings: EstimateSettings) -> Reader:
    """The shipped reader, for the library with the user's own types."""
    return _shipped_reader(load_library(settings))


@lru_cache(maxsize=1)
def _shipped_reader(library: Library) -> Reader:
    return Reader(library, ReaderWeights.load(), _version(library))


def reader_version(settings: EstimateSettings) -> str:
    """A short hash of all that a reading rests on, apart from the item."""
    return _version(load_library(settings))


def _version(library: Library) -> str:
    return hash_of_json([REVISION, reader_digest(), library.digest])[:10]


def texts_of(products: pd.DataFrame) -> pd.DataFrame:
    """All that the reader takes from each product. A new price does not change its reading."""
    return products[list(FIELD_TOKENS)].assign(product_type=products.get("product_type", "")).astype("str")


def _likeliest(log_odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the likeliest types in order, and their probabilities followed by that of all others."""
    odds = np.exp((log_odds - log_odds.max(axis=1, keepdims=True)).clip(min=-60))
    total, each_item = odds.sum(axis=1, keepdims=True), np.arange(len(odds))
    rows, kept = [], []
    for _ in range(CANDIDATES):  # a few passes of argmax are faster than one partition
        rows.append(odds.argmax(axis=1))
        kept.append(odds[each_item, rows[-1]])
        odds[each_item, rows[-1]] = 0
    return np.column_stack(rows), np.column_stack([*kept, odds.sum(axis=1)]) / total
