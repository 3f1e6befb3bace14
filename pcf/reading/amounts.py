"""How the amounts in a title compare with a type's typical unit. The network decides how far each one counts."""

from types import SimpleNamespace

import numpy as np
import pandas as pd

from greentilt.pcf.quantities import Quantities, parse_quantities
from greentilt.pcf.words import fold

SIZE_KINDS = ["content", "capacity", "screen", "length", "area", "storage"]
AMOUNT_TERMS = 7  # the first so many say how much the item holds, and the rest how large it is
SINGLE_PIECE_TERM = 6
TYPICAL_TERMS = [0, 1, 2, 3, 4, 5, 7]  # those that compare what a title states with a figure of the type itself
# Beyond these log ratios, a figure describes something else. A material may be counted per kg or per tonne.
MAX_CONTENT, MAX_BULK_CONTENT, MAX_COUNT, MAX_SIZE = 4.7, 7.0, 6.3, 3.7
MAX_PACK_KG, FEW_COPIES = 200.0, 6  # kg CO2e of making; a larger count than both allow is a model's number


def stated_amounts(titles: pd.Series) -> np.ndarray:
    """The logarithms of each title's `Quantities`, (titles, fields), with NaN for none."""
    amounts = [parse_quantities(fold(title)) for title in titles.tolist()]
    return np.log(np.array(amounts, np.float32).reshape(-1, len(Quantities._fields)))


def typical_amounts(types: pd.DataFrame) -> np.ndarray:
    """Each type's log mass, pieces and size, its kind of size, `is_bulk` and its largest log count, (types, 6)."""
    logs = np.log(types[["mass_kg", "pieces", "size"]].to_numpy(np.float32))
    logs[types["is_mass_guessed"], 0] = np.nan
    copies = np.maximum(MAX_PACK_KG / types["made_kg_co2e"], FEW_COPIES)
    most = np.minimum(np.log(copies * types["pieces"]), MAX_COUNT + logs[:, 1] / 2)
    return np.column_stack([logs, pd.Index(SIZE_KINDS).get_indexer(types["size_kind"]), types["is_bulk"], most]).astype(
        np.float32
    )


def log_ratios(stated: np.ndarray, typical: np.ndarray) -> np.ndarray:
    """The terms by which a title may scale a type, along the last axis, with NaN where it states nothing credible.

    Args:
        stated: From `stated_amounts`.
        typical: Rows of `typical_amounts`. Apart from their last axes, the two broadcast.
    """
    said = SimpleNamespace(**dict(zip(Quantities._fields, np.unstack(stated, axis=-1), strict=True)))
    mass, pieces, size, kind, is_bulk, most_count = np.unstack(typical, axis=-1)
    is_kind = [kind == number for number in range(len(SIZE_KINDS))]
    is_by_content, most_content = is_kind[0] | (is_bulk > 0), np.where(is_bulk, MAX_BULK_CONTENT, MAX_CONTENT)
    content = np.where(np.isnan(said.litres), said.mass_kg, said.litres)  # a "12 oz mug" was parsed as a mass
    amount = _credible(np.where(is_by_content, content - mass, np.nan), most_content)
    distinct_pieces = np.where(said.pieces == said.packs, np.nan, said.pieces)
    counts = [_credible(count, most_count + 1e-4) for count in (distinct_pieces, said.contents, said.packs)]
    has_count = np.isfinite(counts).any(axis=0)
    sizes = [
        np.select(is_kind[1:], [content, said.inches, said.metres, said.square_metres, said.gigabytes], np.nan) - size,
        # Where a type has no typical size, a size is compared with that of most goods.
        said.litres - np.maximum(mass, -1),
        said.metres - np.log(0.3),
        said.square_metres - np.log(0.15),
        said.gigabytes - np.log(256),
    ]
    terms = [
        amount,
        _credible(np.where(is_by_content, np.nan, said.mass_kg - mass), MAX_CONTENT),
        *counts,
        np.where(has_count & np.isnan(amount), -pieces, np.nan),  # a count replaces the usual one
        np.where(~has_count & np.isnan(amount) & (pieces > 0), -pieces, np.nan),  # the item may be a single piece
        *(_credible(np.where(np.isnan(amount), each, np.nan), MAX_SIZE) for each in sizes),
    ]
    return np.stack(np.broadcast_arrays(*terms), axis=-1, dtype=np.float32)


def _credible(log_ratio: np.ndarray, limit: np.ndarray | float) -> np.ndarray:
    return np.where(abs(log_ratio) <= limit, log_ratio, np.nan)
