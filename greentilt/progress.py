"""Progress on stderr: a bar in a terminal, plain lines in a job log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

SECONDS_BETWEEN_LINES = 10

Report = Callable[[int, str], None]


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def tracking(label: str, total: int | None) -> Iterator[Report]:
    """Yields `report(done, detail)`."""
    if sys.stderr.isatty():
        detail_column = TextColumn("{task.fields[detail]}", markup=False)
        columns = SpinnerColumn(), label, BarColumn(), TimeElapsedColumn(), detail_column
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(label, total=total, detail="")
            yield lambda done, detail: bar.update(task, completed=done, detail=detail)
        return
    last_line, last_detail = time.monotonic(), ""

    def report(done: int, detail: str) -> None:
        nonlocal last_line, last_detail
        if time.monotonic() - last_line >= SECONDS_BETWEEN_LINES and detail != last_detail:
            say(f"{label}: {detail}")
            last_line, last_detail = time.monotonic(), detail

    say(f"{label} ...")
    yield report
