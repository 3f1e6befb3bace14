"""A table through long-lived Ray Data actors, with each fixed shard's result stored as it is finished."""

import logging
import math
import os
import signal
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from greentilt.errors import InputError, JobError
from greentilt.jobs.placement.cluster import Node, Resources, has_cluster
from greentilt.jobs.placement.failures import WorkerFailed, describe, with_retries
from greentilt.jobs.placement.ray_internals import call_while_running
from greentilt.jobs.placement.resources import Grant, request
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.placement.threads import ONE_THREAD, STEADY_MEMORY, use_threads
from greentilt.jobs.placement.user_parts import explained, with_user_parts
from greentilt.progress import tracking
from greentilt.store.locations import Location, parquet_bytes, parquet_frame

Transform = Callable[[pd.DataFrame], pd.DataFrame]

SHARD_NAME = "shard-{:06d}.parquet"
MOST_ACTORS_PER_NODE = 8  # each holds its own copy of the model
CPU_SHARE = 0.9  # Ray Data hangs when its actors hold every CPU
AMPLE_CLUSTER = Resources.of([Node(1024, 1024)], elastic=False)  # placing on it shows how many GPUs an actor wants
SHARDS_PER_NEW_ACTOR = 8  # a node takes minutes to start, which fewer shards do not repay
MOST_NEW_ACTORS = 32  # unless cluster.workers asks for more


@dataclass(frozen=True)
class Placement:
    """How many actors to start, and the threads and GPUs of each."""

    actors: int
    threads: int
    gpus: int = 0


Place = Callable[[Resources, int], Placement]


def small_model(resources: Resources, shards: int) -> Placement:
    """One actor per GPU, or many with few threads each: that scales better than one with many."""
    if resources.gpus:
        return Placement(min(shards, resources.gpus), 1, 1)
    return on_cpus(resources, shards)


