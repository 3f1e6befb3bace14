"""NumPy work in threads."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

MOST_THREADS = 4  # more would wait for Python's lock, and each holds its own arrays


def in_threads[Part, Result](work: Callable[[Part], Result], parts: Iterable[Part]) -> list[Result]:
    """The result for each part, in order."""
    with ThreadPoolExecutor(min(os.process_cpu_count() or 1, MOST_THREADS)) as pool:
        return list(pool.map(work, parts))
