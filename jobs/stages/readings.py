"""The stage that reads items, and keeps each item's reading for every later catalog that has it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from greentilt.jobs.placement.actors import map_table, on_cpus, read_shards, write_shard
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.pcf.reading.reader import reader_of, reader_version, texts_of
from greentilt.pcf.reading.readings import Readings
from greentilt.pcf.settings import EstimateSettings
from greentilt.store.cache import StageCache
from greentilt.store.locations import Location
from greentilt.store.stage import Stage

SHARD_ROWS = 4096
MOST_LOCAL_ROWS = 10_000  # are read by the driver, in less time than actors take to start


def cached_readings(
    cache: StageCache, products: pd.DataFrame, settings: EstimateSettings, cluster: ClusterSettings
) -> Readings:
    """Each product's reading. Only those that no earlier stage of this reader holds are read."""
    texts, version = texts_of(products), reader_version(settings)
    keys = pd.util.hash_pandas_object(texts, index=False)
    stored = [read_shards(stage.folder) for stage in cache.finished(ReadItems.label.format(version=version))]
    is_unread = ~keys.duplicated() & ~keys.isin(np.concatenate([keys[:0], *(frame["key"] for frame in stored)]))
    if is_unread.any():
        unread = texts.assign(key=keys)[is_unread].reset_index(drop=True)
        stored.append(read_shards(cache.get(ReadItems(version, unread, settings, cluster)).folder))
    known = pd.concat(stored, ignore_index=True).drop_duplicates("key")
    return Readings.from_frame(known).take(pd.Index(known["key"]).get_indexer(keys))


@dataclass(frozen=True)
class ReadItems(Stage[None]):
    """The reading of each of some items, beside its `key`."""

    label = "readings-{version}"

    version: str  # stands for all that the reader takes from `settings`
    items: pd.DataFrame
    settings: EstimateSettings = field(compare=False)
    cluster: ClusterSettings = field(compare=False)

    def build(self, folder: Location) -> None:
        start = partial(_start_reader, self.settings)
        if len(self.items) <= MOST_LOCAL_ROWS:
            write_shard(folder, start()(self.items))
        else:
            map_table(
                f"Reading {len(self.items):,} items", self.items, SHARD_ROWS, start, folder, self.cluster, on_cpus
            )


def _start_reader(settings: EstimateSettings) -> Callable[[pd.DataFrame], pd.DataFrame]:
    reader = reader_of(settings)
    return lambda items: reader.read(items).to_frame().assign(key=items["key"].to_numpy())
