"""Re-rankers, backbones and estimators by name. The built-in ones and users' own register the same way."""

import importlib
import inspect
import os
import pkgutil
import re
import sys
from typing import Any, ClassVar, Self

from greentilt.errors import InputError, did_you_mean
from greentilt.settings import Settings
from greentilt.user_code import code_hash

RESERVED_NAMES = "none", "control", "original", "grace", "own", "measured", "popular", "most-bought"  # in outputs


class Part(Settings):
    """A re-ranker, a backbone or an estimator. Its fields are its own settings, given under `options.NAME`."""

    kind: ClassVar[str]  # set by the base class of each kind
    package: ClassVar[str]  # holds the built-in parts of that kind, each in a module with its name

    other_names: ClassVar[tuple[str, ...]] = ()  # what a config may name in place of a part of that kind
    name: ClassVar[str]
    revision: ClassVar[int] = 1  # raise it to discard stored results, for example when a file that it reads changes

    @classmethod
    def built_in_names(cls) -> list[str]:
        """The names of this kind's built-in parts, found without importing them."""
        modules = pkgutil.iter_modules(importlib.import_module(cls.package).__path__)
        return [module.name.replace("_", "-") for module in modules]

    @classmethod
    def names(cls) -> list[str]:
        """The names of all known parts of this kind."""
        registered = [part.name for (kind, _), part in registered_parts.items() if kind == cls.kind]
        return sorted({*cls.built_in_names(), *registered})

    @classmethod
    def named(cls, name: str) -> type[Self]:
        """The part of this kind with a registered name, or at a dotted path such as `my_parts.MMR`.

        Raises:
            InputError: There is no such part.
        """
        is_path = is_dotted_path(name)
        key = cls.kind, name if is_path else name.lower()
        if key not in registered_parts:
            if is_path:
                registered_parts[key] = register(_import_part(name, cls))
            elif name.lower() in cls.built_in_names():
                importlib.import_module(f"{cls.package}.{name.lower().replace('-', '_')}")
            else:
                raise InputError(
                    f"Unknown {cls.kind} {name!r}. {did_you_mean(name.lower(), [*cls.names(), *cls.other_names])} "
                    "For one of your own, register it first or give its dotted path."
                )
        return registered_parts[key]

    @classmethod
    def is_built_in(cls) -> bool:
        return cls.__module__.startswith("greentilt.")

    @classmethod
    def code_version(cls) -> str | None:
        """What stands for this part's code in a cache key. A user's part changes it with every edit."""
        if cls.is_built_in():
            return None if cls.revision == 1 else str(cls.revision)
        return code_hash(cls)


# By kind, and by name or dotted path. Ray's workers get a copy of the users' entries with their work.
registered_parts: dict[tuple[str, str], Any] = {}


def register[PartClass: type[Part]](part: PartClass) -> PartClass:
    """A class decorator that makes a part usable by its `name`. A later part of that name replaces it.

    Args:
        part: A subclass of `Reranker`, `Backbone` or `Estimator`.

    Returns:
        The class, unchanged.
    """
    if not (isinstance(part, type) and issubclass(part, Part)):
        raise InputError(f"{part!r} cannot be registered. Derive it from Reranker, Backbone or Estimator.")
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", str(getattr(part, "name", ""))):
        raise InputError(
            f"Give {part.__name__} a `name` of lower-case letters, digits, hyphens and underscores. "
            'Write it without an annotation, as in `name = "mine"`.'
        )
    if not part.is_built_in() and part.name in (*RESERVED_NAMES, *part.built_in_names()):
        raise InputError(f"The name {part.name!r} is greentilt's own. Give {part.__name__} another.")
    if inspect.isabstract(part):
        raise InputError(f"{part.__name__} must define {' and '.join(sorted(part.__abstractmethods__))}.")
    for key, earlier in list(registered_parts.items()):
        if (earlier.kind, earlier.name) == (part.kind, part.name):
            registered_parts[key] = part
    registered_parts[part.kind, part.name] = part
    return part


def is_dotted_path(name: str) -> bool:
    """Whether a part is given by where it is defined, as `my_parts.MMR` or `my_parts:MMR`, and not by its name."""
    return "." in name or ":" in name


def _import_part(path: str, base: type[Part]) -> type[Part]:
    # Unlike `python -m`, an installed command does not search the working folder.
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        part = pkgutil.resolve_name(path)
    except Exception as error:  # a user's module can raise anything
        cause = str(error).partition("\n")[0]
        raise InputError(f"The {base.kind} {path} cannot be imported: {cause}") from error
    if not (isinstance(part, type) and issubclass(part, base)):
        raise InputError(f"{path} is no {base.kind}. Derive it from greentilt.{base.__name__}.")
    return part
