"""A search's finished trials, and which come next.

Trial n is planned from trials 0 to n - `parallel` alone. So a search gives the same result on any cluster, in
whatever order its trials end, and however often it is interrupted.
"""

import json
import math
from dataclasses import dataclass, field
from typing import Literal, Self

import pandas as pd

from greentilt.data.indicators import change_column
from greentilt.jobs.tune.space import Space, Values, count_distinct, suggest
from greentilt.store.locations import Location

REDRAWS = 1000


@dataclass(frozen=True)
class Plan:
    number: int
    values: Values
    rival: int | None  # the best trial that it may know of


@dataclass(frozen=True)
class Outcome:
    values: Values
    status: Literal["finished", "stopped", "failed"]
    reason: str = ""  # why it failed, or never started
    points: pd.DataFrame = field(default_factory=pd.DataFrame)  # on validation, against its own untouched backbone
    checkpoints: int = 0
    chosen: int = 0  # a row of `points`
    best: dict[str, float] = field(default_factory=dict)  # that row, against the search's baseline
    budget: float | None = None  # where its backbone is its own: what is left for it of the baseline's budget

    @property
    def may_win(self) -> bool:
        return not self.reason

    def write(self, folder: Location, number: int) -> None:
        content = vars(self) | {"points": self.points.to_dict("list")}
        _file(folder, number).write_bytes(json.dumps(content).encode())  # NaN stands for an unknown measure

    @classmethod
    def read(cls, folder: Location, number: int) -> Self:
        content = _file(folder, number).read_json()
        return cls(**content | {"points": pd.DataFrame(content["points"])})


def _file(folder: Location, number: int) -> Location:
    return folder / f"{number}.json"


@dataclass
class History:
    folder: Location
    space: Space
    first: Values  # the config's own
    objective: str
    count: int
    parallel: int
    seed: int
    target: float | None = None  # choice.target
    outcomes: dict[int, Outcome] = field(default_factory=dict)
    _planned: dict[int, Values] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.count = int(min(self.count, count_distinct(self.space, self.first)))
        for number in range(self.count):
            self.collect(number)

    @property
    def missing(self) -> list[int]:
        return [number for number in range(self.count) if number not in self.outcomes]

    @property
    def ready(self) -> list[int]:
        """The missing trials whose plan can be made."""
        missing = self.missing
        return [number for number in missing if number < missing[0] + self.parallel]

    def collect(self, number: int) -> bool:
        """Take in a trial's stored outcome, if it has one."""
        if _file(self.folder, number).is_file():
            self.outcomes[number] = Outcome.read(self.folder, number)
        return number in self.outcomes

    def plan(self, number: int) -> Plan:
        return Plan(number, self._values(number), self.best(before=number - self.parallel + 1))

    def best(self, before: int) -> int | None:
        """The best of the trials before this one; of equals, the first."""
        able = [number for number in range(before) if self.outcomes[number].may_win]
        return min(able, key=self._score, default=None)

    def _score(self, number: int) -> float:
        """Lower is better: the cost, which is never negative, or minus the NDCG once a target is reached."""
        outcome = self.outcomes[number]
        if not outcome.may_win:
            return math.inf  # so that the searcher keeps away from it
        if self.target is not None and outcome.best[change_column(self.objective)] <= -self.target + 1e-12:
            return -outcome.best["ndcg"]
        return outcome.best[self.objective]

    def _values(self, number: int) -> Values:
        if number in self.outcomes:
            return self.outcomes[number].values
        if number not in self._planned:
            self._planned[number] = self._suggest(number) if number else self.first
        return self._planned[number]

    def _suggest(self, number: int) -> Values:
        earlier, known = [self._values(each) for each in range(number)], max(number - self.parallel + 1, 0)
        scored = [(values, self._score(each)) for each, values in enumerate(earlier[:known])]
        values = suggest(self.space, scored, earlier[known:], [self.seed, number])
        for draw in range(1, REDRAWS):
            if values not in earlier:  # a repeat would only give the same result again
                break
            values = suggest(self.space, [], [], [self.seed, number, draw])
        return values
