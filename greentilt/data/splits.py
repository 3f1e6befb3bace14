"""From an interactions table to a `Log`: order, filter, then split."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from greentilt.data.activity import Activity
from greentilt.data.events import GUEST, Events, ends_run, id_codes, starts_run, user_codes
from greentilt.data.filters import filter_events
from greentilt.data.habits import FEWEST_REGULARS, decide_habits
from greentilt.data.log import Log, Ragged, offsets_of
from greentilt.data.settings import DataSettings, Moment
from greentilt.data.sorting import stable_order
from greentilt.data.tables.times import from_unix_times
from greentilt.errors import InputError

TRAINING, VALIDATION, TEST = range(3)
BOT_SHARE, BOT_FACTOR = 0.02, 10  # a bot has this share of all events, and so many times a typical shopper's


@dataclass(frozen=True)
class SplitLog:
    """A split log, and what the filters left out of it.

    Attributes:
        log: The shoppers' purchases that passed.
        activity: The same with the views and the guests. It has a row for each of `user_ids`.
        dropped: The number of the other events, by cause.
        user_ids: The log's users, followed by those who bought nothing or whom the filters removed.
        filtered: For each of `user_ids`, the log's items that they met only in dropped events. A last, empty row
            stands for unknown users.
        settings: The given ones, with what was decided from the data.
        decisions: What was decided, as sentences.
    """

    log: Log
    activity: Activity
    dropped: dict[str, int]
    user_ids: pd.Index
    filtered: Ragged
    settings: DataSettings
    decisions: list[str]

    @property
    def guest_baskets(self) -> int:
        """The number of orders without a customer."""
        return len(self.activity.train_end) - len(self.user_ids)


def split_log(interactions: pd.DataFrame, settings: DataSettings) -> SplitLog:
    """Sort, filter and split the interactions.

    Events at one time, or without times, keep the table's order. Users and items are numbered as they first appear,
    so the spelling of the ids changes nothing. The items of training events are numbered first, then those of
    validation and test: ties in a ranking go to the lower index, so a later part must not affect an earlier one.

    Args:
        interactions: The frame of `read_interactions`.
        settings: The filters and the split.

    Raises:
        InputError: Training, validation or test would be empty.
    """
    users, user_ids = user_codes(interactions["user_id"])
    items, item_ids = id_codes(interactions["item_id"])
    if settings.split == "time" and "timestamp" not in interactions:
        raise InputError("data.split is 'time', but the interactions have no timestamp column.")
    if not len(user_ids):
        raise InputError("No line names its customer, so no shopper's next order can be held out. Export them too.")
    events = Events.of(interactions, users, items, in_baskets=True)
    settings, decisions = decide_habits(interactions, events, settings)
    if not settings.baskets and events.baskets[-1] < len(events):
        events = Events.of(interactions, users, items, in_baskets=False)
    kept, dropped = filter_events(events, interactions.get("rating"), settings)
    if not settings.purchases_only:
        events = replace(events, purchased=np.ones(len(events), bool))
    lost, events = events.where(events.by_shoppers & ~kept), events.where(kept)
    is_logged = events.by_shoppers
    if not is_logged.any():
        causes = ", ".join(f"{count:,} {cause}" for cause, count in dropped.items()) or "none is a purchase"
        raise InputError(f"No interaction passes the filters ({causes}). Loosen the data.* settings.")
    parts = _parts_in_time(events, interactions, settings) if settings.split == "time" else _parts(events, settings)

    # The log's users and items are numbered first.
    logged_users = events.users[is_logged][starts_run(events.users[is_logged])]
    user_order = np.append(logged_users, np.delete(np.arange(len(user_ids)), logged_users))
    logged_items = pd.unique(np.concatenate([events.items[is_logged & (parts == part)] for part in range(3)]))
    item_order = pd.unique(np.append(logged_items, events.items[~is_logged]))
    user_index, item_index = stable_order(user_order), np.full(len(item_ids), -1, np.int32)
    item_index[item_order] = np.arange(len(item_order))
    user_ids, item_ids = user_ids[user_order], item_ids[item_order].to_numpy(object)
    numbered = replace(events, items=item_index[events.items])
    activity = _activity(numbered, parts, user_index, item_ids, days_of(interactions, events))
    ids = user_ids[: len(logged_users)].to_numpy(object), item_ids[: len(logged_items)]
    log = activity.purchases(*ids, bool(settings.baskets))
    _refuse_empty_parts(log, settings)
    filtered = _outside_history(user_index[lost.users], item_index[lost.items], log, len(user_ids) + 1)
    return SplitLog(log, activity, dropped, user_ids, filtered, settings, decisions)


def split_sizes(log: Log) -> dict[str, int]:
    """The number of events in training, validation and test."""
    return {
        "training": int((log.train_end - log.offsets[:-1]).sum()),
        "validation": int((log.validation_end - log.train_end).sum()),
        "test": int((log.offsets[1:] - log.validation_end).sum()),
    }


def days_of(interactions: pd.DataFrame, events: Events) -> np.ndarray:
    """When each event happened, in days since 1970. All are 0 unless the table has dates."""
    if "timestamp" not in interactions or interactions["timestamp"].dtype.kind != "M":
        return np.zeros(len(events))
    microseconds = events.times.view(f"datetime64[{interactions['timestamp'].dt.unit}]").astype("datetime64[us]")
    return microseconds.view(np.int64) / 86_400e6


def _activity(
    events: Events, parts: np.ndarray, user_index: np.ndarray, item_ids: np.ndarray, days: np.ndarray
) -> Activity:
    is_guest = events.users == GUEST
    guest_rows = len(user_index) + np.cumsum(is_guest & starts_run(events.baskets)) - 1
    rows = np.where(is_guest, guest_rows, user_index[events.users])
    n_rows, order = guest_rows[-1] + 1, stable_order(rows)
    offsets = offsets_of(np.bincount(rows, minlength=n_rows))
    cuts = (offsets[:-1] + np.bincount(rows[parts <= part], minlength=n_rows) for part in (TRAINING, VALIDATION))
    details = (each[order] for each in (events.items, events.baskets, events.purchased, days))
    return Activity(item_ids, offsets, *details, *cuts)


def _refuse_empty_parts(log: Log, settings: DataSettings) -> None:
    for part, size in split_sizes(log).items():
        if not size:
            need = (
                "shoppers who order again, or data.baskets: false"
                if settings.baskets
                else "users with three or more events"
            )
            raise InputError(
                f"The {settings.split} split leaves no {part} events. A per-user split needs {need}; a time split "
                "needs events before, between and after its cuts."
            )


def _outside_history(users: np.ndarray, items: np.ndarray, log: Log, n_rows: int) -> Ragged:
    """Each user's distinct items among these events, without those of their history and those that the log lacks."""
    logged = (items >= 0) & (items < log.n_items)
    met = Ragged.from_pairs(users[logged], items[logged], n_rows)
    pairs, history = met.pairs, np.sort(Ragged(log.offsets, log.items).pairs)
    return met.where(history.take(np.searchsorted(history, pairs), mode="clip") != pairs)


