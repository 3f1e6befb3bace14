"""Follows a fine-tune on validation, and keeps the checkpoint that the choice picks."""

import json

import pandas as pd
import torch
from torch import Tensor

from greentilt.evaluation.choice import ChoiceSettings, choose, goal_met, within_budget
from greentilt.grace.finetuner import Finetuner
from greentilt.grace.inputs import Point
from greentilt.models.base import under_prefix
from greentilt.models.evaluator import ModelEvaluator

_POINTS_PAST_THE_CHOICE = 2  # for the frontier's plot
_HALVINGS = 3


class CheckpointSearch:
    """Advances `finetuner` until `choice` is settled for the measure `objective`, by the figures of `evaluator`.

    In a process group, all workers make the same calls.

    Attributes:
        points: One for the original model, one for each checkpoint, and at most one between two checkpoints.
            That one lies at the edge of the budget, or of the target.
        best_weights: The weights of the point that is chosen so far.
    """

    def __init__(self, finetuner: Finetuner, evaluator: ModelEvaluator, choice: ChoiceSettings, objective: str) -> None:
        self.finetuner, self.objective, self._evaluator, self._choice = finetuner, objective, evaluator, choice
        self.points: list[Point] = [evaluator.baseline()]
        self.best_weights = finetuner.model.weights()

    @property
    def measure(self) -> str:
        """The column of the points that the choice lowers."""
        return self._choice.measure(self.objective)

    @property
    def best(self) -> int:
        """The place of the point that is chosen so far."""
        return choose(pd.DataFrame(self.points), self._choice, self.objective)

    @property
    def finished(self) -> bool:
        """Whether no more points are needed, or none are left."""
        earlier = self.points[: max(len(self.points) - _POINTS_PAST_THE_CHOICE + 1, 1)]
        return self.finetuner.finished or self._is_settled(earlier)

    def advance(self) -> None:
        """Add one point. Afterwards `finetuner.model` is that point's model."""
        checkpoints_before = self.finetuner.checkpoints_done
        self.finetuner.advance()
        point = self._evaluator.point(self.finetuner.model, self.finetuner.setting)
        is_new_checkpoint = self.finetuner.checkpoints_done > checkpoints_before
        if is_new_checkpoint and self._is_settled([*self.points, point]) and not self._is_settled(self.points):
            point = self._at_the_edge(point)
        self.points.append(point)
        if self.best == len(self.points) - 1:
            self.best_weights = self.finetuner.model.weights()

    def state(self) -> dict[str, Tensor]:
        """Everything that `restore` needs, the finetuner's state included, ready for safetensors."""
        points = torch.tensor(list(json.dumps(self.points).encode()), dtype=torch.uint8)
        best = {f"best/{name}": tensor for name, tensor in self.best_weights.items()}
        return self.finetuner.state() | best | {"points": points}

    def restore(self, state: dict[str, Tensor]) -> None:
        """Make a new search go on from a `state`."""
        self.finetuner.restore(state)
        self.points = json.loads(state["points"].numpy().tobytes())
        self.best_weights = under_prefix(state, "best/")

    def _is_settled(self, points: list[Point]) -> bool:
        """Whether the points have gone past the budget, or have reached the target."""
        if self._choice.target is not None:
            return goal_met(pd.DataFrame(points), self._choice, self.objective)
        return self._choice.rule == "budget" and not within_budget(pd.DataFrame(points), self._choice).all()

    def _at_the_edge(self, point: Point) -> Point:
        """Move a new point back by bisection, to just within the budget or just past the target, if one is found."""
        before_edge, past_edge = self.points[-1]["setting"], point["setting"]
        wants_past = self._choice.target is not None
        for _ in range(_HALVINGS):
            middle = (before_edge + past_edge) / 2
            self.finetuner.move_to(middle)
            tried = self._evaluator.point(self.finetuner.model, middle)
            is_past = self._is_settled([*self.points, tried])
            before_edge, past_edge = (before_edge, middle) if is_past else (middle, past_edge)
            if is_past == wants_past:
                point = tried
        self.finetuner.move_to(point["setting"])
        return point
