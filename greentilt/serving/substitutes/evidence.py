"""Two things that a footprints table holds only in the words of its `evidence` column."""

import numpy as np
import pandas as pd

_TYPE_PERCENT = r"\((\d+)%\), typically"
_GREENER_VERSION = r"; (?:making|use) x0\.\d+ for (?!a grid|the stated hours)([^;(]*[^;( ])"


def type_probabilities(footprints: pd.DataFrame) -> np.ndarray:
    """How likely each item's `product_type` is. It is 1 where the estimator does not say."""
    return footprints["evidence"].str.extract(_TYPE_PERCENT)[0].astype(float).fillna(100).to_numpy() / 100


def greener_versions(footprints: pd.DataFrame) -> np.ndarray:
    """What lowered each estimate, such as "refurbished" or "the stated watts", or ""."""
    return footprints["evidence"].str.extract(_GREENER_VERSION)[0].fillna("").to_numpy(object)
