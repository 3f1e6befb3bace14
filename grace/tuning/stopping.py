"""Decides when a trial is not worth finishing.

Accuracy is compared at equal cost and not at equal steps, because a gentle trial is slow to get green but may end best.
"""

import numpy as np
import pandas as pd

from greentilt.grace.inputs import Point

FEWEST_CHECKPOINTS = 3
CLEAR_ERRORS = 1.0  # standard errors by which a trial's accuracy must be behind
SPEEDUP = 2.0  # how much faster than its best pace so far a trial might yet save


def is_hopeless(own_points: list[Point], rival_points: list[Point], objective: str, checkpoints_left: int) -> bool:
    """Whether a trial is unlikely to beat the best one.

    Args:
        own_points: The trial's validation points so far. The first is the original model.
        rival_points: The best trial's points, up to its chosen one.
        objective: The column of the cost.
        checkpoints_left: How many more the trial may train.
    """
    points, rival = pd.DataFrame(own_points), pd.DataFrame(rival_points)
    if len(points) <= FEWEST_CHECKPOINTS or points[objective].min() < rival[objective].iloc[-1]:
        return False
    return _too_slow(points, rival, objective, checkpoints_left) or _less_accurate(points, rival, objective)


def _too_slow(points: pd.DataFrame, rival: pd.DataFrame, objective: str, checkpoints_left: int) -> bool:
    """Whether it lags, and cannot catch up. A start that is merely as slow as the rival's does not count."""
    costs, rival_costs = points[objective].to_numpy(), rival[objective].to_numpy()
    lags = SPEEDUP * (costs[0] - costs[-1]) < rival_costs[0] - rival_costs[: len(costs)][-1]
    pace = max(-np.diff(costs).min(), 0)
    return bool(lags and costs[-1] - SPEEDUP * pace * checkpoints_left > rival_costs[-1])


def _less_accurate(points: pd.DataFrame, rival: pd.DataFrame, objective: str) -> bool:
    """Whether its last two points are clearly less accurate than the rival was at the same cost."""
    last, curve = points.tail(2), rival.sort_values(objective)
    errors = np.hypot(last["ndcg_change_se"], np.interp(last[objective], curve[objective], curve["ndcg_change_se"]))
    gaps = np.interp(last[objective], curve[objective], curve["ndcg"]) - last["ndcg"]
    return bool((gaps > CLEAR_ERRORS * errors * rival["ndcg"].iloc[0]).all())
