"""Settings as trees of plain values: read from YAML, and changed by dotted names."""

import copy
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from greentilt.errors import InputError

Tree = dict[str, Any]

TABLES = "interactions", "items", "reference", "candidates", "heldout"
WHOLES = "catalogs", "indicators", "variants", "tune.space"  # replaced, never added to
DATA_DIR, EXTENDS = "data_dir", "extends"  # these say how to read a file, and are no settings


def load_tree(path: str | os.PathLike[str] | None, overrides: Mapping[str, Any]) -> Tree:
    tree, overrides = {} if path is None else _extended(Path(path), ()), dict(overrides)
    tree = {name: value for name, value in tree.items() if value is not None}
    if folder := overrides.pop(DATA_DIR, tree.pop(DATA_DIR, None)):
        if path is None:
            raise InputError("data_dir is where the paths in a config file start. Add --config, or give whole paths.")
        catalogs = tree.get("catalogs")
        for part in (tree, *(catalogs.values() if isinstance(catalogs, dict) else ())):
            _start_paths_at(str(folder), part, TABLES)
    return overridden(tree, overrides)


def _start_paths_at(folder: str, part: Any, names: tuple[str, ...]) -> None:
    if isinstance(part, dict):
        _start_paths_at(folder, part.get("checkpoint"), ("file", "ids"))
        for name in names:
            if isinstance(part.get(name), str) and "://" not in part[name]:
                part[name] = os.path.join(os.path.expanduser(folder), os.path.expanduser(part[name]))


def dotted(tree: Mapping[str, Any], prefix: str = "") -> Tree:
    """A group of settings becomes its members, so that it adds to a config's own group and does not replace it."""
    flat: Tree = {}
    for key, value in tree.items():
        name = f"{prefix}{key}"
        is_group = isinstance(value, dict) and value and name not in WHOLES
        flat |= dotted(value, f"{name}.") if is_group else {name: value}
    return flat


def overridden(tree: Tree, overrides: Mapping[str, Any]) -> Tree:
    """An override also wins over the catalogs' own entries, but for their tables and labels."""
    for name, value in overrides.items():
        # A key of tune.space is itself a dotted name.
        *parents, leaf = name.split(".", 2 if name.startswith("tune.space.") else -1)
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
        return name, value if name in ("label", DATA_DIR) else yaml.safe_load(value)
    except (yaml.YAMLError, ValueError):  # a bare comma, or an impossible date
        return name, value


def _without(own: Any, name: str) -> Any:
    if not isinstance(own, dict):
        return own
    return {key: value for key, value in dotted(own).items() if not f"{key}.".startswith(f"{name}.")}


def _extended(path: Path, extending: tuple[Path, ...]) -> Tree:
    """A file's settings over those of the file that it extends."""
    if path.resolve() in extending:
        raise InputError(f"The config {path} extends itself.")
    tree = _read_yaml(path)
    if EXTENDS not in tree:
        return tree
    base = _extended(path.parent / str(tree.pop(EXTENDS)), (*extending, path.resolve()))
    catalogs = {"catalogs": tree.pop("catalogs")} if "catalogs" in tree else {}
    return overridden(base, dotted(tree)) | catalogs


def _read_yaml(path: Path) -> Tree:
    try:
        tree = yaml.safe_load(path.read_bytes()) or {}
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"The config {path} cannot be read: {error}") from error
    if not isinstance(tree, dict):
        raise InputError(f"The config {path} must hold `name: value` lines.")
    return {str(name): value for name, value in tree.items()}
