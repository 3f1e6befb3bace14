"""What an unknown value counts as: the mean of the known ones, in the item's category where that has enough of them.

A median would be a bargain. Footprints are skewed, so it lies far below what an unknown item weighs on average.
"""

import numpy as np
import pandas as pd

from greentilt.data.footprints import CATALOG_MEAN, CATEGORY_MEAN, SERVICE_NUMBERS, is_unknown
from greentilt.data.intervals import ASSUMED_SHARING

FEWEST_KNOWN = 5  # items, for a category's own mean


def catalog_stand_in(footprints: pd.DataFrame) -> dict[str, float | str]:
    """The cells of an unknown footprint whose category says nothing."""
    known = footprints[~is_unknown(footprints)]
    return _stand_ins(known, pd.Series(0, known.index), CATALOG_MEAN).iloc[0].to_dict()


def with_stand_ins(footprints: pd.DataFrame, categories: pd.Series) -> pd.DataFrame:
    """The table with its unknown rows filled. At least one row must be known."""
    unknown = is_unknown(footprints)
    # A file of footprints holds no categories, so a category's mean in it could not be worked out again.
    is_kept = (footprints["source"] == CATEGORY_MEAN) & footprints["kg_co2e"].notna() & (categories == "")
    if not (wanted := unknown & ~is_kept).any():
        return footprints
    filled, cells = footprints.copy(), catalog_stand_in(footprints)
    filled.loc[wanted, list(cells)] = list(cells.values())
    groups = _large_enough(categories, ~unknown)
    if (rows := wanted & groups.notna()).any():
        by_category = _stand_ins(footprints[~unknown], groups[~unknown], CATEGORY_MEAN)
        filled.loc[rows, list(cells)] = by_category.loc[groups[rows]].set_axis(filled.index[rows])
    return filled


def with_category_means(values: pd.Series, categories: pd.Series) -> pd.Series:
    """An indicator's values. They stay NaN where the category says nothing."""
    return values.fillna(values.groupby(_large_enough(categories, values.notna())).transform("mean"))


def _large_enough(categories: pd.Series, is_known: pd.Series) -> pd.Series:
    """Each item's category, or NaN where it has none or too few known items."""
    return categories.where((categories != "") & (is_known.groupby(categories).transform("sum") >= FEWEST_KNOWN))


def _stand_ins(known: pd.DataFrame, groups: pd.Series, source: str) -> pd.DataFrame:
    """For each group, its mean footprint with its spread as the interval."""
    grouped = known.groupby(groups)
    kg, counts = grouped["kg_expected"].mean(), grouped.size().astype("str")
    return pd.DataFrame(
        {
            "kg_co2e": kg,
            "kg_low": np.minimum(grouped["kg_low"].quantile(0.1), kg),
            "kg_high": np.maximum(grouped["kg_high"].quantile(0.9), kg),
            "kg_expected": kg,
            "source": source,
            "evidence": f"no footprint and no estimate: the {source} of " + counts + " other items",
            "product_type": "",
            **ASSUMED_SHARING,
            **dict.fromkeys(SERVICE_NUMBERS, np.nan),
            "kg_same_service": grouped["kg_same_service"].mean(),
            "service": "",
        }
    )
