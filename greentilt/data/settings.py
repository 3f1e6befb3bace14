"""Settings for filtering and splitting a log."""

import datetime
from typing import Literal, Self

from pydantic import PositiveFloat, PositiveInt, model_validator

from greentilt.settings import Settings

Moment = float | datetime.datetime


class DataSettings(Settings):
    """Which events count, and which are held out. Filters apply before the split.

    Attributes:
        min_rating: Drops events with a lower rating or none.
        min_user_events: Drops users with fewer events, repeatedly, until this and `min_item_events` both hold.
        max_user_events: Drops users with more events.
        min_item_events: Drops items with fewer events.
        mask_seen: Whether a user's own items are kept out of their lists. Repeats of an item are then dropped.
        split: Holds out each user's last two events, a share of each user's events, or all events after two times.
        ratios: The shares of training, validation and test. A time split uses them unless its times are given.
        validation_from: The time at which validation begins in a time split.
        test_from: The time at which the test begins in a time split.
    """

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
