"""The file of fitted weights that the reader and the pooling share. `python -m fitting` writes it."""

import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
from safetensors.numpy import load_file, save_file

from greentilt.pcf.library.load import FOLDER

READER_FILE, POOLING_FILE = FOLDER / "reader.safetensors", FOLDER / "pooling.safetensors"
Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class ReaderWeights:
    """A fitted reader.

    Attributes:
        vocabulary: The word of each row of `arrays["words"]`.
        type_names: The type of each row of `arrays["types"]`.
        arrays: What `reading.network` computes with.
    """

    vocabulary: list[str]
    type_names: list[str]
    arrays: Arrays

    @classmethod
    def load(cls, path: Path = READER_FILE) -> Self:
        stored = load_file(path)
        vocabulary, type_names = (stored.pop(name).tobytes().decode().split("\0") for name in ("vocabulary", "names"))
        words = stored.pop("words") * stored.pop("word scales").astype(np.float32)
        return cls(
            vocabulary,
            type_names,
            {name: array.astype(np.float32) for name, array in stored.items()} | {"words": words},
        )

    def save(self, path: Path = READER_FILE) -> None:
        """The words' vectors are most of the file, so each of their numbers gets one byte."""
        scales = np.maximum(abs(self.arrays["words"]).max(axis=1, keepdims=True) / 127, 1e-4).astype(np.float16)
        stored = {name: array.astype(np.float16) for name, array in self.arrays.items()}
        stored |= {
            "words": (self.arrays["words"] / scales).round().clip(-127, 127).astype(np.int8),
            "word scales": scales,
        }
        for name, texts in (("vocabulary", self.vocabulary), ("names", self.type_names)):
            stored[name] = np.frombuffer("\0".join(texts).encode(), np.uint8)
        save_file({name: np.ascontiguousarray(array) for name, array in stored.items()}, path)


@cache
def pooling_weights() -> list[Arrays]:
    """Those of each network in `pooling.network.weigh`."""
    stored = load_file(POOLING_FILE)
    return [dict(zip(stored, arrays, strict=True)) for arrays in zip(*stored.values(), strict=True)]


def save_pooling_weights(members: list[Arrays]) -> None:
    save_file({name: np.stack([weights[name] for weights in members]) for name in members[0]}, POOLING_FILE)


@cache
def reader_digest() -> str:
    """A hash of the reader's file, for cache keys."""
    return hashlib.sha256(READER_FILE.read_bytes()).hexdigest()
