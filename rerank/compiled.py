"""The kernel as machine code. Small jobs do without it, because loading it takes longer than they do.

numba's cache watches only the file of the function that is called. After editing kernel.py, touch crossings.py too.
"""

from typing import Any

from numba import njit
from numba.extending import register_jitable

from greentilt.rerank import crossings, kernel

OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}  # no reference counts

for helper in (
    *(kernel.find_slots, kernel.find_contenders, kernel.ranks_above, kernel.select_top_k, kernel.rank_of),
    *(kernel.is_pinned, kernel.max_groups, crossings.closing_speed, crossings.trace_group),
    *(crossings.record_level, crossings.finish_query, crossings.finish_user, crossings.open_spell),
):
    register_jitable(forceinline=True, no_cpython_wrapper=True, **OPTIONS)(helper)

write_lists = njit(cache=True, nogil=True, **OPTIONS)(kernel.write_lists)
add_changes = njit(cache=True, nogil=True, **OPTIONS)(crossings.add_changes)
