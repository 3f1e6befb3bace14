"""All that happened in a shop. Unlike a `Log`, it keeps the views, the guests, the baskets and the dates."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from greentilt.data.log import Log, Ragged

ARRAYS = "offsets", "items", "baskets", "purchased", "days", "train_end", "validation_end"


@dataclass(frozen=True)
class Activity:
    """A row for each user, and after them a row for each guest's basket. Rows are split as those of a `Log` are.

    Attributes:
        item_ids: The log's items, followed by those that it lacks.
        offsets: (rows + 1,) where each row's events begin.
        items: (events,) their item indices.
        baskets: (events,) a number that the neighbouring events of one basket share.
        purchased: (events,) False for a view or another weak signal.
        days: (events,) since 1970. All are 0 in a log without dates.
        train_end: (rows,) where the row's training events end.
        validation_end: (rows,) where its validation events end.
    """

    item_ids: np.ndarray
    offsets: np.ndarray
    items: np.ndarray
    baskets: np.ndarray
    purchased: np.ndarray
    days: np.ndarray
    train_end: np.ndarray
    validation_end: np.ndarray

    @classmethod
    def of_log(cls, log: Log) -> Self:
        """A log's events as undated purchases, each in a basket of its own."""
        size = len(log.items)
        details = np.arange(size, dtype=np.int32), np.ones(size, bool), np.zeros(size)
        return cls(log.item_ids, log.offsets, log.items, *details, log.train_end, log.validation_end)

    def arrays(self) -> dict[str, np.ndarray]:
        """All but the ids, as a safetensors file holds them."""
        return {name: getattr(self, name) for name in ARRAYS}

    @property
    def rows(self) -> np.ndarray:
        """The row of each event."""
        return Ragged(self.offsets, self.items).rows

    def purchases(self, user_ids: np.ndarray, item_ids: np.ndarray, in_baskets: bool) -> Log:
        """The log of what the first users, `user_ids`, bought of the first items, `item_ids`."""
        users, kept = len(user_ids), self.purchased & (self.items < len(item_ids))
        before = np.cumulative_sum(kept, dtype=np.int64, include_initial=True)
        offsets, cuts = before[self.offsets[: users + 1]], (self.train_end[:users], self.validation_end[:users])
        return Log(
            user_ids, item_ids, offsets, self.items[kept][: offsets[-1]], before[cuts[0]], before[cuts[1]], in_baskets
        )
