"""What users touch: the Study API, the command line, the report and the demo shop."""

from typing import TYPE_CHECKING, Any

from greentilt.errors import InputError, JobError

if TYPE_CHECKING:
    from greentilt.api.result import Result
    from greentilt.api.study import Study
    from greentilt.config.tree import Config

__all__ = ["Config", "InputError", "JobError", "Result", "Study"]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `greentilt --help` waits for no library."""
    if name not in __all__:
        raise AttributeError(f"module 'greentilt' has no attribute {name!r}")
    from greentilt.api import study

    return getattr(study, name)
