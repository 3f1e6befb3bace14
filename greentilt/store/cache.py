"""The stage cache. A stage's folder is named by its key, and counts once its files match its manifest."""

import hashlib
import time
from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any, get_type_hints

import pandas as pd
from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_jsonable_python

from greentilt.errors import InputError
from greentilt.progress import logger
from greentilt.store.claims import claimed
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact, Facts, Stage, _describe, hash_of_json

STAGES, MANIFEST = "stages", "manifest.json"
WORK = "work"  # a folder for a stage's checkpoints, which is deleted when the stage is finished
EXTRA = "extra"  # a folder for by-products: they are verified, but do not change the keys of later stages
PACKAGES = (
    *("greentilt", "ray", "torch", "recbole", "sentence-transformers", "transformers", "faiss-cpu"),
    *("numba", "numpy", "pandas", "pyarrow"),
)


class Manifest(BaseModel, extra="allow"):
    """Written last. It also records the stage's recipe, the packages' versions and the time taken."""

    files: dict[str, dict[str, Any]]  # the size and hash of each
    extra_files: dict[str, dict[str, Any]] = {}  # the same for those in `EXTRA`
    facts: Any
    facts_hash: str | None = None  # absent before release 0.3


class StageCache:
    """The stages in one folder.

    Attributes:
        used: The names of the stages that were asked for, in order.
        computed: Those of them that were not found stored.
    """

    def __init__(self, root: Location) -> None:
        self.root = root
        self.used: list[str] = []
        self.computed: list[str] = []

    def get(self, stage: Stage[Facts]) -> Artifact[Facts]:
        """The stage's result, built if it is missing or damaged. If another run is building it, this one waits."""
        return self._get(stage.recipe(), stage.build, get_type_hints(stage.build)["return"])

    def stage(self, label: str, settings: Any, inputs: Any, build: Callable[[Location], Any]) -> Artifact[Any]:
        recipe = {"format": 1, "stage": label, "settings": to_jsonable_python(settings), "inputs": _describe(inputs)}
        return self._get(recipe, build, Any)

    def _get(self, recipe: dict[str, Any], build: Callable[[Location], Any], facts_type: Any) -> Artifact[Any]:
        name = f"{recipe['stage']}-{hash_of_json(recipe)[:16]}"
        folder, outcome = self.root / STAGES / name, "cached"
        if (manifest := _verified_manifest(folder)) is None:
            with claimed(folder) as confirm_claim:
                if (manifest := _verified_manifest(folder)) is None:  # or the run that this one waited for built it
                    manifest = _build(folder, recipe, build, confirm_claim)
                    outcome = f"done in {manifest.model_dump()['seconds']:.1f} s"
                    self.computed.append(name)
        logger.info(f"{recipe['stage']}: {outcome}")
        if name not in self.used:
            self.used.append(name)
        facts = None if facts_type is type(None) else TypeAdapter(facts_type).validate_python(manifest.facts)
        return Artifact(folder, hash_of_json(manifest.files), facts)

    def open(self, name: str) -> Artifact[None]:
        """The files of a stage that a summary names. Raises `InputError` if any is missing or damaged."""
        folder = self.root / STAGES / name
        if (manifest := _verified_manifest(folder)) is None:
            raise InputError(f"Part of {folder} is missing or damaged. Repeat the command that made the folder.")
        return Artifact(folder, hash_of_json(manifest.files), None)


def _build(
    folder: Location, recipe: dict[str, Any], build: Callable[[Location], Any], confirm_claim: Callable[[], None]
) -> Manifest:
    _clear_damage(folder)
    started = time.perf_counter()
    facts = to_jsonable_python(build(folder))
    manifest = Manifest(
        **recipe,
        facts=facts,
        facts_hash=hash_of_json(facts),
        files={file.name: _size_and_hash(file) for file in folder.files()},
        extra_files={f"{EXTRA}/{file.name}": _size_and_hash(file) for file in (folder / EXTRA).files()},
        packages={package: version(package) for package in PACKAGES},
        seconds=round(time.perf_counter() - started, 3),
    )
    confirm_claim()
    (folder / MANIFEST).write_json(manifest.model_dump())
    (folder / WORK).delete()
    return manifest


def _read_manifest(folder: Location) -> Manifest | None:
    try:
        manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    return manifest if manifest.facts_hash in (None, hash_of_json(manifest.facts)) else None


def _verified_manifest(folder: Location) -> Manifest | None:
    manifest = _read_manifest(folder)
    return None if manifest is None or _damaged_files(folder, manifest) else manifest


def _damaged_files(folder: Location, manifest: Manifest) -> list[Location]:
    recorded = {folder / name: description for name, description in (manifest.files | manifest.extra_files).items()}
    return [file for file in recorded if not file.is_file() or _size_and_hash(file) != recorded[file]]


def _clear_damage(folder: Location) -> None:
    """Delete what a killed writer left, and every file of a finished stage that its manifest does not vouch for."""
    folder.delete_partial_files()
    if (folder / MANIFEST).is_file():
        logger.warning(f"{folder} is damaged, and is built again")
        manifest = _read_manifest(folder)
        sound = set() if manifest is None else {folder / name for name in manifest.files | manifest.extra_files}
        sound -= set(_damaged_files(folder, manifest)) if manifest else set()
        for file in (*folder.files(), *(folder / EXTRA).files()):
            if file not in sound and file.name != MANIFEST:
                file.delete()
        (folder / MANIFEST).delete()


def _size_and_hash(file: Location) -> dict[str, Any]:
    with file.filesystem.open_input_stream(file.path, compression=None) as stream:
        digest = hashlib.file_digest(stream, "sha256")
    return {"bytes": file.size(), "sha256": digest.hexdigest()}


FORMAT = 2
Input = Artifact | pd.DataFrame | None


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
