"""One writer at a time for a folder, on a disk, a network mount or S3, none of which share a lock.

A writer leaves a file of its own in the folder and then looks for others'. Of two that arrive together, at least one
sees the other, and steps back. The holder keeps its file fresh, so that one left by a killed run goes stale.
"""

import os
import random
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from greentilt.errors import JobError
from greentilt.progress import logger
from greentilt.store.locations import Location

PREFIX = ".claim-"
RENEWAL_SECONDS = 5
STALE_SECONDS = 60


@contextmanager
def claimed(folder: Location) -> Iterator[Callable[[], None]]:
    """Waits for as long as another run is at work in `folder`.

    Yields a check to call before the last write: a run that was suspended for long may have been taken for dead.
    """
    claim = folder / f"{PREFIX}{uuid.uuid4().hex}-{os.getpid()}-{socket.gethostname()}"
    released = threading.Event()

    def renew() -> None:
        while not released.wait(RENEWAL_SECONDS):
            with suppress(OSError):  # the work will meet the same fault, and report it
                if claim.is_file():
                    claim.write_bytes(b"")

    def confirm() -> None:
        if not claim.is_file():
            raise JobError(f"Another run took over {folder} while this one stood still. Repeat the command.")

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        _acquire(claim)
        yield confirm
    finally:
        released.set()
        renewer.join()
        with suppress(OSError):  # it goes stale
            claim.delete()


def _acquire(claim: Location) -> None:
    announced = False
    while True:
        claim.write_bytes(b"")
        holder = _other_holder(claim)
        if holder is None:
            return
        claim.delete()
        if not announced:
            logger.info(f"Waiting for process {' on '.join(_owner(holder))}, which is writing to {claim.parent}")
            announced = True
        time.sleep(random.SystemRandom().uniform(0.1, 1))  # two that stepped back together must not return together


def _other_holder(claim: Location) -> str | None:
    """Ages are read off the storage's own clock, since machines disagree about the time."""
    written = claim.parent.written_at(PREFIX)
    now = written.pop(claim.name, time.time())
    for name, renewed in written.items():
        if now - renewed < STALE_SECONDS and not _has_ended(*_owner(name)):
            return name
        (claim.parent / name).delete()
    return None


def _owner(name: str) -> list[str]:
    """The process id and the host."""
    return name.removeprefix(PREFIX).split("-", 2)[1:]


def _has_ended(process: str, host: str) -> bool:
    if host != socket.gethostname():
        return False
    try:
        os.kill(int(process), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
