"""Files and folders, local or on S3, behind one path-like class."""

import json
import os
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy
from pyarrow import fs

from greentilt.errors import InputError

PARTIAL = ".partial-"  # begins the name of a file that is still being written
UPLOAD = "/runtime_resources/working_dir_files/"  # where `ray job submit --working-dir` unpacks, and runs the job


@dataclass(frozen=True)
class Location:
    """An absolute path on a filesystem. Writes are atomic: a reader sees the old file or the new one."""

    filesystem: fs.FileSystem = field(compare=False)
    path: str

    @classmethod
    def parse(cls, where: str | os.PathLike[str]) -> Location:
        """From a local path, which may be relative, or from a URL such as `s3://bucket/key`."""
        text = os.fspath(where)
        if "://" not in text:
            path = os.path.abspath(os.path.expanduser(text))
            if UPLOAD in path and not os.path.exists(path):
                raise InputError(
                    f"{text} is not in the job's uploaded folder, which leaves out what .gitignore lists and is "
                    "deleted after the job. Give inputs and --out as absolute paths that every node sees, or as s3://."
                )
            return cls(fs.LocalFileSystem(), path)
        try:
            filesystem, path = fs.FileSystem.from_uri(text)
        except (pa.ArrowInvalid, OSError) as error:
            raise InputError(f"Cannot open {text}: use a local path or s3://bucket/key. ({error})") from error
        return cls(filesystem, path.rstrip("/"))

    def __truediv__(self, name: str) -> Location:
        return Location(self.filesystem, f"{self.path}/{name}")

    def __str__(self) -> str:
        return self.path if self.is_local else f"{self.filesystem.type_name}://{self.path}"

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, fs.LocalFileSystem)

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def parent(self) -> Location:
        return Location(self.filesystem, os.path.dirname(self.path))

    def is_file(self) -> bool:
        return self.filesystem.get_file_info(self.path).type == fs.FileType.File

    def is_folder(self) -> bool:
        return self.filesystem.get_file_info(self.path).type == fs.FileType.Directory

    def files(self) -> list[Location]:
        """The files directly inside, by name, without hidden ones."""
        names = sorted(entry.base_name for entry in self._entries() if entry.is_file)
        return [self / name for name in names if not name.startswith(".")]

    def folder_names(self) -> list[str]:
        """The names of the folders directly inside."""
        return [entry.base_name for entry in self._entries() if not entry.is_file] if self.is_folder() else []

    def _entries(self) -> list[fs.FileInfo]:
        return self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True))

    def written_at(self, prefix: str) -> dict[str, float]:
        """When each file whose name starts with `prefix` was last written, in seconds on the storage's clock."""
        files = (entry for entry in self._entries() if entry.is_file and entry.base_name.startswith(prefix))
        return {file.base_name: file.mtime_ns / 1e9 for file in files}

    def size(self) -> int | None:
        """Bytes, or None where there is no such file."""
        return self.filesystem.get_file_info(self.path).size

    def holds(self, data: bytes | None) -> bool:
        """Whether the file is exactly `data`; for None, whether there is none."""
        return self.size() is None if data is None else self.size() == len(data) and self.read_bytes() == data

    def delete(self) -> None:
        with suppress(FileNotFoundError):  # another run was first
            if self.is_file():
                self.filesystem.delete_file(self.path)
            elif self.is_folder():
                self.filesystem.delete_dir(self.path)

    def delete_partial_files(self) -> None:
        """Those that a killed writer left in this folder."""
        for name in self.written_at(PARTIAL):
            (self / name).delete()

    def read_bytes(self) -> bytes:
        """The content, unpacked if the name ends in .gz, .bz2 or .zst."""
        with self.filesystem.open_input_stream(self.path) as stream:
            return stream.read()

    def write_bytes(self, data: bytes) -> None:
        self.parent.replace_files({self.name: data})

    def replace_files(self, files: Mapping[str, bytes | None]) -> None:
        """Write files into this folder, in order; None deletes one. The last is absent while the others change.

        On a disk nothing changes until all have been written aside, so a full one costs no earlier file.
        """
        if UPLOAD in f"{self.path}/":
            raise InputError(
                f"{self} is inside the job's uploaded folder, which Ray deletes after the job. "
                "Set --out to an absolute path that every node sees, or to s3://bucket/key."
            )
        aside: dict[str, Location] = {}
        try:
            for name, data in files.items():
                if self.is_local and data:  # an empty file cannot be half written
                    aside[name] = (self / name).parent / f"{PARTIAL}{uuid.uuid4().hex}"
                    aside[name]._write_to_disk(data)
            *others, last = files
            if others:
                (self / last).delete()
            for name, data in files.items():
                if data is None:
                    (self / name).delete()
                elif name in aside:
                    os.replace(aside[name].path, (self / name).path)
                elif self.is_local:
                    (self / name)._write_to_disk(data)
                else:
                    (self / name)._upload(data)
        finally:
            for partial in aside.values():
                partial.delete()

    def _write_to_disk(self, data: bytes) -> None:
        try:
            os.makedirs(self.parent.path, exist_ok=True)
            with open(self.path, "wb") as stream:
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())  # or a machine that crashes may keep the name without the content
        except OSError as error:
            raise OSError(error.errno, error.strerror, self.parent.path) from error

    def _upload(self, data: bytes) -> None:
        """An object appears when its stream is closed, which Arrow also does for one that was interrupted."""
        try:
            with self.filesystem.open_output_stream(self.path, compression=None) as stream:
                stream.write(data)
        except KeyboardInterrupt, SystemExit:
            if self.size() == 0:
                self.delete()
            raise

    def read_json(self) -> Any:
        return json.loads(self.read_bytes())

    def write_json(self, value: Any) -> None:
        self.write_bytes(json_bytes(value))

    def read_frame(self) -> pd.DataFrame:
        return parquet_frame(self.read_bytes())

    def write_frame(self, frame: pd.DataFrame) -> None:
        self.write_bytes(parquet_bytes(frame))

    def read_arrays(self) -> dict[str, np.ndarray]:
        return safetensors.numpy.load(self.read_bytes())

    def write_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        self.write_bytes(safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in arrays.items()}))


def json_bytes(value: Any) -> bytes:
    """Indented JSON in UTF-8. NaN is refused."""
    return json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False).encode() + b"\n"


def parquet_bytes(frame: pd.DataFrame) -> bytes:
    """A table as the content of a Parquet file, without its index."""
    return frame.to_parquet(index=False)


def parquet_frame(data: bytes) -> pd.DataFrame:
    """The table in the content of a Parquet file."""
    return pq.ParquetFile(pa.BufferReader(data)).read().to_pandas()
