"""Held-out queries with their candidates, stored as a file for each split and shard of users."""

from dataclasses import dataclass

import numpy as np

from greentilt.data.candidates import Candidates, Heldout
from greentilt.data.log import HeldoutPart, Ragged
from greentilt.store.locations import Location

PARTS: tuple[HeldoutPart, HeldoutPart] = "validation", "test"
SHARD_USERS = 4096  # a whole number of the sweep's blocks


@dataclass(frozen=True)
class HeldoutFacts:
    """Of a stage that stores held-out queries."""

    users: int
    without_history: float  # the share of test queries that the recommender knew nothing about


def user_shards(n_users: int) -> list[range]:
    """Ranges of user indices. They are fixed by the data alone, so that no result depends on the number of workers."""
    return [range(start, min(start + SHARD_USERS, n_users)) for start in range(0, n_users, SHARD_USERS)]


def heldout_file(folder: Location, part: HeldoutPart, users: range) -> Location:
    """The file of one split and shard in a stage's folder."""
    return folder / f"{part}-{users.start:010d}.safetensors"


def write_heldout(file: Location, heldout: Heldout, without_history: int = 0) -> None:
    """Store a shard, with the number of its queries that had no history."""
    targets = {"target_offsets": heldout.targets.offsets, "targets": heldout.targets.items}
    file.write_arrays(
        heldout.candidates.arrays() | targets | {"users": heldout.users, "cold": np.array([without_history])}
    )


def read_heldout(folder: Location, part: HeldoutPart, users: range) -> Heldout:
    """The queries of one split and shard."""
    arrays = heldout_file(folder, part, users).read_arrays()
    return Heldout(arrays["users"], Candidates.from_arrays(arrays), Ragged(arrays["target_offsets"], arrays["targets"]))
