"""The utility rule, which spends the accuracy budget where a hit is unlikely anyway."""

from typing import Self

import numpy as np

from greentilt.data.candidates import Candidates, Heldout
from greentilt.evaluation.metrics import discounts
from greentilt.registry import register
from greentilt.rerank.calibration import Calibration, fit_calibration, hit_probabilities
from greentilt.rerank.linear_reranker import LinearReranker
from greentilt.store.row_names import PURCHASE

PIECE = 16_000  # candidates at a time, so that the features stay in the processor's cache


@register
class UtilityRule(LinearReranker):
    """Its setting is the price of a unit of cost, in expected NDCG."""

    name = "utility"
    yields_to = PURCHASE
    label = "utility rule"
    meaning = "chance of a hit x rank discount - price x cost"

    calibration: Calibration = Calibration()

    def fitted(self, validation: Heldout) -> Self:
        return self.model_copy(update={"calibration": fit_calibration(validation)})

    def gains(self, candidates: Candidates) -> np.ndarray:
        """The probability of a hit times NDCG's discount at the original rank: what a candidate earns where it stands.

        The discount makes the top of a list dearer to disturb than its end, and the gains strictly descending.
        """
        discount, pieces = discounts(candidates.ranked.lengths.max(initial=0)), candidates.pieces(PIECE)
        gains = [hit_probabilities(self.calibration, piece) * discount[piece.ranked.positions] for piece in pieces]
        return np.concatenate([np.empty(0), *gains])
