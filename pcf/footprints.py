"""What every estimator returns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from greentilt.data.footprints import KG_COLUMNS
from greentilt.data.intervals import ASSUMED_SHARING

Floats = NDArray[np.float64]
type Texts = Sequence[str] | pd.Series
Neighbours = tuple[NDArray[np.float32], NDArray[np.int64]]  # similarities and rows, each (products, k), best first


def footprint_table(
    *,
    median: Floats,
    low: Floats,
    high: Floats,
    expected: Floats,
    source: Texts,
    evidence: Texts,
    product_type: Texts,
) -> pd.DataFrame:
    """The median, 80% interval and mean in kg CO2e per unit sold, and what they rest on."""
    numbers = dict(zip(KG_COLUMNS, (median, low, high, expected), strict=True))
    words = {"source": source, "evidence": evidence, "product_type": product_type}
    texts = {name: pd.Series(text, dtype="str").array for name, text in words.items()}
    return pd.DataFrame(numbers | texts).assign(**ASSUMED_SHARING)


def quote(title: str, width: int = 50) -> str:
    """A title short enough for a line of evidence."""
    title = " ".join(title[: 4 * width].split())
    return f'"{title}"' if len(title) <= width else f'"{title[: width - 3]}..."'
