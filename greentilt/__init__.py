"""Greener recommendations: estimate products' carbon footprints, and trade accuracy for carbon."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from greentilt.errors import InputError, JobError

if TYPE_CHECKING:
    from greentilt.api.result import Result
    from greentilt.api.study import Study
    from greentilt.config.tree import Config
    from greentilt.models.backbone import Backbone
    from greentilt.pcf.estimator import Estimator
    from greentilt.registry import register
    from greentilt.rerank.reranker import Reranker

__all__ = ["Backbone", "Config", "Estimator", "InputError", "JobError", "Reranker", "Result", "Study", "register"]

_MODULES = {
    "Backbone": "models.backbone",
    "Config": "config.tree",
    "Estimator": "pcf.estimator",
    "Reranker": "rerank.reranker",
    "Result": "api.result",
    "Study": "api.study",
    "register": "registry",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `greentilt --help` waits for no library."""
    if name not in _MODULES:
        raise AttributeError(f"module 'greentilt' has no attribute {name!r}")
    return getattr(import_module(f"greentilt.{_MODULES[name]}"), name)
