"""What a rule charges for each item. Every scale is the whole catalog's, and a heavier item never costs less."""

import numpy as np

from greentilt.data.indicators import Impacts, min_max
from greentilt.rerank.rule import Rule
from greentilt.rerank.settings import BLENDS, Scaling


def item_costs(rule: Rule, impacts: Impacts) -> np.ndarray:
    """(items,) what the setting multiplies. All 0 in a run without footprints."""
    cost, catalog = impacts.cost, impacts.catalog_costs
    if np.isnan(catalog).all():
        return np.zeros(len(cost))
    if rule.method == "fhfrs":
        cut = np.quantile(catalog, rule.threshold)
        return (cost > cut if cut < catalog[-1] else cost >= cut).astype(np.float64)
    if rule.method not in BLENDS and rule.scaling in ("min-max", "z-score"):
        return cost  # these would only change the unit of the price
    if rule.method == "cfars":
        return -impacts.greenness if rule.scaling == "min-max" else scaled(cost, catalog, rule.scaling) - 1
    return scaled(cost, catalog, rule.scaling)


def scaled(cost: np.ndarray, catalog: np.ndarray, scaling: Scaling) -> np.ndarray:
    """From 0 to 1 over the ascending `catalog`, or in its standard deviations; all 0 where it has no range."""
    ends = catalog[[0, -1]]
    if ends[0] == ends[1]:
        return np.zeros(len(cost))
    if scaling == "z-score":
        return (cost - catalog.mean()) / catalog.std()
    if scaling == "log":
        floor = catalog[np.searchsorted(catalog, 0, "right")] / 2  # stands in for a cost of 0
        cost, ends = (np.log(np.maximum(each, floor)) for each in (cost, ends))
    if scaling == "rank":  # equal costs share their mean rank
        cost, ends = (np.searchsorted(catalog, each) + np.searchsorted(catalog, each, "right") for each in (cost, ends))
    return min_max(cost, ends)
