"""Histories that have grown since the run, in the numbering of its models."""

import numpy as np
import pandas as pd

from greentilt.data.log import Log, Ragged
from greentilt.data.settings import DataSettings
from greentilt.data.stored_log import StoredLog
from greentilt.data.tables.read import Table
from greentilt.errors import InputError
from greentilt.progress import logger


def grown_log(stored: StoredLog, interactions: Table, settings: DataSettings) -> StoredLog:
    """Each user's stored events whose item the table does not give them again, and then the table's.

    So the table may hold whole histories, or only what is new.
    """
    log, events = stored.log, interactions.frame
    if "timestamp" in events:
        events = events.sort_values("timestamp", kind="stable")
    user_ids = stored.user_ids.append(pd.Index(events["user_id"].unique())).unique()
    users = user_ids.get_indexer(events["user_id"])
    items = pd.Index(log.item_ids, dtype="str").get_indexer(events["item_id"])
    met = items >= 0
    if not met.any():
        raise InputError(
            f"No item of {interactions.source} is among the run's, such as {log.item_ids[0]!r}. "
            "Both must spell their ids alike."
        )
    if not met.all():
        logger.info(f"Events left out, because the run has never met their item: {(~met).sum():,}")
    counts = met.copy()
    if settings.min_rating is not None:
        if "rating" not in events:
            raise InputError(f"The run has data.min_rating, but {interactions.source} has no rating column.")
        counts &= events["rating"].to_numpy() >= settings.min_rating
    new, old = users << 32 | items, Ragged(log.offsets, log.items).pairs
    added = pd.unique(new[counts]) if settings.mask_seen else new[counts]
    pairs = np.concatenate([old[~np.isin(old, added)], added])
    pairs = pairs[np.argsort(pairs >> 32, kind="stable")]
    offsets = np.searchsorted(pairs >> 32, np.arange(len(user_ids) + 1))
    barred = np.concatenate([stored.filtered.pairs, new[met & ~counts]])
    return StoredLog(
        Log(user_ids.to_numpy(object), log.item_ids, offsets, pairs.astype(np.int32), offsets[1:], offsets[1:]),
        user_ids,
        Ragged.from_pairs(barred >> 32, barred.astype(np.int32), len(user_ids) + 1),
    )
