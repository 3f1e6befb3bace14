"""When a trial of a search is not worth finishing.

Accuracy is compared at equal cost, not at equal steps: a gentle one is slow to get green, but may end best.
"""

import numpy as np
import pandas as pd

FEWEST_CHECKPOINTS = 3
CLEAR_ERRORS = 1.0  # standard errors by which it must be behind
SPEEDUP = 2.0  # how much faster than ever before it might yet save


def is_hopeless(points: pd.DataFrame, rival: pd.DataFrame, objective: str, checkpoints_left: int) -> bool:
    """`points` are a trial's so far, and `rival` those of the best trial up to its chosen one; row 0 is untouched."""
    if len(points) <= FEWEST_CHECKPOINTS or points[objective].min() < rival[objective].iloc[-1]:
        return False
    return _too_slow(points, rival, objective, checkpoints_left) or _behind(points, rival, objective)


def _too_slow(points: pd.DataFrame, rival: pd.DataFrame, objective: str, checkpoints_left: int) -> bool:
    """Whether it cannot catch up. A start that is merely as slow as the rival's says nothing."""
    costs, rivals = points[objective].to_numpy(), rival[objective].to_numpy()
    lags = SPEEDUP * (costs[0] - costs[-1]) < rivals[0] - rivals[: len(costs)][-1]
    pace = max(-np.diff(costs).min(), 0)
    return bool(lags and costs[-1] - SPEEDUP * pace * checkpoints_left > rivals[-1])


def _behind(points: pd.DataFrame, rival: pd.DataFrame, objective: str) -> bool:
    """Whether its last two points are clearly less accurate than the rival was at the same cost."""
    last, curve = points.tail(2), rival.sort_values(objective)
    errors = np.hypot(last["ndcg_change_se"], np.interp(last[objective], curve[objective], curve["ndcg_change_se"]))
    gaps = np.interp(last[objective], curve[objective], curve["ndcg"]) - last["ndcg"]
    return bool((gaps > CLEAR_ERRORS * errors * rival["ndcg"].iloc[0]).all())
