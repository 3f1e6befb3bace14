"""Histories that have grown since the run, in the numbering of its models."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from greentilt.data.activity import Activity
from greentilt.data.events import Events
from greentilt.data.filters import filter_events
from greentilt.data.log import Ragged, pair_codes
from greentilt.data.settings import DataSettings
from greentilt.data.splits import days_of
from greentilt.data.stored_log import LAST_TIMES, StoredLog, load_activity, load_log
from greentilt.data.tables.table import Table
from greentilt.errors import InputError
from greentilt.progress import logger
from greentilt.store.locations import Location

LOG_END = 0.999  # the quantile of its days at which a log is taken to end, so that a mistyped date does not count
SAME_TIME_DAYS = 1e-5  # about a second


@dataclass(frozen=True)
class UpdatedHistories:
    """An unsplit activity with a row for each of `user_ids`. `filtered` is as in a `StoredLog`."""

    activity: Activity
    user_ids: pd.Index
    filtered: Ragged


def updated_log(log_folder: Location, interactions: Table, settings: DataSettings) -> StoredLog:
    """The purchases of the log's own items among the `updated_histories`."""
    log = load_log(log_folder).log
    today = updated_histories(log_folder, log.item_ids, interactions, settings)
    purchases = today.activity.purchases(today.user_ids.to_numpy(object), log.item_ids, log.in_baskets)
    return StoredLog(purchases, today.user_ids, today.filtered)


def updated_histories(
    log_folder: Location, item_ids: np.ndarray, interactions: Table, settings: DataSettings
) -> UpdatedHistories:
    """A run's histories with today's events added. Guests have none.

    Args:
        log_folder: The run's `PrepareLog` stage.
        item_ids: The items that the model can read, beginning with the log's.
        interactions: Whole histories, or only the events that are new.
        settings: Those that the run's log was made with.
    """
    stored, old = load_log(log_folder), load_activity(log_folder)
    lines = interactions.frame[interactions.frame["user_id"] != ""]
    user_ids = stored.user_ids.append(pd.Index(lines["user_id"].unique())).unique()
    events, lost = _given_events(lines, user_ids, item_ids, interactions.source, settings)

    rows = old.rows
    stays = rows < len(stored.user_ids)
    given, old_codes = _codes(events.users, events.items, events.purchased), _codes(rows, old.items, old.purchased)
    if interactions.undone is not None and old.days.any():
        stays[_undone_purchases(old, old_codes, interactions.undone, user_ids, item_ids)] = False
    if settings.mask_seen:  # a history holds an item once, where it was last given
        stays &= ~np.isin(old_codes, given)
    else:
        times = lines["timestamp"].iloc[events.lines] if "timestamp" in lines else None
        events = events.where(~_already_stored(given, times, old_codes[stays], log_folder / LAST_TIMES))
    days = days_of(lines, events) if old.days.any() else np.zeros(len(events))
    days[days == 0] = old.days.max()  # an event without a date is taken to be recent
    owners = np.append(rows[stays], events.users)
    order = np.argsort(owners, kind="stable")
    offsets = np.searchsorted(owners[order], np.arange(len(user_ids) + 1))
    added = events.items, events.baskets + old.baskets.max(), events.purchased, days
    columns = zip((old.items, old.baskets, old.purchased, old.days), added, strict=True)
    details = (np.append(before[stays], new)[order] for before, new in columns)
    filtered = np.append(stored.filtered.pairs, pair_codes(lost.users, lost.items))
    return UpdatedHistories(
        Activity(item_ids, offsets, *details, offsets[1:], offsets[1:]),  # type: ignore[call-arg]
        user_ids,
        Ragged.from_pairs(filtered >> 32, filtered.astype(np.int32), len(user_ids) + 1),
    )


