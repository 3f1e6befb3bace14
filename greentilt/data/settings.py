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
            By default they are, unless people buy again.
        baskets: Whether whole orders are held out. By default they are if the log has order ids, or shared times.
        purchases_only: Whether only purchases are held out, and views are mere hints. By default they are, unless the
            purchases are too few to split.
        split: Holds out each user's last two events or orders, a share of them, or all events after two times.
        per_event: Whether a run with a sequential backbone measures each held-out event, as the papers do. Otherwise
            each shopper has one list, and all weigh alike.
        ratios: The shares of training, validation and test. A time split uses them unless its times are given.
        validation_from: The time at which validation begins in a time split.
        test_from: The time at which the test begins in a time split.
    """

    min_rating: float | None = None
    min_user_events: PositiveInt = 1
    max_user_events: PositiveInt | None = None
    min_item_events: PositiveInt = 1
    mask_seen: bool | None = None
    baskets: bool | None = None
    purchases_only: bool | None = None
    split: Literal["leave-last-out", "ratio", "time"] = "leave-last-out"
    per_event: bool = False
    ratios: tuple[PositiveFloat, PositiveFloat, PositiveFloat] = (0.8, 0.1, 0.1)
    validation_from: Moment | None = None
    test_from: Moment | None = None

    @model_validator(mode="after")
    def _cuts_come_together(self) -> Self:
        given = [self.validation_from is not None, self.test_from is not None]
        if any(given) and not (all(given) and self.split == "time"):
            raise ValueError("give validation_from and test_from together, with split: time")
        return self
