"""CFARS: Eq. 22 of the GRACE paper."""

import numpy as np

from greentilt.data.indicators import Impacts
from greentilt.registry import register
from greentilt.rerank.linear_reranker import LinearReranker
from greentilt.rerank.scaling import scaled_costs


@register
class Cfars(LinearReranker):
    """Blends a candidate's raw score with its greenness. Its setting is 1 - delta, so that 0 is the baseline."""

    name = "cfars"
    max_setting = 1.0
    label = "CFARS"
    setting_name = "1 - delta"
    setting_phrase = "1 - delta = {}"
    meaning = "delta x score + (1 - delta) x greenness"

    def item_costs(self, impacts: Impacts) -> np.ndarray:
        return -impacts.greenness if self.scaling == "min-max" else scaled_costs(impacts, self.scaling) - 1
