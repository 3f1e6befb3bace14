"""Users' own code: telling it from libraries, and noticing when it has been edited."""

import dis
import hashlib
import importlib.util
import os
import pickle
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

from pydantic import BaseModel

_CONSTANTS = str, bytes, int, float, type(None)


def code_hash(cls: type) -> str:
    """A hash that changes with every edit of a class, or of the user's own code and constants that it uses."""
    return hashlib.sha256(repr(list(_describe_code(cls, cls.__module__, set()))).encode()).hexdigest()


def is_users_module(name: str) -> bool:
    """Whether a module is a user's script, notebook or source file, and not an installed library."""
    module = getattr(sys.modules.get(name), "__dict__", {})
    return name == "__main__" or _is_users_path(name, module.get("__file__"), module.get("__path__", ()))


def _is_users_path(name: str, file: str | None, folders: Iterable[str]) -> bool:
    """A package without an `__init__.py` has folders and no file."""
    path = file or next(iter(folders), "")
    installed = "-packages" in path or path.startswith(sysconfig.get_path("stdlib"))
    return os.path.isabs(path) and not (installed or name.partition(".")[0] == "greentilt")


def _describe_code(value: Any, home: str, seen: set[int]) -> Iterator[object]:
    """The bytecode and constants of a user's class, and of the user's own functions and classes that it names.

    Source files would not do: a notebook has none, and a script's other lines have no say in the result.
    """
    members: list[Any] = []
    if isinstance(value, _CONSTANTS):
        yield value
    elif isinstance(value, CodeType):
        members = [value.co_code, value.co_names, value.co_consts]
    elif isinstance(value, tuple | list | dict):
        members = [*value.items()] if isinstance(value, dict) else [*value]
    elif isinstance(value, set | frozenset):
        members = sorted(value, key=repr)
    elif isinstance(value, property):
        members = [value.fget]
    elif isinstance(value, cached_property):
        members = [value.func]
    elif isinstance(value, partial):
        members = [value.func, value.args, value.keywords]
    elif isinstance(value, type | FunctionType):
        if id(value) not in seen and (value.__module__ == home or is_users_module(value.__module__)):
            seen.add(id(value))
            members = _members(value)
    elif isinstance(value, BaseModel):  # its pickle holds a set, whose order differs between processes
        members = [type(value), dict(value)]
    elif is_users_module(type(value).__module__):  # an instance, such as a dataclass of parameters
        if id(value) not in seen:
            seen.add(id(value))
            members = [type(value), value.__getstate__()]
    else:  # a library's object, such as an array or a fitted model
        with suppress(Exception):  # what cannot be pickled, such as a module or a lock, holds no data
            yield hashlib.sha256(pickle.dumps(value)).hexdigest()
    is_wrapper = not isinstance(value, type | ModuleType) and "__wrapped__" in dir(value)
    if is_wrapper:  # a class method, or a function under a decorator
        members.append(value.__wrapped__)
    for member in members:
        yield from _describe_code(member, home, seen)


def _members(value: type | FunctionType) -> list[Any]:
    if isinstance(value, type):
        own = {name: member for name, member in vars(value).items() if callable(member) or not name.startswith("__")}
        own.pop("__annotate_func__", None)  # it holds the whole class body, with its line number
        defaults = {name: field.default for name, field in getattr(value, "model_fields", {}).items()}
        return [value.__bases__, sorted((own | defaults).items())]
    instructions = list(_instructions(value.__code__))
    used = [value.__globals__.get(each.argval) for each in instructions if each.opname == "LOAD_GLOBAL"]
    used += _imported_inside(value, instructions)
    attributes = [each.argval for each in instructions if each.opname in ("LOAD_ATTR", "IMPORT_FROM")]
    followed = set()
    for each in used:  # it grows, since an attribute may be a module again
        if isinstance(each, ModuleType) and is_users_module(each.__name__) and each not in followed:
            followed.add(each)
            used += [vars(each)[name] for name in attributes if name in vars(each)]
    closure = [cell.cell_contents for cell in value.__closure__ or ()]
    return [value.__code__, value.__defaults__, value.__kwdefaults__, used, closure]


def _imported_inside(function: FunctionType, instructions: list[dis.Instruction]) -> Iterator[ModuleType]:
    """The user's own modules that a function imports in its body. Libraries are not imported for this."""
    plain = [each for each in instructions if each.opname != "EXTENDED_ARG"]
    for level, names, statement in zip(plain, plain[1:], plain[2:], strict=False):
        if statement.opname == "IMPORT_NAME":
            top = statement.argval.partition(".")[0]
            with suppress(ImportError, ValueError):  # the function will report it
                spec = None if level.argval else importlib.util.find_spec(top)
                if level.argval or (spec and _is_users_path(top, spec.origin, spec.submodule_search_locations or ())):
                    yield __import__(statement.argval, function.__globals__, None, names.argval, level.argval)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
