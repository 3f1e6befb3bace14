"""How many threads a process computes with, and how they wait."""

import os


def share_the_machine() -> None:
    """Let OpenMP's idle threads sleep. By default they spin, and one other busy program slows training tenfold.

    This is read when torch is first imported.
    """
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")  # just long enough to bridge two operations


def use_threads(count: int) -> None:
    """For a fresh Ray worker, before it imports torch."""
    share_the_machine()
    os.environ["OMP_NUM_THREADS"] = str(count)
