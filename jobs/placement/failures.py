"""Retries after a worker's failure, and the message that the user gets when they are spent."""

from collections.abc import Callable

from greentilt.errors import InputError, JobError
from greentilt.progress import logger

RESUME = "\nFinished work is kept: repeat the command to resume."


class WorkerFailed(Exception):
    """A failure that another attempt may get past. It is raised `from` the error that Ray gave."""


def with_retries(label: str, retries: int, attempt: Callable[[], None]) -> None:
    """Call `attempt`, and again after each `WorkerFailed`, up to `retries` more times.

    Each attempt makes its own `request`, so that it fits the nodes that are left.
    """
    for tries_left in range(retries, -1, -1):
        try:
            return attempt()
        except WorkerFailed as error:
            cause = error.__cause__ or error
            if not tries_left:
                raise failure(label, cause) from cause
            logger.info(f"{label}: a worker failed ({describe(cause)}); resuming")


def describe(error: BaseException) -> str:
    """The whole message of one of our own errors, or the type and first line of any other."""
    if isinstance(error, InputError | JobError):
        return str(error)
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:400]}"


def failure(label: str, error: BaseException) -> Exception:
    """The error to show for one that came through Ray: the worker's own `InputError`, or else a `JobError`."""
    cause = getattr(error, "cause", None) or error
    if isinstance(cause, InputError):
        return cause
    return JobError(f"{label} failed. {describe(cause).removesuffix(RESUME)}{RESUME}")
