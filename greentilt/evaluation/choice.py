"""Which of a method's settings to ship.

Every function reads a method's `frontier.all_points` on validation, whose first row is the baseline, and takes the
name of the run's objective, such as kg_co2e.
"""

from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from greentilt.data.indicators import KG
from greentilt.settings import Settings
from greentilt.store.row_names import REVENUE, bought, smoothed
from greentilt.store.summary import change_column

ROUNDING = 1e-12  # smaller relative differences do not count


class ChoiceSettings(Settings):
    """The settings under `choice`.

    Attributes:
        budget: The share of NDCG that may be lost.
        revenue_budget: The share of revenue that may be lost, where there are prices. None sets no limit.
        margin: How many standard errors to keep clear of each budget on validation. It must also cover the test split's
            own error. See benchmarks/choice.py.
        counted_on: Whether to lower the objective of what is bought, or of all that is shown, as the papers do.
        target: The share of the objective to cut. If it is given, it takes the place of both budgets.
        rule: `ndcg` takes the most accurate setting, as the GRACE paper does. It is only for variants.
    """

    budget: float = Field(0.05, ge=0, le=1)
    revenue_budget: float | None = Field(0.02, ge=0, le=1)
    margin: float = Field(2.0, ge=0)
    counted_on: Literal["purchases", "shown"] = "purchases"
    target: float | None = Field(None, gt=0, le=1)
    rule: Literal["budget", "ndcg"] = "budget"

    @model_validator(mode="after")
    def _one_goal(self) -> Self:
        if self.rule == "ndcg" and self.target is not None:
            raise ValueError("the rule ndcg reads no target. Set this variant's choice.target to null")
        return self

    def measure(self, objective: str) -> str:
        """The column of the points that the choice lowers."""
        return bought(objective) if self.counted_on == "purchases" else objective


def changes_of(validation: pd.DataFrame, measure: str) -> np.ndarray:
    """(points,) a measure's change as the choice reads it: smoothed, where the method has such a curve."""
    observed = validation[change_column(measure)]
    return validation.get(smoothed(measure), observed).fillna(observed).to_numpy()


def within_budget(validation: pd.DataFrame, settings: ChoiceSettings) -> np.ndarray:
    """(points,) true where a point keeps the NDCG budget with the margin. The baseline always does."""
    return _keeps(validation, "ndcg", settings.budget, settings.margin)


def within_revenue_budget(validation: pd.DataFrame, settings: ChoiceSettings) -> np.ndarray:
    """The same for revenue. It is all true where there is no such budget, or no prices."""
    if settings.revenue_budget is None or validation[REVENUE].isna().all():
        return np.ones(len(validation), bool)
    return _keeps(validation, REVENUE, settings.revenue_budget, settings.margin)


def _keeps(validation: pd.DataFrame, measure: str, budget: float, margin: float) -> np.ndarray:
    """The standard error counts as at least one hit's share. A few hits that happen not to move prove nothing."""
    error = np.fmax(validation[f"{measure}_change_se"].to_numpy(), 1 / max(validation["hits"].iloc[0], 1))
    keeps = changes_of(validation, measure) - margin * error >= -budget - ROUNDING
    keeps[0] = True
    return keeps


def choose(validation: pd.DataFrame, settings: ChoiceSettings, objective: str = KG) -> int:
    """The position of the chosen point, where 0 is the baseline.

    Under budgets it is the greenest point that keeps both. The search ends at the first point that fails on NDCG, so
    that a lucky one further out is never taken. Under a target it is the most accurate point that reaches the target,
    or else the greenest. The rule `ndcg` takes the most accurate point after the baseline, whatever it saves or loses.
    """
    if settings.rule == "ndcg" and len(validation) > 1:
        return 1 + int(validation["ndcg"].to_numpy()[1:].argmax())
    costs = np.nan_to_num(changes_of(validation, settings.measure(objective)), nan=np.inf)
    if settings.target is None:
        keeps_accuracy = np.logical_and.accumulate(within_budget(validation, settings))
        costs = np.where(keeps_accuracy & within_revenue_budget(validation, settings), costs, np.inf)
    elif (reaches := costs <= -settings.target + ROUNDING).any():
        return int(np.lexsort((costs, -changes_of(validation, "ndcg"), ~reaches))[0])
    return int(np.argmax(costs <= costs.min() + ROUNDING))


def chosen_change(validation: pd.DataFrame, settings: ChoiceSettings, objective: str = KG) -> float:
    """The change, at the chosen point, in the measure that the choice lowers. It is 0 where nothing is known."""
    changes = changes_of(validation, settings.measure(objective))
    return float(np.nan_to_num(changes[choose(validation, settings, objective)]))


def clearly_greener(rival: pd.DataFrame, usual: pd.DataFrame, settings: ChoiceSettings, objective: str = KG) -> bool:
    """Whether the rival method's choice is greener than what the usual one would choose even without a margin.

    Of two close methods, the greener on validation has usually just been lucky, and is more likely to miss the budget.
    """
    without_margin = chosen_change(usual, settings.model_copy(update={"margin": 0}), objective)
    return chosen_change(rival, settings, objective) < without_margin - ROUNDING


def goal_met(validation: pd.DataFrame, settings: ChoiceSettings, objective: str = KG) -> bool:
    """False if there is a target and no point reaches it. A budget can always be kept, if only by the baseline."""
    if settings.target is None:
        return True
    return bool((changes_of(validation, settings.measure(objective)) <= -settings.target + ROUNDING).any())
