"""Settings as trees of plain values: read from YAML, and changed by dotted names."""

import copy
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from greentilt.errors import InputError

Tree = dict[str, Any]

TABLES = "interactions", "items", "reference", "corrections", "candidates", "heldout"
MOST_LEVELS, MOST_VALUES = 20, 1_000_000  # of a YAML text, with its aliases written out
REPLACED_WHOLE = "catalogs", "indicators", "variants", "tune.space"  # replaced, never added to
DATA_DIR, EXTENDS = "data_dir", "extends"  # these say how to read a file, and are no settings


def load_tree(path: str | os.PathLike[str] | None, overrides: Mapping[str, Any]) -> tuple[Tree, list[str]]:
    """The settings of a YAML file, if there is one, under `overrides`; and the files that were read for them."""
    files: list[str] = []
    tree = {} if path is None else _extended(Path(path), files)
    tree, overrides = {name: value for name, value in tree.items() if value is not None}, dict(overrides)
    if folder := overrides.pop(DATA_DIR, tree.pop(DATA_DIR, None)):
        if path is None:
            raise InputError("data_dir is where the paths in a config file start. Add --config, or give whole paths.")
        catalogs = tree.get("catalogs")
        for part in (tree, *(catalogs.values() if isinstance(catalogs, dict) else ())):
            _start_paths_at(str(folder), part, TABLES)
    return overridden(tree, overrides), files


def _start_paths_at(folder: str, part: Any, names: tuple[str, ...]) -> None:
    if isinstance(part, dict):
        _start_paths_at(folder, part.get("checkpoint"), ("file", "ids"))
        _start_paths_at(folder, part.get("estimate"), ("types",))
        _start_paths_at(folder, part.get("rules"), ("allowed", "strengths"))
        for name in names:
            if isinstance(part.get(name), str) and "://" not in part[name]:
                part[name] = os.path.join(os.path.expanduser(folder), os.path.expanduser(part[name]))


def dotted(tree: Mapping[str, Any], prefix: str = "") -> Tree:
    """The settings by their dotted names. Used as overrides, they add to a group and do not replace it."""
    flat: Tree = {}
    for key, value in tree.items():
        name = f"{prefix}{key}"
        is_group = isinstance(value, dict) and value and name not in REPLACED_WHOLE
        flat |= dotted(value, f"{name}.") if is_group else {name: value}
    return flat


def overridden(tree: Tree, overrides: Mapping[str, Any]) -> Tree:
    """Change `tree` by dotted names. An override wins over a catalog's own setting too, except its tables and label."""
    for name, value in overrides.items():
        # A key of tune.space is itself a dotted name.
        *parents, leaf = name.split(".", 2 if name.startswith("tune.space.") else -1)
        if len(parents) > MOST_LEVELS:
            raise InputError(f"The name of the setting {name[:40]}... has over {MOST_LEVELS} levels. Correct it.")
        branch = tree
        for parent in parents:
            if not isinstance(branch.get(parent), dict):
                branch[parent] = {}
            branch = branch[parent]
        branch[leaf] = copy.deepcopy(value)
        if name not in (*TABLES, "label", "catalogs") and isinstance(tree.get("catalogs"), dict):
            tree["catalogs"] = {key: _without(own, name) for key, own in tree["catalogs"].items()}
    return tree


def parse_override(text: str) -> tuple[str, Any]:
    """`choice.budget=0.02` as a name and a value. The value is read as it would be in the YAML file."""
    name, equals, value = text.partition("=")
    if not (equals and value):
        raise InputError(f"The setting {text!r} has no value. Write it as choice.budget=0.02.")
    try:
        return name, value if name in ("label", DATA_DIR) else _parse_yaml(value)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except yaml.YAMLError, ValueError:  # a bare comma, or an impossible date
        return name, value


def _without(own: Any, name: str) -> Any:
    if not isinstance(own, dict):
        return own
    return {key: value for key, value in dotted(own).items() if not f"{key}.".startswith(f"{name}.")}


def _extended(path: Path, files: list[str]) -> Tree:
    """A file's settings over those of the file that it extends."""
    if os.path.realpath(path) in files:
        raise InputError(f"The config {path} extends itself.")
    files.append(os.path.realpath(path))
    tree = _read_yaml(path)
    if EXTENDS not in tree:
        return tree
    base = _extended(path.parent / str(tree.pop(EXTENDS)), files)
    catalogs = {"catalogs": tree.pop("catalogs")} if "catalogs" in tree else {}
    return overridden(base, dotted(tree)) | catalogs


def _read_yaml(path: Path) -> Tree:
    try:
        tree = _parse_yaml(path.read_bytes()) or {}
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"The config {path} cannot be read: {error}") from error
    if not isinstance(tree, dict):
        raise InputError(f"The config {path} must hold `name: value` lines.")
    return {str(name): value for name, value in tree.items()}


class _Loader(yaml.SafeLoader):
    """YAML reads `010` as the octal number 8. Here it stays text, since it may be an id."""

    def resolve(self, kind: type, value: Any, implicit: Any) -> str:
        is_padded = kind is yaml.ScalarNode and re.fullmatch(r"0\d+", value)
        return self.DEFAULT_SCALAR_TAG if is_padded else super().resolve(kind, value, implicit)


def _parse_yaml(text: str | bytes) -> Any:
    """Aliases can make a few lines endless or enormous, so the result is measured a level at a time."""
    refusal = InputError(f"it nests over {MOST_LEVELS} levels deep, or holds over {MOST_VALUES:,} values. Simplify it.")
    try:
        parsed = yaml.load(text, _Loader)
    except RecursionError:
        raise refusal from None
    level = [parsed]
    for _ in range(MOST_LEVELS):
        groups = [
            each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list | tuple)
        ]
        if not groups:
            return parsed
        if sum(map(len, groups)) > MOST_VALUES:
            break
        level = [member for group in groups for member in group]
    raise refusal
