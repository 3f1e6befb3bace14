"""The checkpoints from which interrupted training resumes."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from greentilt.models import folder as models
from greentilt.store.locations import Location

if TYPE_CHECKING:
    from torch import Tensor

PROGRESS = "progress.json"
SECONDS_BETWEEN_CHECKPOINTS = 1  # a fast epoch takes less time than storing it
WORK_PER_STORING = 50  # seconds of work for each second spent storing, so that a large model is stored less often


class Resumable(Protocol):
    """A training loop whose whole state is a set of named tensors."""

    @property
    def finished(self) -> bool: ...
    def state(self) -> dict[str, Tensor]: ...
    def restore(self, state: dict[str, Tensor]) -> None: ...


@dataclass
class Worker:
    """One process of a job. The defaults are those of a process that works alone.

    Attributes:
        work: The folder of the job's checkpoints.
        device: Where this process computes.
        leads: Whether it is the one process that writes files.
        barrier: Waits until all of the job's processes have called it.
    """

    work: Location
    device: str = "cpu"
    leads: bool = True
    barrier: Callable[[], None] = lambda: None
    _due_at: float = field(default_factory=lambda: time.monotonic() + SECONDS_BETWEEN_CHECKPOINTS)

    def resume(self, name: str, loop: Resumable) -> None:
        """Restore `loop` from the checkpoint `name`, if there is one. Every worker must call this."""
        if (self.work / name).is_file():
            loop.restore(models.read_tensors(self.work / name))
        self.barrier()  # nobody writes a checkpoint before all have read it

    def is_due(self, loop: Resumable) -> bool:
        """Whether this worker should `store` a checkpoint now."""
        return self.leads and (loop.finished or time.monotonic() >= self._due_at)

    def store(self, name: str, loop: Resumable, progress: str) -> None:
        """Write the checkpoint `name`, and a line of progress for the driver to show."""
        started = time.monotonic()
        models.write_tensors(self.work / name, loop.state())
        (self.work / PROGRESS).write_json(progress)
        now = time.monotonic()
        self._due_at = now + max(SECONDS_BETWEEN_CHECKPOINTS, (now - started) * WORK_PER_STORING)
