"""Settings of the re-rankers and of their sweeps."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from greentilt.settings import Settings

Scaling = Literal["min-max", "log", "rank", "z-score"]
Lambda = Annotated[float, Field(ge=0, le=1)]
Gamma = Annotated[float, Field(gt=0, le=1)]
Threshold = Annotated[float, Field(gt=0, lt=1)]

GRID_SIZE = 1000
PAPER_LAMBDAS = (
    *(0.0, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8),
    *(0.9, 0.91, 0.92, 0.93, 0.94, 0.95, 0.96, 0.97, 0.98, 0.99, 1.0),
)


class RerankSettings(Settings):
    """The settings under `rerank`.

    Attributes:
        k: The length of a list.
        pool: The candidates per query. None takes 100 from a backbone, and all that a candidates file holds.
        lambdas: How many settings to place for each `LinearReranker`. A list, or "paper", is the lambda rule's grid.
        grids: By a re-ranker's name, the settings to sweep in place of its default ones. See `check_grids`.
        scaling: How costs are scaled over the catalog.
        like_for_like: Whether each slot of the baseline list is open only to substitutes of its item.
        gamma: FHFRS's factor on the scores.
        threshold: The share of the catalog that FHFRS counts as green.
    """

    k: PositiveInt = 10
    pool: PositiveInt | None = None
    lambdas: Annotated[int, Field(ge=4, le=10_000)] | Literal["paper"] | tuple[Lambda, ...] = GRID_SIZE
    grids: dict[str, tuple[float, ...] | None] = Field(default_factory=dict)
    scaling: Scaling = "min-max"
    like_for_like: bool = False
    gamma: Gamma = 1.0
    threshold: Threshold = 0.5

    @model_validator(mode="after")
    def _pool_fills_a_list(self) -> Self:
        if self.pool is not None and self.pool < self.k:
            raise ValueError(f"pool ({self.pool}) must be at least k ({self.k})")
        return self
