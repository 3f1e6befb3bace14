"""The split log and the id maps, as a stage's folder holds them."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import pandas as pd

from greentilt.data.activity import Activity
from greentilt.data.events import id_codes
from greentilt.data.log import HeldoutPart, Log, Queries, Ragged
from greentilt.data.settings import DataSettings
from greentilt.data.splits import split_log, split_sizes
from greentilt.store.cache import EXTRA
from greentilt.store.locations import Location
from greentilt.store.stage import Stage

ARRAYS = "offsets", "items", "train_end", "validation_end"
IN_BASKETS = "in_baskets"
ACTIVITY, ACTIVITY_ITEMS = f"{EXTRA}/activity.safetensors", f"{EXTRA}/activity_items.parquet"
LAST_TIMES = f"{EXTRA}/last_times.parquet"  # of each user's last event: they tell a repeat from an event given again


@dataclass(frozen=True)
class StoredLog:
    """A log, with what its filters removed.

    Attributes:
        log: The events that passed the filters.
        user_ids: The log's users, and then those whom the filters removed.
        filtered: For each user, the items met only in removed events. A last, empty row serves unknown users.
    """

    log: Log
    user_ids: pd.Index
    filtered: Ragged


@dataclass(frozen=True)
class DataFacts:
    """What a run's data holds, whether that is a log or the user's own scores."""

    users: int
    items: int
    events: dict[str, int]  # by split
    dropped: dict[str, int]  # events, by cause


@dataclass(frozen=True)
class LogFacts(DataFacts):
    """Also how the log was split.

    Attributes:
        settings: Those of the stage, with what was decided from the data.
        decisions: What was decided, as sentences.
        guest_baskets: The number of orders without a customer.
        activity_hash: Stands for the `Activity` in the key of a stage that reads it. Other stages do not depend on it.
    """

    settings: DataSettings
    decisions: list[str]
    guest_baskets: int
    activity_hash: str


@dataclass(frozen=True)
class PrepareLog(Stage[LogFacts]):
    """Filter and split the interactions."""

    label = "log"

    interactions: pd.DataFrame
    data: DataSettings

    @classmethod
    def of(cls, interactions: pd.DataFrame, settings: DataSettings) -> Self:
        """The same stage with each id looked up once, for both the key and the work."""
        names = interactions.columns.intersection(["user_id", "item_id", "order_id"])
        ids = {name: pd.Categorical.from_codes(*id_codes(interactions[name])) for name in names}
        return cls(interactions.assign(**ids), settings)

    def build(self, folder: Location) -> LogFacts:
        split = split_log(self.interactions, self.data)
        log, filtered, activity = split.log, split.filtered, split.activity
        write_ids(folder, split.user_ids, log.item_ids)
        arrays = {name: getattr(log, name) for name in ARRAYS}
        arrays |= {"filtered_offsets": filtered.offsets, "filtered_items": filtered.items}
        (folder / "log.safetensors").write_arrays(arrays | ({IN_BASKETS: np.ones(1, bool)} if log.in_baskets else {}))
        (folder / ACTIVITY).write_arrays(activity.arrays())
        (folder / ACTIVITY_ITEMS).write_frame(pd.DataFrame({"item_id": pd.array(activity.item_ids, dtype="str")}))
        if not split.settings.mask_seen and "timestamp" in self.interactions:
            last_times = self.interactions.groupby("user_id", observed=True)["timestamp"].max()
            (folder / LAST_TIMES).write_frame(last_times.reindex(split.user_ids).to_frame())
        counts = log.n_users, log.n_items, split_sizes(log), split.dropped
        digest = hashlib.sha256((folder / ACTIVITY).read_bytes()).hexdigest()
        return LogFacts(*counts, split.settings, split.decisions, split.guest_baskets, digest)


def write_ids(folder: Location, user_ids: pd.Index | np.ndarray, item_ids: pd.Index | np.ndarray) -> None:
    """The id maps: the id in row n is that of index n."""
    (folder / "users.parquet").write_frame(pd.DataFrame({"user_id": pd.array(user_ids, dtype="str")}))
    (folder / "items.parquet").write_frame(pd.DataFrame({"item_id": pd.array(item_ids, dtype="str")}))


def read_user_ids(folder: Location) -> pd.Index:
    """The id of each user index, from a data stage's folder."""
    return pd.Index((folder / "users.parquet").read_frame()["user_id"])


def read_item_ids(folder: Location) -> np.ndarray:
    """The id of each item index, from a data stage's folder."""
    return (folder / "items.parquet").read_frame()["item_id"].to_numpy(object)


@lru_cache(maxsize=1)  # a worker serves many shards of one log
def load_log(folder: Location) -> StoredLog:
    """The log in a finished `PrepareLog` stage's folder."""
    arrays, user_ids = (folder / "log.safetensors").read_arrays(), read_user_ids(folder)
    kept = user_ids[: len(arrays["train_end"])].to_numpy(object)
    log = Log(kept, read_item_ids(folder), **{name: arrays[name] for name in ARRAYS}, in_baskets=IN_BASKETS in arrays)
    return StoredLog(log, user_ids, Ragged(arrays["filtered_offsets"], arrays["filtered_items"]))


@lru_cache(maxsize=1)
def load_activity(folder: Location) -> Activity:
    """The activity in a finished `PrepareLog` stage's folder. Before format 4, a run kept only its log."""
    if not (folder / ACTIVITY).is_file():
        return Activity.of_log(load_log(folder).log)
    item_ids = (folder / ACTIVITY_ITEMS).read_frame()["item_id"].to_numpy(object)
    return Activity(item_ids, **(folder / ACTIVITY).read_arrays())


def heldout_queries(folder: Location, part: HeldoutPart, users: range, per_event: bool) -> Queries:
    """The held-out queries of a shard of users, from a finished `PrepareLog` stage's folder."""
    queries = _all_queries(folder, part, per_event)
    return queries.take(np.arange(*np.searchsorted(queries.users, [users.start, users.stop])))


@lru_cache(maxsize=2)
def _all_queries(folder: Location, part: HeldoutPart, per_event: bool) -> Queries:
    return load_log(folder).log.heldout(part, per_event)
