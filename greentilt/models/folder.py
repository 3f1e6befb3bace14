"""A model's folder: what it holds, and the backbone built from it."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any

import pandas as pd

from greentilt.data.log import Log
from greentilt.data.stored_log import load_log
from greentilt.errors import InputError
from greentilt.models.backbone import Backbone
from greentilt.models.settings import TrainSettings
from greentilt.models.trained_ids import TrainedIds
from greentilt.registry import registered_parts
from greentilt.store.locations import Location

if TYPE_CHECKING:
    from torch import Tensor

    from greentilt.models.base import Recommender

VALIDATED = "model.safetensors"  # trained on the training split; every figure is measured with it
REFITTED = "refit.safetensors"  # trained on all events, for the lists
KNOWN = "known.safetensors"  # of an imported model: the users and items that it was trained on


def describe_model(
    folder: Location, backbone: Backbone, settings: TrainSettings, seed: int, log: Log, features: pd.DataFrame
) -> None:
    """Store everything but the weights in `folder`. The other arguments are those of `Backbone.build`.

    Defaults are written out, so that a later release builds the same model. A user's backbone is recorded
    with its dotted path, by which a new process finds it.
    """
    schedule = backbone.schedule(settings, len(log.train.items))
    description = {"backbone": backbone.name, "seed": seed, "train": schedule.model_dump()}
    if options := backbone.model_dump(mode="json"):
        description["options"] = options
    if not backbone.is_built_in():
        module = type(backbone).__module__
        description["path"] = None if module == "__main__" else f"{module}:{type(backbone).__qualname__}"
    (folder / "model.json").write_json(description)
    (folder / "users.parquet").write_frame(pd.DataFrame({"user_id": log.user_ids}))
    (folder / "items.parquet").write_frame(features.assign(item_id=log.item_ids))


def copy_description(source: Location, folder: Location) -> None:
    """Copy everything but the weights from `source` to `folder`, for another model of the same shape."""
    for name in ("model.json", "users.parquet", "items.parquet", KNOWN):
        if (source / name).is_file():
            (folder / name).write_bytes((source / name).read_bytes())


def read_description(folder: Location) -> tuple[Backbone, TrainSettings, int]:
    """The backbone, the train settings and the seed that `describe_model` stored.

    Raises:
        InputError: The backbone is a user's, and is neither registered nor at the recorded dotted path.
    """
    description: dict[str, Any] = (folder / "model.json").read_json()
    name = description["backbone"]
    if "path" in description and (Backbone.kind, name) not in registered_parts:
        if description["path"] is None:
            raise InputError(f"The backbone {name!r} was defined in a script or a notebook. Register it first.")
        try:
            Backbone.named(description["path"])
        except InputError as error:
            raise InputError(f"{error}. Make its module importable, or register {name!r} first.") from error
    backbone = Backbone.named(name)(**description.get("options", {}))
    return backbone, TrainSettings(**description["train"]), description["seed"]


def read_trained_ids(folder: Location, trained_on: Log) -> TrainedIds:
    """The users and items of the log that the model in `folder` has met."""
    known = TrainedIds.of(read_description(folder)[0], trained_on)
    if not (folder / KNOWN).is_file():
        return known
    imported = (folder / KNOWN).read_arrays()
    return TrainedIds(known.users & imported["users"], imported["items"])


def serving_weights(model_folder: Location) -> Location:
    """The weights that make the lists: those trained on all events, where there are any."""
    refitted = model_folder / REFITTED
    return refitted if refitted.is_file() else model_folder / VALIDATED


def read_tensors(file: Location) -> dict[str, Tensor]:
    """The named tensors of a safetensors file, on the CPU."""
    import safetensors.torch

    return safetensors.torch.load(file.read_bytes())


def write_tensors(file: Location, tensors: dict[str, Tensor]) -> None:
    """Store named tensors as a safetensors file."""
    import safetensors.torch

    file.write_bytes(safetensors.torch.save(tensors))


def trained_model(weights: Location, trained_on: Log, device: str) -> Recommender:
    """A new model with the stored `weights`, on `device`. The caller may change it."""
    backbone, settings, seed = read_description(weights.parent)
    model = backbone.build(settings, trained_on, (weights.parent / "items.parquet").read_frame(), seed)
    model.load_weights(read_tensors(weights))
    return model.to(device)


@lru_cache(maxsize=1)  # a worker serves many shards of one model
def load_model(weights: Location, log_folder: Location) -> tuple[Recommender, Log]:
    """The model, and the log that it was trained on. Both are shared between callers, and must not be changed."""
    import torch

    log = load_log(log_folder).log
    log = log.unsplit() if weights.name == REFITTED else log
    return trained_model(weights, log, "cuda" if torch.cuda.is_available() else "cpu"), log
