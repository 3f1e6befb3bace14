"""What the benchmarks share: timing a command with its memory, and the line that states a ratio."""

import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

GREENTILT = sys.executable, "-m", "greentilt"
RATIO = "Ratio: "  # `python -m benchmarks` collects these lines
SECONDS_BETWEEN_SAMPLES = 2  # reading the memory of a cluster takes a tenth of a second


class Cost(NamedTuple):
    seconds: float
    gib: float  # the sampled peak of all processes; 0 outside Linux, and for a command that ends before a sample


def state_ratio(what: str, peer: str, ratio: float) -> None:
    print(f"{RATIO}{what} | {peer} | {ratio:.1f}", flush=True)


def timed(command: Sequence[object], beside: int | None = None, **options: Any) -> Cost:
    """`beside` is a process whose family also works for the command."""
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        with (
            subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, **options) as process,
            _sampling([process.pid, *filter(None, [beside])]) as samples,
        ):
            process.wait()
            seconds = time.perf_counter() - started
        if process.returncode:
            log.seek(0)
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{log.read()[-3000:]}")
    return Cost(seconds, max(samples) / 2**30)


@contextmanager
def _sampling(pids: list[int]) -> Iterator[list[int]]:
    samples, stop = [0], threading.Event()

    def sample() -> None:
        while not stop.wait(SECONDS_BETWEEN_SAMPLES):
            samples.append(sum(map(_family_bytes, pids)))

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield samples
    finally:
        stop.set()


def _family_bytes(pid: int) -> int:
    """Proportional set size of a process and its descendants, so that shared pages count once."""
    total = 0
    with suppress(OSError, IndexError):  # it may end while being read
        total += 1024 * int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            with suppress(OSError):
                total += sum(_family_bytes(int(child)) for child in children.read_text().split())
    return total
