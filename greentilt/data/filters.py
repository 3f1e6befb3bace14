"""Which events count."""

import numpy as np
import pandas as pd

from greentilt.data.log import Ragged
from greentilt.data.settings import DataSettings
from greentilt.data.sorting import stable_order
from greentilt.errors import InputError


def filter_events(
    users: np.ndarray, items: np.ndarray, ratings: pd.Series | None, settings: DataSettings
) -> tuple[np.ndarray, dict[str, int]]:
    """A mask of the events that pass, and the others by cause. Events come sorted by user, then time."""
    kept = np.ones(len(users), bool)
    dropped: dict[str, int] = {}

    def drop(events: np.ndarray, cause: str) -> np.ndarray:
        events = events[kept[events]]
        if len(events):
            kept[events] = False
            dropped[cause] = dropped.get(cause, 0) + len(events)
        return events

    by_item = stable_order(items)
    if settings.min_rating is not None:
        if ratings is None:
            raise InputError("data.min_rating is set, but the interactions have no rating column.")
        drop(np.flatnonzero(~(ratings.to_numpy() >= settings.min_rating)), "rated too low or not at all")
    if settings.mask_seen:  # a masked item could never be hit a second time
        rest = by_item[kept[by_item]]
        drop(rest[1:][(np.diff(users[rest]) == 0) & (np.diff(items[rest]) == 0)], "repeat of an item")
    if settings.max_user_events:
        too_many = np.bincount(users, kept) > settings.max_user_events
        drop(np.flatnonzero(too_many[users]), "user with too many events")
    sides = {
        "user with too few events": _Side(users, np.arange(len(users)), kept, settings.min_user_events),
        "item with too few events": _Side(items, by_item, kept, settings.min_item_events),
    }
    while any(len(side.short) for side in sides.values()):
        for cause, side in sides.items():
            events = drop(side.events_of_short(), cause)
            for each in sides.values():
                each.lose(events)
    return kept, dropped


class _Side:
    """Users or items, with their counts kept up as events go, so that a round costs only what it drops."""

    def __init__(self, codes: np.ndarray, by_code: np.ndarray, kept: np.ndarray, least: int) -> None:
        self.codes, self.least = codes, least
        self.events = Ragged(np.concatenate([[0], np.cumsum(np.bincount(codes))]), by_code)
        self.counts = np.bincount(codes, kept).astype(np.int64)
        self.short = self._too_few(np.arange(len(self.counts)))

    def events_of_short(self) -> np.ndarray:
        return self.events.take(self.short).items

    def lose(self, events: np.ndarray) -> None:
        np.subtract.at(self.counts, self.codes[events], 1)
        self.short = pd.unique(self._too_few(np.concatenate([self.short, self.codes[events]])))

    def _too_few(self, codes: np.ndarray) -> np.ndarray:
        return codes[(self.counts[codes] > 0) & (self.counts[codes] < self.least)]
