"""The filters that decide which events count."""

from collections import Counter

import numpy as np
import pandas as pd

from greentilt.data.events import GUEST, Events, starts_run
from greentilt.data.log import Ragged, offsets_of, pair_codes
from greentilt.data.settings import DataSettings
from greentilt.data.sorting import stable_order
from greentilt.errors import InputError

FEW_OF_USER, FEW_OF_ITEM = "user with too few events", "item with too few events"


def filter_events(
    events: Events, ratings: pd.Series | None, settings: DataSettings
) -> tuple[np.ndarray, dict[str, int]]:
    """Apply the filters of the settings.

    Args:
        events: All lines of a table.
        ratings: The table's column of ratings, if it has one.
        settings: The filters, with nothing left to decide.

    Returns:
        A mask of the events that pass, and the number of the others by cause.
    """
    users, items = events.users - GUEST, events.items  # the guests are user 0 here
    kept = np.ones(len(users), bool)
    dropped: Counter[str] = Counter()

    def drop(places: np.ndarray, cause: str) -> np.ndarray:
        """Drop the events at these positions, and return those that had not been dropped before."""
        places = places[kept[places]]
        if len(places):
            kept[places] = False
            dropped[cause] += len(places)
        return places

    if settings.min_rating is not None:
        if ratings is None:
            raise InputError("data.min_rating is set, but the interactions have no rating column.")
        drop(np.flatnonzero(~(ratings.to_numpy()[events.lines] >= settings.min_rating)), "rated too low or not at all")
    counted = events.by_shoppers
    if not settings.purchases_only:
        pairs, counted = pair_codes(users, items), events.users != GUEST
        outranked = counted & ~events.purchased & np.isin(pairs, pairs[events.purchased])
        drop(np.flatnonzero(outranked), "view of an item that was bought")
    by_item = stable_order(items)

    def drop_repeats(among: np.ndarray, owners: np.ndarray, cause: str) -> None:
        remaining = by_item[(kept & among)[by_item]]
        drop(remaining[~starts_run(pair_codes(owners[remaining], items[remaining]))], cause)

    if settings.baskets:
        drop_repeats(events.purchased, events.baskets, "second line of an item in one order")
    if settings.mask_seen:  # a masked item could never be hit a second time
        drop_repeats(counted, users, "repeat of an item")
    if settings.max_user_events:
        too_many = np.bincount(users, kept & counted) > settings.max_user_events
        drop(np.flatnonzero(too_many[users]), "user with too many events")
    counters = {
        FEW_OF_USER: _EventCounter(users, np.arange(len(users)), kept & counted, settings.min_user_events),
        FEW_OF_ITEM: _EventCounter(items, by_item, kept & counted, settings.min_item_events),
    }
    while any(len(counter.too_rare) for counter in counters.values()):
        for cause, counter in counters.items():
            places = drop(counter.events.take(counter.too_rare).items, cause)
            for each in counters.values():
                each.subtract(places[counted[places]])
    for cause, counter in counters.items():
        if counter.minimum > 1:  # views and guests do not count towards a minimum
            is_exempt = (events.users == GUEST) & (cause == FEW_OF_USER)
            drop(np.flatnonzero((counter.counts[counter.owners] == 0) & ~is_exempt), cause)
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
