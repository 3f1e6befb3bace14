"""A stable sort for millions of rows."""

import numpy as np


def stable_order(*keys: np.ndarray) -> np.ndarray:
    """`np.lexsort(keys)` for finite numbers, several times faster: the last key decides first.

    NumPy sorts values with vector instructions, but not stably. So each value carries its place in its low
    bits, and a key too wide for the other bits is sorted in pieces, lowest first.
    """
    places = np.arange(len(keys[0]), dtype=np.uint64)
    place_bits = len(places).bit_length()
    order = None
    for key in map(_as_unsigned, keys):
        for shift in range(0, int(key.max(initial=0)).bit_length(), 64 - place_bits):
            packed = (key if order is None else key[order]) >> shift
            packed <<= place_bits
            packed |= places
            packed.sort()
            packed &= (1 << place_bits) - 1
            order = packed.view(np.int64) if order is None else order[packed.view(np.int64)]
    return places.view(np.int64) if order is None else order


def _as_unsigned(key: np.ndarray) -> np.ndarray:
    """Unsigned integers that start at 0 and sort as the key does."""
    if key.dtype.kind == "f":
        bits = (key.astype(np.float64) + 0.0).view(np.int64)  # adding zero turns -0.0 into 0.0
        key = bits ^ (bits >> 63 & np.iinfo(np.int64).max)  # the bits of negative floats sort in reverse
    return np.subtract(key, key.min() if len(key) else 0, dtype=np.int64).view(np.uint64)
