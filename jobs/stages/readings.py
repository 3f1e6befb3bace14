"""The stage that reads items, and keeps each item's reading for later catalogs that have it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from greentilt.errors import JobError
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
MOST_STAGES = 10  # more are merged into one, so that a daily job does not get slower for ever


def cached_readings(
    cache: StageCache, products: pd.DataFrame, settings: EstimateSettings, cluster: ClusterSettings
) -> Readings:
    """Each product's reading. Only those that no earlier stage of this reader holds are read.

    Merged stages keep the readings of this catalog, and of other items the newest.
    """
    texts, version = texts_of(products), reader_version(settings)
    keys, label = pd.util.hash_pandas_object(texts, index=False), ReadItems.label.format(version=version)
    loaded: dict[str, pd.DataFrame] = {}

    def load() -> tuple[list[pd.DataFrame], pd.Series]:
        """The stored readings, and which products none of them has."""
        folders = {stage.folder.name: stage.folder for stage in cache.finished(label)}
        loaded.update({name: read_shards(folder) for name, folder in folders.items() if name not in loaded})
        stored = [loaded[name] for name in folders]
        return stored, ~keys.duplicated() & ~keys.isin(np.concatenate([keys[:0], *(frame["key"] for frame in stored)]))

    # A run with nothing to read writes nothing, not even a claim. Another run's merging can make this try fail.
    with suppress(OSError, ValueError, JobError):
        stored, is_unread = load()
        if not is_unread.any():
            return _readings_of(keys, _joined(stored))
    with cache.alone():
        stored, is_unread = load()
        if is_unread.any():
            unread = texts.assign(key=keys)[is_unread].reset_index(drop=True)
            stored.insert(0, read_shards(cache.get(ReadItems(version, unread, settings, cluster)).folder))
        known = _joined(stored)
        if len(stored) > MOST_STAGES:
            # Room for as many other items, and for a larger catalog that shares the folder.
            rows = max(2 * len(keys), *map(len, stored))
            catalog_first = np.argsort(~known["key"].isin(keys).to_numpy(), kind="stable")
            cache.replace(label, MergeReadings(version, known.iloc[catalog_first[:rows]]))
    return _readings_of(keys, known)


def _joined(stored: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(stored, ignore_index=True).drop_duplicates("key")


def _readings_of(keys: pd.Series, known: pd.DataFrame) -> Readings:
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
            label = f"Reading {len(self.items):,} items"
            map_table(label, self.items, SHARD_ROWS, start, folder, self.cluster, on_cpus, starts_ray=False)


@dataclass(frozen=True)
class MergeReadings(Stage[None]):
    """Readings from several stages, stored as those of one."""

    label = ReadItems.label

    version: str
    readings: pd.DataFrame

    def build(self, folder: Location) -> None:
        write_shard(folder, self.readings)


def _start_reader(settings: EstimateSettings) -> Callable[[pd.DataFrame], pd.DataFrame]:
    reader = reader_of(settings)
    return lambda items: reader.read(items).to_frame().assign(key=items["key"].to_numpy())
