"""From an interactions table to a `Log`: order, filter, then split."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from greentilt.data.filters import filter_events
from greentilt.data.log import Log, Ragged
from greentilt.data.settings import DataSettings, Moment
from greentilt.data.sorting import stable_order
from greentilt.data.tables.times import from_unix_times
from greentilt.errors import InputError


@dataclass(frozen=True)
class SplitLog:
    """A split log, and what the filters left out of it.

    Attributes:
        log: The events that passed.
        dropped: The number of the others, by cause.
        user_ids: The log's users, followed by those whom the filters removed.
        filtered: For each of `user_ids`, the log's items that they met only in dropped events. A last, empty row
            stands for unknown users.
    """

    log: Log
    dropped: dict[str, int]
    user_ids: pd.Index
    filtered: Ragged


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
    users, user_ids = id_codes(interactions["user_id"])
    items, item_ids = id_codes(interactions["item_id"])
    if settings.split == "time" and "timestamp" not in interactions:
        raise InputError("data.split is 'time', but the interactions have no timestamp column.")
    times = interactions.get("timestamp", pd.Series(np.zeros(len(users), np.int8)))
    order = stable_order(pd.to_numeric(times).to_numpy(), users)
    users, items = users[order], items[order]
    uses_ratings = "rating" in interactions and settings.min_rating is not None
    kept, dropped = filter_events(users, items, interactions["rating"].iloc[order] if uses_ratings else None, settings)
    if not kept.any():
        causes = ", ".join(f"{count:,} {cause}" for cause, count in dropped.items())
        raise InputError(f"No interaction passes the filters ({causes}). Loosen the data.* settings.")
    dropped_users, dropped_items = users[~kept], items[~kept]
    users, items = users[kept], items[kept]

    starts = np.flatnonzero(np.diff(users, prepend=-1))
    offsets = np.append(starts, len(users))
    if settings.split == "time":
        n_train, n_before_test = _cuts_in_time(starts, times.iloc[order[kept]], settings)
    else:
        n_train, n_before_test = _cuts_per_user(np.diff(offsets), settings)
    train_end, validation_end = starts + n_train, starts + n_before_test

    parts = itertools.pairwise((starts, train_end, validation_end, offsets[1:]))
    item_order = pd.unique(np.concatenate([Ragged.from_spans(items, *part).items for part in parts]))
    item_index = np.full(len(item_ids), -1, np.int32)
    item_index[item_order] = np.arange(len(item_order))
    user_order = np.append(users[starts], np.delete(np.arange(len(user_ids)), users[starts]))
    user_index = stable_order(user_order)  # the inverse permutation
    user_ids = user_ids[user_order]
    ids = user_ids[: len(starts)].to_numpy(object), item_ids[item_order].to_numpy(object)
    log = Log(*ids, offsets, item_index[items], train_end, validation_end)
    for part, size in split_sizes(log).items():
        if not size:
            raise InputError(
                f"The {settings.split} split leaves no {part} events. A per-user split needs users with three or "
                "more events; a time split needs events before, between and after its cuts."
            )
    filtered = _outside_history(user_index[dropped_users], item_index[dropped_items], log, len(user_ids) + 1)
    return SplitLog(log, dropped, user_ids, filtered)


def _outside_history(users: np.ndarray, items: np.ndarray, log: Log, n_rows: int) -> Ragged:
    """Each user's distinct items among these events, without those of their history and those numbered -1."""
    met = Ragged.from_pairs(users[items >= 0], items[items >= 0], n_rows)
    pairs, history = met.pairs, np.sort(Ragged(log.offsets, log.items).pairs)
    return met.where(history.take(np.searchsorted(history, pairs), mode="clip") != pairs)


def split_sizes(log: Log) -> dict[str, int]:
    """The number of events in training, validation and test."""
    return {
        "training": int((log.train_end - log.offsets[:-1]).sum()),
        "validation": int((log.validation_end - log.train_end).sum()),
        "test": int((log.offsets[1:] - log.validation_end).sum()),
    }


def id_codes(ids: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each row's id as a number, and the ids in the order in which they first appear."""
    codes, distinct = ids.factorize()
    if isinstance(distinct, pd.CategoricalIndex):
        distinct = distinct.categories[distinct.codes]
    return codes.astype(np.int32), distinct


def _cuts_in_time(starts: np.ndarray, times: pd.Series, settings: DataSettings) -> tuple[np.ndarray, np.ndarray]:
    """How many of each user's events come before validation, and before test."""
    if settings.validation_from is None or settings.test_from is None:
        shares = np.array(settings.ratios) / sum(settings.ratios)
        cuts = [times.quantile(share, interpolation="higher") for share in np.cumsum(shares)[:2]]
    else:
        cuts = [_like_timestamps(cut, times) for cut in (settings.validation_from, settings.test_from)]
    if cuts[0] > cuts[1]:
        raise InputError("data.validation_from is after data.test_from. Swap them.")
    n_train, n_before_test = (np.add.reduceat((times < cut).to_numpy(np.int64), starts) for cut in cuts)
    return n_train, n_before_test


def _cuts_per_user(lengths: np.ndarray, settings: DataSettings) -> tuple[np.ndarray, np.ndarray]:
    """How many of each user's events come before validation, and before test.

    Each held-out part gets its share rounded down, but at least one event. Test is served first, and one event always
    stays for training. Leave-last-out is the case in which both shares are zero.
    """
    shares = np.array(settings.ratios) / sum(settings.ratios) if settings.split == "ratio" else np.zeros(3)
    n_validation, n_test = (np.maximum((lengths * share + 1e-9).astype(np.int64), 1) for share in shares[1:])
    n_before_test = np.maximum(lengths - n_test, 1)
    return np.maximum(n_before_test - n_validation, 1), n_before_test


def _like_timestamps(cut: Moment, times: pd.Series) -> float | pd.Timestamp:
    """A time from the settings, in a form that can be compared with the timestamps."""
    dated = times.dtype.kind == "M"
    if dated and isinstance(cut, float):
        cut = from_unix_times(pd.Series([cut]))[0].iloc[0]
    if dated == isinstance(cut, float):
        form = "dates, such as 2026-04-03" if dated else "numbers"
        raise InputError(f"The time cut {cut} does not fit the timestamps. Give the cuts as {form}.")
    return pd.to_datetime(cut, utc=True) if dated else cut
