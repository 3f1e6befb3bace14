"""Footprints by the service that an item gives, and by the part of its life that causes them."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from greentilt.data.footprints import STAND_INS

MISREAD_FACTOR = 10.0


def kg_between_substitutes(footprints: pd.DataFrame, categories: np.ndarray) -> pd.Series:
    """`kg_same_service`, but items of one category and one `service` are all taken at their median amount of it.

    So a big pack is not punished for being big. `categories` has a number for each row, and -1 for none.
    """
    kg, per_service = footprints["kg_same_service"], footprints["kg_per_service"]
    amounts = (kg / per_service).where((footprints["service"] != "") & (categories >= 0) & (per_service > 0))
    typical = amounts.groupby([categories, footprints["service"]]).transform("median")
    return kg.mask(amounts.notna() & ~np.isclose(amounts, typical, atol=0), per_service * typical)


def belies_reading(kg: ArrayLike, read_making_kg: ArrayLike, read_kg: ArrayLike) -> np.ndarray:
    """Which figures are so far below the making that was read, or above the total, that they are of another thing."""
    kg = np.asarray(kg)
    return (kg * MISREAD_FACTOR < np.asarray(read_making_kg)) | (kg > np.asarray(read_kg) * MISREAD_FACTOR)


def was_misread(before: pd.DataFrame, kg: pd.Series) -> pd.Series:
    """The rows of a footprints table whose type and service say nothing of their new figure `kg`."""
    is_belied = before["kg_making"].notna() & belies_reading(kg, before["kg_making"], before["kg_co2e"])
    return kg.notna() & (is_belied | before["source"].isin(STAND_INS))


def service_factor(before: pd.DataFrame, kg_factor: pd.Series, kg_upkeep: pd.Series) -> pd.Series:
    """The factor on the footprint of each item's service, given that on the item itself and its upkeep as it is now.

    Washing a bottle takes no more because the bottle turns out to be heavier.
    """
    own_part = before["kg_per_service"] - before["kg_upkeep"].fillna(0)
    return ((own_part * kg_factor + kg_upkeep.fillna(0)) / before["kg_per_service"]).fillna(kg_factor)


def life_cycle_kg(footprints: pd.DataFrame) -> pd.DataFrame | None:
    """Each item's `kg_expected` as `making`, `use` and, where it has no parts, `unsplit`. None if no item has any."""
    kg, use_share = footprints["kg_expected"], footprints["kg_use"] / (footprints["kg_making"] + footprints["kg_use"])
    if use_share.isna().all():
        return None
    parts = {"making": kg * (1 - use_share), "use": kg * use_share, "unsplit": kg.where(use_share.isna())}
    return pd.DataFrame(parts).fillna(0)


def life_cycle_shares(footprints: pd.DataFrame) -> dict[str, float] | None:
    """The shares of `life_cycle_kg` in one unit of every item."""
    parts = life_cycle_kg(footprints)
    return None if parts is None else (parts.sum() / footprints["kg_expected"].sum()).to_dict()
