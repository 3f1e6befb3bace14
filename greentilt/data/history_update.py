"""Histories that have grown since the run, in the numbering of its models."""

import numpy as np
import pandas as pd

from greentilt.data.log import Log, Ragged, pair_codes
from greentilt.data.settings import DataSettings
from greentilt.data.stored_log import LAST_TIMES, StoredLog, load_log
from greentilt.data.tables.table import Table
from greentilt.errors import InputError
from greentilt.progress import logger
from greentilt.store.locations import Location


def updated_log(log_folder: Location, interactions: Table, settings: DataSettings) -> StoredLog:
    """A run's log with today's events added.

    Args:
        log_folder: The run's `PrepareLog` stage.
        interactions: Whole histories, or only the events that are new.
        settings: Those that the run's log was made with.
    """
    stored, events = load_log(log_folder), interactions.frame
    log = stored.log
    if "timestamp" in events:
        events = events.sort_values("timestamp", kind="stable")
    user_ids = stored.user_ids.append(pd.Index(events["user_id"].unique())).unique()
    users = user_ids.get_indexer(events["user_id"])
    items = pd.Index(log.item_ids, dtype="str").get_indexer(events["item_id"])
    known = items >= 0
    if not known.any():
        raise InputError(
            f"No item of {interactions.source} is among the run's, such as {log.item_ids[0]!r}. "
            "Both must spell their ids alike."
        )
    if not known.all():
        logger.warning(f"Events left out, because the run has never met their item: {(~known).sum():,}")
    kept = known.copy()
    if settings.min_rating is not None:
        if "rating" not in events:
            raise InputError(f"The run has data.min_rating, but {interactions.source} has no rating column.")
        kept &= events["rating"].to_numpy() >= settings.min_rating

    given, old = pair_codes(users, items), Ragged(log.offsets, log.items).pairs
    if settings.mask_seen:  # a history holds an item once, where it was last given
        added = pd.unique(given[kept])
        old = old[~np.isin(old, added)]
    else:
        added = given[kept][~_already_stored(events[kept], given[kept], old, log_folder / LAST_TIMES)]
    pairs = np.concatenate([old, added])
    pairs = pairs[np.argsort(pairs >> 32, kind="stable")]
    offsets = np.searchsorted(pairs >> 32, np.arange(len(user_ids) + 1))
    filtered = np.concatenate([stored.filtered.pairs, given[known & ~kept]])
    return StoredLog(
        Log(user_ids.to_numpy(object), log.item_ids, offsets, pairs.astype(np.int32), offsets[1:], offsets[1:]),
        user_ids,
        Ragged.from_pairs(filtered >> 32, filtered.astype(np.int32), len(user_ids) + 1),
    )


def _already_stored(events: pd.DataFrame, given: np.ndarray, old: np.ndarray, last_times: Location) -> np.ndarray:
    """Which of the given events are the log's own, and not new purchases of the same item.

    An event after its user's last stored time is new. Without times to compare, a user's events are all new unless
    they hold the user's whole stored history.
    """
    users, pairs = given >> 32, pd.Series(given)
    times_stored = pairs.map(pd.Series(old).value_counts()).fillna(0)
    matched = (pairs.groupby(given).cumcount() < times_stored).to_numpy()
    if "timestamp" in events and last_times.is_file():
        last = last_times.read_frame()["timestamp"].reindex(users).set_axis(events.index)
        if (last.dtype.kind == "M") == (events["timestamp"].dtype.kind == "M"):
            return matched & (events["timestamp"] <= last).to_numpy()
    size = users.max(initial=0) + 1
    return matched & (np.bincount(users, matched)[users] == np.bincount(old >> 32, minlength=size)[users])
