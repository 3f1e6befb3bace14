"""How far a saving rests on single items.

`before` and `after` weigh each item: by its exposure, or by its hits. A saving is the change in the weighted mean kg.
"""

import numpy as np
import pandas as pd

from greentilt.evaluation.choice import ROUNDING

FEWEST_OF_A_KIND = 3  # the median of fewer items would follow one wrong footprint
LARGE_SHIFT, SMALL_SHIFT = 0.05, 0.01  # of the change, so 0.05 is five points
LARGE_PART, SMALL_PART = 0.5, 0.05  # of the saving
LARGE_SHARE = 0.25  # of the carbon. Of two wrong footprints, neither moves the saving while the other stays
UNUSUAL = 10  # times the typical footprint, either way


def typical_kg(kg: np.ndarray, *kinds: pd.Series) -> np.ndarray:
    """(items,) the median kg of each item's first kind that has enough items, or else of all.

    "" is no kind, and an item whose kg is NaN does not count.
    """
    typical = pd.Series(np.nan, range(len(kg)))
    for names in kinds:
        groups = pd.Series(kg).groupby(names.where(names != "").to_numpy())
        typical = typical.fillna(groups.transform("median").where(groups.transform("count") >= FEWEST_OF_A_KIND))
    return typical.fillna(np.nanmedian(kg)).to_numpy()


def carbon_shares(before: np.ndarray, after: np.ndarray, kg: np.ndarray) -> pd.DataFrame:
    """Each item's `share_before` and `share_after` of the baseline's mean kg. The differences add up to the change."""
    parts = {"share_before": before * kg / before.sum(), "share_after": after * kg / after.sum()}
    return pd.DataFrame(parts) / parts["share_before"].sum()


def dominant_items(
    before: np.ndarray, after: np.ndarray, kg: np.ndarray, typical: np.ndarray, origins: np.ndarray | None = None
) -> pd.DataFrame:
    """The items whose footprint alone could overturn the saving, the most telling first, indexed by item.

    `origins` has the item that each footprint was taken from, by default its own. An item is then counted together
    with all that follow it.

    Returns:
        The `change`, what it would be `without` the item and with it `at_typical`, and the item's `share` of the
        carbon. A change that is undefined is NaN.
    """

    def summed(values: np.ndarray) -> np.ndarray:
        return values if origins is None else np.bincount(origins, values, len(kg))

    def means(side: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        own_kg, rest = summed(side * kg), side.sum() - summed(side)
        without = np.where(rest > ROUNDING * side.sum(), (side @ kg - own_kg) / rest, np.nan)
        return without, (side @ kg - own_kg + summed(side * typical)) / side.sum(), own_kg / (side @ kg)

    with np.errstate(divide="ignore", invalid="ignore"):
        change = (after @ kg / after.sum()) / (before @ kg / before.sum()) - 1
        (without, at_typical, share), (without_after, at_typical_after, share_after) = means(before), means(after)
        changes = {"without": without_after / without - 1, "at_typical": at_typical_after / at_typical - 1}
    share = np.fmax(share, share_after)
    table = pd.DataFrame(changes).replace([np.inf, -np.inf], np.nan)
    shift = (table - change).abs().max(axis=1).fillna(0)
    is_unusual = (kg > UNUSUAL * typical) | (kg < typical / UNUSUAL)
    usual_least = np.clip(LARGE_PART * abs(change), 2 * SMALL_SHIFT, LARGE_SHIFT)
    least = np.where(is_unusual, np.clip(SMALL_PART * abs(change), SMALL_SHIFT, LARGE_SHIFT), usual_least)
    weight = np.maximum(shift.where(shift >= least, 0), np.where(share >= LARGE_SHARE, share, 0))
    order = weight[weight > 0].sort_values(ascending=False, kind="stable").index
    return table.assign(change=change, share=share).loc[order]
