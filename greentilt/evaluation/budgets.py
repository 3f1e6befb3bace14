"""What validation would choose under other budgets, and what those settings do on test."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from greentilt.evaluation.choice import ChoiceSettings, choose
from greentilt.evaluation.decision import Curve
from greentilt.store.row_names import REVENUE
from greentilt.store.summary import BudgetRow, Figures

BUDGETS = 0.01, 0.02, 0.05, 0.1
STEPS_DOWN = 10  # a missed budget is tightened by tenths

FiguresAt = Callable[[pd.Series], dict[str, Any]]


def missed_budgets(row: Figures, budget: float, revenue_budget: float | None) -> dict[str, float]:
    """The budgets that a row exceeds, by their measure. One whose measure is unknown is not missed."""
    budgets = {"ndcg": budget, REVENUE: revenue_budget}
    return {name: most for name, most in budgets.items() if most is not None and (row.change(name) or 0) < -most}


def budget_rows(curve: Curve, choice: ChoiceSettings, figures: FiguresAt) -> list[BudgetRow]:
    """A row for each of `BUDGETS`, and for the run's own. `figures` gives a point's fields of the summary."""
    budgets = sorted({*BUDGETS, choice.budget} if choice.target is None else BUDGETS)
    return [_row(curve, choice.model_copy(update={"budget": each, "target": None}), figures) for each in budgets]


def weaker_row(curve: Curve, choice: ChoiceSettings, figures: FiguresAt) -> BudgetRow | None:
    """If the choice misses a budget on test, validation's choice under the mildest tighter budgets that miss none.

    Test has a say in it, so its figures are hopeful. Its setting is 0 where only the baseline keeps the budgets.
    """

    def misses(row: BudgetRow) -> bool:
        return bool(missed_budgets(row, choice.budget, choice.revenue_budget))

    if choice.target is not None or not misses(_row(curve, choice, figures)):
        return None
    for step in reversed(range(STEPS_DOWN)):
        budgets = {"budget": choice.budget, "revenue_budget": choice.revenue_budget}
        tighter = {name: most and round(most * step / STEPS_DOWN, 10) for name, most in budgets.items()}
        if not misses(row := _row(curve, choice.model_copy(update=tighter), figures)):
            return row
    return BudgetRow(budget=0, revenue_budget=None, setting=0, **figures(curve.on("test").iloc[0]))


def _row(curve: Curve, choice: ChoiceSettings, figures: FiguresAt) -> BudgetRow:
    validation, test = curve.on("validation"), curve.on("test")
    setting = float(validation["setting"].iloc[choose(validation, choice, curve.objective)])
    point = test[test["setting"] == setting].iloc[0]
    return BudgetRow(budget=choice.budget, revenue_budget=choice.revenue_budget, setting=setting, **figures(point))
