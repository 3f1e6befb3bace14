"""The errors that reach users as a message, without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A file, table or setting cannot be used. The message names the cause and the remedy. Exit 2."""


class JobError(RuntimeError):
    """The input is fine, but the work could not be finished. Exit 1."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known name, or all of them."""
    options = sorted(known)
    close = difflib.get_close_matches(name, options, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(options)}."
