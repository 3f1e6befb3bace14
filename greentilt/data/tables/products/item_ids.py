"""Which of a catalog's ids another table uses, and how it spells them."""

import pandas as pd

from greentilt.data.tables.columns.choice import ColumnChoice
from greentilt.data.tables.text import is_among
from greentilt.data.tables.values import without_padding

WELL_JOINED = 0.9  # of the wanted ids
FEWEST_RESPELT = 2  # a single 007 beside a 7 is no sign that zeros were lost


def joined_share(ids: pd.Series, wanted: pd.Index) -> float:
    """The share of the wanted ids that are among `ids`, whatever their leading zeros."""
    return float(is_among(without_padding(wanted.to_series()), without_padding(ids)).mean())


def other_id_positions(choice: ColumnChoice, by_values: bool) -> list[int]:
    """The other columns that may hold the ids of items: by their headers and, if `by_values`, by being distinct."""
    positions = choice.named("item_id", "own_id")
    if "family" in choice.chosen:
        positions.append(choice.chosen["family"])
    if by_values:
        for position in choice.free():
            values = choice.values(position)
            if position not in positions and len(values) > 1 and values.is_unique and values.str.len().max() <= 80:
                positions.append(position)
    return positions


def respelt(ids: pd.Series, wanted: pd.Index) -> pd.Series:
    """The ids, in the spelling of `wanted` where one of the two tables has lost its leading zeros."""
    is_joined = is_among(wanted, ids)
    missing, exact = wanted[~is_joined].to_series(), wanted[is_joined]
    unused = ids[~is_among(ids, wanted)].drop_duplicates()
    if missing.empty or unused.empty:
        return ids
    spellings = pd.Series(missing.array, without_padding(missing))
    spellings = spellings[~spellings.index.duplicated(keep=False)]
    bare = without_padding(unused)
    new = bare[~bare.duplicated(keep=False)].map(spellings).dropna()
    # Where padded ids do join, neither table has lost its zeros, and 007 is another item than 7.
    if len(new) < min(FEWEST_RESPELT, len(exact) + 1) or exact.str.fullmatch(r"0\d+").sum() >= len(new):
        return ids
    return ids.map(pd.Series(new.array, unused[new.index])).fillna(ids).astype("str")
