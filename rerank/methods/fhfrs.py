"""FHFRS: Eq. 21 of the GRACE paper."""

import numpy as np

from greentilt.data.indicators import Impacts
from greentilt.registry import register
from greentilt.rerank.linear_reranker import LinearReranker
from greentilt.rerank.settings import Gamma, Threshold


@register
class Fhfrs(LinearReranker):
    """Values a candidate at `gamma * score`, less a penalty if it costs more than the `threshold` quantile."""

    name = "fhfrs"
    shared_settings = LinearReranker.shared_settings | {"gamma", "threshold"}
    label = "FHFRS"
    setting_name = "penalty"
    meaning = "score - a penalty for the less green items"

    gamma: Gamma = 1.0
    threshold: Threshold = 0.5

    def item_costs(self, impacts: Impacts) -> np.ndarray:
        """1 for a low-green item, else 0. Where the quantile is the highest cost, the items at it are low-green."""
        cut = np.quantile(impacts.catalog_costs, self.threshold)
        is_low_green = impacts.cost > cut if cut < impacts.catalog_costs[-1] else impacts.cost >= cut
        return is_low_green.astype(np.float64)

    def gain_weights(self, settings: np.ndarray) -> np.ndarray:
        return np.full(len(settings), self.gamma)
