"""Users' own code: telling it from libraries, and noticing when it has been edited."""

import dis
import hashlib
import pickle
import sys
import sysconfig
from collections.abc import Iterator
from functools import cached_property, partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

_CONSTANTS = str, bytes, int, float, type(None)


def code_hash(cls: type) -> str:
    """A hash that changes with every edit of a class, or of the user's own code and constants that it uses."""
    return hashlib.sha256(repr(list(_describe_code(cls, cls.__module__, set()))).encode()).hexdigest()


def is_users_module(name: str) -> bool:
    """Whether a module is a user's script, notebook or source file, and not an installed library."""
    file = getattr(sys.modules.get(name), "__file__", None) or ""
    installed = "-packages" in file or file.startswith(sysconfig.get_path("stdlib"))
    return name == "__main__" or not (installed or not file or name.partition(".")[0] == "greentilt")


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
    elif type(value).__module__.partition(".")[0] in ("numpy", "pandas"):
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
    for module in [each for each in used if isinstance(each, ModuleType) and is_users_module(each.__name__)]:
        used += [vars(module).get(each.argval) for each in instructions if each.opname == "LOAD_ATTR"]
    closure = [cell.cell_contents for cell in value.__closure__ or ()]
    return [value.__code__, value.__defaults__, value.__kwdefaults__, used, closure]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
