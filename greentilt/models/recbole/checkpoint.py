"""Moves weights between stock RecBole's checkpoints and our models, by the users' and items' own ids.

A checkpoint does not say which id each row belongs to. `ids` does: RecBole's `dataset.field2id_token`.
"""

import io
import json
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from greentilt.data.log import Log
from greentilt.errors import InputError, did_you_mean
from greentilt.models.backbone import Backbone
from greentilt.models.base import Recommender, Weights, copy_to_cpu
from greentilt.models.recbole.archive import TorchArchive
from greentilt.models.recbole.nets import ITEM, USER, hyperparameter_names
from greentilt.models.recbole.recommender import RecBoleRecommender
from greentilt.models.recbole_names import recbole_names
from greentilt.models.settings import TrainSettings

Ids = dict[str, list[str]]

_NOT_ARCHITECTURE = ("device", "train_batch_size", "MAX_ITEM_LIST_LENGTH", "_FIELD", "_PREFIX", "_path")
_PROPAGATED = {"restore_user_e": USER, "restore_item_e": ITEM}
_SAVE_IDS = "json.dump({f: list(t) for f, t in dataset.field2id_token.items()}, open('ids.json', 'w'))"


@dataclass(frozen=True)
class Imported:
    """`backbone.build(settings, log, ...)` gives a model that loads `weights`."""

    backbone: Backbone
    settings: TrainSettings
    weights: Weights
    known_users: np.ndarray  # (users,) bool; the others have the mean vector
    known_items: np.ndarray  # (items,) likewise


def read_ids(data: bytes) -> Ids:
    """Parse the JSON file of ids."""
    try:
        ids = json.loads(data)
    except ValueError:
        ids = None
    if not isinstance(ids, dict) or not all(isinstance(tokens, list) for tokens in ids.values()):
        raise InputError(f"The ids must be a JSON object of lists. Beside RecBole, run: {_SAVE_IDS}")
    return {field: [str(token) for token in tokens] for field, tokens in ids.items()}


def import_checkpoint(data: bytes, ids: Ids, log: Log) -> Imported:
    """The model in a stock RecBole .pth file, in the log's numbering. No code from the file is run.

    Args:
        data: The file's content.
        ids: What `read_ids` returned for the dataset that it was trained on.
        log: The users and items that the model is to serve.
    """
    archive = TorchArchive(data)
    config, stored = _contents(archive)
    recbole_name = recbole_names().get(str(config["model"]).lower())
    if recbole_name is None:  # any other name could be a dotted path, which `Backbone.named` would import
        raise InputError(f"The checkpoint's model, {config['model']}, is none of RecBole's general or sequential ones.")
    backbone = Backbone.named(recbole_name)()
    overrides = cast(type[RecBoleRecommender], backbone.recommender_class()).import_overrides
    settings = _settings(recbole_name, config | overrides)
    model = cast(RecBoleRecommender, backbone.build(settings, log, pd.DataFrame(index=range(log.n_items)), seed=0))
    stored |= model.extra_weights(archive)
    known = {USER: np.ones(log.n_users, bool), ITEM: np.ones(log.n_items, bool)}
    for table, field in model.id_tables(log, stored).items():
        rows, n_rows = _their_rows(ids, field, config, log)
        values = _checked(stored, table, n_rows)
        unknown = values[1:].mean(0) if values.is_floating_point() else torch.zeros_like(values[0])
        stored[table] = torch.cat([values, unknown[None]])[rows]
        known[field] = rows[1:] >= 0
    model.load_weights(stored)
    return Imported(backbone, settings, model.weights(), known[USER], known[ITEM])


