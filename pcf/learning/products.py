"""Products as the learner sees them."""

import hashlib
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from greentilt.pcf.belief import Belief
from greentilt.pcf.encoder import Vectors
from greentilt.pcf.footprints import Floats
from greentilt.pcf.token_vectors import SPELLING_SIZE, TokenEncoder, spelling_vectors
from greentilt.pcf.words import fold

Codes = NDArray[np.int64]
UNKNOWN = 0
BRAND_BITS = 56
BRAND_WEIGHT = 0.6  # what a shared brand adds to the two cosines of the title
MAX_PRIOR_SD = 1.6


@dataclass(frozen=True)
class Products:
    """Arrays with one entry per product. The `Codes` come from `codes_of`.

    Attributes:
        search_vector: What neighbours are sought by. It joins unit vectors of the title's spelling and meaning with
            a vector of signs from the brand's hash.
        detail: The spelling vector of the detail, in float16.
        log_number: The log of the first number in the title or detail, which is usually a model or a size, or NaN.
        log_price: The log of the price, or NaN.
        prior_mean: The median of log kg, as believed before these measurements.
        prior_sd: The standard deviation of that belief.
    """

    search_vector: Vectors
    detail: np.ndarray
    log_number: Floats
    log_price: Floats
    title: Codes
    brand: Codes
    category: Codes
    product_type: Codes
    prior_mean: Floats
    prior_sd: Floats

    @staticmethod
    def describe(items: pd.DataFrame, belief: Belief, tokens: TokenEncoder) -> Products:
        """The products for a table of items, given the current belief about them."""
        titles, details = items["title"].tolist(), items["detail"].tolist()
        median, sd = belief.mixture.median_and_sd()
        brands = codes_of(items["brand"])
        signs = np.where((brands[:, None] >> np.arange(BRAND_BITS)) & 1, 1, -1)
        signs[brands == UNKNOWN] = 0
        vectors = spelling_vectors(titles), tokens.encode(titles), signs * np.sqrt(BRAND_WEIGHT / BRAND_BITS)
        return Products(
            search_vector=np.hstack(vectors, dtype=np.float32),
            detail=spelling_vectors(details).astype(np.float16),
            log_number=np.array(list(map(_log_number, titles, details, strict=True))),
            log_price=np.log(items["price"].where(items["price"] > 0).to_numpy(float)),
            title=codes_of(titles),
            brand=brands,
            category=codes_of(items["category"]),
            product_type=codes_of(belief.product_type),
            prior_mean=median,
            prior_sd=np.minimum(sd, MAX_PRIOR_SD),
        )

    def take(self, rows: np.ndarray) -> Self:
        """The products at these positions. Rows of shape (n, k) give arrays that begin with that shape."""
        return type(self)(*(values[rows] for values in vars(self).values()))

    def __len__(self) -> int:
        return len(self.title)

    @property
    def log_expected(self) -> Floats:
        """The log of the mean that was believed, by which a report orders the items."""
        return self.prior_mean + self.prior_sd**2 / 2

    @property
    def spelling(self) -> Vectors:
        return self.search_vector[..., :SPELLING_SIZE]

    @property
    def meaning(self) -> Vectors:
        return self.search_vector[..., SPELLING_SIZE:-BRAND_BITS]


@dataclass(frozen=True)
class Measured(Products):
    """Products with a measured footprint."""

    log_kg: Floats
    title_text: np.ndarray

    @classmethod
    def join(cls, parts: Iterable[Products], log_kg: Floats, title_text: np.ndarray) -> Self:
        """Consecutive parts with their footprints and titles. Only one part is in memory beside the result."""
        joined = {"log_kg": log_kg, "title_text": title_text}
        start = 0
        for part in parts:
            for name, values in vars(part).items():
                if name not in joined:
                    joined[name] = np.empty((len(log_kg), *values.shape[1:]), values.dtype)
                joined[name][start : start + len(part)] = values
            start += len(part)
        return cls(**joined)


class LeftOut(NamedTuple):
    """The group of each query and of each measured product. A query does not see the products of its own group."""

    query: Codes
    measured: Codes


def codes_of(texts: Iterable[str]) -> Codes:
    """A hash of each text that ignores case and spacing, or `UNKNOWN` for an empty text."""
    keys = (" ".join(text.lower().split()).encode(errors="replace") for text in texts)
    codes = [int.from_bytes(hashlib.blake2b(key, digest_size=7).digest()) if key else UNKNOWN for key in keys]
    return np.array(codes, np.int64)


def groups_of(codes: Codes) -> Codes:
    """The codes, with each unknown in a group of its own."""
    return np.where(codes == UNKNOWN, -1 - np.arange(len(codes)), codes)


def same(first: Codes, second: Codes) -> np.ndarray:
    """Which codes are equal and known, (n, m). `first` has the shape (n,), and `second` (m,) or (n, m)."""
    return (first[:, None] == second) & (first[:, None] != UNKNOWN)


def sample_rows(size: int, limit: int) -> np.ndarray:
    """At most `limit` random positions below `size`, ascending, and the same on every call."""
    return np.sort(np.random.default_rng(0).permutation(size)[:limit])


def _log_number(title: str, detail: str) -> float:
    number = re.search("[1-9][0-9]{0,5}", fold(f"{title} {detail}"))
    return math.log(int(number[0])) if number else math.nan
