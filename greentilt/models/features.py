"""Catalog columns as tokens. Row 0 is the padding item, and token 0 means unknown."""

import re

import numpy as np
import pandas as pd
import torch

from greentilt.data.log import Ragged
from greentilt.models.recbole.nets import Feature

_MOST_LEVELS = 8
_BINS = 20


def names(values: pd.Series) -> Feature:
    """One token per distinct text."""
    codes, vocabulary = pd.factorize(values.where(values != ""))
    return Feature(torch.from_numpy(np.r_[0, codes + 1]), len(vocabulary) + 1, tuple(vocabulary))


def path_levels(path: str) -> list[str]:
    """The last levels of a category path, which are parted by `>` or `|`, or else by commas."""
    parts = re.split("[>|]" if re.search("[>|]", path) else ",", path)
    return [part.strip() for part in parts if part.strip()][-_MOST_LEVELS:]


def levels(paths: pd.Series) -> Feature:
    """A token for each level of a path such as `Beauty > Makeup > Nails`, so that siblings share some."""
    whole = names(paths)
    vocabulary: dict[str, int] = {}
    rows: list[list[int]] = [[]]
    for path in whole.texts:
        rows.append([vocabulary.setdefault(part, len(vocabulary) + 1) for part in path_levels(path)])
    tokens = Ragged(np.cumsum([0, *map(len, rows)]), np.array([token for row in rows for token in row]))
    table = torch.from_numpy(tokens.padded(max(1, *map(len, rows))))
    return Feature(table[whole.tokens], len(vocabulary) + 1, tuple(vocabulary))


def bins(values: pd.Series) -> Feature:
    """A token per quantile bin. Equal values share one."""
    below = (values.astype(float).rank(method="min") - 1) / max(values.count(), 1)
    return Feature(torch.from_numpy(np.r_[0, (below * _BINS + 1).fillna(0).to_numpy(np.int64)]), _BINS + 1)
