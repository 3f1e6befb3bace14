"""Studies of several catalogs: the work of each catalog and backbone, fanned out as Ray tasks."""

import copy
from collections.abc import Mapping
from typing import Any

from greentilt.jobs.placement.cluster import connect
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.placement.tasks import failure
from greentilt.jobs.placement.threads import share_the_machine
from greentilt.pipeline.evaluate import Pipeline
from greentilt.progress import logger, tracking
from greentilt.store.locations import Location

CPUS_PER_LANE = 8  # what one training can use


def fill_stores(pipelines: Mapping[str, Pipeline], settings: ClusterSettings, storage: Location) -> None:
    """Compute the catalogs' stages side by side, so that each `Pipeline.run` then finds them stored.

    A task only drives stages, which ask for their own workers. So it holds no CPU, and cannot starve them.
    """
    lanes = settings.lanes
    if lanes is None:
        resources = connect(settings, storage)
        lanes = max(resources.gpus, resources.nodes, resources.cpus // CPUS_PER_LANE, 1 + 7 * resources.elastic)
    if lanes == 1:
        return
    connect(settings, storage)
    _fan_out("Preparing the catalogs", pipelines, [(name, None) for name in pipelines], lanes, settings.retries)
    for pipeline in pipelines.values():
        pipeline.prepare()
    cells: list[tuple[str, str | None]] = [
        (name, backbone) for name, pipeline in pipelines.items() for backbone in pipeline.backbones
    ]
    _fan_out("Running the backbones", pipelines, cells, lanes, settings.retries)


def _fan_out(
    label: str, pipelines: Mapping[str, Pipeline], cells: list[tuple[str, str | None]], lanes: int, retries: int
) -> None:
    import ray

    task: Any = ray.remote(num_cpus=0, max_retries=retries, scheduling_strategy="SPREAD")(_drive)
    shared = {name: ray.put(pipeline) for name, pipeline in pipelines.items()}
    waiting, name = cells[::-1], ""
    running: dict[ray.ObjectRef, tuple[str, str | None]] = {}
    try:
        with tracking(label, len(cells)) as report:
            while waiting or running:
                while waiting and len(running) < lanes:
                    cell = waiting.pop()
                    running[task.remote(shared[cell[0]], cell[1])] = cell
                for done in ray.wait(list(running), timeout=0.5)[0]:
                    name, backbone = running.pop(done)
                    pipelines[name].store.computed += ray.get(done)
                    logger.info(f"{name}: {backbone or 'log and footprints'} done")
                finished = len(cells) - len(waiting) - len(running)
                report(finished, f"{finished} of {len(cells)}")
    except ray.exceptions.RayError as error:
        raise failure(f"The catalog {name}", error) from error
    finally:
        for unfinished in running:
            ray.cancel(unfinished)


def _drive(shared: Pipeline, backbone: str | None) -> list[str]:
    """The names of the stages that it computed."""
    share_the_machine()
    pipeline = copy.deepcopy(shared)  # arrays from the object store are read-only
    pipeline.store.computed = []
    if backbone is None:
        pipeline.prepare()
    else:
        pipeline.evaluate(backbone)
    return pipeline.store.computed
