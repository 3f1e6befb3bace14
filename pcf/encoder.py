"""Sentence embeddings, and the identity of the model that makes them."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from greentilt.errors import InputError

if TYPE_CHECKING:
    from sentence_transformers import SentenceTransformer

Vectors = NDArray[np.float32]

MODEL_FILES = ["*.json", "*.txt", "*.model", "*.safetensors"]
OTHER_RUNTIMES = ["onnx/*", "openvino/*"]
MAX_CHARACTERS = 2000  # beyond any encoder's window here; spares the tokenizer
CPU_BATCH_SIZE, GPU_BATCH_SIZE = 16, 64  # a small batch has less padding, and stays in the processor's cache


class Encoder:
    """A sentence-transformers model, loaded at first use, on the GPU if there is one."""

    def __init__(self, name: str) -> None:
        self.name = name

    @cached_property
    def _model(self) -> SentenceTransformer:
        folder = model_folder(self.name)

        from sentence_transformers import SentenceTransformer
        from transformers.utils import logging

        logging.disable_progress_bar()
        return SentenceTransformer(str(folder), local_files_only=True)

    def encode(self, texts: Sequence[str]) -> Vectors:
        """Unit vectors, (len(texts), d). Each distinct text is embedded once."""
        row_of: dict[str, int] = {}
        rows = [row_of.setdefault(_tokenizable(text), len(row_of)) for text in texts]
        batch_size = CPU_BATCH_SIZE if self._model.device.type == "cpu" else GPU_BATCH_SIZE
        vectors = self._model.encode(
            list(row_of) or [""], batch_size=batch_size, normalize_embeddings=True, show_progress_bar=False
        )
        return np.asarray(vectors, dtype=np.float32)[rows]


def unit_rows(vectors: NDArray[np.floating]) -> Vectors:
    """Rows scaled to length 1. A row of zeros stays so."""
    length = np.linalg.norm(vectors, axis=1, keepdims=True)
    return (vectors / np.maximum(length, 1e-12)).astype(np.float32)


def _tokenizable(text: str) -> str:
    """The tokenizer refuses lone surrogates."""
    return text[:MAX_CHARACTERS].encode(errors="replace").decode()


def model_folder(name: str) -> Path:
    """Where the model's files are. The network is used only when the cache lacks them."""
    if Path(name).is_dir():
        return Path(name)

    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        cached = [try_to_load_from_cache(name, file) for file in ("model.safetensors", "tokenizer.json")]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
        return Path(snapshot_download(name, allow_patterns=MODEL_FILES, ignore_patterns=OTHER_RUNTIMES))
    except Exception as error:  # the hub's client raises unrelated classes for names, files and transport
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The encoder {name!r} is not a folder, is not cached and could not be downloaded ({cause}). "
            "Check the name and the connection, or set `estimate.encoder` to a folder that holds the model."
        ) from error


def model_revision(name: str) -> str:
    """The hub's commit for a model name, or a hash of the files for a folder."""
    folder = model_folder(name)
    if not Path(name).is_dir():
        return folder.name
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        if path.is_file() and not any(part.startswith(".") for part in relative.parts):
            with path.open("rb") as file:
                digest.update(relative.as_posix().encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]