@torch.no_grad()
def export_checkpoint(model: Recommender, log: Log, ids: Ids, original: bytes | None = None) -> bytes:
    """A .pth file for a RecBole dataset with these `ids`.

    Given the `original` that was imported, the result is that file with the model's weights written in,
    and rows that the log lacks keep their values. Otherwise it holds the weights alone, and such rows
    get the mean vector.
    """
    if not (isinstance(model, RecBoleRecommender) and model.backbone.is_built_in()):
        raise InputError(
            f"RecBole has no {model.backbone.label} model to load these weights. Keep the safetensors file."
        )
    weights = {name: copy_to_cpu(value) for name, value in model.net.state_dict().items()}
    tables = model.id_tables(log, weights)
    if original is None:
        for table, field in tables.items():
            rows, n_rows = _their_rows(ids, field, {}, log)
            theirs = weights[table][1:].mean(0).repeat(n_rows, 1)
            weights[table] = _write_rows(theirs, rows, weights[table])
        weights |= model.renumbered_weights(ids)
        buffer = io.BytesIO()
        torch.save({"config": {"model": model.recbole_name}, "state_dict": weights}, buffer)
        return buffer.getvalue()

    archive = TorchArchive(original)
    config, stored = _contents(archive)
    if _shapes(stored, tables) != _shapes(weights, tables):
        raise InputError(f"The original is another model than this {model.name}. Give the file that was imported.")
    ours = model.hyperparameters | {"model": model.name}
    for key in ("model", "n_layers", "n_heads"):  # these change the scores, but need not change a shape
        if key in ours and key in config and str(ours[key]).lower() != str(config[key]).lower():
            raise InputError(f"The original's {key} is {config[key]}, not {ours[key]}. Give the imported file.")
    for (name, field), values in zip(_PROPAGATED.items(), model.propagated_tables(log) or (), strict=False):
        if (record := archive.other_parameters.get(name)) is not None:
            stored[name], weights[name], tables[name] = archive.tensor(record), values, field
    for name, values in weights.items():
        if name in tables:
            rows, n_rows = _their_rows(ids, tables[name], config, log)
            _write_rows(_checked(stored, name, n_rows), rows, values)
        else:
            stored[name].copy_(values)
    return archive.to_bytes()


def _contents(archive: TorchArchive) -> tuple[dict[str, Any], Weights]:
    root = archive.root if isinstance(archive.root, dict) else {}
    state = getattr(root.get("config"), "state", None)
    config = state.get("final_config_dict") if isinstance(state, dict) else None
    if not (isinstance(config, dict) and "model" in config and isinstance(root.get("state_dict"), dict)):
        raise InputError("The file lacks RecBole's config or state_dict. Give the .pth that its trainer saved.")
    return config, {str(name): archive.tensor(record) for name, record in root["state_dict"].items()}


def _shapes(weights: Weights, tables: dict[str, str]) -> dict[str, torch.Size]:
    """A table's number of rows is left out, since the two sides may know different ids."""
    return {name: value.shape[1:] if name in tables else value.shape for name, value in weights.items()}


def _settings(name: str, config: dict[str, Any]) -> TrainSettings:
    def is_plain(value: Any) -> bool:
        return all(map(is_plain, value)) if isinstance(value, list) else isinstance(value, str | int | float)

    keys = sorted(key for key in hyperparameter_names(name) if not key.endswith(_NOT_ARCHITECTURE))
    values = {key: config[key] for key in keys if is_plain(config.get(key))}
    return TrainSettings(window=config.get("MAX_ITEM_LIST_LENGTH"), recbole=values)


def _their_rows(ids: Ids, field: str, config: dict[str, Any], log: Log) -> tuple[np.ndarray, int]:
    """RecBole's row for each of ours, padding included, or -1; and how many rows it has."""
    name = str(config.get(f"{field.upper()}_FIELD", field))
    if name not in ids:
        raise InputError(f"The ids have no list named {name!r}. {did_you_mean(name, ids)}")
    tokens, ours = pd.Index(ids[name][1:]), log.user_ids if field == USER else log.item_ids
    if ids[name][:1] != ["[PAD]"] or not tokens.is_unique:
        raise InputError(f"The ids of {name!r} must be distinct and start with [PAD]. Run: {_SAVE_IDS}")
    found = tokens.get_indexer(pd.Index(ours))
    if (found < 0).all():
        raise InputError(
            f"No {field} of the interactions, such as {ours[0]!r}, is among RecBole's, such as "
            f"{ids[name][-1]!r}. Give the interactions that the model is meant for."
        )
    return np.r_[0, np.where(found < 0, -1, found + 1)], len(ids[name])


def _checked(stored: Weights, table: str, n_rows: int) -> Tensor:
    if table not in stored or stored[table].shape[:1] != (n_rows,):
        raise InputError(
            f"The checkpoint has no {table} with {n_rows} rows, one per id. "
            "Save the ids from the dataset that it was trained on, with the same filters."
        )
    return stored[table]


def _write_rows(theirs: Tensor, rows: np.ndarray, ours: Tensor) -> Tensor:
    places = torch.from_numpy(rows)
    theirs[places[places >= 0]] = ours.to(theirs)[places >= 0]
    return theirs
