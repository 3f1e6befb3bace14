"""A table through long-lived Ray Data actors, with each fixed shard's result stored as it is finished."""

import logging
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from greentilt.errors import InputError, JobError
from greentilt.jobs.placement.cluster import Node, Resources
from greentilt.jobs.placement.resources import Grant, request
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.placement.tasks import WorkerFailed, describe, with_retries
from greentilt.jobs.placement.threads import use_threads
from greentilt.progress import tracking
from greentilt.store.locations import Location, parquet_bytes, parquet_frame

Transform = Callable[[pd.DataFrame], pd.DataFrame]

MOST_ACTORS_PER_NODE = 8  # each holds its own copy of the model
CPU_SHARE = 0.9  # Ray Data hangs when its actors hold every CPU
AMPLE_NODE = Node(cpus=1024, gpus=1024)  # on which a placement shows how many GPUs an actor would like
SHARDS_PER_NEW_ACTOR = 8  # a node takes minutes to start, which fewer shards do not repay
MOST_NEW_ACTORS = 32  # unless cluster.workers asks for more


@dataclass(frozen=True)
class Placement:
    actors: int
    threads: int
    gpus: int = 0  # per actor


Place = Callable[[Resources, int], Placement]  # for at most so many actors


def small_model(resources: Resources, shards: int) -> Placement:
    """One actor per GPU, or many with few threads each: that scales better than one with many."""
    if resources.gpus:
        return Placement(min(shards, resources.gpus), 1, 1)
    actors = min(shards, resources.cpus, resources.nodes * MOST_ACTORS_PER_NODE)
    return Placement(actors, min(resources.cpus // actors, resources.node_cpus))


class _Actor:
    def __init__(self, start: Callable[[], Transform], folder: Location, threads: int) -> None:
        use_threads(threads)
        self._start, self._folder = start, folder

    @cached_property
    def _transform(self) -> Transform:
        """Loaded by the first shard, so that a failure to load reaches the user like any other."""
        return self._start()

    def __call__(self, batch: dict[str, np.ndarray]) -> dict[str, Any]:
        """Errors are returned, because Ray Data would raise one of its own in their place."""
        try:
            self._store(batch["name"][0], parquet_frame(batch["rows"][0]))
        except Exception as error:
            traceback.print_exc()  # into the worker's log
            return {"error": [describe(error)], "bad_input": [isinstance(error, InputError)]}
        return {"error": [""], "bad_input": [False]}

    def _store(self, name: str, rows: pd.DataFrame) -> None:
        result = self._transform(rows)
        if len(result) != len(rows):
            raise JobError(f"{len(rows)} rows went into {name}, and {len(result)} came out.")
        (self._folder / name).write_frame(result.set_axis(rows.index).assign(row=rows["row"]))


def map_table(
    label: str,
    table: pd.DataFrame,
    shard_rows: int,
    start: Callable[[], Transform],
    folder: Location,
    settings: ClusterSettings,
    place: Place = small_model,
) -> None:
    """Store one result row per row of `table` in `folder`. Each actor calls `start` once."""
    table = table.assign(row=np.arange(len(table)))
    shards = {
        f"shard-{first // shard_rows:06d}.parquet": table.iloc[first : first + shard_rows]
        for first in range(0, len(table), shard_rows)
    }

    def unfinished() -> dict[str, pd.DataFrame]:
        stored = {file.name for file in folder.files()}
        return {name: rows for name, rows in shards.items() if name not in stored}

    def attempt() -> None:
        if pending := unfinished():
            gpus_wanted = place(Resources.of([AMPLE_NODE], elastic=False), 1).gpus
            grant = request(label, settings, folder, gpus=gpus_wanted)
            placement = _place(place, grant, len(pending), settings)
            try:
                _run(label, pending, len(shards), start, folder, placement, grant)
            except InputError:
                raise
            except Exception as error:  # Ray Data wraps failures in several unrelated classes
                raise WorkerFailed(error) from error

    with_retries(label, settings, attempt)
    if lost := unfinished():  # each actor has counted the rows of those that it stored
        raise JobError(f"{label}: {len(lost)} shards never reached {folder}. Every node must see that folder.")


def _place(place: Place, grant: Grant, shards: int, settings: ClusterSettings) -> Placement:
    """Actors that fit on no node yet stay pending, which is what makes an autoscaler add nodes."""
    placement = place(grant, min(shards, settings.workers or shards))
    if not grant.elastic:
        return placement
    wanted = min(shards, settings.workers or min(-(-shards // SHARDS_PER_NEW_ACTOR), MOST_NEW_ACTORS))
    grown = place(Resources.of(grant.shapes * wanted, elastic=True), wanted)
    return replace(placement, actors=max(placement.actors, grown.actors))


def read_shards(folder: Location) -> pd.DataFrame:
    shards = [file.read_frame() for file in folder.files() if file.name.startswith("shard-")]
    table = pd.concat(shards, ignore_index=True)
    if not np.array_equal(table.pop("row"), np.arange(len(table))):
        raise JobError(f"The rows in {folder} are not those that went in. Delete it and repeat the command.")
    return table


def _run(
    label: str,
    pending: dict[str, pd.DataFrame],
    total: int,
    start: Callable[[], Transform],
    folder: Location,
    placement: Placement,
    grant: Grant,
) -> None:
    import ray.data
    from ray.data._internal.execution.execution_callback import ExecutionCallback

    class Watcher(ExecutionCallback):
        def on_execution_step(self, executor: object) -> None:
            grant.check()

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    # One row a shard, because Ray Data is free to merge and split blocks.
    shards = [{"name": name, "rows": parquet_bytes(rows)} for name, rows in pending.items()]
    dataset = ray.data.from_items(shards, override_num_blocks=len(shards))
    dataset.context.enable_progress_bars = False
    dataset.context.custom_execution_callback_classes.append(Watcher)
    dataset.context.print_on_execution_start = False
    # The limits on restarts have no named parameters yet.
    warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
    finished = dataset.map_batches(
        _Actor,
        fn_constructor_args=(start, folder, placement.threads),
        batch_size=1,
        compute=ray.data.ActorPoolStrategy(size=placement.actors, max_tasks_in_flight_per_actor=1),
        num_cpus=placement.threads * CPU_SHARE,
        num_gpus=placement.gpus,
        max_restarts=0,  # Ray's default restarts a dying engine for ever
        max_task_retries=0,
    )
    with tracking(label, total) as report:
        results = finished.iter_batches(batch_size=1, prefetch_batches=0)
        for done, result in enumerate(results, total - len(pending) + 1):
            if error := str(result["error"][0]):
                raise InputError(error) if result["bad_input"][0] else JobError(error)
            report(done, f"{done} of {total} shards")
