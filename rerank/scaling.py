"""Costs on the scale of the whole catalog, so that a setting means the same for every query."""

import numpy as np

from greentilt.data.indicators import Impacts, min_max
from greentilt.rerank.settings import Scaling


def scaled_costs(impacts: Impacts, scaling: Scaling) -> np.ndarray:
    """(items,) costs from 0 to 1 over the catalog, or in its standard deviations under `z-score`.

    A heavier item never costs less. Where the whole catalog costs the same, all are 0.
    """
    cost, catalog = impacts.cost, impacts.catalog_costs
    ends = catalog[[0, -1]]
    if ends[0] == ends[1]:
        return np.zeros(len(cost))
    if scaling == "z-score":
        return (cost - catalog.mean()) / catalog.std()
    if scaling == "log":
        floor = catalog[np.searchsorted(catalog, 0, "right")] / 2  # stands in for a cost of 0
        cost, ends = np.log(np.maximum(cost, floor)), np.log(np.maximum(ends, floor))
    if scaling == "rank":  # equal costs share their mean rank
        cost, ends = (np.searchsorted(catalog, each) + np.searchsorted(catalog, each, "right") for each in (cost, ends))
    return min_max(cost, ends)
