"""What users touch: the Study API, the command line, the report and the demo shop."""

import sys
from typing import TYPE_CHECKING, Any

from greentilt_core.errors import InputError, JobError
from greentilt_core.shadowing import refuse_shadowing

if TYPE_CHECKING:
    from greentilt.result import Result
    from greentilt.study import Study
    from jobs.config import Config

__all__ = ["Config", "InputError", "JobError", "Result", "Study"]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `greentilt --help` waits for no library."""
    if name not in __all__:
        raise AttributeError(f"module 'greentilt' has no attribute {name!r}")
    refuse_shadowing(sys.path[0])
    from greentilt import study

    return getattr(study, name)
