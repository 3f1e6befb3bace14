"""Which trial stops, which wins, and what is left of the budget."""

import pandas as pd
import pytest

from greentilt.evaluation.choice import ChoiceSettings
from greentilt.grace.tuning.outcomes import Outcome, best_outcome, score
from greentilt.grace.tuning.stopping import is_hopeless
from greentilt.grace.tuning.trial import remaining_budget


@pytest.mark.parametrize(("target", "winner"), [(None, 1), (0.2, 2), (0.9, 1)])
def test_with_a_target_the_most_accurate_trial_that_reaches_it_wins(target, winner):
    points = [{"kg": kg, "kg_change": kg / 10 - 1, "ndcg": ndcg} for kg, ndcg in [(9, 0.5), (5, 0.3), (7, 0.4)]]
    outcomes = [Outcome({}, "finished", best=point, score=score(point, "kg", target)) for point in points]
    assert best_outcome(outcomes) is outcomes[winner]


def curve(kg, ndcg):
    return pd.DataFrame({"kg": kg, "ndcg": ndcg, "ndcg_change_se": [0] + [0.005] * (len(kg) - 1)}).to_dict("records")


@pytest.mark.parametrize(
    ("trial", "left", "hopeless"),
    [
        (curve([10, 9.8, 9.6, 9.4], [1, 1, 1, 1]), 12, False),  # gentle
        (curve([10, 9.8, 9.6, 9.4], [1, 1, 1, 1]), 4, True),  # it can reach 7.8 at best
        (curve([10, 9.5, 9, 8.5], [1, 0.99, 0.975, 0.97]), 12, True),  # the rival paid 0.005 and 0.0075 for those
        (curve([10, 9.5, 9, 8.5], [1, 0.99, 0.995, 0.97]), 12, False),  # one bad point
        (curve([10, 9.5, 9], [1, 0.97, 0.96]), 12, False),  # too soon
        (curve([10, 8, 7, 5], [1, 0.97, 0.96, 0.95]), 12, False),  # greener already
    ],
)
def test_trials_are_compared_at_equal_cost(trial, left, hopeless):
    assert is_hopeless(trial, curve([10, 8, 6], [1, 0.99, 0.97]), "kg", left) is hopeless


def test_a_start_as_slow_as_the_rivals_is_no_reason_to_stop():
    rival = curve([10, 9.99, 9.96, 9.9, 9.5, 8, 6], [1] * 7)
    assert not is_hopeless(rival[:4], rival, "kg", 3)


def test_another_backbone_gets_what_is_left_of_the_budget():
    choice = ChoiceSettings(budget=0.05, margin=2)  # with an error of 0.02, it must keep 0.99 of the baseline
    assert remaining_budget({"ndcg_change": 0.2375, "ndcg_change_se": 0.02}, choice) == pytest.approx(0.2, abs=1.1e-4)
    assert remaining_budget({"ndcg_change": -0.02, "ndcg_change_se": 0.02}, choice) < 0
    assert remaining_budget({"ndcg_change": -1, "ndcg_change_se": 0}, choice) < 0
