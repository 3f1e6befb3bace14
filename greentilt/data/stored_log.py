"""The split log and the id maps, as a stage's folder holds them."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd

from greentilt.data.log import Log, Ragged
from greentilt.data.settings import DataSettings
from greentilt.data.splits import id_codes, split_log, split_sizes
from greentilt.store.cache import EXTRA
from greentilt.store.locations import Location
from greentilt.store.stage import Stage

ARRAYS = "offsets", "items", "train_end", "validation_end"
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
class PrepareLog(Stage[DataFacts]):
    """Filter and split the interactions."""

    label = "log"

    interactions: pd.DataFrame
    data: DataSettings

    @classmethod
    def of(cls, interactions: pd.DataFrame, settings: DataSettings) -> Self:
        """The same stage with each id looked up once, for both the key and the work."""
        ids = {name: pd.Categorical.from_codes(*id_codes(interactions[name])) for name in ("user_id", "item_id")}
        return cls(interactions.assign(**ids), settings)

    @property
    def keeps_last_times(self) -> bool:
        """Whether today's events will have to be told from repeats by their times."""
        return not self.data.mask_seen and "timestamp" in self.interactions

    def recipe(self) -> dict[str, Any]:
        """A log that 0.2.0 stored lacks the last times, so it serves only where none are needed."""
        return super().recipe() | ({"revision": 2} if self.keeps_last_times else {})

    def build(self, folder: Location) -> DataFacts:
        split = split_log(self.interactions, self.data)
        log, filtered = split.log, split.filtered
        write_ids(folder, split.user_ids, log.item_ids)
        arrays = {name: getattr(log, name) for name in ARRAYS}
        arrays |= {"filtered_offsets": filtered.offsets, "filtered_items": filtered.items}
        (folder / "log.safetensors").write_arrays(arrays)
        if self.keeps_last_times:
            last_times = self.interactions.groupby("user_id", observed=True)["timestamp"].max()
            (folder / LAST_TIMES).write_frame(last_times.reindex(split.user_ids).to_frame())
        return DataFacts(log.n_users, log.n_items, split_sizes(log), split.dropped)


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
    log = Log(kept, read_item_ids(folder), *(arrays[name] for name in ARRAYS))
    return StoredLog(log, user_ids, Ragged(arrays["filtered_offsets"], arrays["filtered_items"]))
