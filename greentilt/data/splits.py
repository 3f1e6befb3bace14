"""From an interactions table to a `Log`: order, filter, then split."""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from greentilt.data.filters import filter_events
from greentilt.data.log import Log, Ragged
from greentilt.data.settings import DataSettings, Moment
from greentilt.data.sorting import stable_order
from greentilt.data.tables.times import dated_if_unix
from greentilt.errors import InputError


@dataclass(frozen=True)
class Prepared:
    log: Log
    dropped: dict[str, int]  # events, by cause
    user_ids: pd.Index  # the log's users, then those whom the filters removed
    filtered: Ragged  # per user, and a last row for strangers: items met only in events that were filtered out


def prepare_log(interactions: pd.DataFrame, settings: DataSettings) -> tuple[Log, dict[str, int]]:
    """The log, and the events dropped by cause."""
    prepared = prepare(interactions, settings)
    return prepared.log, prepared.dropped


def prepare(interactions: pd.DataFrame, settings: DataSettings) -> Prepared:
    """Events at one time, or without times, keep the table's order. Users and items are numbered as they first
    appear, so the ids' spelling changes nothing.
    """
    (users, user_ids), (items, item_ids) = (id_codes(interactions[name]) for name in ("user_id", "item_id"))
    timed = "timestamp" in interactions
    if settings.split == "time" and not timed:
        raise InputError("data.split is 'time', but the interactions have no timestamp column.")
    times = interactions["timestamp"] if timed else pd.Series(np.zeros(len(users), np.int8))
    order = stable_order(pd.to_numeric(times).to_numpy(), users)
    users, items = users[order], items[order]
    rated = "rating" in interactions and settings.min_rating is not None
    kept, dropped = filter_events(users, items, interactions["rating"].iloc[order] if rated else None, settings)
    if not kept.any():
        causes = ", ".join(f"{count:,} {cause}" for cause, count in dropped.items())
        raise InputError(f"No interaction passes the filters ({causes}). Loosen the data.* settings.")
    lost_users, lost_items, users, items = users[~kept], items[~kept], users[kept], items[kept]
    offsets = np.append(np.flatnonzero(np.diff(users, prepend=-1)), len(users))
    starts = offsets[:-1]
    if settings.split == "time":
        n_train, n_before_test = _cuts_in_time(starts, times.iloc[order[kept]], settings)
    else:
        n_train, n_before_test = _cuts_per_user(np.diff(offsets), settings)
    train_end, validation_end = starts + n_train, starts + n_before_test
    # Ties in a ranking go to the lower index, so later splits must have no say in the numbers of earlier ones.
    parts = itertools.pairwise((starts, train_end, validation_end, offsets[1:]))
    met = pd.unique(np.concatenate([Ragged.from_spans(items, *span).items for span in parts]))
    numbers = np.full(len(item_ids), -1, np.int32)
    numbers[met] = np.arange(len(met))
    user_order = np.concatenate([users[starts], np.delete(np.arange(len(user_ids)), users[starts])])
    user_ids = user_ids[user_order]
    ids = user_ids[: len(starts)].to_numpy(object), item_ids[met].to_numpy(object)
    log = Log(*ids, offsets, numbers[items], train_end, validation_end)
    for part, size in split_sizes(log).items():
        if not size:
            raise InputError(
                f"The {settings.split} split leaves no {part} events. A per-user split needs users with three or "
                "more events; a time split needs events before, between and after its cuts."
            )
    filtered = _not_in_log(stable_order(user_order)[lost_users], numbers[lost_items], log, len(user_ids) + 1)
    return Prepared(log, dropped, user_ids, filtered)


def _not_in_log(users: np.ndarray, items: np.ndarray, log: Log, n_rows: int) -> Ragged:
    """Each user's distinct items among these events, without those of their history and those numbered -1."""
    pairs = np.sort((users << 32 | items)[items >= 0])
    in_log = np.sort(Ragged(log.offsets, log.items).pairs)
    new = (np.diff(pairs, prepend=-1) > 0) & (in_log.take(np.searchsorted(in_log, pairs), mode="clip") != pairs)
    return Ragged(np.searchsorted(pairs[new] >> 32, np.arange(n_rows + 1)), pairs[new].astype(np.int32))


def split_sizes(log: Log) -> dict[str, int]:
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
        cuts = [_comparable(cut, times) for cut in (settings.validation_from, settings.test_from)]
    if cuts[0] > cuts[1]:
        raise InputError("data.validation_from is after data.test_from. Swap them.")
    n_train, n_before_test = (np.add.reduceat((times < cut).to_numpy(np.int64), starts) for cut in cuts)
    return n_train, n_before_test


def _cuts_per_user(lengths: np.ndarray, settings: DataSettings) -> tuple[np.ndarray, np.ndarray]:
    shares = np.array(settings.ratios) / sum(settings.ratios) if settings.split == "ratio" else np.zeros(3)
    # Each part gets its share rounded down but at least one event: test first, while one is left to train on.
    n_validation, n_test = (np.maximum((lengths * share + 1e-9).astype(np.int64), 1) for share in shares[1:])
    n_before_test = np.maximum(lengths - n_test, 1)
    return np.maximum(n_before_test - n_validation, 1), n_before_test


def _comparable(cut: Moment, times: pd.Series) -> float | pd.Timestamp:
    dated = times.dtype.kind == "M"
    if dated and isinstance(cut, float):
        cut = dated_if_unix(pd.Series([cut]))[0].iloc[0]
    if dated == isinstance(cut, float):
        form = "dates, such as 2026-04-03" if dated else "numbers"
        raise InputError(f"The time cut {cut} does not fit the timestamps. Give the cuts as {form}.")
    return pd.to_datetime(cut, utc=True) if dated else cut
