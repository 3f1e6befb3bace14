"""How many threads a process computes with, how they wait, and how often it collects garbage."""

import atexit
import gc
import os
import sys

MOST_THREADS = 8  # for one training worker, since these models gain nothing from more
ONE_THREAD = {"OMP_NUM_THREADS": "1"}  # for a process that is yet to start, since BLAS reads it on import
# These keep glibc from returning a step's memory to the system, only to fault it in again at the next step.
STEADY_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(128 << 20)}


def share_the_machine() -> None:
    """Let OpenMP's idle threads sleep. By default they spin, and one other busy program slows training tenfold.

    This is read when torch is first imported.
    """
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")  # just long enough to bridge two operations


def collect_garbage_rarely() -> None:
    """Call this in our own processes only, never in a library user's.

    At Python's default threshold, garbage collections take an eighth of the time to import torch.
    """
    gc.set_threshold(50_000)
    atexit.register(_skip_last_collections)


def _skip_last_collections() -> None:
    """They take a third of a second, to free what the system frees anyway. But torch's compiler would report leaks."""
    if "torch" not in sys.modules:
        gc.freeze()


def use_threads(count: int) -> None:
    """Make a fresh Ray worker compute with `count` threads. Call it before the worker imports torch."""
    share_the_machine()
    collect_garbage_rarely()
    os.environ["OMP_NUM_THREADS"] = str(count)
