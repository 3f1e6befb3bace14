"""Settings of the sweep, and of the choice among its points."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from greentilt_core.settings import Settings

Method = Literal["linear"]
Lambda = Annotated[float, Field(ge=0, le=1)]

BACKBONE_POOL = 100
PAPER_LAMBDAS = (
    *(0.0, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8),
    *(0.9, 0.91, 0.92, 0.93, 0.94, 0.95, 0.96, 0.97, 0.98, 0.99, 1.0),
)
ODDS_DECADES = -2, 6


class RerankSettings(Settings):
    k: PositiveInt = 10
    pool: PositiveInt | None = None  # None: 100 from a backbone, all that a candidates file holds
    lambdas: Annotated[int, Field(ge=4, le=10_000)] | Literal["paper"] | tuple[Lambda, ...] = 200

    @model_validator(mode="after")
    def _pool_fills_a_list(self) -> Self:
        if self.pool is not None and self.pool < self.k:
            raise ValueError(f"pool ({self.pool}) must be at least k ({self.k})")
        return self

    def grid(self) -> list[float]:
        """Ascending lambdas, from 0.

        A count is spread evenly over the odds lambda / (1 - lambda), in log scale. One heavy item squeezes all
        other scaled footprints towards 0, and the whole trade-off then happens above 0.99.
        """
        if not isinstance(self.lambdas, int):
            return sorted({0.0, *(PAPER_LAMBDAS if self.lambdas == "paper" else self.lambdas)})
        low, high = ODDS_DECADES
        odds = (10 ** (low + (high - low) * step / (self.lambdas - 3)) for step in range(self.lambdas - 2))
        return sorted({0.0, 1.0, *(round(1 - float(f"{1 / (1 + odd):.3g}"), 12) for odd in odds)})
