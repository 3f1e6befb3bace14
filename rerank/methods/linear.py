"""The lambda rule: Eq. 1 of the carbon-aware re-ranking paper."""

from collections.abc import Sequence

import numpy as np

from greentilt.data.candidates import Heldout
from greentilt.data.indicators import Impacts
from greentilt.registry import register
from greentilt.rerank.linear_reranker import LinearReranker
from greentilt.rerank.scaling import scaled_costs
from greentilt.rerank.settings import PAPER_LAMBDAS, RerankSettings


@register
class LambdaRule(LinearReranker):
    """Blends a candidate's relevance, which is its score min-max scaled within its query, with its scaled cost."""

    name = "linear"
    max_setting = 1.0
    scales_gains = True
    yields_to = "utility"  # of two close methods, the greener on validation breaks the budget more often than either
    label = "lambda rule"
    setting_name = "lambda"
    setting_phrase = "lambda = {}"
    meaning = "(1 - lambda) x relevance - lambda x scaled cost"

    def item_costs(self, impacts: Impacts) -> np.ndarray:
        return scaled_costs(impacts, self.scaling)

    def default_grid(self, validation: Heldout, impacts: Impacts, settings: RerankSettings) -> Sequence[float]:
        if isinstance(settings.lambdas, int):
            return super().default_grid(validation, impacts, settings)
        return PAPER_LAMBDAS if settings.lambdas == "paper" else settings.lambdas
