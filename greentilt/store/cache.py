"""The stage cache. A stage's folder is named by its key, and counts once its files match its manifest."""

import hashlib
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib.metadata import version
from typing import Any, get_type_hints

from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_jsonable_python

from greentilt.errors import InputError
from greentilt.progress import logger
from greentilt.store.claims import claimed
from greentilt.store.locations import Location
from greentilt.store.stage import Artifact, Stage, hash_of_json

STAGES, MANIFEST = "stages", "manifest.json"
WORK = "work"  # a folder for a stage's checkpoints, which is deleted when the stage is finished
EXTRA = "extra"  # a folder for by-products: they are verified, but do not change the keys of later stages
PACKAGES = (
    *("greentilt", "ray", "torch", "recbole", "sentence-transformers", "transformers", "faiss-cpu"),
    *("numba", "numpy", "pandas", "pyarrow"),
)


class Manifest(BaseModel, extra="allow"):
    """Written last. It also records the stage's recipe and the versions of the packages."""

    files: dict[str, dict[str, Any]]  # the size and hash of each
    extra_files: dict[str, dict[str, Any]] = {}  # the same for those in `EXTRA`
    facts: Any
    facts_hash: str | None = None  # absent before release 0.3
    seconds: float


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

    def get[Facts](self, stage: Stage[Facts]) -> Artifact[Facts]:
        """The stage's result, built if it is missing or damaged. If another run is building it, this one waits."""
        recipe = stage.recipe()
        name = f"{recipe['stage']}-{hash_of_json(recipe)[:16]}"
        folder, outcome = self.root / STAGES / name, "cached"
        if (manifest := _verified_manifest(folder)) is None:
            with claimed(folder) as confirm_claim:
                if (manifest := _verified_manifest(folder)) is None:  # or the run that this one waited for built it
                    manifest = _build(stage, recipe, folder, confirm_claim)
                    outcome = f"done in {manifest.seconds:.1f} s"
                    self.computed.append(name)
        logger.info(f"{recipe['stage']}: {outcome}")
        if name not in self.used:
            self.used.append(name)
        facts_type = get_type_hints(stage.build)["return"]
        facts: Any = None if facts_type is type(None) else TypeAdapter(facts_type).validate_python(manifest.facts)
        return Artifact(folder, hash_of_json(manifest.files), facts)

    def finished(self, label: str) -> list[Artifact[None]]:
        """Every sound stage with this label, whatever its key, the newest first. They count as used."""
        written = {name: (self.root / STAGES / name).written_at(MANIFEST) for name in self._names(label)}
        names = sorted(written, key=lambda name: (-written[name].get(MANIFEST, 0), name))
        manifests = {name: each for name in names if (each := _verified_manifest(self.root / STAGES / name))}
        if unused := [name for name in manifests if name not in self.used]:
            logger.info(f"{label}: cached")
            self.used += unused
        return [Artifact(self.root / STAGES / name, hash_of_json(each.files), None) for name, each in manifests.items()]

    def replace(self, label: str, stage: Stage[None]) -> None:
        """Build a stage, and delete all others with this label. Whoever builds such stages must work `alone`."""
        kept = self.get(stage).folder.name
        others = [name for name in self._names(label) if name != kept]
        for name in others:
            (self.root / STAGES / name).delete()
        self.used = [name for name in self.used if name not in others]
        self.computed = [name for name in self.computed if name not in others]

    def alone(self) -> AbstractContextManager[object]:
        """A block that only one of the runs in this folder is in at a time."""
        return claimed(self.root / STAGES)

    def open(self, name: str) -> Artifact[None]:
        """The files of a stage that a summary names. Raises `InputError` if any is missing or damaged."""
        folder = self.root / STAGES / name
        if (manifest := _verified_manifest(folder)) is None:
            raise InputError(f"Part of {folder} is missing or damaged. Repeat the command that made the folder.")
        return Artifact(folder, hash_of_json(manifest.files), None)

    def _names(self, label: str) -> list[str]:
        return [name for name in (self.root / STAGES).folder_names() if name.startswith(f"{label}-")]


def _build(stage: Stage[Any], recipe: dict[str, Any], folder: Location, confirm_claim: Callable[[], None]) -> Manifest:
    _clear_damage(folder)
    started = time.perf_counter()
    facts = to_jsonable_python(stage.build(folder))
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
    except FileNotFoundError, ValueError:
        return None
    return manifest if manifest.facts_hash in (None, hash_of_json(manifest.facts)) else None


def _verified_manifest(folder: Location) -> Manifest | None:
    manifest = _read_manifest(folder)
    if manifest and len(_sound_files(folder, manifest)) == len(manifest.files | manifest.extra_files):
        return manifest
    return None


def _sound_files(folder: Location, manifest: Manifest) -> list[Location]:
    recorded = {folder / name: entry for name, entry in (manifest.files | manifest.extra_files).items()}
    return [file for file, entry in recorded.items() if file.is_file() and _size_and_hash(file) == entry]


def _clear_damage(folder: Location) -> None:
    """Delete what a killed writer left, and each file of a finished stage that its manifest does not vouch for.

    The sound files stay, so that one damaged shard does not cost the others.
    """
    folder.delete_partial_files()
    if (folder / MANIFEST).is_file():
        logger.warning(f"{folder} is damaged, and is built again")
        manifest = _read_manifest(folder)
        kept = {folder / MANIFEST, *(_sound_files(folder, manifest) if manifest else ())}
        for file in {*folder.files(), *(folder / EXTRA).files()} - kept:
            file.delete()
        (folder / MANIFEST).delete()  # last, or an interruption would leave a damaged file that passes for a shard


def _size_and_hash(file: Location) -> dict[str, Any]:
    with file.filesystem.open_input_stream(file.path, compression=None) as stream:
        return {"bytes": file.size(), "sha256": hashlib.file_digest(stream, "sha256").hexdigest()}
