"""Which of a method's settings to ship.

Every function reads a method's `frontier.points` on validation, whose first row is the baseline, and takes the name of
the measure to lower as `objective`.
"""

from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from greentilt.data.indicators import KG
from greentilt.settings import Settings
from greentilt.store.summary import change_column

ROUNDING = 1e-12  # smaller relative differences do not count


class ChoiceSettings(Settings):
    """The settings under `choice`.

    Attributes:
        budget: The share of NDCG that may be lost.
        margin: How many standard errors to keep clear of the budget on validation. It must also cover the test split's
            own error, and the luck of taking the greener of two methods. See benchmarks/choice.py.
        target: The share of the objective to cut. If it is given, it takes the place of the budget.
        rule: `ndcg` takes the most accurate setting, as the GRACE paper does. It is only for variants.
    """

    budget: float = Field(0.05, ge=0, le=1)
    margin: float = Field(1.6, ge=0)
    target: float | None = Field(None, gt=0, le=1)
    rule: Literal["budget", "ndcg"] = "budget"

    @model_validator(mode="after")
    def _one_goal(self) -> Self:
        if self.rule == "ndcg" and self.target is not None:
            raise ValueError("the rule ndcg reads no target. Set this variant's choice.target to null")
        return self


def within_budget(validation: pd.DataFrame, settings: ChoiceSettings) -> np.ndarray:
    """(points,) true where a point keeps the budget with the margin. The baseline always does.

    The standard error counts as at least one hit's share, because a few hits that happen not to move prove nothing.
    """
    error = np.fmax(validation["ndcg_change_se"].to_numpy(), 1 / max(validation["hits"].iloc[0], 1))
    keeps = validation["ndcg_change"].to_numpy() - settings.margin * error >= -settings.budget - ROUNDING
    keeps[0] = True
    return keeps


def choose(validation: pd.DataFrame, settings: ChoiceSettings, objective: str = KG) -> int:
    """The position of the chosen point, where 0 is the baseline.

    Under a budget it is the greenest point that keeps the budget. The search ends at the first point that fails, so
    that a lucky one further out is never taken. Under a target it is the most accurate point that reaches the target,
    or else the greenest. The rule `ndcg` takes the most accurate point after the baseline, whatever it saves or loses.
    """
    if settings.rule == "ndcg" and len(validation) > 1:
        return 1 + int(validation["ndcg"].to_numpy()[1:].argmax())
    costs = validation[objective].to_numpy()
    if settings.target is None:
        costs = costs[np.logical_and.accumulate(within_budget(validation, settings))]
    elif (reaches := _reaches(validation, settings.target, objective)).any():
        return int(np.lexsort((costs, -validation["ndcg"].to_numpy(), ~reaches))[0])
    return int(np.argmax(costs <= costs.min() + ROUNDING * costs[0]))


def clearly_greener(rival: pd.DataFrame, usual: pd.DataFrame, settings: ChoiceSettings, objective: str = KG) -> bool:
    """Whether the rival method's choice is greener than what the usual one would choose even without a margin.

    Of two close methods, the greener on validation has usually just been lucky, and is more likely to miss the budget.
    """
    without_margin = choose(usual, settings.model_copy(update={"margin": 0}), objective)
    change = change_column(objective)
    return bool(rival[change].iloc[choose(rival, settings, objective)] < usual[change].iloc[without_margin] - ROUNDING)


def goal_met(validation: pd.DataFrame, settings: ChoiceSettings, objective: str = KG) -> bool:
    """False if there is a target and no point reaches it. A budget can always be kept, if only by the baseline."""
    return settings.target is None or bool(_reaches(validation, settings.target, objective).any())


def _reaches(validation: pd.DataFrame, target: float, objective: str) -> np.ndarray:
    return validation[change_column(objective)].to_numpy() <= -target + ROUNDING
