"""Shards of users, and work fanned out over them as Ray tasks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from greentilt.errors import InputError, JobError
from greentilt.jobs.placement.resources import RESUME, request
from greentilt.jobs.placement.settings import ClusterSettings
from greentilt.jobs.placement.threads import collect_garbage_rarely
from greentilt.progress import logger, tracking
from greentilt.rerank.lists import BLOCK_USERS
from greentilt.store.locations import Location

SHARD_USERS = 8 * BLOCK_USERS

Shard = TypeVar("Shard")
Result = TypeVar("Result")


class WorkerFailed(Exception):
    def __init__(self, cause: BaseException) -> None:
        self.cause = cause


def user_shards(n_users: int) -> list[range]:
    """Fixed by the data alone, so that no result depends on the number of workers."""
    return [range(start, min(start + SHARD_USERS, n_users)) for start in range(0, n_users, SHARD_USERS)]


@dataclass(frozen=True)
class Tasks:
    settings: ClusterSettings
    storage: Location  # what the tasks read and write

    def map(
        self, label: str, work: Callable[[Shard], Result], shards: Sequence[Shard], wants_gpu: bool = False
    ) -> list[Result]:
        """`work` of each shard, in order. A single shard is not worth starting a worker for."""
        if len(shards) <= 1:
            return [work(shard) for shard in shards]
        import ray

        grant = request(label, self.settings, self.storage, gpus=int(wants_gpu))
        gpus = grant.need.gpus
        # Without max_calls, Ray ends a GPU worker after each task, and the model would load every time.
        task: Any = ray.remote(num_cpus=1, num_gpus=gpus, max_retries=self.settings.retries, max_calls=0)(_call)
        shared = ray.put(work)
        results = [task.remote(shared, shard) for shard in shards]
        waiting = results
        values: dict[ray.ObjectRef, Result] = {}
        try:
            with tracking(label, len(shards)) as report:
                while waiting:
                    done, waiting = ray.wait(waiting, num_returns=len(waiting), timeout=0.5)
                    values |= zip(done, ray.get(done), strict=True)  # here, a result outlives its node
                    if not done:
                        grant.check()
                    report(len(shards) - len(waiting), f"{len(shards) - len(waiting)} of {len(shards)} shards")
            return [values[result] for result in results]
        except ray.exceptions.RayError as error:
            raise failure(label, error) from error
        finally:
            for unfinished in waiting:
                ray.cancel(unfinished)


def _call(work: Callable[[Shard], Result], shard: Shard) -> Result:
    collect_garbage_rarely()
    return work(shard)


def with_retries(label: str, settings: ClusterSettings, attempt: Callable[[], Result]) -> Result:
    """Call `attempt` until it succeeds. It makes its own `request`, so that each try fits the nodes that are left.

    Only `WorkerFailed` is tried again.
    """
    tries_left = settings.retries
    while True:
        try:
            return attempt()
        except WorkerFailed as error:
            if not tries_left:
                raise failure(label, error) from error
            logger.info(f"{label}: a worker failed ({describe(error.cause)}); resuming")
        tries_left -= 1


def describe(error: BaseException) -> str:
    """Our own errors are whole messages; of another, the first line says enough."""
    if isinstance(error, InputError | JobError):
        return str(error)
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:400]}"


def failure(label: str, error: BaseException) -> Exception:
    """The error to show for one that came through Ray."""
    cause = getattr(error, "cause", None) or error
    if isinstance(cause, InputError):
        return cause
    return JobError(f"{label} failed. {describe(cause).removesuffix(RESUME)}{RESUME}")