def on_cpus(resources: Resources, shards: int) -> Placement:
    """Many actors with few threads each, for work that a GPU would not speed up."""
    actors = min(shards, resources.cpus, resources.nodes * MOST_ACTORS_PER_NODE)
    return Placement(actors, min(resources.cpus // actors, resources.node_cpus))


def map_table(
    label: str,
    table: pd.DataFrame,
    shard_rows: int,
    start: Callable[[], Transform],
    folder: Location,
    settings: ClusterSettings,
    place: Place = small_model,
    starts_ray: bool = True,
) -> None:
    """Transform a table shard by shard, and store the results for `read_shards`. Stored shards are not done again.

    Args:
        label: Names the work in progress lines and errors.
        table: The rows to transform.
        shard_rows: The number of rows in a shard.
        start: Called once in each actor. It loads the model, and returns a function that gives one row for each row.
        folder: Where the shards are stored.
        settings: The cluster's settings.
        place: Sizes the actors, given the cluster's resources and the most actors that would be of use.
        starts_ray: If false and no cluster is running, plain processes do the work, each on one CPU. They call `start`
            for every shard, so it must keep its model.
    """
    table = table.assign(row=np.arange(len(table)))
    shards = {
        SHARD_NAME.format(first // shard_rows): table.iloc[first : first + shard_rows]
        for first in range(0, len(table), shard_rows)
    }

    def unfinished() -> list[str]:
        return sorted(shards.keys() - {file.name for file in folder.files()})

    def attempt() -> None:
        if pending := [{"name": name, "rows": parquet_bytes(shards[name])} for name in unfinished()]:
            if starts_ray or has_cluster():
                grant = request(label, settings, folder, gpus=place(AMPLE_CLUSTER, 1).gpus)
                results = _through_actors(pending, start, folder, _place(place, grant, len(pending)), grant)
            else:
                results = _through_processes(pending, start, folder, settings.workers or MOST_ACTORS_PER_NODE)
            try:
                with closing(results), tracking(label, len(shards)) as report:
                    for done, result in enumerate(results, len(shards) - len(pending) + 1):
                        if message := str(result["error"][0]):
                            raise InputError(message) if result["bad_input"][0] else JobError(message)
                        report(done, f"{done} of {len(shards)} shards")
            except InputError:
                raise
            except Exception as error:  # Ray Data wraps failures in several unrelated classes
                raise WorkerFailed from error

    with_retries(label, settings.retries, attempt)
    if lost := unfinished():
        raise JobError(f"{label}: {len(lost)} shards never reached {folder}. Every node must see that folder.")


def write_shard(folder: Location, table: pd.DataFrame) -> None:
    """Store a result that needed no actors as `map_table` would."""
    (folder / SHARD_NAME.format(0)).write_frame(table.assign(row=np.arange(len(table))))


def read_shards(folder: Location) -> pd.DataFrame:
    """The results that `map_table` stored in `folder`, in the order of its table's rows."""
    shards = [file.read_frame() for file in folder.files() if file.name.startswith("shard-")]
    table = pd.concat(shards, ignore_index=True)
    if not np.array_equal(table.pop("row"), np.arange(len(table))):
        raise JobError(f"The rows in {folder} are not those that went in. Delete it and repeat the command.")
    return table


def _place(place: Place, grant: Grant, shards: int) -> Placement:
    """With an autoscaler, ask for more actors than fit. They stay pending, which makes it add nodes."""
    placement = place(grant, min(shards, grant.settings.workers or shards))
    if not grant.elastic:
        return placement
    wanted = min(shards, grant.settings.workers or min(math.ceil(shards / SHARDS_PER_NEW_ACTOR), MOST_NEW_ACTORS))
    grown = place(Resources.of(grant.shapes * wanted, elastic=True), wanted)
    return replace(placement, actors=max(placement.actors, grown.actors))


def _through_actors(
    shards: list[dict[str, Any]], start: Callable[[], Transform], folder: Location, placement: Placement, grant: Grant
) -> Generator[Any]:
    """Yield what `_Actor` returns for each shard. A shard is one row of the dataset, so that Ray cannot split it.

    An actor that dies is not restarted, because Ray's default would restart a dying engine for ever. The limits
    for that have no named parameters yet, so Ray's warning about them is hidden.
    """
    import ray.data

    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
    dataset = ray.data.from_items(shards, override_num_blocks=len(shards))
    dataset.context.enable_progress_bars = dataset.context.print_on_execution_start = False
    call_while_running(dataset, grant.check)
    yield from dataset.map_batches(
        _Actor,
        fn_constructor_args=(with_user_parts(start), folder, placement.threads),
        batch_size=1,
        compute=ray.data.ActorPoolStrategy(size=placement.actors, max_tasks_in_flight_per_actor=1),
        num_cpus=placement.threads * CPU_SHARE,
        num_gpus=placement.gpus,
        max_restarts=0,
        max_task_retries=0,
    ).iter_batches(batch_size=1, prefetch_batches=0)


def _through_processes(
    shards: list[dict[str, Any]], start: Callable[[], Transform], folder: Location, most_processes: int
) -> Generator[Any]:
    """As `_through_actors`, but ready in a second where a private cluster takes ten.

    Unlike those of `multiprocessing`, loky's processes do not run the user's script again.
    """
    from joblib.externals import loky

    pool = loky.ProcessPoolExecutor(
        min(len(shards), loky.cpu_count(), most_processes),
        initializer=_end_with_driver,
        initargs=(os.getpid(),),
        env=ONE_THREAD | STEADY_MEMORY,
    )
    try:
        batches = ({name: [value] for name, value in shard.items()} for shard in shards)
        yield from pool.map(partial(_act_once, start, folder), batches)
    finally:
        pool.shutdown(kill_workers=True)


def _end_with_driver(driver: int) -> None:
    """Ctrl-C is for the driver to handle. If that is killed, its processes would wait for work for ever."""

    def watch() -> None:
        while os.getppid() == driver:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _act_once(start: Callable[[], Transform], folder: Location, batch: dict[str, Any]) -> dict[str, Any]:
    return _Actor(start, folder, threads=1)(batch)


class _Actor:
    """Loads its model with the first shard, so that a failure to load reaches the user like any other."""

    def __init__(self, start: Callable[[], Transform], folder: Location, threads: int) -> None:
        use_threads(threads)
        self._load, self._folder = cache(start), folder

    def __call__(self, batch: dict[str, np.ndarray]) -> dict[str, Any]:
        """Transform and store one shard. Errors are returned, because Ray Data would raise its own in their place."""
        try:
            name, rows = batch["name"][0], parquet_frame(batch["rows"][0])
            result = self._load()(rows)
            if len(result) != len(rows):
                raise JobError(f"{len(rows)} rows went into {name}, and {len(result)} came out.")
            (self._folder / name).write_frame(result.set_axis(rows.index).assign(row=rows["row"]))
        except Exception as error:
            traceback.print_exc()  # into the worker's log
            return {"error": [describe(explained(error))], "bad_input": [isinstance(explained(error), InputError)]}
        return {"error": [""], "bad_input": [False]}
