"""Nearest measured products, and the paper's baseline: the mean of their footprints."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from greentilt.data.footprints import format_kg
from greentilt.data.intervals import Z_80
from greentilt.pcf.encoder import Encoder, Vectors
from greentilt.pcf.footprints import Neighbours, footprint_table, quote

TEXT_COLUMNS = ["title", "detail", "brand", "category"]
BLOCK_CELLS = 1 << 23
MIN_LOG_SPREAD = 0.3  # neighbours that agree exactly are still other products


def product_texts(products: pd.DataFrame) -> list[str]:
    """The text that stands for each product: the paper's name, detail, company and sector."""
    columns = [products[name] for name in TEXT_COLUMNS if name in products]
    return [" ".join(filter(None, fields)) for fields in zip(*columns, strict=True)]


class ReferenceIndex:
    """Exact cosine search over the measured products in `reference`."""

    def __init__(self, reference: pd.DataFrame, encoder: Encoder) -> None:
        import faiss

        self.encoder = encoder
        self.vectors = encoder.encode(product_texts(reference))
        self._index = faiss.IndexFlatIP(self.vectors.shape[1])
        self._index.add(self.vectors)

    def search(self, items: pd.DataFrame, k: int) -> Neighbours:
        """Similarities and row positions, (len(items), k), best first. k is cut to the reference's size."""
        vectors = self.encoder.encode(product_texts(items))
        similarity, row = self._index.search(vectors, min(k, len(self.vectors)))
        return similarity, row


def nearest_outside_group(
    queries: Vectors, vectors: Vectors, query_groups: NDArray[np.int64], groups: NDArray[np.int64], k: int
) -> Neighbours:
    """Exact inner-product search that skips each query's own group. An empty slot has row -1."""
    similarity = np.full((len(queries), k), -np.inf, dtype=np.float32)
    row = np.full((len(queries), k), -1, dtype=np.int64)
    found, step = min(k, len(vectors)), max(1, BLOCK_CELLS // len(vectors))
    for start in range(0, len(queries), step):
        block = slice(start, start + step)
        scores = np.where(query_groups[block, None] == groups, -np.inf, queries[block] @ vectors.T)
        best = np.argpartition(-scores, found - 1, axis=1)[:, :found]
        best = np.take_along_axis(best, np.lexsort((best, -np.take_along_axis(scores, best, axis=1))), axis=1)
        similarity[block, :found], row[block, :found] = np.take_along_axis(scores, best, axis=1), best
    return similarity, np.where(np.isfinite(similarity), row, -1)


def neighbour_footprints(
    reference: pd.DataFrame, similarity: NDArray[np.float32], row: NDArray[np.int64]
) -> pd.DataFrame:
    """Footprints from neighbours already found, (n, k) each.

    The interval is the neighbours' log-normal prediction interval, stretched to hold their mean. As the
    best similarity falls, its spread moves toward that of the whole reference.
    """
    measured = reference["kg_co2e"].to_numpy(dtype=float)
    kg = measured[row]
    mean, log_kg = kg.mean(axis=1), np.log(kg)
    unexplained = 1 - np.clip(similarity[:, 0].astype(float), 0, 1) ** 2
    variance = (1 - unexplained) * log_kg.var(axis=1) + unexplained * np.log(measured).var()
    reach = Z_80 * np.sqrt(variance * (1 + 1 / row.shape[1]) + MIN_LOG_SPREAD**2)
    titles = reference["title"].iloc[row[:, 0]]
    evidence = [
        f"mean of {len(values)} neighbours, {format_kg(values.min())} to {format_kg(values.max())}; "
        f"nearest {quote(title)}, {format_kg(values[0])}, similarity {best:.2f}"
        for values, title, best in zip(kg, titles, similarity[:, 0], strict=True)
    ]
    return footprint_table(
        median=mean,
        low=np.exp(log_kg.mean(axis=1) - reach),
        high=np.maximum(np.exp(log_kg.mean(axis=1) + reach), mean),
        expected=mean,
        source=["neighbours"] * len(row),
        evidence=evidence,
        product_type=[""] * len(row),
    )
