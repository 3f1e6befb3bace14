"""Follows a fine-tune on validation, and keeps the point that the choice picks."""

import json

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from greentilt.evaluation.choice import ChoiceSettings, choose, goal_met, within_budget
from greentilt.grace.finetuner import Finetuner
from greentilt.models.base import Weights, under_prefix
from greentilt.models.evaluator import ModelEvaluator

_POINTS_PAST_THE_CHOICE = 2  # for the frontier's plot
_HALVINGS = 3


class Search:
    """`points` has a row for the untouched model, one per checkpoint, and at most one between two checkpoints.

    That one lies at the edge of the budget, or of the target. In a process group, all workers make the same calls.
    """

    def __init__(self, finetuner: Finetuner, judge: ModelEvaluator, choice: ChoiceSettings, objective: str) -> None:
        self.finetuner = finetuner
        self.points = judge.untouched()
        self.best = 0
        self._judge, self._choice, self._objective = judge, choice, objective
        self._best_weights = finetuner.model.weights()

    @property
    def finished(self) -> bool:
        earlier = self.points[: max(len(self.points) - _POINTS_PAST_THE_CHOICE + 1, 1)]
        return self.finetuner.finished or self._is_decided(earlier)

    def advance(self) -> None:
        """Add one point, whose model `finetuner.model` then is. It raises `Diverged` if there can be none."""
        from_checkpoint = self.finetuner.checkpoints_done
        self.finetuner.advance()
        points = self._with_present_model()
        is_new = self.finetuner.checkpoints_done > from_checkpoint
        if is_new and self._is_decided(points) and not self._is_decided(self.points):
            points = self._at_the_edge(points)
        self.points = points
        if choose(points, self._choice, self._objective) == len(points) - 1:
            self.best, self._best_weights = len(points) - 1, self.finetuner.model.weights()

    def best_weights(self) -> Weights:
        return dict(self._best_weights)

    def state(self) -> dict[str, Tensor]:
        """Everything that `restore` needs, the finetuner's state included, ready for safetensors."""
        own = json.dumps({"best": self.best, "points": self.points.to_dict("list")}).encode()
        groups = {"finetuner": self.finetuner.state(), "best": self._best_weights}
        return {"search": torch.from_numpy(np.frombuffer(own, np.uint8).copy())} | {
            f"{group}/{name}": tensor for group, tensors in groups.items() for name, tensor in tensors.items()
        }

    def restore(self, state: dict[str, Tensor]) -> None:
        self.finetuner.restore(under_prefix(state, "finetuner/"))
        own = json.loads(state["search"].numpy().tobytes())
        self.best, self.points = own["best"], pd.DataFrame(own["points"])
        self._best_weights = under_prefix(state, "best/")

    def _with_present_model(self) -> pd.DataFrame:
        point = self._judge.point(self.finetuner.model, self.finetuner.setting)
        return pd.concat([self.points, point], ignore_index=True)

    def _is_decided(self, points: pd.DataFrame) -> bool:
        """Whether they have gone past the budget, or have reached the target."""
        if self._choice.rule == "ndcg":
            return False
        if self._choice.target is None:
            return not within_budget(points, self._choice).all()
        return goal_met(points, self._choice, self._objective)

    def _at_the_edge(self, points: pd.DataFrame) -> pd.DataFrame:
        """`points`, with the last moved back to just within the budget, or just past the target, if one is found."""
        short, past = points["setting"].iloc[-2:]
        for _ in range(_HALVINGS):
            middle = (short + past) / 2
            self.finetuner.move_to(middle)
            tried = self._with_present_model()
            is_past = self._is_decided(tried)
            short, past = (short, middle) if is_past else (middle, past)
            if is_past == (self._choice.target is not None):
                points = tried
        self.finetuner.move_to(points["setting"].iloc[-1])
        return points
