"""Settings for reading, filtering and splitting the user's tables."""

import datetime
from typing import Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from greentilt.settings import Settings

TableName = Literal["interactions", "items", "reference", "candidates", "heldout", "users", "allowed"]
Moment = float | datetime.datetime


class ReadSettings(Settings):
    """How to understand files where they leave doubt."""

    columns: dict[TableName, dict[str, str | None]] = Field(default_factory=dict)  # ours -> the file's
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    zero_is_unknown: bool = True
    catalog_only: bool = False  # leave out the interactions with items that the items table lacks


class DataSettings(Settings):
    """Which events count, and which are held out. Filters apply before the split."""

    min_rating: float | None = None
    min_user_events: PositiveInt = 1
    max_user_events: PositiveInt | None = None
    min_item_events: PositiveInt = 1
    mask_seen: bool = True
    split: Literal["leave-last-out", "ratio", "time"] = "leave-last-out"
    ratios: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.8, 0.1, 0.1)
    validation_from: Moment | None = None
    test_from: Moment | None = None

    @model_validator(mode="after")
    def _cuts_come_together(self) -> Self:
        given = [self.validation_from is not None, self.test_from is not None]
        if any(given) and not (all(given) and self.split == "time"):
            raise ValueError("give validation_from and test_from together, with split: time")
        return self
