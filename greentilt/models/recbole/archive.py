"""Reads and rewrites a `torch.save` file without running or importing anything that it names."""

import io
import math
import pickle
import zipfile
from typing import Any

import torch
from torch import Tensor

from greentilt.errors import InputError

_DTYPES = {
    "torch.FloatStorage": torch.float32,
    "torch.DoubleStorage": torch.float64,
    "torch.HalfStorage": torch.float16,
    "torch.BFloat16Storage": torch.bfloat16,
    "torch.LongStorage": torch.int64,
    "torch.IntStorage": torch.int32,
    "torch.BoolStorage": torch.bool,
}


class Record(dict):
    """What an object would have been made from: its class's name, arguments, items and state."""

    origin = ""
    arguments: tuple = ()
    state: Any = None

    def __init__(self, *arguments: Any, **_: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __hash__(self) -> int:  # type: ignore[override]
        return id(self)

    def __call__(self, *arguments: Any) -> Record:
        return Record(*arguments)

    def extend(self, values: Any) -> None:
        """Stands in for a list's; the values are not needed."""

    append = extend


class _InertUnpickler(pickle.Unpickler):
    """Every class and function, without exception, becomes a fresh kind of `Record`."""

    def find_class(self, module: str, name: str) -> type:
        return type("Record", (Record,), {"origin": f"{module}.{name}"})

    def persistent_load(self, key: Any) -> Any:
        return key


class TorchArchive:
    """`root` is the saved object, with a `Record` in place of everything but plain data."""

    def __init__(self, data: bytes) -> None:
        try:
            self._zip = zipfile.ZipFile(io.BytesIO(data))
            self._folder = self._zip.namelist()[0].partition("/")[0]
            self.root = _InertUnpickler(io.BytesIO(self._zip.read(f"{self._folder}/data.pkl"))).load()
        except Exception as error:  # a damaged pickle can raise anything
            raise InputError(
                f"The checkpoint is damaged or was not saved by torch 1.6 or later ({error}). "
                "Give the .pth file that RecBole saved."
            ) from error
        self._storages: dict[str, Tensor] = {}

    @property
    def other_parameters(self) -> dict[str, Any]:
        """What RecBole's trainer saves of a model beside its state dict."""
        others = self.root.get("other_parameter")
        return others if isinstance(others, dict) else {}

    def tensor(self, record: Any) -> Tensor:
        """The tensor that a record describes. Writing to it changes what `to_bytes` returns."""
        try:
            if record.origin != "torch._utils._rebuild_tensor_v2":
                raise ValueError(f"it is a {record.origin}")
            (_, kind, key, *_), offset, shape, strides = record.arguments[:4]
            name = f"{self._folder}/data/{key}"
            if name not in self._storages:
                self._storages[name] = torch.frombuffer(bytearray(self._zip.read(name)), dtype=torch.uint8)
            storage = self._storages[name].view(_DTYPES[kind.origin])
            if math.prod(shape) > len(storage):
                raise ValueError("it is larger than its data")
            return storage.as_strided(shape, strides, offset)
        except (AttributeError, KeyError, RuntimeError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(f"A tensor of the checkpoint cannot be read ({error}). Save it again.") from error

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as out:
            for name in self._zip.namelist():
                opened = self._storages.get(name)
                out.writestr(
                    zipfile.ZipInfo(name), self._zip.read(name) if opened is None else opened.numpy().tobytes()
                )
        return buffer.getvalue()
