"""From an interactions table to a `Log`: order, filter, then split."""

import numpy as np
import pandas as pd

from greentilt_core.data_settings import DataSettings, Moment
from greentilt_core.errors import InputError
from greentilt_core.log import Log
from greentilt_core.tables.times import dated_if_unix


def prepare_log(interactions: pd.DataFrame, settings: DataSettings) -> tuple[Log, dict[str, int]]:
    """The log, and the events dropped by cause.

    Events at one time, or without times, keep the table's order. Users and items are numbered as they first
    appear, so the ids' spelling changes nothing.
    """
    users, user_ids = interactions["user_id"].factorize()
    items, item_ids = interactions["item_id"].factorize()
    timed = "timestamp" in interactions
    if settings.split == "time" and not timed:
        raise InputError("data.split is 'time', but the interactions have no timestamp column.")
    times = interactions["timestamp"] if timed else pd.Series(np.arange(len(users)))
    order = np.lexsort((pd.to_numeric(times), users))
    order, dropped = _filter(order, users, items, interactions, settings)
    if not len(order):
        causes = ", ".join(f"{count:,} {cause}" for cause, count in dropped.items())
        raise InputError(f"No interaction passes the filters ({causes}). Loosen the data.* settings.")
    users, kept_users = pd.factorize(users[order])
    user_ids = user_ids[kept_users].to_numpy(object)
    offsets = np.searchsorted(users, np.arange(len(user_ids) + 1))
    n_train, n_before_test = _cuts(users, np.diff(offsets), times.iloc[order], settings)
    train_end, validation_end = offsets[:-1] + n_train, offsets[:-1] + n_before_test
    # Ties in a ranking go to the lower index, so later splits must have no say in the numbers of earlier ones.
    position = np.arange(len(users))
    later = (position >= train_end[users]).astype(np.int8) + (position >= validation_end[users])
    met = pd.unique(items[order][np.argsort(later, kind="stable")])
    numbers = np.empty(len(item_ids), np.int32)
    numbers[met] = np.arange(len(met))
    log = Log(user_ids, item_ids[met].to_numpy(object), offsets, numbers[items[order]], train_end, validation_end)
    for part, size in split_sizes(log).items():
        if not size:
            raise InputError(
                f"The {settings.split} split leaves no {part} events. A per-user split needs users with three or "
                "more events; a time split needs events before, between and after its cuts."
            )
    return log, dropped


def split_sizes(log: Log) -> dict[str, int]:
    return {
        "training": int((log.train_end - log.offsets[:-1]).sum()),
        "validation": int((log.validation_end - log.train_end).sum()),
        "test": int((log.offsets[1:] - log.validation_end).sum()),
    }


def _filter(
    rows: np.ndarray, users: np.ndarray, items: np.ndarray, interactions: pd.DataFrame, settings: DataSettings
) -> tuple[np.ndarray, dict[str, int]]:
    dropped: dict[str, int] = {}

    def keep(passes: np.ndarray, cause: str) -> np.ndarray:
        if passes.all():
            return rows
        dropped[cause] = dropped.get(cause, 0) + int((~passes).sum())
        return rows[passes]

    def events_of(codes: np.ndarray) -> np.ndarray:
        return np.bincount(codes[rows])[codes[rows]]

    if settings.min_rating is not None:
        if "rating" not in interactions:
            raise InputError("data.min_rating is set, but the interactions have no rating column.")
        rows = keep(interactions["rating"].to_numpy()[rows] >= settings.min_rating, "rated too low or not at all")
    if settings.mask_seen:  # a masked item could never be hit a second time
        rows = keep(~pd.Index(users[rows].astype(np.int64) << 32 | items[rows]).duplicated(), "repeat of an item")
    if settings.max_user_events:
        rows = keep(events_of(users) <= settings.max_user_events, "user with too many events")
    before = -1
    while before != len(rows):
        before = len(rows)
        rows = keep(events_of(users) >= settings.min_user_events, "user with too few events")
        rows = keep(events_of(items) >= settings.min_item_events, "item with too few events")
    return rows, dropped


def _cuts(
    users: np.ndarray, lengths: np.ndarray, times: pd.Series, settings: DataSettings
) -> tuple[np.ndarray, np.ndarray]:
    """How many of each user's events come before validation, and before test."""
    shares = np.array(settings.ratios) / sum(settings.ratios)
    if settings.split == "time":
        if settings.validation_from is None or settings.test_from is None:
            cuts = [times.quantile(share, interpolation="higher") for share in np.cumsum(shares)[:2]]
        else:
            cuts = [_comparable(cut, times) for cut in (settings.validation_from, settings.test_from)]
        if cuts[0] > cuts[1]:
            raise InputError("data.validation_from is after data.test_from. Swap them.")
        n_train, n_before_test = (np.bincount(users[times < cut], minlength=len(lengths)) for cut in cuts)
        return n_train, n_before_test
    if settings.split == "leave-last-out":
        shares = np.zeros(3)
    # Each part gets its share rounded down but at least one event: test first, while one is left to train on.
    n_validation, n_test = (np.maximum((lengths * share + 1e-9).astype(np.int64), 1) for share in shares[1:])
    n_before_test = np.maximum(lengths - n_test, 1)
    return np.maximum(n_before_test - n_validation, 1), n_before_test


def _comparable(cut: Moment, times: pd.Series) -> float | pd.Timestamp:
    dated = times.dtype.kind == "M"
    if dated and isinstance(cut, float):
        cut = dated_if_unix(pd.Series([cut]))[0]
    if dated == isinstance(cut, float):
        form = "dates, such as 2026-04-03" if dated else "numbers"
        raise InputError(f"The time cut {cut} does not fit the timestamps. Give the cuts as {form}.")
    return pd.to_datetime(cut, utc=True) if dated else cut
