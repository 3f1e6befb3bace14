"""Moves weights between stock RecBole's checkpoints and our models, by the users' and items' own ids.

A checkpoint does not say which id each row belongs to. `ids` does: RecBole's `dataset.field2id_token`.
"""

import io
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from greentilt.data.log import Log
from greentilt.errors import InputError, did_you_mean
from greentilt.models.backbones.adapter import Adapter
from greentilt.models.backbones.fdsa import FDSA, FEATURES, feature_weights
from greentilt.models.backbones.lightgcn import LightGCN
from greentilt.models.base import Recommender, Weights
from greentilt.models.build import build_backbone
from greentilt.models.names import BACKBONES, check_backbone, recbole_names
from greentilt.models.recbole_models import ITEM, USER, Feature, hyperparameter_names, hyperparameters
from greentilt.models.settings import TrainSettings
from greentilt.models.torch_archive import TorchArchive

Ids = dict[str, list[str]]

_NOT_ARCHITECTURE = ("device", "train_batch_size", "MAX_ITEM_LIST_LENGTH", "_FIELD", "_PREFIX", "_path")
_SAVE_IDS = "json.dump({f: list(t) for f, t in dataset.field2id_token.items()}, open('ids.json', 'w'))"


@dataclass(frozen=True)
class Imported:
    """`build_backbone(backbone, settings, log, ...)` gives a model that loads `weights`."""

    backbone: str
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
    """The model in a stock RecBole .pth file, in the log's numbering. No code from the file is run."""
    archive = TorchArchive(data)
    config, stored = _contents(archive)
    name = check_backbone(str(config["model"]))
    settings = _settings(name, config)
    model = build_backbone(name, settings, log, pd.DataFrame(index=range(log.n_items)), seed=0)
    if isinstance(model, FDSA):
        stored |= feature_weights(_stored_features(archive))
    known = {USER: np.ones(log.n_users, bool), ITEM: np.ones(log.n_items, bool)}
    for table, field in _tables(model, log, stored).items():
        rows, n_rows = _their_rows(ids, field, config, log)
        values = _checked(stored, table, n_rows)
        unknown = values[1:].mean(0) if values.is_floating_point() else torch.zeros_like(values[0])
        stored[table] = torch.cat([values, unknown[None]])[rows]
        known[field] = rows[1:] >= 0
    model.load_weights(stored)
    return Imported(name, settings, model.weights(), known[USER], known[ITEM])


def export_checkpoint(model: Recommender, log: Log, ids: Ids, original: bytes | None = None) -> bytes:
    """A .pth file for a RecBole dataset with these `ids`.

    Given the `original` that was imported, the result is that file with the model's weights written in,
    and rows that the log lacks keep their values. Otherwise it holds the weights alone, and such rows
    get the mean vector.
    """
    if model.name == "grape":
        raise InputError("RecBole has no GRAPE model to load these weights. Keep the safetensors file.")
    weights = {name: value for name, value in model.weights().items() if not name.startswith(FEATURES)}
    tables = _tables(model, log, weights)
    if original is None:
        for table, field in tables.items():
            rows, n_rows = _their_rows(ids, field, {}, log)
            theirs = weights[table][1:].mean(0).repeat(n_rows, 1)
            weights[table] = _write_rows(theirs, rows, weights[table])
        if isinstance(model, FDSA):
            weights |= model.feature_tables(ids)
        buffer = io.BytesIO()
        torch.save({"config": {"model": recbole_names()[model.name.lower()]}, "state_dict": weights}, buffer)
        return buffer.getvalue()

    archive = TorchArchive(original)
    config, stored = _contents(archive)
    if stored.keys() != weights.keys() or any(
        stored[name].shape[name in tables :] != value.shape[name in tables :] for name, value in weights.items()
    ):
        raise InputError(f"The original is another model than this {model.name}. Give the file that was imported.")
    ours = hyperparameters(model.name, model.schedule) | {"model": model.name}
    for key in ("model", "n_layers", "n_heads"):  # these change the scores, but need not change a shape
        if key in ours and key in config and str(ours[key]).lower() != str(config[key]).lower():
            raise InputError(f"The original's {key} is {config[key]}, not {ours[key]}. Give the imported file.")
    for name, (field, values) in _caches(model, log).items():
        if (record := _other_parameters(archive).get(name)) is not None:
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


def _other_parameters(archive: TorchArchive) -> dict[str, Any]:
    others = archive.root.get("other_parameter")
    return others if isinstance(others, dict) else {}


def _settings(name: str, config: dict[str, Any]) -> TrainSettings:
    def is_plain(value: Any) -> bool:
        return all(map(is_plain, value)) if isinstance(value, list) else isinstance(value, str | int | float)

    if name in ("grape", "popular"):
        raise InputError(f"The checkpoint's model, {name}, is not one of RecBole's.")
    keys = sorted(key for key in hyperparameter_names(name) if not key.endswith(_NOT_ARCHITECTURE))
    values = {key: config[key] for key in keys if is_plain(config.get(key))}
    if name in BACKBONES:
        values.pop("loss_type", None)
    if name == "fdsa":
        values["selected_features"] = []
    return TrainSettings(window=config.get("MAX_ITEM_LIST_LENGTH"), recbole=values)


def _stored_features(archive: TorchArchive) -> list[Feature]:
    """FDSA's item features, which RecBole pickles with the layer that reads them."""
    try:
        layer = _other_parameters(archive)["feature_embed_layer"].state
        columns = layer["item_feat"].state["interaction"]
        fields = layer["token_field_names"]["item"] + layer["token_seq_field_names"]["item"]
        counts = layer["token_field_dims"]["item"] + layer["token_seq_field_dims"]["item"]
        numeric = layer["float_field_names"]["item"] + layer["float_seq_field_names"]["item"]
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError("The FDSA checkpoint lacks its item features. Give the file as RecBole saved it.") from error
    if numeric:
        raise InputError(f"FDSA's numerical features ({numeric}) cannot be imported. Train it on tokens only.")
    return [Feature(archive.tensor(columns[field]), count) for field, count in zip(fields, counts, strict=True)]


def _tables(model: Recommender, log: Log, weights: Weights) -> dict[str, str]:
    """The weights with a row per user or per item, and which of the two."""
    sizes = {USER: log.n_users + 1, ITEM: log.n_items + 1}
    tables = {name: ITEM for name in weights if name.startswith(FEATURES) and name.endswith(".tokens")}
    for path, module in model.net.named_modules():
        for field, word in ((USER, "user"), (ITEM, "item")):
            is_table = isinstance(module, nn.Embedding) and module.num_embeddings == sizes[field]
            if is_table and word in path.rpartition(".")[2]:
                tables[f"{path}.weight"] = field
    if isinstance(model, Adapter):
        suspect = {size + extra for size in sizes.values() for extra in (-1, 0, 1)} | {sum(sizes.values())}
        for name, values in model.weights().items():
            if name not in tables and suspect & set(values.shape):
                raise InputError(f"{model.name} cannot be imported or exported: the order of {name} is not known.")
    return tables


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


@torch.no_grad()
def _caches(model: Recommender, log: Log) -> dict[str, tuple[str, Tensor]]:
    """RecBole saves a graph model's propagated embeddings too, and would score from the stale ones."""
    if isinstance(model, LightGCN):
        users, items = model.tables()
    elif hasattr(model.net, "restore_user_e"):
        model.eval().scores(log, log.serving(np.zeros(1, np.int64)))
        users, items = model.net.restore_user_e, model.net.restore_item_e
    else:
        return {}
    return {"restore_user_e": (USER, users), "restore_item_e": (ITEM, items)}
