"""Settings of the re-rankers and of their sweeps."""

from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from greentilt.settings import Settings

Reranker = Literal["linear", "utility", "folded", "cfars", "fhfrs"]
Scaling = Literal["min-max", "log", "rank", "z-score"]
Lambda = Annotated[float, Field(ge=0, le=1)]
Gamma = Annotated[float, Field(gt=0, le=1)]
Threshold = Annotated[float, Field(gt=0, lt=1)]

BLENDS = "linear", "cfars"  # their setting is a weight from 0 to 1; that of the others is a price
BACKBONE_POOL = 100
GRID_SIZE = 1000
PAPER_LAMBDAS = (
    *(0.0, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8),
    *(0.9, 0.91, 0.92, 0.93, 0.94, 0.95, 0.96, 0.97, 0.98, 0.99, 1.0),
)


class Grids(Settings):
    """The settings to sweep for a method, in place of those that would be placed for it."""

    utility: tuple[NonNegativeFloat, ...] | None = None
    folded: tuple[NonNegativeFloat, ...] | None = None
    cfars: tuple[Lambda, ...] | None = None  # 1 - delta
    fhfrs: tuple[NonNegativeFloat, ...] | None = None


class RerankSettings(Settings):
    k: PositiveInt = 10
    pool: PositiveInt | None = None  # None: 100 from a backbone, all that a candidates file holds
    # A count holds for every method; a list or "paper" is the lambda rule's alone.
    lambdas: Annotated[int, Field(ge=4, le=10_000)] | Literal["paper"] | tuple[Lambda, ...] = GRID_SIZE
    grids: Grids = Grids()
    scaling: Scaling = "min-max"
    like_for_like: bool = False  # each slot of the untouched list keeps its category
    gamma: Gamma = 1.0  # FHFRS: the factor on the scores
    threshold: Threshold = 0.5  # FHFRS: the share of the catalog that counts as green

    @model_validator(mode="after")
    def _pool_fills_a_list(self) -> Self:
        if self.pool is not None and self.pool < self.k:
            raise ValueError(f"pool ({self.pool}) must be at least k ({self.k})")
        return self

    def grid(self, method: Reranker) -> list[float] | int:
        """The settings given for a method, ascending from 0, or else how many to place."""
        given = self.lambdas if method == "linear" else getattr(self.grids, method)
        if given is None or isinstance(given, int):
            return self.lambdas if isinstance(self.lambdas, int) else GRID_SIZE
        return sorted({0.0, *(PAPER_LAMBDAS if given == "paper" else given)})
