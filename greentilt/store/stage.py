"""A stage is one typed input, which is both the argument of its work and the key of its result in the cache."""

import hashlib
import json
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic_core import to_jsonable_python

from greentilt.registry import Part
from greentilt.store.locations import Location

KEY_FORMAT = 1  # part of every stage's key, so raising it discards all stored work


@dataclass(frozen=True)
class Artifact[Facts]:
    """A finished stage whose files have been verified."""

    folder: Location
    content_hash: str  # of its files; it stands for the artifact in the keys of later stages
    facts: Facts  # what its `build` returned


class Stage[Facts](ABC):
    """Derive a frozen dataclass whose fields are all that `build` reads.

    Every field is part of the key, except those with `compare=False`. Those must not change the result.
    """

    label: ClassVar[str]  # begins the folder's name, and may name fields, as in "model-{backbone.name}"
    revision: ClassVar[int] = 1  # raise it when `build` would give another result for the same fields

    @abstractmethod
    def build(self, folder: Location) -> Facts:
        """Write the result into `folder`, which may hold the files of an interrupted attempt.

        Returns:
            What the stage counted, as a Pydantic model, a dataclass or None. The annotation is used to read it back.
        """

    def recipe(self) -> dict[str, Any]:
        """The key in full, as the manifest records it: settings by value, and data by the hash of its content."""
        recipe: dict[str, Any] = {"format": KEY_FORMAT, "stage": self.label.format_map(vars(self))}
        recipe |= {"settings": {}, "inputs": {}}
        for name, value in _key_fields(self).items():
            recipe["inputs" if isinstance(value, Artifact | pd.DataFrame) else "settings"][name] = _describe(value)
        return recipe if self.revision == 1 else recipe | {"revision": self.revision}


def hash_of_json(value: Any) -> str:
    """The SHA-256 of plain values, whatever the order of their keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _key_fields(record: Any) -> dict[str, Any]:
    """None is left out, so that a new optional field keeps the keys of stored work."""
    values = {field.name: getattr(record, field.name) for field in fields(record) if field.compare}
    return {name: value for name, value in values.items() if value is not None}


def _describe(value: Any) -> Any:
    match value:
        case Artifact():
            return value.content_hash
        case Location() | os.PathLike():
            raise TypeError(f"The path {value} cannot be part of a stage's key. Use its content.")
        case pd.DataFrame():
            return _table_hash(value)
        case np.ndarray():
            return [value.shape, _table_hash(pd.DataFrame({"values": value.ravel()}))]
        case bytes():
            return hashlib.sha256(value).hexdigest()
        case Part():
            return {"name": value.name, "code": value.code_version(), "options": to_jsonable_python(value)}
        case Mapping():
            return {name: _describe(each) for name, each in value.items()}
        case list() | tuple():
            return [_describe(each) for each in value]
    return _describe(_key_fields(value)) if is_dataclass(value) else to_jsonable_python(value, inf_nan_mode="null")


def _table_hash(table: pd.DataFrame) -> str:
    """The same for one table however it was saved."""
    digest = hashlib.sha256(str(len(table)).encode())
    for name, column in table.items():
        digest.update(str(name).encode())
        if column.dtype.kind == "M":  # formats differ in their unit of time
            column = pd.concat([column.dt.as_unit("us"), column.dt.nanosecond], axis=1)
        digest.update(pd.util.hash_pandas_object(column, index=False).to_numpy().tobytes())
    return digest.hexdigest()
