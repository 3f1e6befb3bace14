"""Products as the learner sees them."""

import hashlib
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from greentilt.pcf.encoder import Vectors
from greentilt.pcf.footprints import Floats
from greentilt.pcf.prior import Belief
from greentilt.pcf.token_vectors import SPELLING_SIZE, TokenEncoder, spelling_vectors
from greentilt.pcf.words import fold

Codes = NDArray[np.int64]
UNKNOWN = 0
BRAND_BITS = 56
BRAND_WEIGHT = 0.6  # what a shared brand adds to the two cosines of the title
MAX_SPREAD = 1.6


@dataclass(frozen=True)
class Products:
    """Arrays with one entry per product."""

    text: Vectors
    """What neighbours are sought by: unit vectors of the title's spelling and meaning, and the brand's mark."""
    detail: NDArray[np.float16]
    log_number: Floats
    """Of the first number in the title or detail, usually a model or size; NaN if there is none."""
    title: Codes
    brand: Codes
    category: Codes
    product_type: Codes
    centre: Floats
    """Log kg, as believed before these measurements."""
    spread: Floats

    @classmethod
    def describe(cls, items: pd.DataFrame, belief: Belief, tokens: TokenEncoder) -> "Products":
        titles, details = items["title"].tolist(), items["detail"].tolist()
        centre, spread = belief.mixture.centre_and_spread()
        brands = codes_of(items["brand"])
        bits = (brands[:, None] >> np.arange(BRAND_BITS)) & 1
        marks = (2 * bits - 1) * (brands[:, None] != UNKNOWN) * np.sqrt(BRAND_WEIGHT / BRAND_BITS)
        return cls(
            text=np.hstack([spelling_vectors(titles), tokens.encode(titles), marks], dtype=np.float32),
            detail=spelling_vectors(details).astype(np.float16),
            log_number=np.array([_log_number(" ".join(texts)) for texts in zip(titles, details, strict=True)]),
            title=codes_of(titles),
            brand=brands,
            category=codes_of(items["category"].tolist()),
            product_type=codes_of(belief.product_type),
            centre=centre,
            spread=np.minimum(spread, MAX_SPREAD),
        )

    @classmethod
    def join(cls, parts: Iterable["Products"], size: int) -> "Products":
        """`size` products from consecutive parts, which are never all in memory beside the result."""
        joined: dict[str, np.ndarray] = {}
        start = 0
        for part in parts:
            for name, values in vars(part).items():
                if name not in joined:
                    joined[name] = np.empty((size, *values.shape[1:]), values.dtype)
                joined[name][start : start + len(part)] = values
            start += len(part)
        return cls(**joined)

    def take(self, rows: NDArray[np.integer]) -> "Products":
        return Products(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.centre)

    @property
    def spelling(self) -> Vectors:
        return self.text[..., :SPELLING_SIZE]

    @property
    def meaning(self) -> Vectors:
        return self.text[..., SPELLING_SIZE:-BRAND_BITS]


class LeftOut(NamedTuple):
    """A query may not see the measured products that share its group."""

    query: Codes
    measured: Codes


def codes_of(texts: Iterable[str]) -> Codes:
    """Equal for texts that differ only in case and spacing; `UNKNOWN` for an empty one."""
    keys = (" ".join(text.lower().split()).encode(errors="replace") for text in texts)
    return np.array(
        [int.from_bytes(hashlib.blake2b(key, digest_size=7).digest()) if key else UNKNOWN for key in keys],
        dtype=np.int64,
    )


def _log_number(text: str) -> float:
    number = re.search("[1-9][0-9]{0,5}", fold(text))
    return math.log(int(number[0])) if number else math.nan


def groups_of(codes: Codes) -> Codes:
    """The codes, with each unknown in a group of its own."""
    return np.where(codes == UNKNOWN, -1 - np.arange(len(codes)), codes)


def same(first: Codes, second: Codes) -> NDArray[np.bool_]:
    """Two unknowns are not the same. `first` is (n,); `second` is (m,) or (n, m)."""
    return (first[:, None] == second) & (first[:, None] != UNKNOWN)


def evenly_sampled(size: int, limit: int) -> Codes:
    """At most `limit` of `size` positions, the same on every call."""
    return np.sort(np.random.default_rng(0).permutation(size)[:limit])
