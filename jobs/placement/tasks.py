"""Shards of users, and work fanned out over them as Ray tasks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from greentilt.jobs.placement.failures import failure
from greentilt.jobs.placement.resources import request
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.placement.threads import collect_garbage_rarely
from greentilt.jobs.placement.user_parts import with_user_parts
from greentilt.progress import tracking
from greentilt.store.locations import Location

TASKS_PER_CPU = 2


@dataclass(frozen=True)
class Tasks:
    """Runs a function over shards. `storage` is the folder that the tasks read and write, which every node must see."""

    settings: ClusterSettings
    storage: Location

    def map[Shard, Result](
        self, label: str, work: Callable[[Shard], Result], shards: Sequence[Shard], wants_gpu: bool = False
    ) -> list[Result]:
        """Call `work` on each shard. A single shard is not worth starting a worker for, and runs in this process.

        Args:
            label: Names the work in progress lines and errors.
            work: It is called again for a shard whose worker was lost.
            shards: Small descriptions of the pieces of work. Every worker receives all of them.
            wants_gpu: Give each task a GPU, if the cluster and its settings allow.

        Returns:
            The results, in the order of `shards`.
        """
        if len(shards) <= 1:
            return [work(shard) for shard in shards]
        import ray

        def work_on(index: int) -> Result:
            collect_garbage_rarely()
            return work(shards[index])

        grant = request(label, self.settings, self.storage, gpus=int(wants_gpu))
        gpus, names = grant.need.gpus, [label] * len(shards)
        # Without max_calls, Ray ends a GPU worker after each task, and the model would load every time.
        task: Any = ray.remote(num_cpus=1, num_gpus=gpus, max_retries=self.settings.retries, max_calls=0)(_call)
        shared = ray.put(with_user_parts(work_on))
        # After an error, the submitted tasks are left to finish: `ray.cancel` aborts the driver if a task ends just
        # then, as short ones do. So few are submitted at a time, unless an autoscaler is to see the whole demand.
        at_once = len(shards) if grant.elastic else TASKS_PER_CPU * grant.cpus
        results = dict(run_tasks(label, names, lambda index: task.remote(shared, index), at_once, grant.check))
        return [results[index] for index in range(len(shards))]

    def map_reduce[Shard, Piece, Result](
        self,
        label: str,
        split: Callable[[Shard], Sequence[Piece]],
        shards: Sequence[Shard],
        combine: Callable[[int, Sequence[Piece]], Result],
    ) -> list[Result]:
        """Split each shard into as many pieces as there are shards, and combine the n-th pieces of all, for each n.

        The pieces pass through Ray's object store, so no process holds them all. A single shard runs in this process.
        """
        if len(shards) == 1:
            return [combine(0, split(shards[0]))]
        import ray

        grant, count = request(label, self.settings, self.storage), len(shards)
        task: Any = ray.remote(num_cpus=1, max_retries=self.settings.retries)(_call)
        splitting = ray.put(lambda index: split(shards[index]))
        combining = ray.put(lambda index, *pieces: combine(index, pieces))
        pieces = [task.options(num_returns=count).remote(splitting, index) for index in range(count)]

        def submit(index: int) -> Any:
            return task.remote(combining, index, *(of_shard[index] for of_shard in pieces))

        results = dict(run_tasks(label, [label] * count, submit, count, grant.check))
        return [results[index] for index in range(count)]


def _call[Result](function: Callable[..., Result], *arguments: object) -> Result:
    return function(*arguments)


def run_tasks(
    label: str, names: Sequence[str], submit: Callable[[int], Any], at_once: int, when_idle: Callable[[], None]
) -> Iterator[tuple[int, Any]]:
    """Submit Ray tasks and wait for them.

    Args:
        label: Names the whole in progress lines.
        names: What an error calls each task.
        submit: Starts the task with an index into `names`, and returns its `ObjectRef`.
        at_once: The most tasks that are submitted and unfinished at any time.
        when_idle: Called whenever half a second has brought no result. It may raise to end the wait.

    Yields:
        Each task's index and result, as it ends. A result that was fetched then outlives its node.
    """
    import ray

    running: dict[ray.ObjectRef, int] = {}
    finished = 0
    try:
        with tracking(label, len(names)) as report:
            while finished < len(names):
                for index in range(finished + len(running), min(finished + at_once, len(names))):
                    running[submit(index)] = index
                done, _ = ray.wait(list(running), timeout=0.5)
                for reference in done:
                    index, finished = running.pop(reference), finished + 1
                    yield index, ray.get(reference)
                if not done:
                    when_idle()
                report(finished, f"{finished} of {len(names)} done")
    except ray.exceptions.RayError as error:
        raise failure(names[index], error) from error
