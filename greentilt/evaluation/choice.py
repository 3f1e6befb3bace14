"""The choice among a method's points, made on validation."""

from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from greentilt.data.indicators import KG, change_column
from greentilt.settings import Settings


class ChoiceSettings(Settings):
    budget: float = Field(0.05, ge=0, le=1)  # the share of NDCG that may be lost
    # In standard errors, kept clear of the budget on validation. It must also cover the test split's own error,
    # and the luck of taking the greener of two methods: benchmarks/choice.py measures how often it does.
    margin: float = Field(1.6, ge=0)
    target: float | None = Field(None, gt=0, le=1)  # the share of the objective to cut, in place of the budget
    rule: Literal["budget", "ndcg"] = "budget"  # ndcg is the GRACE paper's, and only for variants

    @model_validator(mode="after")
    def _one_goal(self) -> Self:
        if self.rule == "ndcg" and self.target is not None:
            raise ValueError("the rule ndcg reads no target. Set this variant's choice.target to null")
        return self


def within_budget(validation: pd.DataFrame, settings: ChoiceSettings) -> np.ndarray:
    """Which points keep the budget with a margin. The first, the untouched ranking, always does.

    The error is at least the worth of one hit: a few hits that happen not to move are no evidence that none would.
    """
    error = np.fmax(validation["ndcg_change_se"].to_numpy(), 1 / max(validation["hits"].iloc[0], 1))
    keeps = validation["ndcg_change"].to_numpy() - settings.margin * error >= -settings.budget - 1e-12
    keeps[0] = True
    return keeps


def choose(validation: pd.DataFrame, settings: ChoiceSettings, objective: str = KG) -> int:
    """The position of the chosen point; 0 is the untouched ranking.

    For a budget it is the greenest that keeps it. The search ends at the first setting that fails, so that a lucky
    point further out is never taken. For a target it is the most accurate that reaches it, or else the greenest.
    The rule `ndcg` takes the most accurate of the changed points, whatever it saves or loses.
    """
    if settings.rule == "ndcg" and len(validation) > 1:
        return 1 + int(validation["ndcg"].to_numpy()[1:].argmax())
    costs = validation[objective].to_numpy()
    if settings.target is None:
        costs = costs[np.logical_and.accumulate(within_budget(validation, settings))]
    elif (reaches := _reaches(validation, settings.target, objective)).any():
        return int(np.lexsort((costs, -validation["ndcg"].to_numpy(), ~reaches))[0])
    return int(np.argmax(costs <= costs.min() + 1e-12 * costs[0]))


def clearly_greener(rival: pd.DataFrame, usual: pd.DataFrame, settings: ChoiceSettings, objective: str = KG) -> bool:
    """Whether the rival method's choice is greener than what the usual one would choose even without a margin.

    Of two close methods the greener is mostly the luckier on validation, and so the likelier to miss the budget.
    """
    unguarded = choose(usual, settings.model_copy(update={"margin": 0}), objective)
    change = change_column(objective)
    return bool(rival[change].iloc[choose(rival, settings, objective)] < usual[change].iloc[unguarded] - 1e-12)


def goal_met(validation: pd.DataFrame, settings: ChoiceSettings, objective: str = KG) -> bool:
    """False where no point reaches the target. A budget is always kept, if only by the untouched ranking."""
    return settings.target is None or bool(_reaches(validation, settings.target, objective).any())


def _reaches(validation: pd.DataFrame, target: float, objective: str) -> np.ndarray:
    return validation[change_column(objective)].to_numpy() <= -target + 1e-12
