"""The re-rankers. Each values a candidate at `keep * gain - setting * cost`, and differs only in these terms.

method    keep          gain                      cost
linear    1 - setting   score, min-max per query  scaled                 Eq. 1 of the re-ranking paper
cfars     1 - setting   score                     -greenness             Eq. 22 of the GRACE paper; delta = keep
fhfrs     gamma         score                     1 if low-green, or 0   Eq. 21 of the GRACE paper
utility   1             calibration.gains         in its own unit
folded    1             score                     in its own unit
"""

import math
from typing import Self

from pydantic import NonNegativeFloat

from greentilt.errors import InputError
from greentilt.rerank.settings import BLENDS, Gamma, Reranker, RerankSettings, Scaling, Threshold
from greentilt.settings import Settings


class Calibration(Settings):
    """From a query's scores to the probabilities of a hit: see `rerank.calibration`."""

    logarithm: bool = False  # whether the scores are read by their logarithm
    log_spread: float = 0.0  # of the standard deviation of a typical query's scores
    # The weights of the features. Without hits to fit on, the rank alone counts.
    intercept: float = -3.5
    confidence: float = 0.0
    softmax: NonNegativeFloat = 0.0
    standard_score: NonNegativeFloat = 0.0
    rank: NonNegativeFloat = 0.7


class Rule(Settings):
    """All of a re-ranker but its strength, frozen from the study."""

    method: Reranker
    scaling: Scaling = "min-max"
    like_for_like: bool = False
    gamma: Gamma = 1.0
    threshold: Threshold = 0.5
    calibration: Calibration | None = None  # of `utility`

    @classmethod
    def of(cls, method: Reranker, settings: RerankSettings, calibration: Calibration | None = None) -> Self:
        own = {"gamma": settings.gamma, "threshold": settings.threshold} if method == "fhfrs" else {}
        shared = {"scaling": settings.scaling, "like_for_like": settings.like_for_like}
        return cls.model_validate({"method": method, "calibration": calibration} | shared | own)


def check_setting(rule: Rule, setting: float) -> None:
    if rule.method in BLENDS and not 0 <= setting <= 1:
        name = "lambda" if rule.method == "linear" else "The setting of cfars, 1 - delta,"
        raise InputError(f"{name} is {setting}. Give a number from 0 (accuracy alone) to 1 (carbon alone).")
    if not 0 <= setting < math.inf:
        raise InputError(f"The price of {rule.method} is {setting}. Give 0 (accuracy alone) or a larger number.")
