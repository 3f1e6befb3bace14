"""The types and services of items whose footprint is stated, so that measuring an item changes only its figure."""

import numpy as np
import pandas as pd

from greentilt.pcf.belief import Belief, is_misread
from greentilt.pcf.library.load import Library
from greentilt.pcf.lifecycle import life_cycle_columns

MEASURED_CATALOG = 0.95  # the share of stated figures above which only rivals are restated
SURE_PROBABILITY = 0.5


def stated_life_cycles(products: pd.DataFrame, belief: Belief, library: Library) -> pd.DataFrame:
    """What `Estimator.life_cycles` returns, from the belief about the same products."""
    kg = products["kg_co2e"].to_numpy(float)
    table = life_cycle_columns(belief.life_cycle, kg, kg).assign(product_type=belief.product_type)
    is_stated, given = np.isfinite(kg), products["product_type"].to_numpy()
    is_typed = is_stated & np.where(given == "", ~is_misread(belief, kg), table["product_type"] == given)
    if is_stated.mean() > MEASURED_CATALOG:  # a "mug cake" among measured recipes must not become a bargain
        rivals = library.rivals.set_axis(library.types["name"]).reindex(table["product_type"])
        is_sure = is_typed & (belief.mixture.weight[:, 0] >= SURE_PROBABILITY)
        lifetimes = rivals[is_sure].groupby("family")["life"].nunique()
        compared = [*lifetimes.index[lifetimes > 1], *rivals["family"][~is_stated].dropna()]
        is_typed &= rivals["family"].isin(compared).to_numpy()
    return table.set_axis(products.index)[is_typed]
