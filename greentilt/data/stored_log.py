"""The split log and the id maps, as a stage's folder holds them."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from greentilt.data.log import Log, Ragged
from greentilt.data.settings import DataSettings
from greentilt.data.splits import prepare, split_sizes
from greentilt.store.locations import Location
from greentilt.store.stage import Stage

ARRAYS = "offsets", "items", "train_end", "validation_end"


@dataclass(frozen=True)
class StoredLog:
    log: Log
    user_ids: pd.Index  # the log's users, then those whom the filters removed
    filtered: Ragged  # per user, and a last row for strangers: items met only in events that were filtered out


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

    def build(self, folder: Location) -> DataFacts:
        prepared = prepare(self.interactions, self.data)
        log, filtered = prepared.log, prepared.filtered
        write_ids(folder, prepared.user_ids, log.item_ids)
        arrays = {name: getattr(log, name) for name in ARRAYS}
        arrays |= {"filtered_offsets": filtered.offsets, "filtered_items": filtered.items}
        (folder / "log.safetensors").write_arrays(arrays)
        return DataFacts(log.n_users, log.n_items, split_sizes(log), prepared.dropped)


def write_ids(folder: Location, user_ids: pd.Index | np.ndarray, item_ids: pd.Index | np.ndarray) -> None:
    """The id maps: the id in row n is that of index n."""
    (folder / "users.parquet").write_frame(pd.DataFrame({"user_id": pd.array(user_ids, dtype="str")}))
    (folder / "items.parquet").write_frame(pd.DataFrame({"item_id": pd.array(item_ids, dtype="str")}))


def read_user_ids(folder: Location) -> pd.Index:
    return pd.Index((folder / "users.parquet").read_frame()["user_id"])


def read_item_ids(folder: Location) -> np.ndarray:
    return (folder / "items.parquet").read_frame()["item_id"].to_numpy(object)


@lru_cache(maxsize=1)  # a worker serves many shards of one log
def load_log(folder: Location) -> StoredLog:
    arrays, user_ids = (folder / "log.safetensors").read_arrays(), read_user_ids(folder)
    kept = user_ids[: len(arrays["train_end"])].to_numpy(object)
    log = Log(kept, read_item_ids(folder), *(arrays[name] for name in ARRAYS))
    return StoredLog(log, user_ids, Ragged(arrays["filtered_offsets"], arrays["filtered_items"]))
