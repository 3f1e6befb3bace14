"""Arrays that take a second to work out and seldom change, kept in the user's cache folder."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np


def cached_arrays(name: str, compute: Callable[[], list[np.ndarray]]) -> list[np.ndarray]:
    """What `compute` gives. `name` must change whenever that would."""
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "greentilt" / f"{name}.npz"
    with suppress(OSError, ValueError, EOFError, BadZipFile), path.open("rb") as file:
        return list(np.load(file).values())
    arrays = compute()
    with suppress(OSError):  # a read-only home only costs time
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as partial:
            np.savez(partial, *arrays)
        Path(partial.name).replace(path)
    return arrays
