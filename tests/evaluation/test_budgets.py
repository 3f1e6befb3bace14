import numpy as np
import pandas as pd

from greentilt.evaluation.budgets import budget_rows, weaker_row
from greentilt.evaluation.choice import ChoiceSettings
from greentilt.evaluation.decision import Curve

CHOICE = ChoiceSettings(margin=0)


def curve(ndcg_on_test=1.0, revenue_on_test=1.0):
    """On validation, setting n loses n% of NDCG and n/4% of revenue. On test it loses these multiples."""
    steps = np.arange(13.0)
    shared = {"setting": steps, "bought_kg_change": -steps / 20, "revenue": 1.0, "hits": 1000}
    shared |= {"ndcg_change_se": 0.0, "revenue_change_se": 0.0}
    splits = [
        pd.DataFrame(
            shared | {"split": split, "ndcg_change": -steps * ndcg / 100, "revenue_change": -steps * revenue / 400}
        )
        for split, ndcg, revenue in (("validation", 1, 1), ("test", ndcg_on_test, revenue_on_test))
    ]
    return Curve(method="purchase", points=pd.concat(splits), objective="kg_co2e")


def figures(point):
    return {"users": 1, "hits": 1, **point[["ndcg_change", "revenue_change"]]}


def test_each_budget_is_chosen_on_validation_within_the_revenue_budget():
    rows = budget_rows(curve(ndcg_on_test=2), CHOICE.model_copy(update={"budget": 0.03}), figures)
    assert [(row.budget, row.setting) for row in rows] == [(0.01, 1), (0.02, 2), (0.03, 3), (0.05, 5), (0.1, 8)]
    assert rows[1].change("ndcg") == -0.04


def test_the_weaker_setting_is_the_first_that_keeps_both_budgets_on_test():
    assert weaker_row(curve(0.9), CHOICE, figures) is None
    assert weaker_row(curve(ndcg_on_test=1.5), CHOICE, figures).setting == 3
    assert weaker_row(curve(revenue_on_test=3.5), CHOICE, figures).setting == 2
    assert weaker_row(curve(ndcg_on_test=9), CHOICE, figures).setting == 0
    assert weaker_row(curve(ndcg_on_test=9), ChoiceSettings(target=0.2), figures) is None
