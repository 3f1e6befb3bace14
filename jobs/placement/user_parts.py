"""Sends users' own parts to Ray's workers, which may be unable to import them or may have imported an older edit."""

import functools
import io
import linecache
import pickle
import sys
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from types import FunctionType, ModuleType
from typing import Any

from greentilt.errors import InputError, JobError
from greentilt.registry import Part, registered_parts
from greentilt.user_code import is_users_module

CachedFunction: Any = type(functools.cache(len))

_source_lines: dict[str, list[str]] = {}  # of each file or notebook cell whose functions were sent or received


def with_user_parts[Result](function: Callable[..., Result]) -> Callable[..., Result]:
    """Prepare a function to be called in a Ray worker. Parts belong in the function, not in its later arguments.

    Returns:
        A picklable function that registers the users' parts, and then calls `function`. It raises `explained` errors.
        If no user's part is registered, this is `function` itself.

    Raises:
        InputError: A part cannot be pickled.
    """
    parts = _users_parts()
    if not parts:
        return function
    for part in parts.values():
        try:
            pickled(part)
        except Exception as error:
            raise InputError(
                f"The {part.kind} {part.name!r} cannot be sent to Ray's workers: {error}. "
                "Create locks, open files and connections inside its methods, not in its class or module."
            ) from error
    versions = {part: part.code_version() for part in parts.values()}
    return functools.partial(_call_with_parts, pickled((function, parts, versions)), _source_lines)


def _call_with_parts(package: bytes, source_lines: dict[str, list[str]], *arguments: Any, **options: Any) -> Any:
    """A pickled class is not an exact copy, so each part keeps the code version that it has in the driver."""
    function, parts, versions = pickle.loads(package)
    registered_parts.update(parts)
    _source_lines.update(source_lines)
    for part, version in versions.items():
        part.code_version = staticmethod(functools.partial(str, version))
    try:
        return function(*arguments, **options)
    except Exception as error:
        raise explained(error) from error.__cause__


def explained(error: Exception) -> Exception:
    """In a worker: an `InputError` that shows the failing line if the user's own code failed, or else `error`."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in _source_lines]
    if not frames or isinstance(error, InputError | JobError):
        return error
    file, number = frames[-1].filename, frames[-1].lineno or 1
    line = "".join(_source_lines[file][number - 1 : number]).strip()
    return InputError(f"Your code raised {error!r} in {frames[-1].name}, at {file}, line {number}:\n    {line}")


def pickled(value: Any, parts_by_name: bool = False) -> bytes:
    """Pickle `value` together with the code of the user's own functions, classes and modules that it refers to.

    Args:
        value: Anything that cloudpickle takes. It may also use `functools`' caches, which arrive empty.
        parts_by_name: For a result on its way to the driver. A part's code would overwrite the original class there.
    """
    from ray import cloudpickle

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, item: Any) -> Any:
            if parts_by_name and isinstance(item, type) and issubclass(item, Part) and item in _users_parts().values():
                return _registered_part, (item.kind, item.name)
            if isinstance(item, functools.cached_property):
                return functools.cached_property, (item.func,), {"attrname": item.attrname}
            if isinstance(item, FunctionType) and is_users_module(item.__globals__.get("__name__", "")):
                linecache.checkcache(item.__code__.co_filename)
                _source_lines[item.__code__.co_filename] = linecache.getlines(item.__code__.co_filename)
            if isinstance(item, CachedFunction) and _travels_by_value(item.__module__):
                return _cached, (item.__wrapped__, item.cache_parameters())
            if isinstance(item, ModuleType) and _travels_by_value(item.__name__):
                names = {name: value for name, value in vars(item).items() if not name.startswith("__")}
                return ModuleType, (item.__name__,), names  # unlike cloudpickle's way, this allows circular imports
            if isinstance(item, type | FunctionType) and is_users_module(home := item.__module__ or ""):
                if home not in cloudpickle.list_registry_pickle_by_value():
                    undo.callback(cloudpickle.unregister_pickle_by_value, sys.modules[home])
                cloudpickle.register_pickle_by_value(sys.modules[home])
            return super().reducer_override(item)

    with io.BytesIO() as file, ExitStack() as undo:
        Pickler(file).dump(value)
        return file.getvalue()


def _travels_by_value(module: str) -> bool:
    """Whether a module is the user's own. In a worker, one that arrived in a pickle is not in `sys.modules`."""
    return is_users_module(module) or module not in sys.modules


def _users_parts() -> dict[tuple[str, str], type[Part]]:
    return {key: part for key, part in registered_parts.items() if not part.is_built_in()}


def _registered_part(kind: str, name: str) -> Any:
    return registered_parts[kind, name]


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)
