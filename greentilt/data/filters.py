"""The filters that decide which events count."""

from collections import Counter

import numpy as np
import pandas as pd

from greentilt.data.log import Ragged, offsets_of, pair_codes
from greentilt.data.settings import DataSettings
from greentilt.data.sorting import stable_order
from greentilt.errors import InputError


def filter_events(
    users: np.ndarray, items: np.ndarray, ratings: pd.Series | None, settings: DataSettings
) -> tuple[np.ndarray, dict[str, int]]:
    """Apply the filters of the settings to events that are sorted by user, then time.

    Args:
        users: Each event's user index.
        items: Each event's item index.
        ratings: Each event's rating, or None for a table without ratings.
        settings: The filters.

    Returns:
        A mask of the events that pass, and the number of the others by cause.
    """
    kept = np.ones(len(users), bool)
    dropped: Counter[str] = Counter()

    def drop(events: np.ndarray, cause: str) -> np.ndarray:
        """Drop the events at these positions, and return those that had not been dropped before."""
        events = events[kept[events]]
        if len(events):
            kept[events] = False
            dropped[cause] += len(events)
        return events

    by_item = stable_order(items)
    if settings.min_rating is not None:
        if ratings is None:
            raise InputError("data.min_rating is set, but the interactions have no rating column.")
        drop(np.flatnonzero(~(ratings.to_numpy() >= settings.min_rating)), "rated too low or not at all")
    if settings.mask_seen:  # a masked item could never be hit a second time
        remaining = by_item[kept[by_item]]
        repeats_previous = np.diff(pair_codes(users[remaining], items[remaining])) == 0
        drop(remaining[1:][repeats_previous], "repeat of an item")
    if settings.max_user_events:
        too_many = np.bincount(users, kept) > settings.max_user_events
        drop(np.flatnonzero(too_many[users]), "user with too many events")
    counters = {
        "user with too few events": _EventCounter(users, np.arange(len(users)), kept, settings.min_user_events),
        "item with too few events": _EventCounter(items, by_item, kept, settings.min_item_events),
    }
    while any(len(counter.too_rare) for counter in counters.values()):
        for cause, counter in counters.items():
            events = drop(counter.events.take(counter.too_rare).items, cause)
            for each in counters.values():
                each.subtract(events)
    return kept, dict(dropped)


class _EventCounter:
    """The number of events of each user, or of each item. A round of filtering costs only as much as it drops.

    Attributes:
        owners: The user or item of each event.
        events: The positions of each owner's events, dropped ones included.
        too_rare: The owners that still have events, but fewer than the minimum.
    """

    def __init__(self, owners: np.ndarray, by_owner: np.ndarray, kept: np.ndarray, minimum: int) -> None:
        self.owners, self.minimum = owners, minimum
        self.events = Ragged(offsets_of(np.bincount(owners)), by_owner)
        self.counts = np.bincount(owners, kept).astype(np.int64)
        self._find_too_rare(np.arange(len(self.counts)))

    def subtract(self, events: np.ndarray) -> None:
        np.subtract.at(self.counts, self.owners[events], 1)
        self._find_too_rare(np.append(self.too_rare, self.owners[events]))

    def _find_too_rare(self, among: np.ndarray) -> None:
        counts = self.counts[among]
        self.too_rare = pd.unique(among[(counts > 0) & (counts < self.minimum)])
