"""The base of every record, and the rows of figures."""

from typing import Any, Literal

import pydantic
from pydantic import model_serializer

CountedOn = Literal["purchases", "shown"]


def change_column(measure: str) -> str:
    """The name of the column that holds a measure's change from the baseline."""
    return "kg_change" if measure == "kg_co2e" else f"{measure}_change"


class Record(pydantic.BaseModel, frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True):
    """A summary or a part of one. Build it from keyword arguments, and change it with `model_copy(update=...)`."""

    def to_json(self) -> dict[str, Any]:
        """The record as `summary.json` holds it."""
        return self.model_dump(mode="json")


class Measured(Record, extra="allow"):
    """A record with further keys that are named after the run's measures, such as `ndcg` or `kg_co2e`."""

    __pydantic_extra__: dict[str, float | None]

    def level(self, measure: str) -> float | None:
        """The measure's value in its own unit, or None if it is unknown."""
        return self.__pydantic_extra__.get(measure)


class Figures(Measured):
    """The level and the change of each measure on test, each with its `_se`, `_low` and `_high` (95%).

    Attributes:
        users: The users measured.
        hits: The lists that hold a held-out item.
    """

    users: int
    hits: int

    def change(self, measure: str) -> float | None:
        """The measure's change from the baseline."""
        return self.level(change_column(measure))

    def interval(self, measure: str) -> tuple[float | None, float | None]:
        """The low and the high end of the change's 95% interval."""
        return self.level(f"{change_column(measure)}_low"), self.level(f"{change_column(measure)}_high")

    @model_serializer(mode="wrap")
    def _in_column_order(self, dump: pydantic.SerializerFunctionWrapHandler) -> dict[str, Any]:
        places = {"catalog": -1, "users": 1, "hits": 2, "goal_met": 3}
        return dict(sorted(dump(self).items(), key=lambda column: places.get(column[0], 0)))


class ResultRow(Figures):
    """One backbone under one method or variant, at the setting that validation chose. The baseline has no setting."""

    backbone: str
    method: str
    setting: float | None
    goal_met: bool


class StudyRow(ResultRow):
    """A result of one catalog in a study."""

    catalog: str


class UserGroup(Figures):
    """The decision's figures among the `light` or the `heavy` users, and the range of their numbers of events."""

    group: str
    fewest_events: int
    most_events: int


class BudgetRow(Figures):
    """The setting of the decision's method that validation takes under two budgets, with its figures on test."""

    budget: float
    revenue_budget: float | None
    setting: float


class CutoffRow(Figures):
    """A method's figures on the first `k` items of its lists."""

    backbone: str
    method: str
    k: int


class ReductionRow(Record):
    """The objective's `change` at the chosen setting, beside the best change that keeps the budget on test itself.

    `ndcg` is the baseline's.
    """

    backbone: str
    method: str
    setting: float | None
    ndcg: float | None
    change: float | None
    ndcg_change: float | None
    hindsight_change: float | None


class PaperFigures(Record):
    """The rows behind `tables.md`, with the methods and list lengths that `tables.*` asked for."""

    compare: list[str]
    ablation: list[str]
    lengths: list[int]
    cutoffs: list[CutoffRow]
    reduction: list[ReductionRow]


class EstimatorRow(Record):
    """An estimator's leave-one-out errors in kg on `n` products, and its number of unusable LLM replies."""

    estimator: str
    n: int
    rmse: float | None
    mae: float | None
    median_ae: float | None
    spearman: float | None
    median_factor: float | None
    coverage: float | None
    rmse_uncapped: float | None
    mae_uncapped: float | None
    fallbacks: int
