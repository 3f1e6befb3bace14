"""The errors that reach users as a message, without a traceback."""

import difflib
from collections.abc import Iterable, Mapping


class InputError(ValueError):
    """A file, table or setting cannot be used. The message names the cause and the remedy. Exit 2."""


class JobError(RuntimeError):
    """The input is fine, but the work could not be finished. Exit 1."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the closest known name, or all of them."""
    options = sorted(known)
    close = difflib.get_close_matches(name, options, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(options)}."


def nearest_names(name: str, known: Mapping[str, str]) -> str:
    """A sentence that offers a few of very many names. `known` holds each name under its spellings, in lower case."""
    close = difflib.get_close_matches(name.lower(), known, n=8, cutoff=0)
    close.sort(key=lambda spelling: name.lower() not in spelling)
    names = list(dict.fromkeys(known[spelling] for spelling in close))[:3]
    return f"Did you mean {' or '.join(map(repr, names))}?" if names else ""