def _given_events(
    lines: pd.DataFrame, user_ids: pd.Index, item_ids: np.ndarray, source: str, settings: DataSettings
) -> tuple[Events, Events]:
    """The events of known items that pass the filters on single lines, and the purchases that do not."""
    items = pd.Index(item_ids, dtype="str").get_indexer(lines["item_id"]).astype(np.int32)
    if len(items) and (items < 0).all():
        raise InputError(
            f"No item of {source} is among the run's, such as {item_ids[0]!r}. Both must spell their ids alike."
        )
    if (items < 0).any():
        logger.warning(f"Events left out, because the run has never met their item: {(items < 0).sum():,}")
    if settings.min_rating is not None and "rating" not in lines:
        raise InputError(f"The run has data.min_rating, but {source} has no rating column.")
    events = Events.of(lines, user_ids.get_indexer(lines["user_id"]), items, bool(settings.baskets))
    events, purchases_only = events.where(events.items >= 0), bool(settings.purchases_only)
    of_lines = settings.model_dump(include={"min_rating", "mask_seen", "baskets"})
    kept, _ = filter_events(events, lines.get("rating"), DataSettings(**of_lines, purchases_only=purchases_only))
    if not purchases_only:
        events = replace(events, purchased=np.ones(len(events), bool))
    return events.where(kept), events.where(events.purchased & ~kept)


def _undone_purchases(
    old: Activity, old_codes: np.ndarray, undone: pd.DataFrame, user_ids: pd.Index, item_ids: np.ndarray
) -> np.ndarray:
    """The places of the stored purchases that today's lines undo.

    A purchase that is given again as undone is found by its day. A later return undoes the shopper's latest purchase
    of the item, whole, since quantities are not stored. An earlier return was applied when the log was read.
    """
    if undone["timestamp"].dtype.kind != "M":
        return np.empty(0, np.int64)
    users, items = user_ids.get_indexer(undone["user_id"]), pd.Index(item_ids).get_indexer(undone["item_id"])
    days = (undone["timestamp"] - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    lines = undone.assign(code=_codes(users, items, np.True_), day=days)[(users >= 0) & (items >= 0)]
    places = np.flatnonzero(np.isin(old_codes, lines["code"]))
    pairs = lines.merge(pd.DataFrame({"place": places, "code": old_codes[places], "bought": old.days[places]}))
    is_later = pairs["day"] > pairs["bought"].groupby(pairs["code"]).transform("max")
    is_new_return = pairs["is_return"] & is_later & (pairs["day"] > np.quantile(old.days, LOG_END))
    is_given_again = ~pairs["is_return"] & ((pairs["day"] - pairs["bought"]).abs() < SAME_TIME_DAYS)
    return np.append(pairs["place"][is_given_again], pairs[is_new_return].groupby("code")["place"].max())


def _codes(users: np.ndarray, items: np.ndarray, purchased: np.ndarray | np.bool) -> np.ndarray:
    """`pair_codes` that also tell a purchase from a view."""
    return pair_codes(users, 2 * items.astype(np.int64) + purchased)


def _already_stored(given: np.ndarray, times: pd.Series | None, old: np.ndarray, last_times: Location) -> np.ndarray:
    """Which of the given events are the log's own, and not new purchases of the same item.

    An event after its user's last stored time is new. Without times to compare, a user's events are all new unless
    they hold the user's whole stored history.
    """
    users, pairs = given >> 32, pd.Series(given)
    times_stored = pairs.map(pd.Series(old).value_counts()).fillna(0)
    matched = (pairs.groupby(given).cumcount() < times_stored).to_numpy()
    if times is not None and last_times.is_file():
        last = last_times.read_frame()["timestamp"].reindex(users).set_axis(times.index)
        if (last.dtype.kind == "M") == (times.dtype.kind == "M"):
            return matched & (times <= last).to_numpy()
    size = users.max(initial=0) + 1
    return matched & (np.bincount(users, matched)[users] == np.bincount(old >> 32, minlength=size)[users])