def _parts_in_time(events: Events, interactions: pd.DataFrame, settings: DataSettings) -> np.ndarray:
    """The part of each event, by the time at which its basket began."""
    if settings.validation_from is None or settings.test_from is None:
        shares = np.cumsum(np.array(settings.ratios) / sum(settings.ratios))[:2]
        cuts = list(np.quantile(_usual_times(events.where(events.by_shoppers)), shares, method="higher"))
    else:
        cuts = [_as_number(cut, interactions["timestamp"]) for cut in (settings.validation_from, settings.test_from)]
    if cuts[0] > cuts[1]:
        raise InputError("data.validation_from is after data.test_from. Swap them.")
    return (events.times >= cuts[0]).astype(np.int8) + (events.times >= cuts[1])


def _usual_times(bought: Events) -> np.ndarray:
    """The times of all but a bot's events, whose burst would otherwise be all that is held out."""
    lengths = np.bincount(bought.users)
    is_bot = (lengths > BOT_SHARE * len(bought)) & (lengths > BOT_FACTOR * np.median(lengths[lengths > 0]))
    return bought.times[~is_bot[bought.users]]


def _parts(events: Events, settings: DataSettings) -> np.ndarray:
    """The part of each event, by its place among its user's baskets of purchases.

    Each held-out part gets its share rounded down, but at least one basket. Test is served first, and one basket always
    stays for training. Leave-last-out is the case in which both shares are zero. A view goes with the next purchase,
    so that no model is shown what a shopper looked at just before buying it.
    """
    purchases = np.flatnonzero(events.by_shoppers)
    ends_basket = np.zeros(len(events), bool)
    ends_basket[purchases[ends_run(events.baskets[purchases])]] = True
    owners = np.cumsum(starts_run(events.users)) - 1
    lengths = np.bincount(owners[ends_basket], minlength=owners[-1] + 1)
    baskets_before = offsets_of(ends_basket)[:-1] - offsets_of(lengths)[owners]
    shares = np.array(settings.ratios) / sum(settings.ratios) if settings.split == "ratio" else np.zeros(3)
    n_validation, n_test = (np.maximum((lengths * share + 1e-9).astype(np.int64), 1) for share in shares[1:])
    n_before_test = np.maximum(lengths - n_test, 1)
    n_train = np.maximum(n_before_test - n_validation, 1)
    if settings.baskets and (lengths > 2).sum() < min(FEWEST_REGULARS, (lengths == 2).sum()):
        n_before_test[np.flatnonzero(lengths == 2)[::2]] = 2  # in a young shop, second orders must serve both parts
    parts = (baskets_before >= n_train[owners]).astype(np.int8) + (baskets_before >= n_before_test[owners])
    return np.where(lengths[owners] > 1, parts, TRAINING)


def _as_number(cut: Moment, times: pd.Series) -> float:
    """A time from the settings, as `Events.times` would hold it."""
    dated = times.dtype.kind == "M"
    if dated and isinstance(cut, float):
        cut = from_unix_times(pd.Series([cut]))[0].iloc[0]
    if dated == isinstance(cut, float):
        form = "dates, such as 2026-04-03" if dated else "numbers"
        raise InputError(f"The time cut {cut} does not fit the timestamps. Give the cuts as {form}.")
    if isinstance(cut, float):
        return cut
    return pd.to_numeric(pd.Series([pd.to_datetime(cut, utc=True)]).dt.as_unit(times.dt.unit)).iloc[0]
