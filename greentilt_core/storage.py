"""Files and folders, local or on S3, behind one path-like class."""

import json
import os
import uuid
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy
from pyarrow import fs

from greentilt_core.errors import InputError


@dataclass(frozen=True)
class Location:
    """An absolute path on a filesystem. Writes are atomic: a reader sees the old file or the new one."""

    filesystem: fs.FileSystem = field(compare=False)
    path: str

    @classmethod
    def parse(cls, where: str | os.PathLike[str]) -> "Location":
        text = os.fspath(where)
        if "://" not in text:
            return cls(fs.LocalFileSystem(), os.path.abspath(os.path.expanduser(text)))
        try:
            filesystem, path = fs.FileSystem.from_uri(text)
        except (pa.ArrowInvalid, OSError) as error:
            raise InputError(f"Cannot open {text}: use a local path or s3://bucket/key. ({error})") from error
        return cls(filesystem, path.rstrip("/"))

    def __truediv__(self, name: str) -> "Location":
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
    def parent(self) -> "Location":
        return Location(self.filesystem, os.path.dirname(self.path))

    def is_file(self) -> bool:
        return self.filesystem.get_file_info(self.path).type == fs.FileType.File

    def is_folder(self) -> bool:
        return self.filesystem.get_file_info(self.path).type == fs.FileType.Directory

    def files(self) -> list["Location"]:
        """The files directly inside, by name, without hidden ones."""
        found = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        return [self / name for name in sorted(f.base_name for f in found if f.is_file) if name[0] != "."]

    def size(self) -> int | None:
        """Bytes, or None where there is no such file."""
        return self.filesystem.get_file_info(self.path).size

    def delete(self) -> None:
        if self.is_file():
            self.filesystem.delete_file(self.path)
        elif self.is_folder():
            self.filesystem.delete_dir(self.path)

    def read_bytes(self) -> bytes:
        """The content, unpacked if the name ends in .gz, .bz2 or .zst."""
        with self.filesystem.open_input_stream(self.path) as stream:
            return stream.read()

    def write_bytes(self, data: bytes) -> None:
        if not self.is_local:  # an object appears only when its upload is complete
            with self.filesystem.open_output_stream(self.path, compression=None) as stream:
                stream.write(data)
            return
        self.filesystem.create_dir(self.parent.path)
        partial = self.parent / f".{uuid.uuid4().hex}.partial"
        try:
            with open(partial.path, "wb") as stream:
                stream.write(data)
            os.replace(partial.path, self.path)
        finally:
            partial.delete()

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
    return json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False).encode() + b"\n"


def parquet_bytes(frame: pd.DataFrame) -> bytes:
    return frame.to_parquet(index=False)


def parquet_frame(data: bytes) -> pd.DataFrame:
    return pq.ParquetFile(pa.BufferReader(data)).read().to_pandas()
