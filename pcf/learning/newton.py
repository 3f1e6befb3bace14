"""Minimises a log posterior with few evaluations, by using an estimate of its curvature."""

from collections.abc import Callable

import numpy as np

from greentilt.pcf.footprints import Floats

type Objective = Callable[[Floats], tuple[float, Floats, Floats]]

MAX_STEPS, MAX_HALVINGS = 60, 8
TOLERANCE = 0.02  # in nats: far less than data can tell apart


def minimise(objective: Objective, start: Floats, low: Floats | float, high: Floats | float, max_step: float) -> Floats:
    """Take Newton steps, halved where they overshoot, until one gains less than `TOLERANCE`.

    Args:
        objective: Gives the value at a point, the gradient, and a positive definite estimate of the Hessian.
        start: The first point.
        low: The lower bound of each coordinate.
        high: The upper bound.
        max_step: How far a coordinate may move at once.
    """
    point = start
    value, gradient, curvature = objective(point)
    for _ in range(MAX_STEPS):
        free = np.where(gradient > 0, point > low, point < high)
        step = np.zeros_like(point)
        step[free] = -np.linalg.solve(curvature[np.ix_(free, free)], gradient[free])
        step /= max(1, abs(step).max() / max_step)
        for halvings in range(MAX_HALVINGS):
            candidate = np.clip(point + step / 2**halvings, low, high)
            new_value, new_gradient, curvature = objective(candidate)
            if new_value <= value:
                break
        else:
            return point
        if value - new_value < TOLERANCE:
            return candidate
        point, value, gradient = candidate, new_value, new_gradient
    return point
