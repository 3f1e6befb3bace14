"""The search, on validation, for the purchase rule's weight on revenue and for its caution."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import pandas as pd

from greentilt.evaluation.choice import ChoiceSettings, choose, chosen_change, goal_met, within_revenue_budget

MAX_REVENUE_WEIGHT, HALVINGS = 16.0, 5
CAUTION = 0.5
# A cautious rule moves dear items less, so it needs a smaller weight on revenue. These are the shares that are tried.
CAUTIOUS_SHARES = 1.0, 0.9, 0.8, 0.7


class Weights(NamedTuple):
    """See `PurchaseRule`."""

    revenue_weight: float
    caution: float


def best_weights(
    points_at: Callable[[Weights, bool], pd.DataFrame],
    revenue_weight: float | None,
    caution: float | None,
    choice: ChoiceSettings,
    objective: str,
) -> Weights:
    """The weights that save most within both budgets. If that saving is not certain, the best that is certain.

    Args:
        points_at: The validation points under some weights. Its flag asks for the footprints' errors in the intervals.
        revenue_weight: Fixes this weight, unless it is None.
        caution: Likewise.
        choice: The goal.
        objective: The measure to lower.
    """
    points_at = cache(points_at)

    def change(weights: Weights) -> float:
        return chosen_change(points_at(weights, False), choice, objective)

    def standing_under_target(weights: Weights) -> tuple[bool, float, float]:
        """Lower is better. The target comes first, then the revenue budget, and then accuracy."""
        points = points_at(weights, False)
        if not goal_met(points, choice, objective):
            return True, change(weights), 0
        chosen = choose(points, choice, objective)
        shortfall = 0 if within_revenue_budget(points, choice)[chosen] else 1 - points["revenue_change"][chosen]
        return False, shortfall, -points["ndcg_change"][chosen]

    def is_certain(weights: Weights) -> bool:
        """Whether the interval stays below zero with a standard error to spare, so that it does on test too."""
        points, name = points_at(weights, True), f"{choice.measure(objective)}_change"
        chosen = points.iloc[choose(points, choice, objective)]
        return bool(chosen[f"{name}_high"] + chosen[f"{name}_se"] < 0)

    tried = [Weights(revenue_weight or 0.0, caution or 0.0)]
    if revenue_weight is None:
        tried = _bisection(lambda weights: points_at(weights, False), tried[0], choice, objective)
    if choice.target is not None:
        return min(tried, key=standing_under_target)
    greenest = min(tried, key=change) if len(tried) > 1 else tried[0]
    if caution is not None or choice.counted_on == "shown" or is_certain(greenest):
        return greenest
    shares = CAUTIOUS_SHARES if revenue_weight is None else (1.0,)
    cautious = dict.fromkeys(Weights(round(share * greenest.revenue_weight, 2), CAUTION) for share in shares)
    return next(filter(is_certain, cautious), greenest)


def _bisection(
    points_at: Callable[[Weights], pd.DataFrame], start: Weights, choice: ChoiceSettings, objective: str
) -> list[Weights]:
    """The weights tried on the way to the least one at which revenue no longer holds the strength back."""
    without_guard, tried = choice.model_copy(update={"revenue_budget": None}), []

    def keeps_revenue(weight: float) -> bool:
        tried.append(start._replace(revenue_weight=weight))
        points = points_at(tried[-1])
        return bool(within_revenue_budget(points, choice)[choose(points, without_guard, objective)])

    if keeps_revenue(0.0):
        return tried
    low, high = 0.0, 1.0
    while not keeps_revenue(high) and high < MAX_REVENUE_WEIGHT:
        low, high = high, 2 * high
    for _ in range(HALVINGS):
        middle = round((low + high) / 2, 2)
        low, high = (low, middle) if keeps_revenue(middle) else (middle, high)
    return tried
