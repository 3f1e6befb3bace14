"""Progress, through the logger `greentilt`: a bar in a terminal, and plain lines elsewhere."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

SECONDS_BETWEEN_LINES = 10

Report = Callable[[int, str], None]


logger = logging.getLogger("greentilt")


class _StderrHandler(logging.Handler):
    """Looks up stderr for each line, since a progress bar or a notebook may have replaced it."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


def show_progress(always: bool = False) -> None:
    """Send progress to stderr, unless the program has set up logging itself and `always` is false."""
    if not logger.handlers and (always or not logger.hasHandlers()):
        logger.addHandler(_StderrHandler())
        logger.setLevel(logger.level or logging.INFO)


@contextmanager
def tracking(label: str, total: int | None) -> Iterator[Report]:
    """Show a step that takes a while. Yields `report(done, detail)`, where `done` counts up to `total`."""
    on_stderr = any(isinstance(handler, _StderrHandler) for handler in logger.handlers)
    if on_stderr and logger.isEnabledFor(logging.INFO) and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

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
            logger.info(f"{label}: {detail}")
            last_line, last_detail = time.monotonic(), detail

    logger.info(f"{label} ...")
    yield report
