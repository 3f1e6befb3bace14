"""The run store: a stage's folder is named by what it is made from, and counts once its manifest is there."""

import hashlib
import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, TypeAlias

import pandas as pd
from pydantic_core import to_jsonable_python

from greentilt_core.errors import InputError
from greentilt_core.progress import say
from greentilt_core.storage import Location
from jobs.folder.claims import claimed

FORMAT = 2  # of a run folder
STAGE_FORMAT = 1  # part of every stage's name, so raising it discards all stored work
MANIFEST = "manifest.json"
WORK = "work"  # a stage's checkpoints, kept until its manifest is written
PACKAGES = (
    *("greentilt", "ray", "torch", "recbole", "sentence-transformers", "transformers", "faiss-cpu"),
    *("numba", "numpy", "pandas", "pyarrow"),
)

Facts = dict[str, Any]  # what a stage counted, kept in its manifest


@dataclass(frozen=True)
class Stage:
    folder: Location
    manifest: dict[str, Any]

    @property
    def facts(self) -> Facts:
        return self.manifest["facts"]


Input: TypeAlias = Stage | pd.DataFrame | None


class RunStore:
    def __init__(self, root: Location) -> None:
        self.root = root
        self.used: list[Stage] = []
        self.computed: list[str] = []

    def stage(
        self,
        label: str,
        settings: Mapping[str, Any],
        inputs: Mapping[str, Input],
        build: Callable[[Location], Facts],
    ) -> Stage:
        """The finished stage. `build` runs only if there is none, and may find its own earlier files.

        Of two runs that need one stage, one builds it and the other waits.
        """
        recipe = {
            "format": STAGE_FORMAT,
            "stage": label,
            "settings": to_jsonable_python(settings),
            "inputs": {name: _content_hash(value) for name, value in inputs.items()},
        }
        name = f"{label}-{_hash_of_json(recipe)[:16]}"
        built = len(self.computed)
        stage = self._finished(name) or self._build(name, recipe, build)
        cached = name not in self.computed[built:]
        say(f"{label}: cached" if cached else f"{label}: done in {stage.manifest['seconds']:.1f} s")
        self.used.append(stage)
        return stage

    def _build(self, name: str, recipe: dict[str, Any], build: Callable[[Location], Facts]) -> Stage:
        folder = self.root / "stages" / name
        with claimed(folder) as confirm:
            if stage := self._finished(name):  # by the run that this one waited for
                return stage
            _clear_damage(folder)
            started = time.perf_counter()
            facts = build(folder)
            manifest = recipe | {
                "facts": to_jsonable_python(facts),
                "files": {file.name: _describe(file) for file in folder.files()},
                "packages": {package: version(package) for package in PACKAGES},
                "seconds": round(time.perf_counter() - started, 3),
            }
            confirm()
            (folder / MANIFEST).write_json(manifest)
            (folder / WORK).delete()
        self.computed.append(name)
        return Stage(folder, manifest)

    def open(self, name: str) -> Stage:
        stage = self._finished(name)
        if stage is None:
            raise InputError(f"{self.root} lacks part of stages/{name}. Repeat the command that made the folder.")
        return stage

    def _finished(self, name: str) -> Stage | None:
        folder = self.root / "stages" / name
        if not (folder / MANIFEST).is_file():
            return None
        manifest = read_versioned(folder / MANIFEST)
        return None if _damaged(folder, manifest) else Stage(folder, manifest)


def _damaged(folder: Location, manifest: dict[str, Any]) -> list[Location]:
    return [folder / name for name, file in manifest["files"].items() if (folder / name).size() != file["bytes"]]


def _clear_damage(folder: Location) -> None:
    """What a killed writer left, and files that no longer match their manifest."""
    folder.delete_partial_files()
    if (folder / MANIFEST).is_file():
        for file in (*_damaged(folder, read_versioned(folder / MANIFEST)), folder / MANIFEST):
            file.delete()


def replace_outputs(folder: Location, files: Mapping[str, bytes | None]) -> None:
    """Replace a set of files, of which the last vouches for the rest. None deletes one; an equal one is left alone."""

    def changed() -> dict[str, bytes | None]:
        return {name: data for name, data in files.items() if not (folder / name).holds(data)}

    if changed():
        with claimed(folder):
            folder.delete_partial_files()
            *_, last = files
            folder.replace_files(changed() | {last: files[last]})


def read_versioned(file: Location) -> dict[str, Any]:
    """A manifest or a summary, in a format that this release knows."""
    try:
        content = file.read_json()
        newer = content["format"] > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{file} is damaged, or not greentilt's. Move it away, or use another folder.") from error
    if newer:
        raise InputError(f"{file} has format {content['format']}; this release reads {FORMAT}. Upgrade greentilt.")
    return content


def _describe(file: Location) -> dict[str, Any]:
    data = file.read_bytes()
    return {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}


def _hash_of_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _content_hash(value: Input) -> str | None:
    """The same for one table however it was saved, and for one artifact however it was computed."""
    if value is None:
        return None
    if isinstance(value, Stage):
        return _hash_of_json(value.manifest["files"])
    digest = hashlib.sha256(str(len(value)).encode())
    for name, column in value.items():
        digest.update(str(name).encode())
        column = (
            pd.concat([column.dt.as_unit("us"), column.dt.nanosecond], axis=1) if column.dtype.kind == "M" else column
        )
        digest.update(pd.util.hash_pandas_object(column, index=False).to_numpy().tobytes())
    return digest.hexdigest()
