"""How the amounts in a title compare with a type's typical unit. The network decides how far each one counts."""

import numpy as np
import pandas as pd

from greentilt.pcf.quantities import Quantities, parse_quantities
from greentilt.pcf.words import fold

SIZE_KINDS = ["content", "capacity", "screen", "length", "area", "storage"]
AMOUNT_TERMS = 6  # the first so many say how much the item holds, and the rest how large it is
TYPICAL_TERMS = 7  # the first so many are relative to figures of the type itself
MAX_LOG_RATIO = {"content": 5.0, "count": 7.0, "size": 3.7}  # beyond these, a figure describes something else


def stated_amounts(titles: pd.Series) -> np.ndarray:
    """The logarithms of each title's `Quantities`, (titles, fields), with NaN for none."""
    amounts = [parse_quantities(fold(title)) for title in titles.tolist()]
    return np.log(np.array(amounts, np.float32).reshape(-1, len(Quantities._fields)))


def typical_amounts(types: pd.DataFrame) -> np.ndarray:
    """For each type its log mass, log pieces, log size and the position of its kind of size, (types, 4)."""
    logs = np.log(types[["mass_kg", "pieces", "size"]].to_numpy(np.float32))
    logs[types["is_mass_guessed"], 0] = np.nan
    return np.column_stack([logs, pd.Index(SIZE_KINDS).get_indexer(types["size_kind"])]).astype(np.float32)


def log_ratios(stated: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """The terms by which a title may scale a type, along the last axis, with NaN where it states nothing credible.

    Args:
        stated: From `stated_amounts`.
        typical: Rows of `typical_amounts`. Apart from their last axes, the two broadcast.
    """
    said = Quantities(*np.unstack(stated, axis=-1))
    mass, pieces, size, kind = np.unstack(typical, axis=-1)
    is_kind = [kind == number for number in range(len(SIZE_KINDS))]
    content = np.where(np.isnan(said.litres), said.mass_kg, said.litres)  # a "12 oz mug" was parsed as a mass
    has_count = np.isfinite(np.fmax(np.fmax(said.pieces, said.contents), said.packs))
    sizes = [content, said.inches, said.metres, said.square_metres, said.gigabytes]
    terms = [
        (np.where(is_kind[0], content - mass, np.nan), "content"),
        (np.where(is_kind[0], np.nan, said.mass_kg - mass), "content"),
        (np.where(said.pieces == said.packs, np.nan, said.pieces), "count"),
        (said.contents, "count"),
        (said.packs, "count"),
        (np.where(has_count, -pieces, np.nan), "count"),
        (np.select(is_kind[1:], sizes, np.nan) - size, "size"),
        # Where a type has no typical size, a size is compared with that of most goods.
        (said.litres - np.maximum(mass, -1), "size"),
        (said.metres - np.log(0.3), "size"),
        (said.square_metres - np.log(0.15), "size"),
        (said.gigabytes - np.log(256), "size"),
    ]
    credible = (np.where(abs(term) <= MAX_LOG_RATIO[limit], term, np.nan) for term, limit in terms)
    return np.stack(np.broadcast_arrays(*credible), axis=-1, dtype=np.float32)
