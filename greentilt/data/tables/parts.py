"""Which files of a folder are the parts of its table."""

import json
import re
from dataclasses import dataclass
from urllib.parse import unquote

import pyarrow.parquet as pq
from pyarrow import fs

from greentilt.errors import InputError
from greentilt.store.locations import Location

NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
DELTA_LOG = "_delta_log"
# These formats keep replaced files beside the current ones.
VERSIONED_FORMATS = {
    "Delta Lake": rf"(^|/){DELTA_LOG}/",
    "Iceberg": r"(^|/)metadata/[^/]*metadata\.json(\.gz)?$",
    "Hudi": r"(^|/)\.hoodie/",
}
NO_PART = r"(^|/)[._]|_\$folder\$$"  # markers, checksums and unfinished work


@dataclass(frozen=True)
class Part:
    """A file, with the columns that its folders give it, as in `year=2026/part-0.parquet`."""

    location: Location
    partitions: dict[str, str | None]


def parts_of(folder: Location, name: str) -> list[Part]:
    """The files at any depth that hold the current rows, in the order of their paths. `name` is for messages."""
    root = _table_root(folder)
    entries = root.filesystem.get_file_info(fs.FileSelector(root.path, recursive=True))
    sizes = {entry.path.removeprefix(f"{root.path}/"): entry.size for entry in entries if entry.is_file}
    if (root / DELTA_LOG).is_folder():
        parts = _delta_parts(root, name)
        return [part for part in parts if part.location.path.startswith(f"{folder.path}/")]
    for kind, pattern in VERSIONED_FORMATS.items():
        if any(re.search(pattern, path) for path in sizes):
            raise _not_followed(name, f"holds a table in {kind} format")
    paths = sorted(path for path, size in sizes.items() if size and not re.search(NO_PART, path))
    return [Part(root / path, _partitions(path)) for path in paths]


def _table_root(folder: Location) -> Location:
    """The versioned table that a folder is a partition or the data of, or else the folder itself."""
    root = folder
    while "=" in root.name:
        root = root.parent
    if root.name == "data" and any(
        re.search(VERSIONED_FORMATS["Iceberg"], file.path) for file in _files_in(root.parent / "metadata")
    ):
        return root.parent
    return root if (root / DELTA_LOG).is_folder() or (root / ".hoodie").is_folder() else folder


def _files_in(folder: Location) -> list[Location]:
    return folder.files() if folder.is_folder() else []


def _partitions(path: str) -> dict[str, str | None]:
    pairs = re.findall("([^/=]+)=([^/]*)/", path)
    return {key: None if value == NULL_PARTITION else unquote(value) for key, value in pairs}


def _delta_parts(root: Location, name: str) -> list[Part]:
    """The files that the log has added and not removed."""
    current: dict[str, dict] = {}
    for action in _delta_actions(root / DELTA_LOG, name):
        options = dict((action.get("metaData") or {}).get("configuration") or {})
        if options.get("delta.columnMapping.mode", "none") != "none" or action.get("sidecar"):
            raise _not_followed(name, "is a Delta Lake table with mapped columns or a checkpoint in several layers")
        if removed := action.get("remove"):
            current.pop(unquote(removed["path"]), None)
        if added := action.get("add"):
            if added.get("deletionVector") or re.match(r"/|\w+:/", added["path"]):
                raise _not_followed(name, "is a Delta Lake table with deletion vectors or with files elsewhere")
            current[unquote(added["path"])] = added
    return [Part(root / path, dict(current[path].get("partitionValues") or {})) for path in sorted(current)]


def _delta_actions(log: Location, name: str) -> list[dict]:
    """Those of the last checkpoint that is one file, if there is any, and of every commit after it."""
    files = {file.name: file for file in log.files()}
    commits = {int(each[:20]): file for each, file in files.items() if re.fullmatch(r"\d{20}\.json", each)}
    checkpoints = [each for each in files if re.fullmatch(r"\d{20}\.checkpoint\.parquet", each)]
    actions, first = [], 0
    if checkpoints:
        first = int(max(checkpoints)[:20]) + 1
        actions = pq.read_table(files[max(checkpoints)].path, filesystem=log.filesystem).to_pylist()
    versions = sorted(version for version in commits if version >= first)
    if versions != list(range(first, first + len(versions))) or not (versions or checkpoints):
        raise _not_followed(name, "is a Delta Lake table whose log is not whole")
    try:
        for version in versions:
            commit = [json.loads(line) for line in commits[version].read_bytes().splitlines() if line.strip()]
            actions += sorted(commit, key=lambda action: "add" in action)  # a commit may replace a file by itself
    except ValueError as error:
        raise _not_followed(name, "is a Delta Lake table whose log is damaged") from error
    return actions


def _not_followed(name: str, cause: str) -> InputError:
    return InputError(
        f"{name} {cause}, so its files may hold rows that were removed. "
        "Write its current version to a new folder as plain Parquet, and give that."
    )
