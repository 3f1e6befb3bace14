"""What a trial is asked to do, what came of it, and which trial wins. Nothing here imports torch."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
import pandas as pd

from greentilt.data.indicators import Impacts
from greentilt.grace.inputs import Point
from greentilt.grace.tuning.space import Values
from greentilt.store.locations import Location
from greentilt.store.row_names import REVENUE, bought
from greentilt.store.stage import hash_of_json
from greentilt.store.summary import change_column

Status = Literal["finished", "stopped", "failed"]


@dataclass(frozen=True)
class Plan:
    """One trial. With the search's fine-tune, it determines the outcome."""

    number: int
    values: Values
    rival: list[Point] | None  # the best earlier trial's points up to its chosen one; None if it never stops early

    @property
    def key(self) -> str:
        """Names its stored outcome and checkpoints."""
        return f"{self.number}-{hash_of_json(vars(self))[:16]}"


@dataclass(frozen=True)
class Outcome:
    """What came of a trial. All its figures are from the validation split."""

    values: Values
    status: Status
    reason: str = ""  # why it cannot win, if it cannot
    points: list[Point] = field(default_factory=list)  # against its own backbone, from setting 0
    checkpoints: int = 0
    chosen: int = 0  # a place in `points`
    best: Point = field(default_factory=dict)  # the chosen point, against the config's backbone
    score: float = math.inf  # lower is better
    budget: float | None = None  # if it trained a backbone of its own: the `choice.budget` that was left for it

    def write(self, file: Location) -> None:
        """Store it with a hash of its content. Python's JSON is used because a measure may be NaN."""
        file.write_bytes(json.dumps({"hash": hash_of_json(vars(self)), "outcome": vars(self)}).encode())

    @classmethod
    def read(cls, file: Location) -> Self | None:
        """The stored outcome, or None if it is missing or damaged."""
        try:
            stored = file.read_json()
            return cls(**stored["outcome"]) if stored["hash"] == hash_of_json(stored["outcome"]) else None
        except FileNotFoundError, ValueError, KeyError, TypeError:
            return None


def score(point: Point, objective: str, target: float | None) -> float:
    """Lower is better: minus the NDCG if the point reaches `target`, or else its cost, which is never negative."""
    reaches_target = target is not None and point[change_column(objective)] <= -target + 1e-12
    return -point["ndcg"] if reaches_target else float(np.nan_to_num(point[objective], nan=np.inf))


def best_outcome(outcomes: Sequence[Outcome]) -> Outcome | None:
    """The first with the lowest score, or None if none can win."""
    return min((outcome for outcome in outcomes if not outcome.reason), key=lambda each: each.score, default=None)


def trials_table(outcomes: Sequence[Outcome], winner: Outcome, impacts: Impacts) -> pd.DataFrame:
    """A row for each trial, with its settings, how it ended and its chosen point."""
    table = pd.DataFrame({"trial": range(len(outcomes))})
    for name in winner.values:
        values = [outcome.values[name] for outcome in outcomes]
        types = {type(value) for value in values if value is not None}
        table[name] = values if types <= {int, float} or types == {bool} else [str(value) for value in values]
    for name in ("status", "reason", "checkpoints"):
        table[name] = [getattr(outcome, name) for outcome in outcomes]
    table["winner"] = [outcome is winner for outcome in outcomes]
    names = *impacts.measures, bought(impacts.objective), REVENUE
    measures = [column for name in names for column in (name, change_column(name))]
    columns = ["setting", "ndcg", "hit", "ndcg_change", "ndcg_change_se", *measures]
    return table.join(pd.DataFrame([outcome.best for outcome in outcomes])[columns])
