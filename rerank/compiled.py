"""The kernel as machine code. Importing and loading it takes longer than the interpreter needs for a small job."""

from numba import njit
from numba.extending import register_jitable

from rerank import crossings, kernel

# Nothing is allocated, so no references need counting.
OPTIONS = {"error_model": "numpy", "_nrt": False}

for part in (
    *(kernel.find_slots, kernel.find_contenders, kernel.ahead, kernel.mend, kernel.rank_of, kernel.groups_in),
    *(crossings.approach, crossings.trace, crossings.note, crossings.close_query, crossings.close_user),
):
    register_jitable(forceinline=True, **OPTIONS)(part)

rerank = njit(cache=True, nogil=True, **OPTIONS)(kernel.rerank)
sweep = njit(cache=True, nogil=True, **OPTIONS)(crossings.sweep)
