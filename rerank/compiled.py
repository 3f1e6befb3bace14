"""The kernel as machine code. Importing and loading it takes longer than the interpreter needs for a small job.

numba's cache watches only the file of the function that is called: after editing kernel.py, touch crossings.py too.
"""

from typing import Any

from numba import njit
from numba.extending import register_jitable

from greentilt.rerank import crossings, kernel

# Nothing is allocated, so no references need counting.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

for part in (
    *(kernel.find_slots, kernel.find_contenders, kernel.ahead, kernel.mend, kernel.rank_of, kernel.groups_in),
    *(crossings.approach, crossings.trace, crossings.note, crossings.close_query, crossings.close_user),
):
    register_jitable(forceinline=True, no_cpython_wrapper=True, **OPTIONS)(part)

rerank = njit(cache=True, nogil=True, **OPTIONS)(kernel.rerank)
sweep = njit(cache=True, nogil=True, **OPTIONS)(crossings.sweep)
