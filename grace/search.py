"""Follows a fine-tune on validation, and keeps its greenest checkpoint within the budget."""

import json

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from grace.finetuner import Finetuner
from greentilt_core.backbones.base import Weights
from greentilt_core.choice import ChoiceSettings, choose
from greentilt_core.judge import Judge

_PAST_THE_BUDGET = 2  # checkpoints in a row that end the search


class Search:
    """Row c of `points` is checkpoint c, and row 0 the untouched model. In a process group, all make the same calls."""

    def __init__(self, finetuner: Finetuner, judge: Judge, choice: ChoiceSettings, objective: str) -> None:
        self.finetuner = finetuner
        self.points = judge.untouched()
        self.best = 0
        self._judge, self._choice, self._objective = judge, choice, objective
        self._best_weights = finetuner.model.weights()

    @property
    def finished(self) -> bool:
        changes = self.points["ndcg_change"].to_numpy()[-_PAST_THE_BUDGET:]
        return self.finetuner.finished or bool((changes < -self._choice.budget).all())

    def advance(self) -> None:
        """Add the next checkpoint's point. It raises `Diverged` if there can be none."""
        self.finetuner.advance()
        point = self._judge.point(self.finetuner.model, self.finetuner.setting)
        self.points = pd.concat([self.points, point], ignore_index=True)
        if choose(self.points, self._choice, self._objective) == len(self.points) - 1:
            self.best, self._best_weights = len(self.points) - 1, self.finetuner.model.weights()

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
        def group(prefix: str) -> Weights:
            return {name.removeprefix(prefix): state[name] for name in state if name.startswith(prefix)}

        self.finetuner.restore(group("finetuner/"))
        own = json.loads(state["search"].numpy().tobytes())
        self.best, self.points, self._best_weights = own["best"], pd.DataFrame(own["points"]), group("best/")
