"""The greedy pass as machine code. Small jobs do without it, because loading it takes longer than they do."""

from numba import njit
from numba.extending import register_jitable

from greentilt.rerank.compiled import OPTIONS
from greentilt.rerank.rules import greedy

for helper in (greedy.has_room, greedy.mark):
    register_jitable(forceinline=True, no_cpython_wrapper=True, **OPTIONS)(helper)

fill_slots = njit(cache=True, nogil=True, **OPTIONS)(greedy.fill_slots)
